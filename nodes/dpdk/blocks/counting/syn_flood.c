/* Counts each destination's unfinished TCP handshakes, and holds back SYNs while there are too many.
 *
 * A SYN that passes opens a handshake, and the client's ACK with the next sequence number finishes it, so a crowd of
 * real clients keeps the count low. The tables are of a fixed size, whatever is sent. When they are full they err
 * towards counting too much, so that filling them hides no flood. */
#include <netinet/tcp.h>

#include <nfweave/bytes.h>
#include <nfweave/settings.h>

#include "blocks/counting/crc.h"
#include "blocks/counting/retries.h"

#define WAYS 4
#define HANDSHAKE_SETS 8192
#define TARGET_SETS 256
#define PROOFS 4096
#define MAX_HALF_OPEN 10000
#define SHORTEST_WINDOW (NF_SECOND / 100)

enum { SYN_FLOOD };
enum { SUSPECT };

struct settings {
    uint64_t half_open, budget, window;
    uint64_t retries; /* how many more may be unfinished, of SYNs that were dropped and came again */
};

struct address {
    uint32_t words[4];
    uint32_t version;
};

struct target {
    struct address address;
    uint32_t open;
    bool flooded; /* it has had its alert */
};

struct detector {
    uint64_t syns, completed, suspect;
    uint64_t window_ends;
    struct retries *dropped; /* NULL until settings ask for retries */
    /* Marks of the source and destination of finished handshakes. Each excuses one SYN. */
    uint32_t proofs[PROOFS];
    struct {
        uint32_t handshakes[HANDSHAKE_SETS][WAYS];
        struct target targets[TARGET_SETS][WAYS + 1]; /* those that find no room share the last */
    } window;
};

/* What the detector reads of a TCP segment. A mark is a CRC that is never 0. */
struct segment {
    struct address destination;
    uint32_t ends;      /* marks the addresses */
    uint32_t handshake; /* marks the addresses, the ports and the sequence number that follows the SYN */
};

static void *prepare(json_t *json, struct nf_error *error)
{
    struct settings settings;
    if (!nf_read_number(json, "half_open", 1, MAX_HALF_OPEN, &settings.half_open, error) ||
        !nf_read_number(json, "budget", 0, MAX_HALF_OPEN, &settings.budget, error) ||
        !nf_read_number(json, "retries", 0, MAX_HALF_OPEN, &settings.retries, error) ||
        !nf_read_number(json, "window", SHORTEST_WINDOW, NF_LONGEST_TIME, &settings.window, error))
        return NULL;
    return nf_keep(&settings, sizeof settings, error);
}

static bool join(const struct nf_context *context, struct nf_error *error)
{
    const struct settings *settings = context->settings;
    struct detector *detector = context->chain;
    if (settings->retries && !detector->dropped && !(detector->dropped = calloc(1, sizeof *detector->dropped)))
        return nf_refuse(error, "the node has no memory for dropped SYNs");
    return true;
}

static void leave(const struct nf_context *context)
{
    free(((struct detector *)context->chain)->dropped);
}

static struct segment read_segment(const struct nf_packet *packet, bool syn)
{
    const struct nf_layout *layout = &packet->layout;
    const uint8_t *source = packet->frame + layout->l3 + (layout->version == 4 ? 12 : 8);
    const uint8_t *tcp = packet->frame + layout->l4;
    unsigned size = layout->version == 4 ? 4 : 16;
    uint32_t ends = nf_crc(0, source, 2 * size);
    uint32_t rest[] = {nf_load32(tcp), htonl(nf_read32(tcp + 4) + syn)};
    uint32_t handshake = nf_crc(ends, rest, sizeof rest);
    struct segment segment = {{.version = layout->version}, ends ? ends : 1, handshake ? handshake : 1};
    memcpy(segment.destination.words, source + size, size);
    return segment;
}

/* With `claim`, a destination that has no entry takes one that has nothing open. */
static struct target *find_target(struct detector *detector, const struct address *address, bool claim)
{
    unsigned size = address->version == 4 ? 4 : 16;
    struct target *set = detector->window.targets[nf_crc(0, address->words, size) % TARGET_SETS];
    for (unsigned way = 0; way < WAYS; way++)
        if (!memcmp(&set[way].address, address, sizeof *address))
            return &set[way];
    for (unsigned way = 0; claim && way < WAYS; way++)
        if (!set[way].open) {
            set[way] = (struct target){*address};
            return &set[way];
        }
    return &set[WAYS];
}

/* Put `to` in place of `from` in the set that a mark belongs to. */
static bool exchange(struct detector *detector, uint32_t mark, uint32_t from, uint32_t to)
{
    uint32_t *set = detector->window.handshakes[mark % HANDSHAKE_SETS];
    for (unsigned way = 0; way < WAYS; way++)
        if (set[way] == from) {
            set[way] = to;
            return true;
        }
    return false;
}

static bool use_proof(struct detector *detector, uint32_t ends)
{
    if (detector->proofs[ends % PROOFS] != ends)
        return false;
    detector->proofs[ends % PROOFS] = 0;
    return true;
}

static void alert(const struct nf_context *context, const struct address *victim, uint32_t open)
{
    struct nf_key key = {.proto = IPPROTO_TCP, .version = (uint8_t)victim->version};
    char text[INET6_ADDRSTRLEN];
    memcpy(key.dst, victim->words, sizeof key.dst);
    inet_ntop(key.version == 4 ? AF_INET : AF_INET6, key.dst, text, sizeof text);
    nf_alert(context, "syn_flood", &key, "%s has %" PRIu32 " unfinished handshakes", text, open);
}

static void judge_syn(struct nf_burst *burst, unsigned index, const struct nf_context *context)
{
    const struct settings *settings = context->settings;
    struct detector *detector = context->chain;
    if (burst->now >= detector->window_ends) {
        memset(&detector->window, 0, sizeof detector->window);
        detector->window_ends = burst->now + settings->window;
    }
    struct segment segment = read_segment(&burst->packets[index], true);
    struct target *target = find_target(detector, &segment.destination, true);
    detector->syns++;
    if (target->open >= settings->half_open && !use_proof(detector, segment.ends)) {
        detector->suspect++;
        if (!target->flooded)
            alert(context, &segment.destination, target->open);
        target->flooded = true;
        const uint64_t ceiling = settings->half_open + settings->budget;
        if (target->open >= ceiling &&
            !(settings->retries && is_retry(detector->dropped, segment.handshake, burst->now) &&
              target->open < ceiling + settings->retries)) {
            nf_drop(burst, index, SYN_FLOOD);
            return;
        }
        if (!burst->reverse)
            nf_label(context, &burst->packets[index], SUSPECT);
    }
    target->open++;
    exchange(detector, segment.handshake, 0, segment.handshake); /* with no room, it stays open for the window */
}

static void note_ack(struct detector *detector, const struct nf_packet *packet)
{
    struct segment segment = read_segment(packet, false);
    if (!exchange(detector, segment.handshake, segment.handshake, 0))
        return;
    struct target *target = find_target(detector, &segment.destination, false);
    target->open -= target->open > 0;
    detector->proofs[segment.ends % PROOFS] = segment.ends;
    detector->completed++;
}

static void process(struct nf_burst *burst, const struct nf_context *context)
{
    struct detector *detector = context->chain;
    for (unsigned i = 0; i < burst->count; i++) {
        const struct nf_packet *packet = &burst->packets[i];
        if (packet->layout.proto != IPPROTO_TCP || !(packet->layout.traits & NF_TRANSPORT))
            continue;
        unsigned flags = packet->frame[packet->layout.l4 + 13] & (TH_SYN | TH_ACK | TH_RST);
        if (flags == TH_SYN)
            judge_syn(burst, i, context);
        else if (flags == TH_ACK && burst->now < detector->window_ends)
            note_ack(detector, packet);
    }
}

static json_t *report(const struct nf_context *context)
{
    const struct detector *detector = context->chain;
    json_t *flooded = json_array();
    for (unsigned set = 0; set < TARGET_SETS; set++)
        for (unsigned way = 0; way < WAYS; way++) {
            const struct target *target = &detector->window.targets[set][way];
            if (target->flooded)
                json_array_append_new(flooded, nf_address_json(target->address.words, target->address.version));
        }
    return json_pack("{s:I, s:I, s:I, s:o}", "syns", (json_int_t)detector->syns, "completed",
                     (json_int_t)detector->completed, "suspect", (json_int_t)detector->suspect, "flooded", flooded);
}

static const struct nf_module module = {
    .prepare = prepare,
    .release = free,
    .chain_size = sizeof(struct detector),
    .join = join,
    .leave = leave,
    .report = report,
};

NF_BLOCK(detect_syn_flood, .process = process, .module = &module, .reasons = {"syn_flood"});
