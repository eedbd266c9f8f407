// Eight host threads share one model, each with its own context, and get the single-thread answers.

#include <pthread.h>

#include "fixture.h"

enum { THREADS = 8, ROUNDS = 3 };

static arcmix_model *model;
static pthread_barrier_t start;

typedef struct {
    pthread_t thread;
    arcmix_context *context;
    Rows *rows;
    float *expected;
} Server;

static void *serve(void *argument) {
    Server *server = argument;
    pthread_barrier_wait(&start);
    for (int round = 0; round < ROUNDS; round++)
        expect_same_bits(server->context, model, server->rows, server->expected);
    arcmix_context_free(server->context);
    return NULL;
}

int main(void) {
    arcmix_context *single = open_context(1);
    EXPECT(pthread_barrier_init(&start, NULL, THREADS) == 0);
    // Servers with many threads or fibres give each a small stack.
    pthread_attr_t small_stack;
    EXPECT(pthread_attr_init(&small_stack) == 0 && pthread_attr_setstacksize(&small_stack, 128 << 10) == 0);
    for (size_t method = 0; method < COUNT(METHODS); method++) {
        // The answers come from a twin, so that the shared model's first use is concurrent too.
        arcmix_model *twin = fit_model(single, METHODS[method]);
        model = fit_model(single, METHODS[method]);
        size_t uses = 0;
        Server servers[THREADS];
        for (int i = 0; i < THREADS; i++) {
            Server *server = &servers[i];
            server->context = i == 0   ? open_context(4)
                              : i == 1 ? open_on_host(4, run_backwards, &uses)
                                       : open_context(1);
            server->rows = i < 2 ? draw_large_batch(i, twin) : draw_rows(i, 100 * i + 1);
            server->expected = predict(single, twin, server->rows);
            EXPECT(pthread_create(&server->thread, &small_stack, serve, server) == 0);
        }
        for (int i = 0; i < THREADS; i++) {
            EXPECT(pthread_join(servers[i].thread, NULL) == 0);
            free(servers[i].rows);
            free(servers[i].expected);
        }
        EXPECT(uses == ROUNDS);
        arcmix_model_free(twin);
        arcmix_model_free(model);
    }
    arcmix_context_free(single);
    return 0;
}
