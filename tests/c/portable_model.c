// A model fitted on one machine predicts within the contract on another: run `save` there and `check` here.

#include "fixture.h"

enum { ROWS = 2000 };

int main(int count, char **arguments) {
    EXPECT(count == 2 && (!strcmp(arguments[1], "save") || !strcmp(arguments[1], "check")));
    const int saves = !strcmp(arguments[1], "save");
    arcmix_context *context = open_context(2);
    Rows *rows = draw_rows(REQUEST_SEED, ROWS);
    static float saved[ROWS * CLASSES];
    FILE *answers = fopen("answers", saves ? "wb" : "rb");
    EXPECT(answers);

    for (size_t i = 0; i < COUNT(METHODS); i++) {
        char path[32];
        snprintf(path, sizeof path, "method%d.arcmix", METHODS[i]);
        arcmix_model *model;
        if (saves) {
            model = fit_model(context, METHODS[i]);
            check(context, arcmix_model_save(context, model, path));
        } else {
            check(context, arcmix_model_load(context, path, &model));
        }
        float *found = predict(context, model, rows), largest = 0;
        if (saves) {
            EXPECT(fwrite(found, sizeof saved, 1, answers) == 1);
        } else {
            EXPECT(fread(saved, sizeof saved, 1, answers) == 1);
            for (size_t cell = 0; cell < COUNT(saved); cell++) {
                EXPECT(fabsf(found[cell] - saved[cell]) <= 1e-4f);
                largest = fmaxf(largest, fabsf(found[cell] - saved[cell]));
            }
            printf("%s on %s: largest difference %.1e\n", path, arcmix_context_instruction_set(context),
                   largest);
        }
        free(found);
        arcmix_model_free(model);
    }
    EXPECT(fclose(answers) == 0);
    free(rows);
    arcmix_context_free(context);
    return 0;
}
