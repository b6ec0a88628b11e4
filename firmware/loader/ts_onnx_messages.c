/* Error messages. Whatever a file's names hold, they come out as one line of valid UTF-8. */
#include <stdarg.h>

#include "ts_onnx_wire.h"

#define NAME_BYTES 36

typedef struct {
    char *at, *last;
} line;

static void put(line *out, tso_span text)
{
    if (text.size <= (uint32_t)(out->last - out->at)) {
        for (uint32_t i = 0; i < text.size; i++) {
            *out->at++ = (char)text.at[i];
        }
    }
}

/* The bytes of the first character, or 0 if it is not valid and printable. */
static uint32_t printable_bytes(tso_span text)
{
    static const uint32_t lowest[] = {0, 0x20, 0xa0, 0x800, 0x10000};
    const uint8_t first = text.at[0];
    const uint32_t size = first < 0x7f ? 1 : first < 0xc0 ? 0 : first < 0xe0 ? 2 : first < 0xf0 ? 3 : 4;
    if (size == 0 || size > text.size) {
        return 0;
    }
    uint32_t code = first & 0xffu >> size;
    for (uint32_t i = 1; i < size; i++) {
        if ((text.at[i] & 0xc0) != 0x80) {
            return 0;
        }
        code = code << 6 | (text.at[i] & 0x3fu);
    }
    return code >= lowest[size] && code <= 0x10ffff && code >> 11 != 0xd800 >> 11 ? size : 0;
}

static void put_name(line *out, tso_span name)
{
    for (const char *start = out->at; name.size > 0;) {
        const tso_span character = {name.at, printable_bytes(name)};
        const uint32_t used = character.size > 0 ? character.size : 1;
        if (out->at - start >= NAME_BYTES || out->last - out->at < 4) {
            put(out, tso_text("..."));
            return;
        }
        put(out, character.size > 0 ? character : tso_text("?"));
        name.at += used, name.size -= used;
    }
}

static void put_number(line *out, int32_t number)
{
    uint8_t digits[11];
    uint32_t first = sizeof digits, rest = number < 0 ? 0u - (uint32_t)number : (uint32_t)number;
    do {
        digits[--first] = (uint8_t)('0' + rest % 10);
    } while ((rest /= 10) > 0);
    if (number < 0) {
        digits[--first] = '-';
    }
    put(out, (tso_span){digits + first, (uint32_t)sizeof digits - first});
}

int tso_fail(tso_report *report, ts_onnx_status status, const char *format, ...)
{
    if (report->status != TS_ONNX_OK) {
        return 0;
    }
    report->status = status;
    if (report->message == NULL) {
        return 0;
    }
    line out = {report->message, report->message + TS_ONNX_MESSAGE_BYTES - 1};
    if (report->kind.size > 0) {
        put_name(&out, report->kind);
        put(&out, tso_text(" '"));
        put_name(&out, report->name);
        put(&out, tso_text("': "));
    }
    va_list values;
    va_start(values, format);
    for (; *format != '\0'; format++) {
        if (*format != '%') {
            put(&out, (tso_span){(const uint8_t *)format, 1});
        } else if (*++format == 'd') {
            put_number(&out, va_arg(values, int32_t));
        } else if (*format == 's') {
            put(&out, tso_text(va_arg(values, const char *)));
        } else {
            put_name(&out, va_arg(values, tso_span));
        }
    }
    va_end(values);
    *out.at = '\0';
    return 0;
}

const char *ts_onnx_describe(ts_onnx_status status)
{
    static const char *const meanings[] = {
        "loaded",        "not a valid ONNX file", "not supported",      "too large",
        "out of memory", "no such weight",        "no model is loaded",
    };
    return (size_t)status < sizeof meanings / sizeof *meanings ? meanings[status] : "unknown status";
}
