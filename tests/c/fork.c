// A child of fork() inherits a pool without its threads. It must still answer, and free the context.

#include <sys/wait.h>
#include <unistd.h>

#include "fixture.h"

int main(void) {
    arcmix_context *context = open_context(4);
    arcmix_model *model = fit_model(context, ARCMIX_METHOD_KDE);
    Rows *rows = draw_large_batch(REQUEST_SEED, model);
    float *expected = predict(context, model, rows);

    // Straight after a batch the pool's threads are still awake, and later they sleep.
    for (int round = 0; round < 8; round++) {
        usleep(round * 500);
        const pid_t child = fork();
        EXPECT(child >= 0);
        if (child == 0) {
            // A deadlock then fails the test instead of hanging it.
            alarm(120);
            expect_same_bits(context, model, rows, expected);
            arcmix_context_free(context);
            context = open_context(2);
            expect_same_bits(context, fit_model(context, ARCMIX_METHOD_KDE), rows, expected);
            arcmix_context_free(context);
            _exit(0);
        }
        int status;
        EXPECT(waitpid(child, &status, 0) == child && WIFEXITED(status) && WEXITSTATUS(status) == 0);
        expect_same_bits(context, model, rows, expected);
    }

    free(expected);
    free(rows);
    arcmix_model_free(model);
    arcmix_context_free(context);
    return 0;
}
