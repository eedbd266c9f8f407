// What the examples share: error handling, and three simulated classifiers that stand in for your own.

#ifndef EXAMPLE_H
#define EXAMPLE_H

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include <arcmix.h>

// A server would fail the request instead. The context stays usable after any error.
static inline void check(const arcmix_context *context, arcmix_status status) {
    if (status == ARCMIX_OK) return;
    fprintf(stderr, "arcmix: %s\n", context ? arcmix_context_error(context) : arcmix_status_message(status));
    exit(EXIT_FAILURE);
}

enum { MEMBERS = 3, CLASSES = 4, FIT_ROWS = 300, FIT_SEED = 1, REQUEST_ROWS = 8, REQUEST_SEED = 2 };

static inline float uniform(uint64_t *state) {
    *state = *state * 6364136223846793005u + 1442695040888963407u;
    return (float)(*state >> 40) / (1 << 24);
}

// Draws a label per row, and each member's class probabilities as members x rows x classes. Every member is
// noisy, and each mistakes a different class for the next one.
static inline void run_members(uint64_t seed, size_t rows, float *outputs, int32_t *labels) {
    for (size_t row = 0; row < rows; row++) {
        const int label = labels[row] = (int32_t)(uniform(&seed) * CLASSES);
        for (int member = 0; member < MEMBERS; member++) {
            const int seen = label == member ? label + 1 : label;
            float *output = outputs + (member * rows + row) * CLASSES, sum = 0;
            for (int j = 0; j < CLASSES; j++)
                sum += output[j] = expf(3 * uniform(&seed) + (j == seen ? 2 : 0));
            for (int j = 0; j < CLASSES; j++) output[j] /= sum;
        }
    }
}

#endif
