// Times arcmix beside LightGBM, each through its C library, on the same rows and threads. run.py drives it.
//
// usage: versus FOLDER COLUMNS THREADS REPEATS TASK...
// FOLDER holds train_x, train_y, test_x and test_y as raw float and int32 arrays. A task is
// "lightgbm-stumps", "lightgbm-default", "stumps", or "default:ROUNDS". Each prints one line of JSON.

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <arcmix.h>

// LightGBM's Python package ships the library without its header.
int LGBM_DatasetCreateFromMat(const void *, int, int32_t, int32_t, int, const char *, void *, void **);
int LGBM_DatasetSetField(void *, const char *, const void *, int, int);
int LGBM_DatasetFree(void *);
int LGBM_BoosterCreate(void *, const char *, void **);
int LGBM_BoosterUpdateOneIter(void *, int *);
int LGBM_BoosterFree(void *);
int LGBM_BoosterPredictForMat(void *, const void *, int, int32_t, int32_t, int, int, int, int, const char *,
                              int64_t *, double *);
int LGBM_BoosterPredictForMatSingleRowFastInit(void *, int, int, int, int, int32_t, const char *, void **);
int LGBM_BoosterPredictForMatSingleRowFast(void *, const void *, int64_t *, double *);
int LGBM_FastConfigFree(void *);

enum { CLASSES = 10, LIGHTGBM_ROUNDS = 100, STUMPS = LIGHTGBM_ROUNDS * CLASSES, SINGLE_ROWS = 2000 };

typedef struct {
    float *x;
    int32_t *y;
    size_t rows;
} Rows;

typedef struct {
    double error, fit, batch, row;
} Result;

static Rows train, test;
static size_t columns;
static int threads, repeats;

#define CHECK(call)                                                                                          \
    if ((call) != 0) exit((fprintf(stderr, "failed: %s\n", #call), EXIT_FAILURE))

// Stores the least time that the statements take in `count` runs.
#define TIME(least, count, ...)                                                                              \
    for (int run = 0; run < (count); run++) {                                                                \
        const double start = now();                                                                          \
        __VA_ARGS__;                                                                                         \
        const double taken = now() - start;                                                                  \
        if (run == 0 || taken < (least)) (least) = taken;                                                    \
    }

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + 1e-9 * time.tv_nsec;
}

static double peak_bytes(void) {
    FILE *status = fopen("/proc/self/status", "r");
    CHECK(!status);
    char line[256];
    double kilobytes = 0;
    while (fgets(line, sizeof line, status)) sscanf(line, "VmHWM: %lf", &kilobytes);
    fclose(status);
    return 1024 * kilobytes;
}

static void *read_array(const char *folder, const char *name, size_t *count) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "rb");
    CHECK(!file || fseek(file, 0, SEEK_END));
    *count = (size_t)ftell(file) / 4;
    rewind(file);
    void *values = malloc(*count * 4);
    CHECK(!values || fread(values, 4, *count, file) != *count || fclose(file));
    return values;
}

static double error_of(const double *probabilities) {
    size_t wrong = 0;
    for (size_t row = 0; row < test.rows; row++, probabilities += CLASSES) {
        int best = 0;
        for (int j = 1; j < CLASSES; j++) best = probabilities[j] > probabilities[best] ? j : best;
        wrong += best != test.y[row];
    }
    return (double)wrong / test.rows;
}

static Result lightgbm(const char *settings) {
    char parameters[256];
    snprintf(parameters, sizeof parameters,
             "objective=multiclass num_class=%d verbosity=-1 num_threads=%d %s", CLASSES, threads, settings);
    float *labels = malloc(train.rows * sizeof *labels);
    double *answers = malloc(test.rows * CLASSES * sizeof *answers);
    for (size_t row = 0; row < train.rows; row++) labels[row] = (float)train.y[row];
    void *data = NULL, *booster = NULL, *single;
    Result result = {0};
    TIME(result.fit, repeats, {
        if (booster) CHECK(LGBM_BoosterFree(booster) || LGBM_DatasetFree(data));
        CHECK(LGBM_DatasetCreateFromMat(train.x, 0, train.rows, columns, 1, parameters, NULL, &data));
        CHECK(LGBM_DatasetSetField(data, "label", labels, train.rows, 0));
        CHECK(LGBM_BoosterCreate(data, parameters, &booster));
        for (int round = 0, done; round < LIGHTGBM_ROUNDS; round++)
            CHECK(LGBM_BoosterUpdateOneIter(booster, &done));
    });
    int64_t written;
    TIME(result.batch, 5,
         CHECK(LGBM_BoosterPredictForMat(booster, test.x, 0, test.rows, columns, 1, 0, 0, -1, parameters,
                                         &written, answers)));
    result.error = error_of(answers);
    // One row gives threads nothing to share, and LightGBM is fastest without them.
    CHECK(
        LGBM_BoosterPredictForMatSingleRowFastInit(booster, 0, 0, -1, 0, columns, "num_threads=1", &single));
    TIME(
        result.row, 5, for (size_t row = 0; row < SINGLE_ROWS; row++) {
            CHECK(LGBM_BoosterPredictForMatSingleRowFast(single, test.x + row * columns, &written, answers));
        });
    CHECK(LGBM_FastConfigFree(single) || LGBM_BoosterFree(booster) || LGBM_DatasetFree(data));
    free(labels);
    free(answers);
    return result;
}

static void predict(arcmix_context *context, const arcmix_model *model, size_t first, size_t rows,
                    float *to) {
    const arcmix_matrix values = arcmix_matrix_dense(test.x + first * columns, ARCMIX_F32, rows, columns);
    const arcmix_batch batch = {
        .struct_size = sizeof batch, .rows = rows, .members = &values, .member_count = 1};
    const arcmix_outputs outputs = {
        .struct_size = sizeof outputs, .probabilities = to, .probabilities_capacity = rows * CLASSES};
    CHECK(arcmix_predict(context, model, &batch, &outputs));
}

static Result arcmix(arcmix_filters filters, size_t rounds) {
    const arcmix_context_options on_threads = {.struct_size = sizeof on_threads, .threads = threads};
    const arcmix_member member = {.values = arcmix_matrix_dense(train.x, ARCMIX_F32, train.rows, columns),
                                  .kind = ARCMIX_RAW};
    const arcmix_fit_data data = {.struct_size = sizeof data,
                                  .members = &member,
                                  .member_count = 1,
                                  .labels = train.y,
                                  .label_count = train.rows};
    const arcmix_boost_options options = {.struct_size = sizeof options,
                                          .rounds = rounds,
                                          .filters = filters,
                                          .calibration = ARCMIX_CALIBRATION_NONE};
    arcmix_context *context;
    CHECK(arcmix_context_create(&on_threads, &context));
    arcmix_model *model = NULL;
    Result result = {0};
    TIME(result.fit, repeats, {
        arcmix_model_free(model);
        CHECK(arcmix_boost(context, &data, &options, &model));
    });
    float *answers = malloc(test.rows * CLASSES * sizeof *answers);
    double *widened = malloc(test.rows * CLASSES * sizeof *widened);
    TIME(result.batch, 5, predict(context, model, 0, test.rows, answers));
    for (size_t cell = 0; cell < test.rows * CLASSES; cell++) widened[cell] = answers[cell];
    result.error = error_of(widened);
    TIME(result.row, 5,
         for (size_t row = 0; row < SINGLE_ROWS; row++) predict(context, model, row, 1, answers));
    arcmix_model_free(model);
    arcmix_context_free(context);
    free(answers);
    free(widened);
    return result;
}

static Result run_task(const char *task) {
    size_t rounds;
    if (!strcmp(task, "lightgbm-stumps"))
        return lightgbm("max_depth=1 num_leaves=2 learning_rate=0.5 max_bin=63");
    if (!strcmp(task, "lightgbm-default")) return lightgbm("");
    if (!strcmp(task, "stumps")) return arcmix(ARCMIX_FILTER_SINGLE, STUMPS);
    CHECK(sscanf(task, "default:%zu", &rounds) != 1);
    return arcmix(0, rounds);
}

int main(int count, char **arguments) {
    CHECK(count < 6);
    size_t cells;
    columns = strtoul(arguments[2], NULL, 10), threads = atoi(arguments[3]), repeats = atoi(arguments[4]);
    train.x = read_array(arguments[1], "train_x", &cells);
    train.y = read_array(arguments[1], "train_y", &train.rows);
    test.x = read_array(arguments[1], "test_x", &cells);
    test.y = read_array(arguments[1], "test_y", &test.rows);
    CHECK(test.rows < SINGLE_ROWS || cells != test.rows * columns);
    const double loaded = peak_bytes();
    for (int index = 5; index < count; index++) {
        const Result result = run_task(arguments[index]);
        // The peak never falls, so only the first task's is its own.
        printf("{\"task\": \"%s\", \"error\": %g, \"fit\": %g, \"batch\": %g, \"row\": %g, \"memory\": %g}\n",
               arguments[index], result.error, result.fit, result.batch / test.rows, result.row / SINGLE_ROWS,
               (peak_bytes() - loaded) / (4.0 * train.rows * columns));
    }
    return 0;
}
