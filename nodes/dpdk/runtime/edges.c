#include "edges.h"

#include "blocks/small/branches.h"
#include "jobs.h"

static void read_masks(uint16_t masks[], json_t *list)
{
    for (size_t i = 0; i < json_array_size(list) && i < MAX_LABELS; i++)
        masks[i] = (uint16_t)json_integer_value(json_array_get(list, i));
}

static char *copy_of(const json_t *text)
{
    return json_is_string(text) ? must(strdup(json_string_value(text))) : NULL;
}

struct edges *edges_compile(json_t *text, struct nf_error *error)
{
    if (!json_is_object(text))
        return nf_refuse(error, "a step's edges are an object");
    struct edges *edges = zeroed(1, sizeof *edges);
#define READ(key) (edges->key = (__typeof__(edges->key))json_integer_value(json_object_get(text, #key)))
    READ(stamp), READ(skip), READ(on), READ(leaving), READ(entrance), READ(within), READ(siblings), READ(signals);
    READ(watched), READ(bps), READ(interval);
#undef READ
    edges->drops = json_is_true(json_object_get(text, "drops"));
    edges->name = copy_of(json_object_get(text, "name"));
    read_masks(edges->defaults, json_object_get(text, "defaults"));
    read_masks(edges->sends, json_object_get(text, "sends"));
    for (size_t i = 0; i < MAX_BRANCHES; i++)
        edges->heard[i] = copy_of(json_array_get(json_object_get(text, "heard"), i));
    return edges;
}

void edges_release(struct edges *edges)
{
    if (!edges)
        return;
    for (size_t i = 0; i < MAX_BRANCHES; i++)
        free(edges->heard[i]);
    free(edges->name);
    free(edges);
}

static const struct edges *edges_of(const struct nf_context *context)
{
    static const struct edges none;
    return context->site->step->edges ? context->site->step->edges : &none;
}

static bool ask(struct nf_packet *packet, bool allowed, unsigned asks)
{
    if (allowed)
        packet->runtime.asks |= (uint16_t)asks;
    return allowed;
}

bool nf_skip(const struct nf_context *context, struct nf_packet *packet)
{
    return ask(packet, edges_of(context)->skip, ASK_SKIP);
}

bool nf_request(const struct nf_context *context, struct nf_packet *packet)
{
    return ask(packet, edges_of(context)->entrance, ASK_REQUEST);
}

bool nf_change_default(const struct nf_context *context, struct nf_packet *packet, unsigned label, enum nf_reach reach)
{
    const struct edges *edges = edges_of(context);
    const unsigned branch = label < MAX_LABELS ? edges->defaults[label] : 0;
    if (label == NF_NO_LABEL ? !edges->leaving : !branch)
        return false;
    packet->runtime.asks &= ASK_DEFAULT - 1;
    const unsigned target = branch ? (unsigned)__builtin_ctz(branch) << ASKED_BRANCH_SHIFT : ASK_NO_BRANCH;
    return ask(packet, true, ASK_DEFAULT | target | (reach == NF_EVERY_FLOW ? ASK_FOR_ALL : 0));
}

bool nf_signal(const struct nf_context *context, struct nf_packet *packet, unsigned label)
{
    const uint16_t signals = label < MAX_LABELS ? edges_of(context)->sends[label] : 0;
    const bool news = signals & ~packet->branches;
    packet->branches |= signals;
    ask(packet, news, ASK_SIGNAL);
    return signals;
}

uint16_t nf_signals(const struct nf_context *context, const char *label)
{
    const struct edges *edges = edges_of(context);
    uint16_t signals = 0;
    NF_EACH_BIT (i, edges->signals)
        if (edges->heard[i] && (!label || !strcmp(edges->heard[i], label)))
            signals |= (uint16_t)bit(i);
    return signals;
}

void nf_give_way(const struct nf_context *context, struct nf_packet *packet)
{
    packet->branches |= context->site->program->elephant;
}

static struct nf_context lock_memory(const struct step *gate, unsigned number, struct nf_site *site)
{
    struct shard *shard = &gate->unit->store->shards[number];
    pthread_mutex_lock(&shard->lock);
    site->shard = number;
    site->now = shard_advance(shard, site->now);
    return (struct nf_context){.chain = gate->seats[number].state, .flows = gate->seats[number].flows, .site = site};
}

static uint16_t branch_asked(unsigned asks)
{
    return asks & ASK_NO_BRANCH ? 0 : (uint16_t)bit(asks >> ASKED_BRANCH_SHIFT & (MAX_BRANCHES - 1));
}

void edges_deliver(struct job *job, const struct step *step)
{
    const struct step *gate = step - step->gate;
    const struct store *store = gate->unit->store;
    struct nf_site site = {job->program, gate, 0, job->burst.now, !job->origin.capture};
    unsigned for_all = 0;
    for (struct nf_packet *packet = job->burst.packets; packet < job->burst.packets + job->burst.count; packet++) {
        unsigned asks = packet->runtime.asks;
        packet->runtime.asks = 0;
        if (asks & ASK_FOR_ALL) {
            for_all = asks;
            asks &= ASK_DEFAULT - 1;
        }
        if (!asks || !packet->flow.key.version)
            continue;
        const unsigned shard = part_of(packet->flow.hash, store->shard_count);
        const struct nf_context context = lock_memory(gate, shard, &site);
        memory_enter(&context, packet, asks, branch_asked(asks));
        unlock(store, shard);
    }
    for (unsigned shard = 0; for_all && shard < store->shard_count; shard++) {
        const struct nf_context context = lock_memory(gate, shard, &site);
        memory_change_default(&context, branch_asked(for_all));
        unlock(store, shard);
    }
}
