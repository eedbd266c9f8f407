// What the C test programs share: the examples' simulated members, and a model of each method.

#ifndef FIXTURE_H
#define FIXTURE_H

#include <string.h>

#include "example.h"
#include "expect.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))

static const arcmix_method METHODS[] = {ARCMIX_METHOD_AUTO, ARCMIX_METHOD_GAUSSIAN, ARCMIX_METHOD_KDE};

enum { MOST_ROWS = 1 << 17 };
// Few, since these programs also run under Valgrind and QEMU.
enum { MODEL_ROWS = 120 };

typedef struct {
    size_t count;
    float outputs[MEMBERS * MOST_ROWS * CLASSES];
    int32_t labels[MOST_ROWS];
    arcmix_matrix matrices[MEMBERS];
    arcmix_member members[MEMBERS];
    arcmix_batch batch;
    arcmix_fit_data data;
} Rows;

// Labelled rows, ready both to fit and to predict. Free them with free().
static inline Rows *draw_rows(uint64_t seed, size_t count) {
    Rows *rows = calloc(1, sizeof *rows);
    EXPECT(rows && count <= MOST_ROWS);
    rows->count = count;
    run_members(seed, count, rows->outputs, rows->labels);
    for (int i = 0; i < MEMBERS; i++) {
        rows->matrices[i] =
            arcmix_matrix_dense(rows->outputs + i * count * CLASSES, ARCMIX_F32, count, CLASSES);
        rows->members[i].values = rows->matrices[i];
    }
    rows->batch = (arcmix_batch){
        .struct_size = sizeof rows->batch, .rows = count, .members = rows->matrices, .member_count = MEMBERS};
    rows->data = (arcmix_fit_data){.struct_size = sizeof rows->data,
                                   .members = rows->members,
                                   .member_count = MEMBERS,
                                   .labels = rows->labels,
                                   .label_count = count};
    return rows;
}

static inline arcmix_context *open_on_host(size_t threads, arcmix_parallel_for parallel_for, void *host) {
    const arcmix_context_options options = {.struct_size = sizeof options,
                                            .threads = threads,
                                            .parallel_for = parallel_for,
                                            .parallel_for_data = host};
    arcmix_context *context;
    check(NULL, arcmix_context_create(&options, &context));
    return context;
}

static inline arcmix_context *open_context(size_t threads) { return open_on_host(threads, NULL, NULL); }

// A model whose second and third members are declared as these kinds.
static inline arcmix_model *fit_kinds(arcmix_context *context, arcmix_method method, arcmix_kind second,
                                      arcmix_kind third) {
    Rows *rows = draw_rows(FIT_SEED, MODEL_ROWS);
    rows->members[1].kind = second;
    rows->members[2].kind = third;
    const arcmix_fit_options options = {.struct_size = sizeof options, .method = method};
    arcmix_model *model;
    check(context, arcmix_fit(context, &rows->data, &options, &model));
    free(rows);
    return model;
}

static inline arcmix_model *fit_model(arcmix_context *context, arcmix_method method) {
    return fit_kinds(context, method, ARCMIX_PROBS, ARCMIX_PROBS);
}

// The probabilities of `rows`, which must be mostly right. Free them with free().
static inline float *predict(arcmix_context *context, const arcmix_model *model, const Rows *rows) {
    float *probabilities = malloc(rows->count * CLASSES * sizeof(float));
    const arcmix_outputs outputs = {.struct_size = sizeof outputs,
                                    .probabilities = probabilities,
                                    .probabilities_capacity = rows->count * CLASSES};
    check(context, arcmix_predict(context, model, &rows->batch, &outputs));
    double on_labels = 0;
    for (size_t row = 0; row < rows->count; row++)
        on_labels += probabilities[row * CLASSES + rows->labels[row]];
    EXPECT(on_labels / rows->count > 1.5 / CLASSES);
    return probabilities;
}

static inline void expect_same_bits(arcmix_context *context, const arcmix_model *model, const Rows *rows,
                                    const float *expected) {
    float *found = predict(context, model, rows);
    EXPECT(memcmp(found, expected, rows->count * CLASSES * sizeof(float)) == 0);
    free(found);
}

// A host may run the tasks one after another, in any order. It counts its uses.
static inline void run_backwards(void *uses, size_t count, arcmix_task task, void *task_data) {
    ++*(size_t *)uses;
    while (count--) task(task_data, count);
}

// A batch large enough that this model shares it among threads, since small ones bypass them.
static inline Rows *draw_large_batch(uint64_t seed, const arcmix_model *model) {
    size_t uses = 0;
    arcmix_context *context = open_on_host(2, run_backwards, &uses);
    Rows *rows = NULL;
    for (size_t count = 1024; uses == 0; count *= 2) {
        free(rows);
        rows = draw_rows(seed, count);
        free(predict(context, model, rows));
    }
    arcmix_context_free(context);
    return rows;
}

#endif
