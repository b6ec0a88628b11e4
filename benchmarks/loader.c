/* The loader behind the interface that the meter calls. loader.py defines FILE_BYTES, and what to time. */
#include "ts_onnx.h"

static const uint8_t file[] __attribute__((aligned(4))) = {FILE_BYTES};
static void *arena[1 << 18];
static ts_onnx_model model;

int model_init(void) { return ts_onnx_load(&model, file, sizeof file, arena, sizeof arena); }
void *model_input(int index) { return model.inputs[index].values; }
void *model_output(int index) { return model.outputs[index].values; }

#ifdef TIME_LOAD
int model_run(void) { return model_init(); }
#else
int model_run(void) { return ts_onnx_run(&model); }
#endif
