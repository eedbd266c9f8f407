// Loads the model that fit.c saved, and answers requests without allocating.

#include "example.h"

int main(void) {
    // At start-up: one model for the process, and one context for each thread that serves.
    const arcmix_context_options options = {.struct_size = sizeof options, .threads = 1};
    arcmix_context *context;
    check(NULL, arcmix_context_create(&options, &context));
    arcmix_model *model;
    check(context, arcmix_model_load(context, "model.arcmix", &model));
    check(context, arcmix_context_reserve(context, model, REQUEST_ROWS));

    // For each request: run the classifiers, and view their buffers in the order of the fit.
    float member_outputs[MEMBERS * REQUEST_ROWS * CLASSES];
    int32_t truth[REQUEST_ROWS];
    run_members(REQUEST_SEED, REQUEST_ROWS, member_outputs, truth);
    arcmix_matrix members[MEMBERS];
    for (int i = 0; i < MEMBERS; i++) {
        members[i] = arcmix_matrix_dense(member_outputs + i * REQUEST_ROWS * CLASSES, ARCMIX_F32,
                                         REQUEST_ROWS, CLASSES);
    }
    const arcmix_batch batch = {
        .struct_size = sizeof batch,
        .rows = REQUEST_ROWS,
        .members = members,
        .member_count = MEMBERS,
    };

    float probabilities[REQUEST_ROWS * CLASSES];
    int32_t labels[REQUEST_ROWS];
    arcmix_row_status row_status[REQUEST_ROWS];
    const arcmix_outputs outputs = {
        .struct_size = sizeof outputs,
        .probabilities = probabilities,
        .probabilities_capacity = REQUEST_ROWS * CLASSES,
        .labels = labels,
        .labels_capacity = REQUEST_ROWS,
        .row_status = row_status,
        .row_status_capacity = REQUEST_ROWS,
    };
    check(context, arcmix_predict(context, model, &batch, &outputs));

    for (int row = 0; row < REQUEST_ROWS; row++) {
        const char *name;
        check(context, arcmix_model_class_name(context, model, labels[row], &name));
        printf("row %d: %-4s", row, name);
        for (int j = 0; j < CLASSES; j++) printf(" %.7f", probabilities[row * CLASSES + j]);
        printf(" %s\n", labels[row] == truth[row] ? "right" : "wrong");
    }

    // A classifier that timed out is left out, and a bad row spoils only itself.
    members[2].data = NULL;
    member_outputs[0] = member_outputs[REQUEST_ROWS * CLASSES] = NAN;
    check(context, arcmix_predict(context, model, &batch, &outputs));
    int answered = 0;
    for (int row = 0; row < REQUEST_ROWS; row++) answered += row_status[row] == ARCMIX_ROW_ANSWERED;
    printf("with a member down and NaN in one row: %d of %d answered\n", answered, REQUEST_ROWS);

    arcmix_model_free(model);
    arcmix_context_free(context);
    return 0;
}
