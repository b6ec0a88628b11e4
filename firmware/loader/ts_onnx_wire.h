/* Protobuf's wire format, read in place, and the report of the first thing that goes wrong. */
#ifndef TS_ONNX_WIRE_H
#define TS_ONNX_WIRE_H

#include "ts_onnx.h"

/* Part of the file. `at` is NULL for a field that is absent. */
typedef struct {
    const uint8_t *at;
    uint32_t size;
} tso_span;

/* Once it holds a failure, every reader below finds nothing more, so loops need no second test. */
typedef struct {
    ts_onnx_status status;
    char *message; /* may be NULL */
    tso_span kind, name; /* of what is being read, which starts the message */
} tso_report;

/* Keeps the first failure, and returns 0. %d takes an int32_t, %s a string, %n a tso_span. */
int tso_fail(tso_report *report, ts_onnx_status status, const char *format, ...);

tso_span tso_text(const char *text);
int tso_same(tso_span a, tso_span b);
int tso_is(tso_span span, const char *text);

/* Moves past the next string, message or float with this field number. Returns 0 at the end. */
int tso_next(tso_report *report, tso_span *message, uint32_t number, tso_span *found);

/* Of a field that occurs twice, these take the last. Numbers saturate at the ends of int32_t. */
tso_span tso_bytes(tso_report *report, tso_span message, uint32_t number);
int32_t tso_number(tso_report *report, tso_span message, uint32_t number, int32_t otherwise);

/* Reads up to `room` of a repeated number, packed or not. Returns room + 1 if there are more. */
int32_t tso_numbers(tso_report *report, tso_span message, uint32_t number, int32_t *values, int32_t room);

static inline int32_t tso_saturated(uint64_t bits)
{
    if (bits >> 63) {
        return ~bits > INT32_MAX ? INT32_MIN : -(int32_t)~bits - 1;
    }
    return bits > INT32_MAX ? INT32_MAX : (int32_t)bits;
}

/* At any address. Compilers make one load of this where the core allows it. */
static inline uint32_t tso_word_at(const uint8_t *at)
{
    return at[0] | (uint32_t)at[1] << 8 | (uint32_t)at[2] << 16 | (uint32_t)at[3] << 24;
}

static inline float tso_float_of(uint32_t bits)
{
    const union {
        uint32_t bits;
        float value;
    } both = {bits};
    return both.value;
}

#endif
