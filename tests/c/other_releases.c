// Programs built with shorter structs, or with longer ones, than this library's.

#include <stddef.h>

#include "fixture.h"

// The first `size` bytes of a struct, as an older release had it. With a tail of garbage, a read or write
// past it changes the result. Without one it ends where its heap block does, for Valgrind to watch.
static void *older(const void *current, size_t size, int has_tail) {
    const size_t tail = has_tail ? 512 : 0;
    char *copy = malloc(size + tail);
    EXPECT(copy);
    memcpy(copy, current, size);
    memcpy(copy, &size, sizeof size);
    memset(copy + size, 0x5a, tail);
    return copy;
}

#define OLDER(type, current, first_missing) ((type *)older(current, offsetof(type, first_missing), has_tail))

static void older_client(const Rows *rows, int has_tail) {
    const arcmix_context_options threads = {.threads = 1};
    const arcmix_fit_options method = {.method = ARCMIX_METHOD_GAUSSIAN};
    static float found[MODEL_ROWS * CLASSES];
    const arcmix_outputs wanted = {.probabilities = found, .probabilities_capacity = COUNT(found)};
    const arcmix_model_info blank = {0};

    arcmix_context_options *context_options = OLDER(arcmix_context_options, &threads, parallel_for);
    arcmix_fit_data *data = OLDER(arcmix_fit_data, &rows->data, present);
    arcmix_fit_options *options = OLDER(arcmix_fit_options, &method, max_members);
    arcmix_batch *batch = OLDER(arcmix_batch, &rows->batch, present);
    arcmix_outputs *outputs = OLDER(arcmix_outputs, &wanted, labels);
    arcmix_model_info *info = OLDER(arcmix_model_info, &blank, metadata_count);

    arcmix_context *context;
    arcmix_model *model;
    check(NULL, arcmix_context_create(context_options, &context));
    EXPECT(arcmix_context_threads(context) == 1);
    check(context, arcmix_fit(context, data, options, &model));
    check(context, arcmix_predict(context, model, batch, outputs));
    check(context, arcmix_model_describe(context, model, info));
    EXPECT(info->struct_size == offsetof(arcmix_model_info, metadata_count));
    EXPECT(info->method == ARCMIX_METHOD_GAUSSIAN && info->classes == CLASSES && info->members == MEMBERS);
    for (int i = 0; has_tail && i < 512; i++) EXPECT(((char *)info)[info->struct_size + i] == 0x5a);

    arcmix_model *current = fit_model(context, ARCMIX_METHOD_GAUSSIAN);
    expect_same_bits(context, current, rows, found);

    void *copies[] = {context_options, data, options, batch, outputs, info};
    for (size_t i = 0; i < COUNT(copies); i++) free(copies[i]);
    arcmix_model_free(current);
    arcmix_model_free(model);
    arcmix_context_free(context);
}

// A field that this library lacks must be zero on the way in, and is zeroed on the way out.
static void newer_client(const Rows *rows) {
    arcmix_context *context = open_context(1);
    struct {
        arcmix_fit_options known;
        uint64_t added;
    } options = {{.struct_size = sizeof options, .method = ARCMIX_METHOD_GAUSSIAN}, 1};
    arcmix_model *model;
    EXPECT(arcmix_fit(context, &rows->data, &options.known, &model) == ARCMIX_ERROR_INVALID_ARGUMENT);
    EXPECT(strstr(arcmix_context_error(context), "a field that this release of arcmix does not have"));
    options.added = 0;
    check(context, arcmix_fit(context, &rows->data, &options.known, &model));

    struct {
        arcmix_model_info known;
        uint64_t added;
    } info = {{.struct_size = sizeof info}, 1};
    check(context, arcmix_model_describe(context, model, &info.known));
    EXPECT(info.known.classes == CLASSES && info.added == 0);
    arcmix_model_free(model);
    arcmix_context_free(context);
}

int main(void) {
    Rows *rows = draw_rows(FIT_SEED, MODEL_ROWS);
    older_client(rows, 1);
    older_client(rows, 0);
    newer_client(rows);
    free(rows);

    char version[32];
    snprintf(version, sizeof version, "%d.%d.%d", ARCMIX_VERSION_MAJOR, ARCMIX_VERSION_MINOR,
             ARCMIX_VERSION_PATCH);
    EXPECT(strcmp(version, arcmix_version()) == 0);
    return 0;
}
