// Each allocation that grows with the rows fails in turn. The call must give a status, and not abort.

#include "allocator.h"
#include "fixture.h"

// A float per row is then a large allocation.
enum { ROWS = 4096, LARGE = ROWS * sizeof(float) };

// Large allocations to allow before one fails; negative for none to fail.
static long allowed = -1;

static int allow_allocation(size_t size) { return size < LARGE || allowed < 0 || allowed-- > 0; }

static Rows *rows;
static arcmix_fit_options options = {.struct_size = sizeof options, .max_steps = 2};
static arcmix_model *model;

static arcmix_status fit(arcmix_context *context) {
    arcmix_model_free(model);
    return arcmix_fit(context, &rows->data, &options, &model);
}

static arcmix_status save_and_load(arcmix_context *context) {
    const arcmix_status saved = arcmix_model_save(context, model, "model.arcmix");
    if (saved != ARCMIX_OK) return saved;
    arcmix_model *copy;
    const arcmix_status loaded = arcmix_model_load(context, "model.arcmix", &copy);
    arcmix_model_free(copy);
    return loaded;
}

static arcmix_status evaluate(arcmix_context *context) {
    arcmix_evaluation *scores;
    const arcmix_status status = arcmix_evaluate(context, model, &rows->batch, rows->labels, ROWS, &scores);
    arcmix_evaluation_free(scores);
    return status;
}

static arcmix_status sum_kernels(arcmix_context *context) {
    static float sums[ROWS];
    arcmix_points *points;
    arcmix_status status = arcmix_points_embed(context, ARCMIX_PROBS, rows->matrices, &points);
    if (status == ARCMIX_OK) status = arcmix_kde_log_densities(context, points, points, 0.01, sums, ROWS);
    arcmix_points_free(points);
    return status;
}

static void fail_each_allocation(const char *name, arcmix_status (*call)(arcmix_context *)) {
    for (long failing = 0;; failing++) {
        // An abort would leave no other trace of where it happened.
        fprintf(stderr, "%s %ld; ", name, failing);
        arcmix_context *context = open_context(1);
        allowed = failing;
        const arcmix_status status = call(context);
        const int one_failed = allowed < 0;
        allowed = -1;
        if (status != ARCMIX_ERROR_OUT_OF_MEMORY) check(context, status);
        arcmix_context_free(context);
        EXPECT(one_failed == (status == ARCMIX_ERROR_OUT_OF_MEMORY));
        if (!one_failed) {
            EXPECT(failing > 0);
            return;
        }
    }
}

int main(void) {
    rows = draw_rows(FIT_SEED, ROWS);
    rows->data.member_count = rows->batch.member_count = 2;
    options.method = ARCMIX_METHOD_GAUSSIAN;
    fail_each_allocation("gaussian", fit);
    options.method = ARCMIX_METHOD_KDE;
    fail_each_allocation("kde", fit);
    fail_each_allocation("files", save_and_load);
    fail_each_allocation("evaluate", evaluate);
    fail_each_allocation("kernels", sum_kernels);
    arcmix_model_free(model);
    free(rows);
    return 0;
}
