/* The `info` and `run` commands. */
#include "ts_msh.h"

#include <rtthread.h>
#include <string.h>

/* Without long file names, a FAT card cuts the suffix to three letters. */
static int is_model_path(const char *text)
{
    const char *dot = strrchr(text, '.');
    if (!dot || (dot[1] | ' ') != 'o' || (dot[2] | ' ') != 'n' || (dot[3] | ' ') != 'n') {
        return 0;
    }
    return !dot[4] || ((dot[4] | ' ') == 'x' && !dot[5]);
}

int ts_msh_parse(const ts_msh_package *package, int runs, int argc, char **argv, ts_msh_request *request)
{
    *request = (ts_msh_request){.runs = runs};
    for (int index = 1; index < argc; index++) {
        const char *word = argv[index];
        const int is_model = is_model_path(word);
        if (is_model && package->compiled) {
            ts_msh_print("This model is compiled in. To run .onnx files, export with --loader.\n");
            return -1;
        } else if (is_model && !request->model_path) {
            request->model_path = word;
        } else if (runs && strcmp(word, "-a") == 0) {
            request->shows_all = 1;
        } else if (runs && !is_model && word[0] != '-' && !request->input) {
            request->input = word;
        } else {
            ts_msh_print("Usage: %s_%s%s%s\n", package->name, runs ? "run" : "info",
                         package->compiled ? "" : " [MODEL.onnx]", runs ? " [SAMPLE_NUMBER | FILE] [-a]" : "");
            return -1;
        }
    }
    if (!request->model_path) {
        request->model_path = package->model_path;
    }
    return 0;
}

static int32_t usable_samples(const ts_msh_package *package, const ts_msh_model *model)
{
    int fits = package->sample_inputs == model->counts[TS_MSH_INPUTS];
    for (int32_t index = 0; fits && index < package->sample_inputs; index++) {
        fits = package->sample_counts[index] == ts_msh_tensor_at(model, TS_MSH_INPUTS, index).count;
    }
    return fits ? package->sample_count : 0;
}

static void describe(const ts_msh_package *package, const ts_msh_model *model)
{
    ts_msh_print("Model: %s\n", model->title);
    for (int side = TS_MSH_INPUTS; side <= TS_MSH_OUTPUTS; side++) {
        for (int32_t index = 0; index < model->counts[side]; index++) {
            const ts_msh_tensor tensor = ts_msh_tensor_at(model, (ts_msh_side)side, index);
            ts_msh_print("%s %d: %s", side == TS_MSH_INPUTS ? "Input" : "Output", index,
                         ts_msh_type_name(tensor.type));
            for (int32_t axis = 0; axis < tensor.rank; axis++) {
                ts_msh_print(axis ? "x%d" : " %d", tensor.sizes[axis]);
            }
            if (tensor.scale > 0) {
                ts_msh_print(", scale ");
                ts_msh_print_real(tensor.scale);
                ts_msh_print(", zero point %d", tensor.zero_point);
            }
            ts_msh_print("\n");
        }
    }
    ts_msh_print("RAM: %d bytes\nSamples: %d\n", (int32_t)model->ram_bytes, usable_samples(package, model));
}

/* Returns -1 for anything but digits. */
static int32_t number_in(const char *text)
{
    int32_t number = *text ? 0 : -1;
    for (; *text; text++) {
        if (*text < '0' || *text > '9') {
            return -1;
        }
        number = number < 100000 ? number * 10 + (*text - '0') : number;
    }
    return number;
}

static int fill(const ts_msh_package *package, const ts_msh_model *model, const char *input, int32_t *expected)
{
    const int32_t number = input ? number_in(input) : 0, count = usable_samples(package, model);
    if (number < 0) {
        return ts_msh_read_inputs(model, input);
    }
    if (input && number >= count) {
        ts_msh_print(count ? "There is no sample %s. Choose 0 to %d.\n" : "There is no sample %s. Give a file.\n",
                     input, count - 1);
        return -1;
    }
    for (int32_t index = 0; index < model->counts[TS_MSH_INPUTS]; index++) {
        const ts_msh_tensor tensor = ts_msh_tensor_at(model, TS_MSH_INPUTS, index);
        const size_t bytes = (size_t)(tensor.count * ts_msh_width(tensor.type));
        if (count) {
            memcpy(tensor.values, package->samples[number].inputs[index], bytes);
        } else { /* only one-byte formats have a zero point other than 0 */
            memset(tensor.values, (int)tensor.zero_point, bytes);
        }
    }
    if (count) {
        *expected = package->samples[number].expected;
    } else {
        ts_msh_print("No sample is built in for this model, so the input is all zeros.\n");
    }
    return 0;
}

int ts_msh_serve(const ts_msh_package *package, const ts_msh_model *model, const ts_msh_request *request)
{
    int32_t expected = -1;
    if (!request->runs) {
        describe(package, model);
        return 0;
    }
    if (fill(package, model, request->input, &expected) != 0) {
        return -1;
    }
    if (model->counts[TS_MSH_INPUTS]) { /* before the run, which overwrites it */
        const ts_msh_tensor first = ts_msh_tensor_at(model, TS_MSH_INPUTS, 0);
        ts_msh_draw(package, &first);
    }
    const rt_tick_t start = rt_tick_get();
    if (model->run(model->context) != 0) {
        ts_msh_print("The run of %s was stopped.\n", model->title);
        return -1;
    }
    const rt_tick_t ticks = rt_tick_get() - start;
    ts_msh_show_outputs(package, model, request->shows_all, expected);
    const uint64_t milliseconds = ((uint64_t)(ticks ? ticks : 1) * 1000 + RT_TICK_PER_SECOND - 1) / RT_TICK_PER_SECOND;
    ts_msh_print("Time: %s%d ms\n", ticks ? "" : "under ", (int32_t)milliseconds);
    return 0;
}
