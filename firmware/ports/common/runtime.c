/* GCC may call these even in freestanding code, and the firmware links no C library. */
#include <stddef.h>

#ifndef __clang__

void *memcpy(void *target, const void *source, size_t count)
{
    volatile unsigned char *to = target; /* or the loop would become a call of itself */
    for (const unsigned char *from = source; count--;) {
        *to++ = *from++;
    }
    return target;
}

void *memset(void *target, int value, size_t count)
{
    for (volatile unsigned char *to = target; count--;) {
        *to++ = (unsigned char)value;
    }
    return target;
}

#endif
