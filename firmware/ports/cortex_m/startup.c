/* What every Cortex-M shares: the vector table, start-up, faults and the cycle counter. */
#include "board.h"
#include "print.h"
#include "registers.h"

#define VTOR REGISTER(0xE000ED08)
#define AIRCR REGISTER(0xE000ED0C)
#define CFSR REGISTER(0xE000ED28)
#define CPACR REGISTER(0xE000ED88)
#define DEMCR REGISTER(0xE000EDFC)
#define DWT_CTRL REGISTER(0xE0001000)
#define DWT_CYCCNT REGISTER(0xE0001004)

#define STACK_PAINT 0x5AFE57ACu
#define RESET_REQUEST 0x05FA0004u

/* From the linker script. */
extern uint32_t stack_start[], stack_end[], data_start[], bss_start[], bss_end[];
extern const struct copy {
    const uint32_t *from;
    volatile uint32_t *to;
    uint32_t bytes;
} copies_start[], copies_end[];

int main(void);
void _start(void);
void report_fault(const uint32_t *frame);

/* A fault may be a stack overflow, so the report gets a fresh stack. */
__attribute__((naked)) static void on_fault(void)
{
    __asm__("mov r0, sp\n\t"
            "ldr r1, =stack_end\n\t"
            "mov sp, r1\n\t"
            "b report_fault");
}

__attribute__((used)) void report_fault(const uint32_t *frame)
{
    const uintptr_t at = (uintptr_t)frame;
    const uint32_t pc = at >= (uintptr_t)stack_start && at < (uintptr_t)stack_end ? frame[6] : 0;
    print("\nFAULT: pc 0x%x, cfsr 0x%x. Reset the board.\n", pc, CFSR);
    for (;;) {
    }
}

/* No interrupt is ever enabled, so the table ends with the faults. */
__attribute__((used, section(".vectors"))) static const struct {
    uint32_t *stack;
    void (*handlers[6])(void);
} vectors = {stack_end, {_start, on_fault, on_fault, on_fault, on_fault, on_fault}};

/* The name is the entry point that every linker looks for. */
void _start(void)
{
    VTOR = (uintptr_t)&vectors; /* behind a bootloader, faults would go to its table */
#ifdef __ARM_FP
    CPACR |= 0xFu << 20;
    __asm__ volatile("dsb\n\tisb" ::: "memory");
#endif
    uintptr_t stack_pointer;
    __asm__ volatile("mov %0, sp" : "=r"(stack_pointer));
    for (volatile uint32_t *word = stack_start; (uintptr_t)word < stack_pointer; word++) {
        *word = STACK_PAINT;
    }
    for (const struct copy *copy = copies_start; (uintptr_t)copy < (uintptr_t)copies_end; copy++) {
        for (uint32_t index = 0; index < copy->bytes / 4; index++) {
            copy->to[index] = copy->from[index];
        }
    }
    for (volatile uint32_t *word = bss_start; (uintptr_t)word < (uintptr_t)bss_end; word++) {
        *word = 0;
    }
    DEMCR |= BIT(24);
    DWT_CTRL |= BIT(0);
    main();
}

uint32_t board_cycles(void) { return DWT_CYCCNT; }
uint32_t board_static_ram_bytes(void) { return (uintptr_t)bss_end - (uintptr_t)data_start; }
uint32_t board_stack_bytes(void) { return (uintptr_t)stack_end - (uintptr_t)stack_start; }

uint32_t board_stack_peak_bytes(void)
{
    const uint32_t *word = stack_start;
    while (*word == STACK_PAINT) {
        word++;
    }
    return (uintptr_t)stack_end - (uintptr_t)word;
}

void board_reset(void)
{
    board_drain();
    __asm__ volatile("dsb" ::: "memory");
    AIRCR = RESET_REQUEST;
    for (;;) {
    }
}
