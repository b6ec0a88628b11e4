#include "board.h"
#include "port.h"

enum { TIMER_COUNT = 0x21, TIMER_CONTROL = 0x22, TIMER_LIMIT = 0x23, ONLY_WHILE_RUNNING = 2 };

void _start(void);
void report_fault(uint32_t pc, uint32_t cause);

void report_fault(uint32_t pc, uint32_t cause) { halt_on_fault(pc, "ecr", cause); }

/* The memories are always on, which leaves the timer to start. */
void board_wake(void)
{
    __builtin_arc_sr(UINT32_MAX, TIMER_LIMIT);
    __builtin_arc_sr(ONLY_WHILE_RUNNING, TIMER_CONTROL);
}

uint32_t board_cycles(void) { return __builtin_arc_lr(TIMER_COUNT); }

/* A true reset would start the bootloader, and lose this program, which lives in RAM. */
void board_reset(void)
{
    board_drain();
    _start();
}
