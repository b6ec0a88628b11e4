/* Text on the console, without the C library. */
#ifndef PRINT_H
#define PRINT_H

#include <stdint.h>

/* Knows %s, %u and %x, which take a uint32_t, and %f, which takes a pointer to a float, so that
 * no double is needed. A newline goes out as CR LF. */
void print(const char *format, ...);

#endif
