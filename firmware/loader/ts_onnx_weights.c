/* Weights by name, straight from the file. */
#include "ts_onnx_file.h"

static tso_span find_tensor(tso_report *report, tso_span graph, const char *name)
{
    tso_span rest = graph, found;
    while (tso_next(report, &rest, TSO_GRAPH_INITIALIZER, &found)) {
        if (tso_is(tso_bytes(report, found, TSO_TENSOR_NAME), name)) {
            return found;
        }
    }
    while (tso_next(report, &graph, TSO_GRAPH_NODE, &found)) {
        if (tso_is(tso_bytes(report, found, TSO_NODE_OUTPUT), name) &&
            tso_is(tso_bytes(report, found, TSO_NODE_OPERATOR), "Constant")) {
            return tso_tensor(report, found, "value");
        }
    }
    return (tso_span){NULL, 0};
}

ts_onnx_status ts_onnx_find_weight(const void *file, size_t file_bytes, const char *name, ts_onnx_weight *weight)
{
    tso_report report = {TS_ONNX_OK, NULL, {NULL, 0}, {NULL, 0}};
    tso_span graph;
    int32_t opset;
    if (tso_open(&report, file, file_bytes, &graph, &opset)) {
        const tso_span tensor = find_tensor(&report, graph, name);
        if (tso_element_type(&report, tensor) == TSO_FLOAT) {
            tso_float_tensor(&report, tensor, weight);
        } else {
            tso_fail(&report, tensor.at != NULL ? TS_ONNX_UNSUPPORTED : TS_ONNX_NOT_FOUND, "");
        }
    }
    return report.status;
}

void ts_onnx_copy_weight(const ts_onnx_weight *weight, float *values)
{
    for (int32_t index = 0; index < weight->shape.count; index++) {
        values[index] = tso_float_of(tso_word_at(weight->bytes + index * 4));
    }
}
