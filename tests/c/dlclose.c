// A thread uses the shared library, the host unloads it, and only then does the thread exit.

#include <dlfcn.h>
#include <pthread.h>

#include "fixture.h"

static void *library;
static pthread_barrier_t turn;

static void *symbol(const char *name) {
    void *found = dlsym(library, name);
    EXPECT(found);
    return found;
}

#define LOADED(name) (__extension__(__typeof__(name) *) symbol(#name))

static void *use_then_wait(void *unused) {
    static float outputs[MEMBERS * FIT_ROWS * CLASSES];
    static int32_t labels[FIT_ROWS];
    run_members(FIT_SEED, FIT_ROWS, outputs, labels);
    const arcmix_member member = {.values =
                                      LOADED(arcmix_matrix_dense)(outputs, ARCMIX_F32, FIT_ROWS, CLASSES)};
    const arcmix_fit_data data = {.struct_size = sizeof data,
                                  .members = &member,
                                  .member_count = 1,
                                  .labels = labels,
                                  .label_count = FIT_ROWS};
    const arcmix_context_options threads = {.struct_size = sizeof threads, .threads = 3};
    const arcmix_fit_options options = {.struct_size = sizeof options, .method = ARCMIX_METHOD_KDE};
    arcmix_context *context;
    arcmix_model *model;
    EXPECT(LOADED(arcmix_context_create)(&threads, &context) == ARCMIX_OK);
    EXPECT(LOADED(arcmix_fit)(context, &data, &options, &model) == ARCMIX_OK);
    LOADED(arcmix_model_free)(model);
    LOADED(arcmix_context_free)(context);

    pthread_barrier_wait(&turn);
    pthread_barrier_wait(&turn);
    return unused;
}

int main(int count, char **arguments) {
    EXPECT(count == 2 && pthread_barrier_init(&turn, NULL, 2) == 0);
    for (int round = 0; round < 3; round++) {
        EXPECT((library = dlopen(arguments[1], RTLD_NOW | RTLD_LOCAL)));
        pthread_t thread;
        EXPECT(pthread_create(&thread, NULL, use_then_wait, NULL) == 0);
        pthread_barrier_wait(&turn);
        EXPECT(dlclose(library) == 0);
        pthread_barrier_wait(&turn);
        EXPECT(pthread_join(thread, NULL) == 0);
    }
    return 0;
}
