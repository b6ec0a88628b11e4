#ifndef REGISTERS_H
#define REGISTERS_H

#include <stdint.h>

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define BIT(index) (1u << (index))

static inline void set_field(volatile uint32_t *target, uint32_t mask, uint32_t value)
{
    *target = (*target & ~mask) | value;
}

/* Bounded, so that a clock that never comes (QEMU models none) leaves a slower, working board. */
__attribute__((noinline, unused)) static int becomes(const volatile uint32_t *status, uint32_t mask, uint32_t wanted)
{
    for (int tries = 100000; tries > 0; tries--) {
        if ((*status & mask) == wanted) {
            return 1;
        }
    }
    return 0;
}

static inline int becomes_set(const volatile uint32_t *status, uint32_t bits) { return becomes(status, bits, bits); }

static inline void enable_clock(volatile uint32_t *clocks, uint32_t bits)
{
    *clocks |= bits;
    (void)*clocks; /* the block is usable only a few cycles later */
}

#endif
