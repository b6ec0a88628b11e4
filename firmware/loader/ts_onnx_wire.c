#include "ts_onnx_wire.h"

enum { VARINT = 0, FIXED64 = 1, DELIMITED = 2, FIXED32 = 5 };

typedef struct {
    uint32_t number, encoding;
    int32_t value;
    tso_span bytes;
} field;

static int damaged(tso_report *report)
{
    return tso_fail(report, TS_ONNX_MALFORMED, "the file is cut short, damaged, or not ONNX");
}

static int read_varint(tso_report *report, tso_span *rest, uint64_t *value)
{
    *value = 0;
    for (uint64_t place = 1; place != 0 && rest->size > 0; place <<= 7) {
        const uint8_t byte = *rest->at++;
        rest->size--;
        *value += (byte & 0x7fu) * place;
        if (byte < 0x80) {
            return 1;
        }
    }
    return damaged(report);
}

static int read_field(tso_report *report, tso_span *rest, field *read)
{
    uint64_t tag, size = 0;
    if (report->status != TS_ONNX_OK || rest->size == 0 || !read_varint(report, rest, &tag)) {
        return 0;
    }
    if (tag < 8 || tag > UINT32_MAX) {
        return damaged(report);
    }
    read->number = (uint32_t)tag >> 3, read->encoding = (uint32_t)tag & 7;
    if (read->encoding == FIXED32 || read->encoding == FIXED64) {
        size = read->encoding == FIXED32 ? 4 : 8;
    } else if (read->encoding > DELIMITED || !read_varint(report, rest, &size)) {
        return damaged(report);
    }
    read->value = tso_saturated(size);
    size = read->encoding == VARINT ? 0 : size;
    if (size > rest->size) {
        return damaged(report);
    }
    read->bytes.at = rest->at, read->bytes.size = (uint32_t)size;
    rest->at += read->bytes.size, rest->size -= read->bytes.size;
    return 1;
}

int tso_next(tso_report *report, tso_span *message, uint32_t number, tso_span *found)
{
    for (field read; read_field(report, message, &read);) {
        if (read.number == number && read.encoding != VARINT) {
            *found = read.bytes;
            return 1;
        }
    }
    return 0;
}

tso_span tso_bytes(tso_report *report, tso_span message, uint32_t number)
{
    tso_span last = {NULL, 0};
    while (tso_next(report, &message, number, &last)) {
    }
    return last;
}

int32_t tso_number(tso_report *report, tso_span message, uint32_t number, int32_t otherwise)
{
    for (field read; read_field(report, &message, &read);) {
        if (read.number == number && read.encoding == VARINT) {
            otherwise = read.value;
        }
    }
    return otherwise;
}

int32_t tso_numbers(tso_report *report, tso_span message, uint32_t number, int32_t *values, int32_t room)
{
    int32_t count = 0;
    for (field read; read_field(report, &message, &read);) {
        int single = read.encoding == VARINT;
        while (read.number == number && (single || read.bytes.size > 0)) {
            uint64_t packed = 0;
            if (count == room || !(single || read_varint(report, &read.bytes, &packed))) {
                return room + 1;
            }
            values[count++] = single ? read.value : tso_saturated(packed);
            single = 0;
        }
    }
    return count;
}

tso_span tso_text(const char *text)
{
    const volatile char *letters = text; /* or the loop would become a call of strlen */
    tso_span span = {(const uint8_t *)text, 0};
    while (letters[span.size] != '\0') {
        span.size++;
    }
    return span;
}

int tso_same(tso_span a, tso_span b)
{
    if (a.size != b.size) {
        return 0;
    }
    for (uint32_t left = a.size; left > 0; left--) { /* names mostly differ at the end */
        if (a.at[left - 1] != b.at[left - 1]) {
            return 0;
        }
    }
    return 1;
}

int tso_is(tso_span span, const char *text) { return tso_same(span, tso_text(text)); }
