/* Shares the arena between blocks that are never alive together. */
#include "ts_math.h"
#include "ts_onnx_builder.h"

#define MOST_FLOATS (1l << 28)

/* Where a step is the last to read an input as large as its output, the two become one block. A
 * clamp that does so right after a step with a range of its own is left to that step. */
static void write_over_input(tso_builder *builder, int32_t now)
{
    tso_step *step = &builder->steps[now];
    tso_block *output = &builder->blocks[step->blocks[TSO_OUTPUT]];
    for (int32_t place = TSO_X; place <= TSO_WEIGHTS; place++) {
        const int32_t read = step->blocks[place];
        tso_block *input = read != TSO_NONE ? &builder->blocks[builder->blocks[read].owner] : NULL;
        if (input == NULL || input->last != now || input->floats != output->floats) {
            continue;
        }
        output->owner = input->owner, input->last = output->last;
        if (step->kind == TSO_CLAMP && now > 0 && step[-1].blocks[TSO_OUTPUT] == read && step[-1].kind >= TSO_CONV &&
            step[-1].kind < TSO_CLAMP) {
            step[-1].range = step->range;
            step->kind = TSO_FUSED;
        }
        return;
    }
}

static void drop_fused_steps(tso_builder *builder)
{
    int32_t kept = 0;
    for (int32_t index = 0; index < builder->step_count; index++) {
        if (builder->steps[index].kind != TSO_FUSED && kept++ != index) {
            builder->steps[kept - 1] = builder->steps[index];
        }
    }
    builder->step_count = kept;
}

static tso_block *largest_unplaced(const tso_builder *builder)
{
    tso_block *largest = NULL;
    for (int32_t index = 0; index < builder->block_count; index++) {
        tso_block *block = &builder->blocks[index];
        if (block->owner == index && block->offset == TSO_NONE && (largest == NULL || block->floats > largest->floats)) {
            largest = block;
        }
    }
    return largest;
}

/* In the lowest gap that it fits. Placed blocks form a list, in the order of their offsets. */
static void place(tso_block *blocks, int16_t *lowest, tso_block *block)
{
    block->offset = 0;
    for (int32_t index = *lowest; index != TSO_NONE; index = blocks[index].above) {
        const tso_block *other = &blocks[index];
        if (other->offset >= block->offset + block->floats) {
            break;
        }
        if (other->first <= block->last && block->first <= other->last) {
            block->offset = ts_max(block->offset, other->offset + other->floats);
        }
    }
    int16_t *link = lowest;
    while (*link != TSO_NONE && blocks[*link].offset < block->offset) {
        link = &blocks[*link].above;
    }
    block->above = *link, *link = block->owner;
}

int32_t tso_plan(tso_builder *builder)
{
    int16_t lowest = TSO_NONE;
    int32_t total = 0;
    for (int32_t now = 0; now < builder->step_count; now++) {
        if (builder->steps[now].kind >= TSO_ADD) {
            write_over_input(builder, now);
        }
    }
    drop_fused_steps(builder);
    for (tso_block *block; (block = largest_unplaced(builder)) != NULL;) {
        place(builder->blocks, &lowest, block);
        total = ts_max(total, block->offset + block->floats);
        if (total > MOST_FLOATS) {
            return tso_fail(&builder->report, TS_ONNX_TOO_LARGE, "the model needs over 1 GB of RAM");
        }
    }
    return total;
}

float *tso_address(const tso_builder *builder, int32_t block, float *activations)
{
    return activations + builder->blocks[builder->blocks[block].owner].offset;
}

void tso_finish_steps(tso_builder *builder, float *activations)
{
    for (tso_step *step = builder->steps; step < builder->steps + builder->step_count; step++) {
        for (int32_t place = 0; place < TSO_PLACES; place++) {
            if (step->blocks[place] != TSO_NONE) {
                step->places[place] = tso_address(builder, step->blocks[place], activations);
            }
        }
    }
}
