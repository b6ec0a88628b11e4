#ifndef REGISTERS_H
#define REGISTERS_H

#include <stdint.h>

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define BIT(index) (1u << (index))

/* Waits until the last byte has left the console. Each chip family implements it. */
void board_drain(void);

#endif
