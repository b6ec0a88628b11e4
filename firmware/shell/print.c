#include "print.h"

#include <float.h>
#include <stdarg.h>

#include "board.h"

static void print_text(print_target *put, const char *text)
{
    while (*text) {
        put((uint8_t)*text++);
    }
}

static void print_digits(print_target *put, uint32_t value, uint32_t base, int at_least)
{
    char digits[10];
    int count = 0;
    for (; value || count < at_least; value /= base) {
        digits[count++] = "0123456789abcdef"[value % base];
    }
    while (count) {
        put((uint8_t)digits[--count]);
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
    print_text(board_write, first);
}

void print_float(float value)
{
    uint32_t exponent = 0;
    if (value < 0) {
        board_write('-');
        value = -value;
    }
    if (!(value <= FLT_MAX)) {
        print_text(board_write, value > 0 ? "inf" : "nan");
        return;
    }
    if (value >= 1e9f) {
        for (; value >= 10; value /= 10) {
            exponent++;
        }
    }
    const uint32_t whole = (uint32_t)value;
    const uint32_t millionths = (uint32_t)((value - (float)whole) * 1e6f + 0.5f);
    print_digits(board_write, whole + millionths / 1000000, 10, 1);
    board_write('.');
    print_digits(board_write, millionths % 1000000, 10, 6);
    if (exponent) {
        board_write('e');
        print_digits(board_write, exponent, 10, 1);
    }
}

static void print_list(print_target *put, const char *format, va_list arguments)
{
    for (; *format; format++) {
        if (*format == '\n') {
            print_text(put, "\r\n");
        } else if (*format != '%') {
            put((uint8_t)*format);
        } else if (*++format == 's') {
            print_text(put, va_arg(arguments, const char *));
        } else {
            print_digits(put, va_arg(arguments, uint32_t), *format == 'x' ? 16 : 10, *format == 'x' ? 8 : 1);
        }
    }
}

void print(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_list(board_write, format, arguments);
    va_end(arguments);
}

void print_to(print_target *put, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_list(put, format, arguments);
    va_end(arguments);
}
