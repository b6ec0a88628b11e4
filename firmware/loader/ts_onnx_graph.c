/* Names, and the walk from an output back through the nodes that it needs. There is no recursion. */
#include "ts_onnx_builder.h"

static int16_t *chain_of(const tso_builder *builder, tso_span name)
{
    uint32_t hash = 2166136261u; /* FNV-1a */
    for (uint32_t index = 0; index < name.size; index++) {
        hash = (hash ^ name.at[index]) * 16777619u;
    }
    return &builder->values[hash % (uint32_t)builder->value_room].chain;
}

tso_value *tso_find(const tso_builder *builder, tso_span name)
{
    int32_t index = *chain_of(builder, name);
    while (index != TSO_NONE && !tso_same(builder->values[index].name, name)) {
        index = builder->values[index].same_hash;
    }
    return index != TSO_NONE ? &builder->values[index] : NULL;
}

tso_value *tso_declare(tso_builder *builder, tso_span name, tso_span source, tso_state state)
{
    if (tso_find(builder, name) != NULL) {
        tso_fail(&builder->report, TS_ONNX_MALFORMED, "'%n' is defined twice", name);
        return NULL;
    }
    int16_t *chain = chain_of(builder, name);
    tso_value *value = &builder->values[builder->value_count];
    value->name = name, value->source = source, value->state = (uint8_t)state, value->is_float = 1;
    value->view = (tso_view){NULL, TSO_NONE, {0, 0, {0}}, {0}};
    value->same_hash = *chain;
    *chain = (int16_t)builder->value_count++;
    return value;
}

static int read_constant(tso_report *report, tso_value *value, tso_span tensor)
{
    ts_onnx_weight weight;
    value->source = tensor;
    value->is_float = tso_element_type(report, tensor) == TSO_FLOAT;
    if (value->is_float && tso_float_tensor(report, tensor, &weight)) {
        value->view.bytes = weight.bytes, value->view.shape = weight.shape;
        tso_set_strides(&value->view, tso_file_order);
    }
    return report->status == TS_ONNX_OK;
}

/* Makes it the node in hand. Returns its operator, or NULL. */
static const tso_operator *take_node(tso_builder *builder, const tso_value *value)
{
    tso_report *report = &builder->report;
    const tso_span name = tso_bytes(report, value->source, TSO_NODE_NAME);
    builder->node = value->source;
    report->kind = tso_bytes(report, builder->node, TSO_NODE_OPERATOR);
    report->name = name.size > 0 ? name : value->name;
    const tso_operator *found = tso_operator_of(report, builder->node);
    if (report->kind.size == 0) {
        tso_fail(report, TS_ONNX_MALFORMED, "the node '%n' has no operator", report->name);
    } else if (found == NULL) {
        tso_fail(report, TS_ONNX_UNSUPPORTED, "the loader does not have this operator");
    } else if (value->state == TSO_FURTHER_RESULT) {
        tso_fail(report, TS_ONNX_UNSUPPORTED, "only its first output is supported");
    }
    return report->status == TS_ONNX_OK ? found : NULL;
}

/* Looks the node's inputs up. Returns the first that is not ready yet, or NULL. */
static tso_value *find_inputs(tso_builder *builder, const tso_operator *kind)
{
    tso_report *report = &builder->report;
    tso_span rest = builder->node, name;
    for (int32_t index = 0; index < TSO_MAX_INPUTS; index++) {
        builder->inputs[index] = NULL;
    }
    for (int32_t index = 0; tso_next(report, &rest, TSO_NODE_INPUT, &name); index++) {
        tso_value *input = tso_find(builder, name);
        if (name.size == 0) {
            continue;
        }
        if (index >= kind->most_inputs) {
            tso_fail(report, TS_ONNX_MALFORMED, "it has too many inputs");
        } else if (input == NULL) {
            tso_fail(report, TS_ONNX_MALFORMED, "nothing gives its input '%n'", name);
        } else if (input->state == TSO_WAITING) {
            tso_fail(report, TS_ONNX_MALFORMED, "its input '%n' depends on its output", name);
        } else if (input->state != TSO_READY) {
            return input;
        } else {
            builder->inputs[index] = input;
        }
    }
    for (int32_t index = 0; index < kind->least_inputs; index++) {
        if (builder->inputs[index] == NULL) {
            tso_fail(report, TS_ONNX_MALFORMED, "it lacks input %d", index);
        }
    }
    return NULL;
}

static void convert(tso_builder *builder, const tso_operator *kind, tso_value *value)
{
    const tso_value *input = builder->inputs[0];
    if (kind->convert != NULL) {
        if (tso_float_input(builder, 0, &value->view)) {
            kind->convert(builder, &value->view);
        }
    } else if (input != NULL) { /* Identity */
        value->source = input->source, value->is_float = input->is_float, value->view = input->view;
    } else { /* Constant */
        const tso_span tensor = tso_tensor(&builder->report, builder->node, "value");
        if (tensor.at == NULL) {
            tso_fail(&builder->report, TS_ONNX_UNSUPPORTED, "its value is not given as a tensor");
        }
        read_constant(&builder->report, value, tensor);
    }
}

/* Makes the value ready, or returns an input that must be made ready first. */
static tso_value *advance(tso_builder *builder, tso_value *value)
{
    if (value->state == TSO_INITIALIZER) {
        builder->report.kind = tso_text("Weight"), builder->report.name = value->name;
        read_constant(&builder->report, value, value->source);
    } else if (value->state != TSO_READY) {
        const tso_operator *kind = take_node(builder, value);
        value->state = TSO_WAITING;
        tso_value *needed = kind != NULL ? find_inputs(builder, kind) : NULL;
        if (needed != NULL || builder->report.status != TS_ONNX_OK) {
            return needed;
        }
        convert(builder, kind, value);
    }
    value->state = TSO_READY;
    return NULL;
}

const tso_value *tso_resolve(tso_builder *builder, tso_span name)
{
    tso_value *const wanted = tso_find(builder, name), *value = wanted;
    if (wanted == NULL) {
        tso_fail(&builder->report, TS_ONNX_MALFORMED, "nothing gives it");
    }
    while (builder->report.status == TS_ONNX_OK && wanted->state != TSO_READY) {
        tso_value *needed = advance(builder, value);
        if (needed != NULL) {
            needed->wanted_by = (int16_t)(value - builder->values);
            value = needed;
        } else if (value != wanted) {
            value = &builder->values[value->wanted_by];
        }
    }
    return builder->report.status == TS_ONNX_OK ? wanted : NULL;
}
