// Two Rust static libraries link into one program, and both work.

#include "fixture.h"

uint64_t second_library_sum(uint64_t count);

int main(void) {
    arcmix_context *context = open_context(2);
    arcmix_model *model = fit_model(context, ARCMIX_METHOD_KDE);
    EXPECT(second_library_sum(100) == 5050);
    Rows *rows = draw_large_batch(REQUEST_SEED, model);
    free(predict(context, model, rows));
    free(rows);
    arcmix_model_free(model);
    arcmix_context_free(context);
    return 0;
}
