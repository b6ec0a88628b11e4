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

/* Long division in 16-bit pieces: a 64-bit division would link a large library routine. */
void print_integer(int64_t value)
{
    const uint64_t size = value < 0 ? -(uint64_t)value : (uint64_t)value;
    uint16_t pieces[] = {(uint16_t)(size >> 48), (uint16_t)(size >> 32), (uint16_t)(size >> 16), (uint16_t)size};
    char text[21], *first = text + sizeof text;
    *--first = '\0';
    do {
        uint32_t rest = 0;
        for (int index = 0; index < 4; index++) {
            rest = rest << 16 | pieces[index];
            pieces[index] = (uint16_t)(rest / 10);
            rest %= 10;
        }
        *--first = (char)('0' + rest);
    } while (pieces[0] | pieces[1] | pieces[2] | pieces[3]);
    if (value < 0) {
        *--first = '-';
    }
    print_text(first);
}

void print_float(float value)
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
        } else {
            print_digits(va_arg(arguments, uint32_t), *format == 'x' ? 16 : 10, *format == 'x' ? 8 : 1);
        }
    }
    va_end(arguments);
}
