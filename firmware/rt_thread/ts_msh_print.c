/* Text for the console. rt_kprintf cuts a line at 128 bytes, and has no %f. */
#include <rtthread.h>
#include <stdarg.h>
#include <string.h>

#include "ts_msh.h"

static void put(const char *text, size_t length)
{
    char piece[33];
    while (length) {
        const size_t taken = length < sizeof piece ? length : sizeof piece - 1;
        memcpy(piece, text, taken);
        piece[taken] = '\0';
        rt_kprintf("%s", piece);
        text += taken;
        length -= taken;
    }
}

void ts_msh_print(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    for (const char *mark; (mark = strchr(format, '%')) != NULL; format = mark + 2) {
        put(format, (size_t)(mark - format));
        if (mark[1] == 's') {
            const char *text = va_arg(arguments, const char *);
            put(text, strlen(text));
        } else {
            rt_kprintf("%ld", (long)va_arg(arguments, int32_t));
        }
    }
    put(format, strlen(format));
    va_end(arguments);
}

/* Infinity and NaN are told by their bits, which holds under -ffast-math too. */
void ts_msh_print_real(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    const char *sign = bits > 0x80000000u ? "-" : "";
    if ((bits >> 23 & 0xff) == 0xff) {
        rt_kprintf("%s%s", bits << 9 ? "" : sign, bits << 9 ? "nan" : "inf");
        return;
    }
    float size = value < 0 ? -value : value;
    int exponent = 0;
    while (size >= (exponent ? 10 : 1e9f)) {
        size /= 10;
        exponent++;
    }
    const unsigned long whole = (unsigned long)size;
    const unsigned long fraction = (unsigned long)((size - (float)whole) * 1e6f + 0.5f);
    rt_kprintf("%s%lu.%06lu", sign, whole + fraction / 1000000, fraction % 1000000);
    if (exponent) {
        rt_kprintf("e%d", exponent);
    }
}

const char *ts_msh_type_name(ts_msh_type type)
{
    static const char *const names[] = {"float32", "int8", "uint8", "int16", "int32", "uint32", "int64"};
    return names[type];
}
