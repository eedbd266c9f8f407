// Every mistake that a caller can make gets a status and a message that names it, and nothing leaks.

#include "fixture.h"

static arcmix_context *context;
static arcmix_model *model;
static Rows *rows;
static int failures;

static void expect_error(int line, arcmix_status found, arcmix_status expected, const char *words) {
    const char *message = arcmix_context_error(context);
    if (found == expected && strstr(message, words)) return;
    fprintf(stderr, "line %d: status %d \"%s\", not %d \"%s\"\n", line, found, message, expected, words);
    failures++;
}

#define FAILS(status, words, call) expect_error(__LINE__, call, ARCMIX_ERROR_##status, words)
#define REFUSES(words, call) FAILS(INVALID_ARGUMENT, words, call)

// Runs `statement` with one field changed.
#define WITH(field, value, statement)                                                                        \
    do {                                                                                                     \
        __typeof__(field) kept = field;                                                                      \
        field = value;                                                                                       \
        statement;                                                                                           \
        field = kept;                                                                                        \
    } while (0)

static void contexts(void) {
    arcmix_context *made = context;
    arcmix_context_options options = {.struct_size = sizeof options, .threads = SIZE_MAX};
    EXPECT(arcmix_context_create(&options, &made) == ARCMIX_ERROR_LIMIT_EXCEEDED && !made);
    options = (arcmix_context_options){0};
    EXPECT(arcmix_context_create(&options, &made) == ARCMIX_ERROR_INVALID_ARGUMENT);
    EXPECT(arcmix_context_create(NULL, NULL) == ARCMIX_ERROR_INVALID_ARGUMENT);
    EXPECT(setenv("ARCMIX_SIMD", "mmx", 1) == 0);
    EXPECT(arcmix_context_create(NULL, &made) == ARCMIX_ERROR_ENVIRONMENT);
    EXPECT(unsetenv("ARCMIX_SIMD") == 0);

    EXPECT(arcmix_predict(NULL, model, &rows->batch, NULL) == ARCMIX_ERROR_INVALID_ARGUMENT);
    EXPECT(strcmp(arcmix_context_error(NULL), "context is NULL") == 0);
    EXPECT(arcmix_context_threads(NULL) == 0 && *arcmix_context_instruction_set(NULL) == 0);
    REFUSES("model is NULL", arcmix_context_reserve(context, NULL, 1));
    check(context, arcmix_context_reserve(context, model, SIZE_MAX));
    for (arcmix_status status = ARCMIX_OK; status <= ARCMIX_ERROR_ENVIRONMENT; status++) {
        EXPECT(strcmp(arcmix_status_message(status), arcmix_status_message(-1)) != 0);
    }
    arcmix_context_free(NULL);
    arcmix_model_free(NULL);
    arcmix_points_free(NULL);
    arcmix_evaluation_free(NULL);
    arcmix_weight_loss_free(NULL);
}

// Spoils each field of the matrix that `call` reads.
static void matrices(arcmix_matrix *matrix, arcmix_status (*call)(void)) {
    WITH(matrix->element, 6, REFUSES("element is 6", call()));
    WITH(matrix->element, -1, REFUSES("element is -1", call()));
    WITH(matrix->reserved[2], 1, REFUSES("reserved", call()));
    WITH(matrix->row_stride, 0, REFUSES("row_stride is 0", call()));
    WITH(matrix->column_stride, 1, REFUSES("strides count bytes", call()));
    WITH(matrix->row_stride, PTRDIFF_MAX, REFUSES("overflow", call()));
    WITH(matrix->column_stride, PTRDIFF_MIN, REFUSES("overflow", call()));
    WITH(matrix->rows, SIZE_MAX, REFUSES("overflow", call()));
    WITH(matrix->columns, SIZE_MAX, FAILS(LIMIT_EXCEEDED, "columns", call()));
    WITH(matrix->columns, 0, FAILS(SHAPE_MISMATCH, "no columns", call()));
    const arcmix_matrix valid = *matrix;
    matrix->element = ARCMIX_U8;
    WITH(matrix->scale, NAN, REFUSES("scale is NaN", call()));
    WITH(matrix->zero_point, 256, REFUSES("zero_point 256", call()));
    *matrix = valid;
    float *cell = (float *)matrix->data + 2 * CLASSES + 1;
    WITH(*cell, NAN, FAILS(INVALID_DATA, "row 2, column 1", call()));
}

static arcmix_fit_options fit_options = {.struct_size = sizeof fit_options, .method = ARCMIX_METHOD_KDE};

static arcmix_status fit(void) {
    arcmix_model *made = model;
    const arcmix_status status = arcmix_fit(context, &rows->data, &fit_options, &made);
    EXPECT((status == ARCMIX_OK) == (made != NULL));
    arcmix_model_free(made);
    return status;
}

static int32_t cancel_when_due(void *reports_left, const char *stage, double fraction) {
    EXPECT(*stage && fraction >= 0 && fraction <= 1);
    return (*(int *)reports_left)-- == 0;
}

static void fitting(void) {
    arcmix_model *made;
    arcmix_fit_data *data = &rows->data;
    REFUSES("data is NULL", arcmix_fit(context, NULL, NULL, &made));
    REFUSES("model is NULL", arcmix_fit(context, data, NULL, NULL));
    const size_t sizes[] = {0, sizeof(void *), sizeof *data - 4, SIZE_MAX};
    for (size_t i = 0; i < COUNT(sizes); i++)
        WITH(data->struct_size, sizes[i], REFUSES("data.struct_size", fit()));
    WITH(data->members, NULL, REFUSES("data.members is NULL", fit()));
    WITH(data->member_count, SIZE_MAX, FAILS(LIMIT_EXCEEDED, "members", fit()));
    WITH(data->labels, NULL, REFUSES("data.labels is NULL", fit()));
    WITH(data->labels, (const int32_t *)((char *)rows->labels + 1), REFUSES("not aligned", fit()));
    WITH(data->label_count, SIZE_MAX, REFUSES("overflows", fit()));
    WITH(data->label_count, MODEL_ROWS - 1, FAILS(SHAPE_MISMATCH, "119", fit()));
    WITH(data->present, (const uint8_t *)"", FAILS(SHAPE_MISMATCH, "mask has 0 cells", fit()));
    WITH(data->class_name_count, CLASSES, REFUSES("data.class_names is NULL", fit()));
    WITH(data->class_name_count, SIZE_MAX, FAILS(LIMIT_EXCEEDED, "class names", fit()));
    WITH(data->metadata_count, 1, REFUSES("data.metadata is NULL", fit()));
    WITH(data->metadata_count, SIZE_MAX, FAILS(LIMIT_EXCEEDED, "metadata", fit()));
    arcmix_metadata twice[] = {{"key", "a"}, {"key", "b"}};
    data->metadata = twice;
    WITH(data->metadata_count, 2, REFUSES("given twice", fit()));
    twice[0].value = NULL;
    WITH(data->metadata_count, 1, REFUSES("a metadata value is NULL", fit()));
    data->metadata = NULL;
    WITH(rows->labels[7], -1, FAILS(INVALID_DATA, "row 7", fit()));

    arcmix_member *member = &rows->members[1];
    WITH(member->kind, 4, REFUSES("member 1: kind is 4", fit()));
    WITH(member->reserved[0], 1, REFUSES("member 1: its reserved", fit()));
    WITH(member->name, "\xff", REFUSES("member 1: name is not UTF-8", fit()));
    WITH(member->values.data, NULL, REFUSES("member 1: the matrix's data is NULL", fit()));
    matrices(&member->values, fit);

    WITH(fit_options.method, 99, REFUSES("options.method is 99", fit()));
    WITH(fit_options.mean_estimator, 2, REFUSES("options.mean_estimator is 2", fit()));
    WITH(fit_options.fixed_step, NAN, REFUSES("fixed step", fit()));

    // Cancelling early or late frees whatever the fit had made by then.
    int reports_left;
    fit_options.progress = cancel_when_due;
    fit_options.progress_data = &reports_left;
    for (size_t i = 0; i < COUNT(METHODS); i++) {
        fit_options.method = METHODS[i];
        reports_left = INT32_MAX;
        check(context, fit());
        const int reports = INT32_MAX - reports_left;
        for (int half = 0; half <= 2; half++) {
            reports_left = (reports - 1) * half / 2;
            FAILS(CANCELLED, "cancelled", fit());
        }
    }
}

static arcmix_outputs outputs = {.struct_size = sizeof outputs};

static arcmix_status predict_rows(void) { return arcmix_predict(context, model, &rows->batch, &outputs); }

// Each buffer is one value short, on the heap, where Valgrind would see an overrun.
#define REFUSES_SHORT(field, needed)                                                                         \
    do {                                                                                                     \
        outputs.field = malloc((needed - 1) * sizeof *outputs.field);                                        \
        outputs.field##_capacity = needed - 1;                                                               \
        REFUSES("outputs." #field " has room for", predict_rows());                                          \
        free(outputs.field);                                                                                 \
        outputs.field = NULL;                                                                                \
    } while (0)

static void predicting(void) {
    arcmix_batch *batch = &rows->batch;
    REFUSES("model is NULL", arcmix_predict(context, NULL, batch, &outputs));
    REFUSES("batch is NULL", arcmix_predict(context, model, NULL, &outputs));
    REFUSES("outputs is NULL", arcmix_predict(context, model, batch, NULL));
    WITH(outputs.struct_size, sizeof &outputs, REFUSES("outputs.struct_size", predict_rows()));
    REFUSES_SHORT(probabilities, MODEL_ROWS * CLASSES);
    REFUSES_SHORT(labels, MODEL_ROWS);
    REFUSES_SHORT(row_status, MODEL_ROWS);
    REFUSES_SHORT(novelty, MODEL_ROWS);
    REFUSES_SHORT(log_densities, MODEL_ROWS * CLASSES);
    REFUSES_SHORT(member_log_densities, MODEL_ROWS * MEMBERS * CLASSES);

    static float probabilities[MODEL_ROWS * CLASSES];
    outputs.probabilities = probabilities;
    outputs.probabilities_capacity = SIZE_MAX;
    WITH(batch->rows, SIZE_MAX, REFUSES("overflows", predict_rows()));
    WITH(batch->rows, SIZE_MAX / CLASSES, REFUSES("overflows", predict_rows()));
    WITH(batch->rows, MODEL_ROWS - 1, FAILS(SHAPE_MISMATCH, "120 x 4, not 119 x 4", predict_rows()));
    WITH(batch->members, NULL, REFUSES("batch.members is NULL", predict_rows()));
    WITH(batch->member_count, 2, FAILS(SHAPE_MISMATCH, "2 members were given", predict_rows()));
    WITH(batch->member_count, SIZE_MAX, FAILS(LIMIT_EXCEEDED, "members", predict_rows()));
    WITH(batch->present, (const uint8_t *)"", FAILS(SHAPE_MISMATCH, "mask has 0 cells", predict_rows()));
    matrices(&rows->matrices[1], predict_rows);
}

static void files(void) {
    arcmix_model *made;
    REFUSES("path is NULL", arcmix_model_load(context, NULL, &made));
    REFUSES("model is NULL", arcmix_model_load(context, "model.arcmix", NULL));
    FAILS(IO, "missing/model.arcmix", arcmix_model_load(context, "missing/model.arcmix", &made));
    FAILS(IO, "missing/model.arcmix", arcmix_model_save(context, model, "missing/model.arcmix"));
    REFUSES("path is NULL", arcmix_model_save(context, model, NULL));
    REFUSES("model is NULL", arcmix_model_save(context, NULL, "model.arcmix"));

    size_t size;
    check(context, arcmix_model_to_bytes(context, model, NULL, 0, &size));
    char *bytes = malloc(size);
    REFUSES("model is NULL", arcmix_model_to_bytes(context, NULL, bytes, size, NULL));
    REFUSES("bytes has room for", arcmix_model_to_bytes(context, model, bytes, size - 1, NULL));
    check(context, arcmix_model_to_bytes(context, model, bytes, size, NULL));
    REFUSES("bytes is NULL", arcmix_model_from_bytes(context, NULL, size, &made));
    REFUSES("overflows", arcmix_model_from_bytes(context, bytes, SIZE_MAX, &made));
    FAILS(MODEL_TRUNCATED, "cut short", arcmix_model_from_bytes(context, bytes, size - 1, &made));
    bytes[size - 20] ^= 1;
    FAILS(MODEL_DAMAGED, "checksum", arcmix_model_from_bytes(context, bytes, size, &made));
    free(bytes);
}

static void describing(void) {
    arcmix_model_info info = {0};
    arcmix_member_info member = {.struct_size = sizeof member};
    arcmix_metadata metadata;
    const char *name;
    REFUSES("model is NULL", arcmix_model_describe(context, NULL, &info));
    REFUSES("info is NULL", arcmix_model_describe(context, model, NULL));
    REFUSES("info.struct_size is 0", arcmix_model_describe(context, model, &info));
    REFUSES("there are 3 members", arcmix_model_member(context, model, MEMBERS, &member));
    REFUSES("info is NULL", arcmix_model_member(context, model, 0, NULL));
    REFUSES("there are 4 classes", arcmix_model_class_name(context, model, CLASSES, &name));
    REFUSES("name is NULL", arcmix_model_class_name(context, model, 0, NULL));
    REFUSES("there are 0 metadata", arcmix_model_metadata(context, model, 0, &metadata));

    arcmix_evaluation *found;
    arcmix_scores scores = {0};
    const int32_t *labels = rows->labels;
    REFUSES("labels is NULL", arcmix_evaluate(context, model, &rows->batch, NULL, MODEL_ROWS, &found));
    REFUSES("batch is NULL", arcmix_evaluate(context, model, NULL, labels, MODEL_ROWS, &found));
    REFUSES("evaluation is NULL", arcmix_evaluate(context, model, &rows->batch, labels, MODEL_ROWS, NULL));
    FAILS(SHAPE_MISMATCH, "119",
          arcmix_evaluate(context, model, &rows->batch, labels, MODEL_ROWS - 1, &found));
    check(context, arcmix_evaluate(context, model, &rows->batch, labels, MODEL_ROWS, &found));
    REFUSES("evaluation is NULL", arcmix_evaluation_summary(context, NULL, NULL, NULL, NULL));
    REFUSES("average.struct_size", arcmix_evaluation_summary(context, found, NULL, &scores, NULL));
    REFUSES("scores is NULL", arcmix_evaluation_member(context, found, 0, NULL));
    REFUSES("there are 3 members", arcmix_evaluation_member(context, found, SIZE_MAX, &scores));
    arcmix_evaluation_free(found);
}

static arcmix_status embed_first_member(void) {
    arcmix_points *made;
    const arcmix_status status = arcmix_points_embed(context, ARCMIX_PROBS, rows->matrices, &made);
    arcmix_points_free(made);
    return status;
}

static void point_sets(void) {
    arcmix_points *points, *lines;
    arcmix_matrix three = rows->matrices[0];
    three.rows = 3;
    matrices(rows->matrices, embed_first_member);
    REFUSES("matrix is NULL", arcmix_points_embed(context, ARCMIX_PROBS, NULL, &points));
    REFUSES("points is NULL", arcmix_points_embed(context, ARCMIX_PROBS, &three, NULL));
    REFUSES("kind is -1", arcmix_points_embed(context, -1, &three, &points));
    REFUSES("space is 2", arcmix_points_from_unit_vectors(context, 2, &three, &points));
    FAILS(INVALID_DATA, "row 0", arcmix_points_from_unit_vectors(context, ARCMIX_SPHERE, &three, &points));
    check(context, arcmix_points_embed(context, ARCMIX_PROBS, &three, &points));
    check(context, arcmix_points_embed(context, ARCMIX_FEATURES, &three, &lines));

    float result[9];
    double sigmas[3] = {1, 1, 1}, mean[CLASSES];
    REFUSES("points is NULL", arcmix_points_view(context, NULL, NULL, NULL, NULL));
    REFUSES("from is NULL", arcmix_arc_lengths(context, NULL, points, result, 9));
    REFUSES("to is NULL", arcmix_arc_lengths(context, points, NULL, result, 9));
    REFUSES("result is NULL", arcmix_arc_lengths(context, points, points, NULL, 9));
    REFUSES("room for 8", arcmix_arc_lengths(context, points, points, result, 8));
    FAILS(SHAPE_MISMATCH, "", arcmix_arc_lengths(context, points, lines, result, 9));
    REFUSES("room for 2", arcmix_paired_arc_lengths(context, points, points, result, 2));
    REFUSES("room for 8", arcmix_gaussian_log_densities(context, points, points, sigmas, 3, result, 8));
    REFUSES("sigmas is NULL", arcmix_gaussian_log_densities(context, points, points, NULL, 3, result, 9));
    REFUSES("overflows", arcmix_gaussian_log_densities(context, points, points, sigmas, SIZE_MAX, result, 9));
    FAILS(SHAPE_MISMATCH, "", arcmix_gaussian_log_densities(context, points, points, sigmas, 2, result, 9));
    REFUSES("room for 2", arcmix_kde_log_densities(context, points, points, 1, result, 2));
    REFUSES("NaN", arcmix_kde_log_densities(context, points, points, NAN, result, 3));
    REFUSES("estimator is 2", arcmix_frechet_mean(context, points, 2, mean, CLASSES, NULL));
    REFUSES("room for 3", arcmix_frechet_mean(context, points, ARCMIX_MEAN_CONVERGED, mean, 3, NULL));
    arcmix_points_free(lines);
    arcmix_points_free(points);
}

static void vectors(void) {
    const double x[2] = {1, 0}, y[2] = {0, 1}, opposite[2] = {-1, 0};
    double result[2];
    REFUSES("x is NULL", arcmix_exp_map(context, NULL, y, 2, result));
    REFUSES("tangent is NULL", arcmix_exp_map(context, x, NULL, 2, result));
    REFUSES("result is NULL", arcmix_exp_map(context, x, y, 2, NULL));
    FAILS(LIMIT_EXCEEDED, "columns", arcmix_exp_map(context, x, y, SIZE_MAX, result));
    REFUSES("space is 2", arcmix_log_map(context, 2, x, y, 2, result));
    FAILS(INVALID_DATA, "direction", arcmix_log_map(context, ARCMIX_SPHERE, x, opposite, 2, result));
    REFUSES("space is -1", arcmix_geodesic(context, -1, x, y, 0.5, 2, result));
    REFUSES("gradient is NULL", arcmix_riemannian_step(context, x, NULL, 1, 2, result));

    const float densities[4] = {0};
    const int32_t label = 0;
    arcmix_weight_loss *loss;
    REFUSES("log_densities is NULL", arcmix_weight_loss_create(context, NULL, &label, 1, 2, 2, &loss));
    REFUSES("labels is NULL", arcmix_weight_loss_create(context, densities, NULL, 1, 2, 2, &loss));
    REFUSES("overflows", arcmix_weight_loss_create(context, densities, &label, 1, SIZE_MAX, 2, &loss));
    REFUSES("overflows", arcmix_weight_loss_create(context, densities, &label, SIZE_MAX, 2, 2, &loss));
    check(context, arcmix_weight_loss_create(context, densities, &label, 1, 2, 2, &loss));
    REFUSES("loss is NULL", arcmix_weight_loss_evaluate(context, NULL, x, 2, NULL, result));
    REFUSES("gradient is NULL", arcmix_weight_loss_evaluate(context, loss, x, 2, NULL, NULL));
    FAILS(SHAPE_MISMATCH, "", arcmix_weight_loss_evaluate(context, loss, x, 1, NULL, result));
    arcmix_weight_loss_free(loss);
}

int main(void) {
    context = open_context(1);
    model = fit_model(context, ARCMIX_METHOD_KDE);
    rows = draw_rows(FIT_SEED, MODEL_ROWS);
    float *expected = predict(context, model, rows);

    contexts();
    fitting();
    predicting();
    files();
    describing();
    point_sets();
    vectors();

    expect_same_bits(context, model, rows, expected);
    free(expected);
    free(rows);
    arcmix_model_free(model);
    arcmix_context_free(context);
    return failures > 0;
}
