/* A run that notes one word for each layer, and may stop after any of them. */
#ifndef TRACE_H
#define TRACE_H

#include <stdint.h>

#include "model.h"

typedef enum { TRACE_NOTHING, TRACE_CYCLES, TRACE_CHECKSUMS } trace_kind;

typedef struct {
    uint32_t words[MODEL_LAYER_COUNT + 1]; /* C has no empty arrays */
    uint32_t layers;                       /* how many ran */
    const void *output;                    /* of the last that ran */
    uint32_t output_bytes;
} trace_result;

/* It holds while `last_result.traced` does. */
extern trace_result last_trace;

void trace_run(uint32_t inputs_crc, trace_kind kind, uint32_t last_layer);

#endif
