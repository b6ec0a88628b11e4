#include "ts_onnx_file.h"

enum { MODEL_GRAPH = 7, MODEL_OPSET = 8, OPSET_DOMAIN = 1, OPSET_VERSION = 2 };
enum { PORT_TYPE = 2, TYPE_TENSOR = 1, TYPE_ELEMENT = 1, TYPE_SHAPE = 2, SHAPE_AXIS = 1, AXIS_SIZE = 1 };
enum { TENSOR_SIZES = 1, TENSOR_TYPE = 2, TENSOR_FLOATS = 4, TENSOR_INT32S = 5, TENSOR_INT64S = 7 };
enum { TENSOR_RAW = 9, TENSOR_IS_EXTERNAL = 14 };
enum { INT64 = 7, BOOL = 9 };
enum { NODE_ATTRIBUTE = 5, ATTRIBUTE_NAME = 1, ATTRIBUTE_TYPE = 20 };
/* The type of each is its field number less one. */
enum { ATTRIBUTE_FLOAT = 2, ATTRIBUTE_INT = 3, ATTRIBUTE_STRING = 4, ATTRIBUTE_TENSOR = 5, ATTRIBUTE_INTS = 8 };

int tso_is_standard(tso_span domain) { return domain.size == 0 || tso_is(domain, "ai.onnx"); }

int tso_open(tso_report *report, const void *file, size_t file_bytes, tso_span *graph, int32_t *opset)
{
    if (file == NULL || file_bytes == 0) {
        return tso_fail(report, TS_ONNX_MALFORMED, "the file is empty");
    }
    if (file_bytes > TS_ONNX_MAX_FILE_BYTES) {
        return tso_fail(report, TS_ONNX_TOO_LARGE, "the file is over %d bytes", (int32_t)TS_ONNX_MAX_FILE_BYTES);
    }
    tso_span rest = {file, (uint32_t)file_bytes}, set;
    *graph = tso_bytes(report, rest, MODEL_GRAPH);
    *opset = 0;
    while (tso_next(report, &rest, MODEL_OPSET, &set)) {
        if (tso_is_standard(tso_bytes(report, set, OPSET_DOMAIN))) {
            *opset = tso_number(report, set, OPSET_VERSION, 0);
        }
    }
    if (graph->at == NULL || *opset <= 0) {
        return tso_fail(report, TS_ONNX_MALFORMED, "the file has no %s: it is cut short, or not ONNX",
                        graph->at == NULL ? "graph" : "opset");
    }
    return report->status == TS_ONNX_OK;
}

/* ---- Shapes and tensors ---- */

int tso_count(tso_report *report, ts_onnx_shape *shape)
{
    if (shape->rank > TS_ONNX_MAX_RANK) {
        return tso_fail(report, TS_ONNX_TOO_LARGE, "a tensor has over %d axes", (int32_t)TS_ONNX_MAX_RANK);
    }
    shape->count = 1;
    for (int32_t axis = 0; axis < shape->rank; axis++) {
        const int32_t size = shape->sizes[axis];
        if (size <= 0) {
            return tso_fail(report, size < 0 ? TS_ONNX_MALFORMED : TS_ONNX_UNSUPPORTED, "an axis has the size %d", size);
        }
        if (size > TS_ONNX_MAX_ELEMENTS / shape->count) {
            return tso_fail(report, TS_ONNX_TOO_LARGE, "a tensor has over %d values", (int32_t)TS_ONNX_MAX_ELEMENTS);
        }
        shape->count *= size;
    }
    return report->status == TS_ONNX_OK;
}

int tso_input_shape(tso_report *report, tso_span input, ts_onnx_shape *shape)
{
    const tso_span type = tso_bytes(report, tso_bytes(report, input, PORT_TYPE), TYPE_TENSOR);
    tso_span axes = tso_bytes(report, type, TYPE_SHAPE), axis;
    if (tso_number(report, type, TYPE_ELEMENT, 0) != TSO_FLOAT) {
        return tso_fail(report, TS_ONNX_UNSUPPORTED, "it is not float32");
    }
    if (axes.at == NULL) {
        return tso_fail(report, TS_ONNX_UNSUPPORTED, "the file gives no shape for it");
    }
    for (shape->rank = 0; tso_next(report, &axes, SHAPE_AXIS, &axis); shape->rank++) {
        const int32_t size = tso_number(report, axis, AXIS_SIZE, 0);
        if (size <= 0 && shape->rank > 0) {
            return tso_fail(report, TS_ONNX_UNSUPPORTED, "the size of axis %d is left open", shape->rank);
        }
        if (shape->rank < TS_ONNX_MAX_RANK) {
            shape->sizes[shape->rank] = size > 0 ? size : 1;
        }
    }
    return tso_count(report, shape);
}

int32_t tso_element_type(tso_report *report, tso_span tensor) { return tso_number(report, tensor, TENSOR_TYPE, 0); }

static int is_inside(tso_report *report, tso_span tensor)
{
    return tso_number(report, tensor, TENSOR_IS_EXTERNAL, 0) == 0 ||
           tso_fail(report, TS_ONNX_UNSUPPORTED, "its values are in another file");
}

int tso_float_tensor(tso_report *report, tso_span tensor, ts_onnx_weight *weight)
{
    ts_onnx_shape *shape = &weight->shape;
    tso_span values = tso_bytes(report, tensor, TENSOR_RAW), rest = tensor, more;
    shape->rank = tso_numbers(report, tensor, TENSOR_SIZES, shape->sizes, TS_ONNX_MAX_RANK);
    if (!is_inside(report, tensor) || !tso_count(report, shape)) {
        return 0;
    }
    if (values.size == 0 && tso_next(report, &rest, TENSOR_FLOATS, &values) &&
        tso_next(report, &rest, TENSOR_FLOATS, &more)) {
        return tso_fail(report, TS_ONNX_UNSUPPORTED, "its values are not packed in one run");
    }
    if (values.size != (uint32_t)shape->count * 4) {
        return tso_fail(report, TS_ONNX_MALFORMED, "%d values cannot take %d bytes", shape->count, (int32_t)values.size);
    }
    weight->bytes = values.at;
    weight->values = (uintptr_t)values.at % sizeof(float) == 0 ? (const void *)values.at : NULL;
    return report->status == TS_ONNX_OK;
}

int32_t tso_whole_tensor(tso_report *report, tso_span tensor, int32_t *values)
{
    const int32_t type = tso_element_type(report, tensor);
    const uint32_t width = type == INT64 ? 8 : 1;
    const tso_span raw = tso_bytes(report, tensor, TENSOR_RAW);
    int32_t declared = 1, count = (int32_t)(raw.size / width);
    if (type != INT64 && type != BOOL) {
        return tso_fail(report, TS_ONNX_MALFORMED, "a setting is not int64");
    }
    if (raw.size == 0) {
        count = tso_numbers(report, tensor, type == INT64 ? TENSOR_INT64S : TENSOR_INT32S, values, TS_ONNX_MAX_RANK);
    }
    if (!is_inside(report, tensor) || count > TS_ONNX_MAX_RANK) {
        return tso_fail(report, TS_ONNX_TOO_LARGE, "a setting has over %d values", (int32_t)TS_ONNX_MAX_RANK);
    }
    if (tso_numbers(report, tensor, TENSOR_SIZES, &declared, 1) > 1 || declared != count || raw.size % width != 0) {
        return tso_fail(report, TS_ONNX_MALFORMED, "a setting's values do not match its shape");
    }
    for (uint32_t index = 0; index < raw.size / width; index++) {
        const uint8_t *at = raw.at + index * width;
        values[index] = type == BOOL ? *at : tso_saturated(tso_word_at(at) | (uint64_t)tso_word_at(at + 4) << 32);
    }
    return count;
}

/* ---- Attributes ---- */

static tso_span attribute(tso_report *report, tso_span node, const char *name, int32_t field)
{
    for (tso_span found; tso_next(report, &node, NODE_ATTRIBUTE, &found);) {
        if (tso_is(tso_bytes(report, found, ATTRIBUTE_NAME), name)) {
            if (tso_number(report, found, ATTRIBUTE_TYPE, field - 1) != field - 1) {
                tso_fail(report, TS_ONNX_MALFORMED, "%s has the wrong type", name);
            }
            return found;
        }
    }
    return (tso_span){NULL, 0};
}

/* Some writers leave a value of zero out of its attribute. */
int32_t tso_int(tso_report *report, tso_span node, const char *name, int32_t otherwise)
{
    const tso_span found = attribute(report, node, name, ATTRIBUTE_INT);
    return found.at != NULL ? tso_number(report, found, ATTRIBUTE_INT, 0) : otherwise;
}

float tso_float(tso_report *report, tso_span node, const char *name, float otherwise)
{
    const tso_span found = attribute(report, node, name, ATTRIBUTE_FLOAT);
    const tso_span value = tso_bytes(report, found, ATTRIBUTE_FLOAT);
    return found.at == NULL ? otherwise : value.size == 4 ? tso_float_of(tso_word_at(value.at)) : 0.0f;
}

int32_t tso_ints(tso_report *report, tso_span node, const char *name, int32_t *values, int32_t room)
{
    const tso_span found = attribute(report, node, name, ATTRIBUTE_INTS);
    const int32_t count = found.at != NULL ? tso_numbers(report, found, ATTRIBUTE_INTS, values, room) : -1;
    return count <= room ? count : tso_fail(report, TS_ONNX_MALFORMED, "%s has over %d values", name, room);
}

tso_span tso_string(tso_report *report, tso_span node, const char *name)
{
    return tso_bytes(report, attribute(report, node, name, ATTRIBUTE_STRING), ATTRIBUTE_STRING);
}

tso_span tso_tensor(tso_report *report, tso_span node, const char *name)
{
    return tso_bytes(report, attribute(report, node, name, ATTRIBUTE_TENSOR), ATTRIBUTE_TENSOR);
}
