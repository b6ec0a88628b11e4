/* What every core does between its reset and main. */
#include "board.h"
#include "port.h"

#define STACK_PAINT 0x5AFE57ACu
#define OWN_FRAME_BYTES 64

/* From the linker script. */
extern uint32_t bss_start[], bss_end[];
extern const uint32_t ram_bytes;
extern const struct copy {
    const uint32_t *from;
    volatile uint32_t *to;
    uint32_t bytes;
} copies_start[], copies_end[];

int main(void);

static void fill(volatile uint32_t *word, uintptr_t end, uint32_t value)
{
    for (; (uintptr_t)word < end; word++) {
        *word = value;
    }
}

void start_program(void)
{
    board_wake();
    fill(stack_start, (uintptr_t)__builtin_frame_address(0) - OWN_FRAME_BYTES, STACK_PAINT);
    for (const struct copy *copy = copies_start; (uintptr_t)copy < (uintptr_t)copies_end; copy++) {
        for (uint32_t index = 0; index < copy->bytes / 4; index++) {
            copy->to[index] = copy->from[index];
        }
    }
    fill(bss_start, (uintptr_t)bss_end, 0);
    main();
}

uint32_t board_ram_bytes(void) { return ram_bytes; }
uint32_t board_stack_bytes(void) { return (uintptr_t)stack_end - (uintptr_t)stack_start; }

uint32_t board_stack_peak_bytes(void)
{
    const uint32_t *word = stack_start;
    while (*word == STACK_PAINT) {
        word++;
    }
    return (uintptr_t)stack_end - (uintptr_t)word;
}
