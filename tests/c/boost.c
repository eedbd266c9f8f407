// Boosting through the C ABI: hard inputs, every option, what a model holds, and allocation.

#include <string.h>

#include "allocator.h"
#include "fixture.h"

// More rows than the JSON header of a model has bytes: it does not grow with them, and serde allocates it.
enum { ROWS = 5000, COLUMNS = MEMBERS * CLASSES };

static size_t allocations;
// Allocations of a byte per row or more to allow before one fails; negative for none to fail.
static long allowed = -1;

static int allow_allocation(size_t size) {
    allocations++;
    return size < ROWS || allowed < 0 || allowed-- > 0;
}

static arcmix_context *context;

static arcmix_model *boost(const arcmix_fit_data *data, arcmix_boost_options options) {
    options.struct_size = sizeof options;
    arcmix_model *model;
    check(context, arcmix_boost(context, data, &options, &model));
    return model;
}

static void refused(const arcmix_fit_data *data, arcmix_boost_options options, arcmix_status status,
                    const char *words) {
    options.struct_size = sizeof options;
    arcmix_model *model;
    EXPECT(arcmix_boost(context, data, &options, &model) == status && !model);
    EXPECT(strstr(arcmix_context_error(context), words));
}

static arcmix_boost_info describe(const arcmix_model *model) {
    arcmix_boost_info info = {.struct_size = sizeof info};
    check(context, arcmix_boost_describe(context, model, 0, &info));
    return info;
}

// Fits stumps on one column of six rows, and gives AdaBoost's own probability of class 1 in the last.
static arcmix_model *six_rows(const float *values, const int32_t *labels, size_t rounds, float *last) {
    const arcmix_member member = {.values = arcmix_matrix_dense(values, ARCMIX_F32, 6, 1),
                                  .kind = ARCMIX_RAW};
    const arcmix_fit_data data = {.struct_size = sizeof data,
                                  .members = &member,
                                  .member_count = 1,
                                  .labels = labels,
                                  .label_count = 6};
    const arcmix_boost_options options = {
        .rounds = rounds, .filters = ARCMIX_FILTER_SINGLE, .calibration = ARCMIX_CALIBRATION_NONE};
    arcmix_model *model = boost(&data, options);
    float answers[12];
    const arcmix_batch batch = {
        .struct_size = sizeof batch, .rows = 6, .members = &member.values, .member_count = 1};
    const arcmix_outputs outputs = {
        .struct_size = sizeof outputs, .probabilities = answers, .probabilities_capacity = 12};
    check(context, arcmix_predict(context, model, &batch, &outputs));
    *last = answers[11];
    return model;
}

static void hard_inputs(void) {
    const float rising[] = {1, 2, 3, 4, 5, 6}, constant[] = {3, 3, 3, 3, 3, 3};
    const int32_t separated[] = {0, 0, 0, 0, 1, 1}, mixed[] = {0, 1, 0, 1, 0, 1};
    float last;
    arcmix_model *model = six_rows(rising, separated, 100, &last);
    arcmix_unit unit = {.struct_size = sizeof unit};
    arcmix_term term;
    check(context, arcmix_boost_unit(context, model, 0, 0, &term, 1, &unit));
    EXPECT(describe(model).rounds == 1 && last > 0.999f && unit.threshold == 4.5f && unit.alpha > 5 &&
           unit.alpha < 12);
    EXPECT(unit.term_count == 1 && term.node == ARCMIX_NODE_FEATURE && term.index == 0 && term.weight == 1);
    EXPECT(memcmp(unit.votes, (int8_t[]){1, -1, -1, 1}, 4) == 0 && unit.parent_output == 0);
    EXPECT(arcmix_boost_unit(context, model, 0, 1, NULL, 0, &unit) == ARCMIX_ERROR_INVALID_ARGUMENT);
    EXPECT(arcmix_boost_unit(context, model, 1, 0, NULL, 0, &unit) == ARCMIX_ERROR_INVALID_ARGUMENT);
    EXPECT(arcmix_boost_unit(context, model, 0, 0, &term, 0, &unit) == ARCMIX_ERROR_INVALID_ARGUMENT);
    arcmix_model_free(model);

    model = six_rows(constant, separated, 100, &last);
    EXPECT(describe(model).rounds == 0 && fabsf(last - 1.0f / 3) < 1e-5f);
    arcmix_model_free(model);

    model = six_rows(rising, mixed, 10000, &last);
    EXPECT(describe(model).rounds == 10000 && last == 1);
    arcmix_model_free(model);
}

static float apart(void *calls, size_t first, size_t second) {
    ++*(size_t *)calls;
    return fabsf((float)first - (float)second);
}

static void mistakes(Rows *rows) {
    const arcmix_fit_data *data = &rows->data;
    const arcmix_status invalid = ARCMIX_ERROR_INVALID_ARGUMENT;
    refused(data, (arcmix_boost_options){.image_height = 5, .image_width = 3}, ARCMIX_ERROR_SHAPE_MISMATCH,
            "5x3, which is 15 pixels, but there are 12");
    refused(data, (arcmix_boost_options){.filters = 128}, invalid, "options.filters");
    refused(data, (arcmix_boost_options){.variations = 16}, invalid, "options.variations");
    refused(data, (arcmix_boost_options){.growth = 4}, invalid, "options.growth");
    refused(data, (arcmix_boost_options){.distance_matrix = rows->matrices, .distance_callback = apart},
            invalid, "both");
    refused(data, (arcmix_boost_options){.rounds = SIZE_MAX}, ARCMIX_ERROR_LIMIT_EXCEEDED, "rounds");
    float *cell = &rows->outputs[(ROWS + 77) * CLASSES + 2], valid = *cell;
    *cell = NAN;
    refused(data, (arcmix_boost_options){0}, ARCMIX_ERROR_INVALID_DATA, "member 1, row 77, column 2");
    *cell = valid;

    arcmix_model *mixture = fit_model(context, ARCMIX_METHOD_GAUSSIAN), *part;
    EXPECT(arcmix_boost_first_rounds(context, mixture, 1, &part) == invalid && !part);
    arcmix_model_free(mixture);
}

static void predict_allocates_nothing(const arcmix_model *model, Rows *rows, size_t max_rows) {
    static float probabilities[ROWS * CLASSES];
    const arcmix_outputs outputs = {.struct_size = sizeof outputs,
                                    .probabilities = probabilities,
                                    .probabilities_capacity = ROWS * CLASSES};
    arcmix_context *fresh = open_context(1);
    const size_t before = allocations;
    check(fresh, arcmix_context_reserve(fresh, model, max_rows));
    const size_t reserved = allocations;
    for (size_t count = 0; count <= max_rows; count += 1 + count / 8) {
        arcmix_matrix members[MEMBERS];
        for (int i = 0; i < MEMBERS; i++) members[i] = rows->matrices[i], members[i].rows = count;
        if (count % 3 == 2) members[1].data = NULL;
        const arcmix_batch batch = {
            .struct_size = sizeof batch, .rows = count, .members = members, .member_count = MEMBERS};
        check(fresh, arcmix_predict(fresh, model, &batch, &outputs));
    }
    EXPECT(reserved > before && allocations == reserved);
    arcmix_context_free(fresh);
}

static void every_large_allocation_may_fail(const arcmix_fit_data *data, arcmix_boost_options options) {
    options.struct_size = sizeof options;
    options.rounds = 3;
    for (long failing = 0;; failing++) {
        arcmix_context *fresh = open_context(1);
        arcmix_model *model;
        allowed = failing;
        const arcmix_status status = arcmix_boost(fresh, data, &options, &model);
        const int one_failed = allowed < 0;
        allowed = -1;
        arcmix_model_free(model);
        arcmix_context_free(fresh);
        EXPECT(status == (one_failed ? ARCMIX_ERROR_OUT_OF_MEMORY : ARCMIX_OK) &&
               (one_failed || failing > 0));
        if (!one_failed) return;
    }
}

int main(void) {
    context = open_context(1);
    Rows *rows = draw_rows(FIT_SEED, ROWS);
    hard_inputs();
    mistakes(rows);

    size_t calls = 0;
    const arcmix_boost_options recipes[] = {
        {.rounds = 40, .filters = ARCMIX_FILTER_SINGLE, .leaves = 2},
        {.rounds = 40,
         .filters = ARCMIX_FILTER_HAAR | ARCMIX_FILTER_FREE,
         .leaves = 4,
         .bags = 2,
         .image_height = 3,
         .image_width = 4,
         .candidates = 4},
        {.rounds = 40,
         .filters = ARCMIX_FILTER_CIRCULAR,
         .leaves = 2,
         .growth = ARCMIX_GROWTH_STRONG,
         .layers = 2,
         .variations = ARCMIX_VARIATION_DEGENERATE,
         .distance_callback = apart,
         .distance_data = &calls,
         .candidates = 4},
    };
    for (size_t i = 0; i < COUNT(recipes); i++) {
        arcmix_model *model = boost(&rows->data, recipes[i]), *part;
        const arcmix_boost_info info = describe(model);
        EXPECT(info.rounds == 40 && info.units == 40 * (info.leaves - 1) && info.leaves == recipes[i].leaves);
        EXPECT(info.filters == recipes[i].filters && info.growth == recipes[i].growth);
        EXPECT(info.copies == (i == 1 ? 2 : 1) && info.layers == (i == 2 ? 2 : 1) &&
               info.image_width == recipes[i].image_width);
        check(context, arcmix_boost_first_rounds(context, model, 7, &part));
        EXPECT(describe(part).rounds == 7 && describe(part).temperature == info.temperature);
        predict_allocates_nothing(model, rows, 1);
        predict_allocates_nothing(model, rows, 20);
        predict_allocates_nothing(model, rows, ROWS);
        every_large_allocation_may_fail(&rows->data, recipes[i]);
        arcmix_model_free(part);
        arcmix_model_free(model);
    }
    EXPECT(calls > 0);
    free(rows);
    arcmix_context_free(context);
    return 0;
}
