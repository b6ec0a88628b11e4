#include "print.h"

#include <float.h>
#include <stdarg.h>

#include "board.h"

static void print_text(const char *text)
{
    while (*text) {
        board_write((uint8_t)*text++);
    }
}

static void print_digits(uint32_t value, uint32_t base, int at_least)
{
    char digits[10];
    int count = 0;
    for (; value || count < at_least; value /= base) {
        digits[count++] = "0123456789abcdef"[value % base];
    }
    while (count) {
        board_write((uint8_t)digits[--count]);
    }
}

/* Six decimals, with an exponent from a thousand million up. */
static void print_float(float value)
{
    uint32_t exponent = 0;
    if (value < 0) {
        board_write('-');
        value = -value;
    }
    if (!(value <= FLT_MAX)) {
        print_text(value > 0 ? "inf" : "nan");
        return;
    }
    if (value >= 1e9f) {
        for (; value >= 10; value /= 10) {
            exponent++;
        }
    }
    const uint32_t whole = (uint32_t)value;
    const uint32_t millionths = (uint32_t)((value - (float)whole) * 1e6f + 0.5f);
    print_digits(whole + millionths / 1000000, 10, 1);
    board_write('.');
    print_digits(millionths % 1000000, 10, 6);
    if (exponent) {
        board_write('e');
        print_digits(exponent, 10, 1);
    }
}

void print(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    for (; *format; format++) {
        if (*format == '\n') {
            print_text("\r\n");
        } else if (*format != '%') {
            board_write((uint8_t)*format);
        } else if (*++format == 's') {
            print_text(va_arg(arguments, const char *));
        } else if (*format == 'f') {
            print_float(*va_arg(arguments, const float *));
        } else {
            print_digits(va_arg(arguments, uint32_t), *format == 'x' ? 16 : 10, *format == 'x' ? 8 : 1);
        }
    }
    va_end(arguments);
}
