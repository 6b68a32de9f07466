/* Plug-ins for the tests of messages. */
#include <nfweave/block.h>

/* A packet's payload is four bytes: an order for `first`, one for `second`, and a note from each. The note is `+`, or
 * `!` if the flow was signalled, or `-` if the order was refused. An order in lower case drops the packet too. */
static void obey(struct nf_burst *burst, const struct nf_context *context, unsigned own)
{
    const uint16_t signals = nf_signals(context, "red");
    for (unsigned i = 0; i < burst->count; i++) {
        struct nf_packet *packet = &burst->packets[i];
        uint8_t *order = nf_bytes(packet) + packet->length - 4 + own;
        bool done = true;
        switch (*order & ~0x20) {
        case 'L':
            nf_label(context, packet, 0);
            break;
        case 'B':
            nf_label(context, packet, 1);
            break;
        case 'S':
            done = nf_skip(context, packet);
            break;
        case 'R':
            done = nf_request(context, packet);
            break;
        case 'D':
            done = nf_change_default(context, packet, 0, NF_THIS_FLOW);
            break;
        case 'U':
            done = nf_change_default(context, packet, NF_NO_LABEL, NF_THIS_FLOW);
            break;
        case 'A':
            done = nf_change_default(context, packet, 0, NF_EVERY_FLOW);
            break;
        case 'T':
            done = nf_signal(context, packet, 0);
            break;
        default:
            break;
        }
        if (*order >= 'a')
            nf_drop(burst, i, 0);
        order[2] = !done ? '-' : packet->branches & signals ? '!' : '+';
    }
}

static void first(struct nf_burst *burst, const struct nf_context *context)
{
    obey(burst, context, 0);
}

static void second(struct nf_burst *burst, const struct nf_context *context)
{
    obey(burst, context, 1);
}

NF_BLOCK(first, .process = first, .reasons = {"told_to"});
NF_BLOCK(second, .process = second, .reasons = {"told_to"});
