/* A load, from start to end. The arena holds the inputs' and outputs' descriptions, the steps, and
 * then the activations. Until those are needed, their room holds the tables that plan them. */
#include "ts_onnx_builder.h"

#define FIRST_OPSET 7 /* before it, broadcasting had other rules */

/* The most of each that the graph can need. */
typedef struct {
    int32_t values, inputs, outputs, steps, blocks;
} census;

static int32_t count_fields(tso_report *report, tso_span message, uint32_t number)
{
    int32_t count = 0;
    for (tso_span found; count <= TS_ONNX_MAX_NAMES && tso_next(report, &message, number, &found);) {
        count++;
    }
    return count;
}

static int take_census(tso_report *report, tso_span graph, census *most)
{
    most->inputs = count_fields(report, graph, TSO_GRAPH_INPUT);
    most->outputs = most->steps = count_fields(report, graph, TSO_GRAPH_OUTPUT);
    most->values = most->inputs + count_fields(report, graph, TSO_GRAPH_INITIALIZER);
    for (tso_span node; most->values <= TS_ONNX_MAX_NAMES && tso_next(report, &graph, TSO_GRAPH_NODE, &node);) {
        const tso_operator *kind = tso_operator_of(report, node);
        const int32_t results = count_fields(report, node, TSO_NODE_OUTPUT);
        if (results == 0) {
            return tso_fail(report, TS_ONNX_MALFORMED, "a node has no output");
        }
        most->values += results;
        most->steps += kind != NULL ? kind->most_steps : 0;
    }
    most->blocks = most->inputs + 2 * most->steps;
    if (most->values + most->outputs > TS_ONNX_MAX_NAMES) {
        return tso_fail(report, TS_ONNX_TOO_LARGE, "the graph has over %d nodes, weights, inputs and outputs",
                        (int32_t)TS_ONNX_MAX_NAMES);
    }
    if (most->inputs == 0 || most->outputs == 0) {
        return tso_fail(report, TS_ONNX_MALFORMED, "the graph has no %s", most->inputs == 0 ? "input" : "output");
    }
    return report->status == TS_ONNX_OK;
}

static void declare_constants_and_results(tso_builder *builder, tso_span graph)
{
    tso_report *report = &builder->report;
    tso_span rest = graph, found, name;
    for (int32_t index = 0; index < builder->value_room; index++) {
        builder->values[index].chain = TSO_NONE;
    }
    while (tso_next(report, &rest, TSO_GRAPH_INITIALIZER, &found)) {
        tso_declare(builder, tso_bytes(report, found, TSO_TENSOR_NAME), found, TSO_INITIALIZER);
    }
    while (tso_next(report, &graph, TSO_GRAPH_NODE, &found)) {
        rest = found;
        for (int32_t index = 0; tso_next(report, &rest, TSO_NODE_OUTPUT, &name); index++) {
            if (name.size > 0) {
                tso_declare(builder, name, found, index == 0 ? TSO_RESULT : TSO_FURTHER_RESULT);
            }
        }
    }
}

/* Until the arena is planned, a tensor's `count` holds the index of its block. */
static void describe(ts_onnx_tensor *tensor, tso_span name, const tso_view *view)
{
    *tensor = (ts_onnx_tensor){{(const char *)name.at, name.size}, view->shape, NULL};
    tensor->shape.count = view->block;
}

static int32_t read_inputs(tso_builder *builder, tso_span graph, ts_onnx_tensor *tensors)
{
    tso_report *report = &builder->report;
    int32_t count = 0;
    for (tso_span input; tso_next(report, &graph, TSO_GRAPH_INPUT, &input);) {
        const tso_span name = tso_bytes(report, input, TSO_PORT_NAME);
        tso_value *value = tso_find(builder, name);
        if (value != NULL && value->state == TSO_INITIALIZER) {
            continue; /* older files list their weights as inputs too */
        }
        report->kind = tso_text("Input"), report->name = name;
        value = tso_declare(builder, name, input, TSO_READY);
        if (value != NULL && tso_input_shape(report, input, &value->view.shape)) {
            tso_set_strides(&value->view, tso_file_order);
            value->view.block = tso_new_block(builder, value->view.shape.count);
            describe(&tensors[count++], name, &value->view);
        }
    }
    report->kind.size = 0;
    return count > 0 ? count : tso_fail(report, TS_ONNX_MALFORMED, "the graph has no input");
}

static int32_t read_outputs(tso_builder *builder, tso_span graph, ts_onnx_tensor *tensors)
{
    tso_report *report = &builder->report;
    int32_t count = 0;
    for (tso_span output; tso_next(report, &graph, TSO_GRAPH_OUTPUT, &output);) {
        const tso_span name = tso_bytes(report, output, TSO_PORT_NAME);
        report->kind = tso_text("Output"), report->name = name;
        const tso_value *value = tso_resolve(builder, name);
        if (value == NULL || !value->is_float) {
            return tso_fail(report, TS_ONNX_UNSUPPORTED, "an output must be float32");
        }
        tso_view view = value->view;
        if (view.block == TSO_NONE || !tso_lies_in(&view, tso_file_order)) {
            tso_arrange(builder, &view, tso_file_order);
        }
        describe(&tensors[count++], name, &view);
    }
    for (int32_t index = 0; index < count; index++) {
        builder->blocks[tensors[index].shape.count].last = INT16_MAX;
    }
    report->kind.size = 0;
    return count;
}

static int has_room(tso_report *report, size_t needed, size_t arena_bytes, const char *purpose)
{
    if (needed > arena_bytes) {
        return tso_fail(report, TS_ONNX_ARENA_TOO_SMALL, "%s needs an arena of %d bytes, and has %d", purpose,
                        (int32_t)needed, (int32_t)arena_bytes);
    }
    return 1;
}

static void build(tso_builder *builder, ts_onnx_model *model, tso_span graph, uint8_t *arena, size_t arena_bytes)
{
    tso_report *report = &builder->report;
    census most = {0, 0, 0, 0, 0};
    if (builder->opset < FIRST_OPSET) {
        tso_fail(report, TS_ONNX_UNSUPPORTED, "opset %d is older than %d", builder->opset, (int32_t)FIRST_OPSET);
        return;
    }
    if (!take_census(report, graph, &most)) {
        return;
    }
    const size_t tensor_bytes = (size_t)(most.inputs + most.outputs) * sizeof(ts_onnx_tensor);
    const size_t values_at = tensor_bytes + (size_t)most.steps * sizeof(tso_step);
    const size_t blocks_at = values_at + (size_t)most.values * sizeof(tso_value);
    model->arena_needed = blocks_at + (size_t)most.blocks * sizeof(tso_block);
    if (!has_room(report, model->arena_needed, arena_bytes, "planning the model")) {
        return;
    }
    ts_onnx_tensor *const tensors = (void *)arena;
    builder->steps = (void *)(arena + tensor_bytes);
    builder->values = (void *)(arena + values_at);
    builder->value_room = most.values;
    builder->blocks = (void *)(arena + blocks_at);

    declare_constants_and_results(builder, graph);
    const int32_t inputs = read_inputs(builder, graph, tensors);
    const int32_t outputs = read_outputs(builder, graph, tensors + inputs);
    const size_t floats = report->status == TS_ONNX_OK ? (size_t)tso_plan(builder) : 0;
    const size_t activations_at = tensor_bytes + (size_t)builder->step_count * sizeof(tso_step);
    if (activations_at + floats * sizeof(float) > model->arena_needed) {
        model->arena_needed = activations_at + floats * sizeof(float);
    }
    if (report->status != TS_ONNX_OK || !has_room(report, model->arena_needed, arena_bytes, "the model")) {
        return;
    }
    float *const activations = (void *)(arena + activations_at);
    tso_finish_steps(builder, activations);
    for (ts_onnx_tensor *tensor = tensors; tensor < tensors + inputs + outputs; tensor++) {
        tensor->values = tso_address(builder, tensor->shape.count, activations);
        tensor->shape.count = tso_product(&tensor->shape, 0, tensor->shape.rank);
    }
    model->inputs = tensors, model->input_count = inputs;
    model->outputs = tensors + inputs, model->output_count = outputs;
    model->steps = builder->steps, model->step_count = builder->step_count;
}

ts_onnx_status ts_onnx_load(ts_onnx_model *model, const void *file, size_t file_bytes, void *arena, size_t arena_bytes)
{
    tso_builder builder = {.report = {TS_ONNX_OK, model->message, {NULL, 0}, {NULL, 0}}};
    tso_span graph;
    *model = (ts_onnx_model){.steps = NULL};
    if (tso_open(&builder.report, file, file_bytes, &graph, &builder.opset)) {
        /* An arena that is not aligned loses its first few bytes, which count as needed. */
        const size_t skipped = (0 - (uintptr_t)arena) % sizeof(void *);
        const int is_usable = arena != NULL && arena_bytes > skipped;
        uint8_t *const start = is_usable ? (uint8_t *)arena + skipped : NULL;
        build(&builder, model, graph, start, is_usable ? arena_bytes - skipped : 0);
        model->arena_needed += model->arena_needed > 0 ? skipped : 0;
    }
    return builder.report.status;
}
