/* Text on the console, without the C library. */
#ifndef PRINT_H
#define PRINT_H

#include <stdint.h>

/* Knows %s, and %u and %x, which take a uint32_t. A newline goes out as CR LF. */
void print(const char *format, ...);

/* The same, to somewhere else than the console. */
typedef void print_target(uint8_t byte);
void print_to(print_target *put, const char *format, ...);

void print_integer(int64_t value);
/* Six decimals, with an exponent from a thousand million up. */
void print_float(float value);

#endif
