/* What the shell needs from a board. Each port implements it. */
#ifndef BOARD_H
#define BOARD_H

#include <stdint.h>

/* Clocks, the console at 115200 8N1, and the cycle counter. */
void board_init(void);
uint32_t board_clock_hz(void);

/* The next byte that has arrived, or -1. */
int board_poll(void);
/* Waits for room. */
void board_write(uint8_t byte);

/* Counts up and wraps; stays 0 where nothing counts, as in an emulator. */
uint32_t board_cycles(void);

/* In every region, stack included. */
uint32_t board_ram_bytes(void);
uint32_t board_stack_bytes(void);
uint32_t board_stack_peak_bytes(void);

void board_reset(void);

#endif
