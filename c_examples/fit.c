// Fits a model that combines three classifiers, and saves it as model.arcmix for serve.c.

#include "example.h"

int main(void) {
    // Your classifiers' outputs on labelled rows that they were not trained on.
    static float outputs[MEMBERS * FIT_ROWS * CLASSES];
    static int32_t labels[FIT_ROWS];
    run_members(FIT_SEED, FIT_ROWS, outputs, labels);

    // NULL options: work on as many threads as the process may use.
    arcmix_context *context;
    check(NULL, arcmix_context_create(NULL, &context));

    // Views of those buffers. Nothing is copied.
    const char *member_names[MEMBERS] = {"small", "medium", "large"};
    arcmix_member members[MEMBERS];
    for (int i = 0; i < MEMBERS; i++) {
        members[i] = (arcmix_member){
            .values = arcmix_matrix_dense(outputs + i * FIT_ROWS * CLASSES, ARCMIX_F32, FIT_ROWS, CLASSES),
            .kind = ARCMIX_PROBS,
            .name = member_names[i],
        };
    }
    const char *class_names[CLASSES] = {"cat", "dog", "fox", "wolf"};
    const arcmix_fit_data data = {
        .struct_size = sizeof data,
        .members = members,
        .member_count = MEMBERS,
        .labels = labels,
        .label_count = FIT_ROWS,
        .class_names = class_names,
        .class_name_count = CLASSES,
    };

    // NULL options: the default method, which needs no tuning.
    arcmix_model *model;
    check(context, arcmix_fit(context, &data, NULL, &model));
    check(context, arcmix_model_save(context, model, "model.arcmix"));

    arcmix_model_info info = {.struct_size = sizeof info};
    check(context, arcmix_model_describe(context, model, &info));
    printf("expected accuracy %.3f\n", info.estimated_accuracy);
    for (size_t i = 0; i < info.members; i++) {
        arcmix_member_info member = {.struct_size = sizeof member};
        check(context, arcmix_model_member(context, model, i, &member));
        printf("%-6s weight %.3f%s\n", member.name, member.weight, member.used ? "" : ", need not be run");
    }

    arcmix_model_free(model);
    arcmix_context_free(context);
    return 0;
}
