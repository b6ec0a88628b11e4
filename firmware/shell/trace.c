#include "trace.h"

#include "board.h"
#include "inference.h"

trace_result last_trace;

static trace_kind noting;
static uint32_t stop_after, layer_start;

int model_layer_done(int index, const void *output, uint32_t bytes)
{
    if (noting == TRACE_NOTHING) {
        return 0;
    }
    const uint32_t cycles = board_cycles() - layer_start;
    last_trace.words[index] = noting == TRACE_CYCLES ? cycles : crc32(0, output, bytes);
    last_trace.layers = (uint32_t)index + 1;
    last_trace.output = output;
    last_trace.output_bytes = bytes;
    layer_start = board_cycles();
    return (uint32_t)index == stop_after;
}

void trace_run(uint32_t inputs_crc, trace_kind kind, uint32_t last_layer)
{
    noting = kind;
    stop_after = last_layer;
    layer_start = board_cycles();
    inference_run(inputs_crc);
    noting = TRACE_NOTHING;
    last_result.traced = 1;
}
