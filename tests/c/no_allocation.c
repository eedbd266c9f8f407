// After arcmix_context_reserve, predict allocates nothing.

#include <pthread.h>

#include "allocator.h"
#include "fixture.h"

static size_t allocations;

static int allow_allocation(size_t size) {
    (void)size;
    __atomic_add_fetch(&allocations, 1, __ATOMIC_RELAXED);
    return 1;
}

enum { HOST_THREADS = 3, CALLS = 1000 };

typedef struct {
    arcmix_task task;
    void *task_data;
    size_t index;
} Job;

static void *run_job(void *job) {
    const Job *mine = job;
    mine->task(mine->task_data, mine->index);
    return NULL;
}

// A new thread per task, so a thread-local that arcmix allocated on first use would be counted.
static void parallel_for(void *uses, size_t count, arcmix_task task, void *task_data) {
    pthread_t threads[HOST_THREADS];
    Job jobs[HOST_THREADS];
    EXPECT(count <= HOST_THREADS);
    ++*(size_t *)uses;
    for (size_t i = 0; i < count; i++) {
        jobs[i] = (Job){task, task_data, i};
        EXPECT(pthread_create(&threads[i], NULL, run_job, &jobs[i]) == 0);
    }
    for (size_t i = 0; i < count; i++) EXPECT(pthread_join(threads[i], NULL) == 0);
}

// The bits of `choice` pick the outputs, and whether members are masked, missing or invalid.
static void predict_some(arcmix_context *context, const arcmix_model *model, arcmix_method method, Rows *rows,
                         size_t count, unsigned choice) {
    static float probabilities[MOST_ROWS * CLASSES], densities[MOST_ROWS * CLASSES], novelty[MOST_ROWS];
    static float member_densities[MOST_ROWS * MEMBERS * CLASSES];
    static int32_t labels[MOST_ROWS];
    static uint8_t statuses[MOST_ROWS], present[MOST_ROWS * MEMBERS];
    const int is_mixture = method != ARCMIX_METHOD_AUTO;
    const arcmix_outputs outputs = {
        sizeof outputs,          choice & 1 ? probabilities : NULL,
        COUNT(probabilities),    choice & 2 ? labels : NULL,
        COUNT(labels),           choice & 4 ? statuses : NULL,
        COUNT(statuses),         choice & 8 ? novelty : NULL,
        COUNT(novelty),          choice & 16 && is_mixture ? densities : NULL,
        COUNT(densities),        choice & 32 && is_mixture ? member_densities : NULL,
        COUNT(member_densities),
    };
    arcmix_matrix members[MEMBERS];
    for (int i = 0; i < MEMBERS; i++) {
        members[i] = rows->matrices[i];
        members[i].rows = count;
    }
    for (size_t cell = 0; cell < count * MEMBERS; cell++) present[cell] = cell % 7 > 2;
    if (choice & 128) members[1].data = NULL;
    const arcmix_batch batch = {sizeof batch,   count, members, MEMBERS, choice & 64 ? present : NULL,
                                count * MEMBERS};

    float *cell = &rows->outputs[CLASSES], valid = *cell;
    if (choice & 256 && outputs.row_status) *cell = NAN;
    check(context, arcmix_predict(context, model, &batch, &outputs));
    *cell = valid;
}

static void expect_none(arcmix_context *context, const arcmix_model *model, arcmix_method method, Rows *rows,
                        size_t max_rows) {
    const size_t before_reserve = allocations;
    check(context, arcmix_context_reserve(context, model, max_rows));
    // This shows that the library's allocations are counted.
    EXPECT(allocations > before_reserve);

    const size_t reserved = allocations;
    for (unsigned call = 0; call < CALLS; call++) {
        const size_t large = call % 202 ? call : max_rows, count = call % 101 ? call % 37 : large;
        predict_some(context, model, method, rows, count < max_rows ? count : max_rows, 511 - call % 512);
        if (allocations != reserved)
            fprintf(stderr, "method %d, call %u of up to %zu rows\n", method, call, max_rows);
        EXPECT(allocations == reserved);
    }
    arcmix_context_free(context);
}

static void check_model(arcmix_model *model, arcmix_method method, Rows *rows) {
    expect_none(open_context(1), model, method, rows, 1);
    expect_none(open_context(1), model, method, rows, 17);
    expect_none(open_context(1), model, method, rows, rows->count);
    size_t uses = 0;
    expect_none(open_on_host(HOST_THREADS, parallel_for, &uses), model, method, rows, rows->count);
    EXPECT(uses > 0);
    free(rows);
    arcmix_model_free(model);
}

int main(void) {
    arcmix_context *context = open_context(1);
    for (size_t i = 0; i < COUNT(METHODS); i++) {
        arcmix_model *model = fit_model(context, METHODS[i]);
        check_model(model, METHODS[i], draw_large_batch(REQUEST_SEED, model));

        // Other kinds of member, and columns that are not adjacent, are read by other code.
        model = fit_kinds(context, METHODS[i], ARCMIX_LOGITS, ARCMIX_FEATURES);
        Rows *rows = draw_large_batch(REQUEST_SEED, model);
        rows->matrices[2].data = (const float *)rows->matrices[2].data + CLASSES - 1;
        rows->matrices[2].column_stride *= -1;
        check_model(model, METHODS[i], rows);
    }
    arcmix_context_free(context);
    return 0;
}
