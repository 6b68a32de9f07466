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
    uint64_t cycles;
    if (!nf_read_number(settings, "cycles", 0, MOST_CYCLES, &cycles, error))
        return NULL;
    return nf_keep(&cycles, sizeof cycles, error);
}

static void process(struct nf_burst *burst, const struct nf_context *context)
{
    const uint64_t start = ticks(), cycles = burst->count * *(const uint64_t *)context->settings;
    while (ticks() - start < cycles)
        continue;
}

static const struct nf_module module = {.prepare = prepare, .release = free};

NF_BLOCK(spin, .process = process, .module = &module);
