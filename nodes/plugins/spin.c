/* Spends a set number of clock cycles on each packet, to stand for a function of that complexity. */
#include <stdlib.h>

#include <nfweave/block.h>
#include <nfweave/settings.h>

#define MOST_CYCLES 1000000

static uint64_t ticks(void)
{
#ifdef __x86_64__
    return __builtin_ia32_rdtsc();
#else
    uint64_t value;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(value));
    return value;
#endif
}

static void *prepare(json_t *settings, struct nf_error *error)
{
    json_int_t cycles;
    if (!nf_unpack(settings, error, "{s:I}", "cycles", &cycles))
        return NULL;
    if (cycles < 0 || cycles > MOST_CYCLES)
        return nf_refuse(error, "cycles is from 0 to %d", MOST_CYCLES);
    uint64_t *kept = malloc(sizeof *kept);
    if (!kept)
        return nf_refuse(error, "there is no memory");
    *kept = (uint64_t)cycles;
    return kept;
}

static void process(struct nf_burst *burst, const struct nf_context *context)
{
    const uint64_t start = ticks(), cycles = burst->count * *(const uint64_t *)context->settings;
    while (ticks() - start < cycles)
        continue;
}

static const struct nf_module module = {.prepare = prepare, .release = free};

NF_BLOCK(spin, .process = process, .module = &module);
