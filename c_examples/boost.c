// Boosts a classifier on raw features, bags it, and hands the bagged copies to the aggregator.

#include "example.h"

enum { FEATURES = 12, ROWS = 1000, BAGS = 5 };

typedef struct {
    float features[ROWS * FEATURES];
    int32_t labels[ROWS];
} Rows;

// Noisy measurements, of which each class raises three.
static void measure(uint64_t seed, Rows *rows) {
    for (int row = 0; row < ROWS; row++) {
        const int label = rows->labels[row] = (int32_t)(uniform(&seed) * CLASSES);
        for (int i = 0; i < FEATURES; i++) {
            const float noise = uniform(&seed) + uniform(&seed) + uniform(&seed);
            rows->features[row * FEATURES + i] = noise + (i % CLASSES == label ? 0.6f : 0);
        }
    }
}

static arcmix_fit_data fit_data(const arcmix_member *members, size_t count, const Rows *rows) {
    return (arcmix_fit_data){.struct_size = sizeof(arcmix_fit_data),
                             .members = members,
                             .member_count = count,
                             .labels = rows->labels,
                             .label_count = ROWS};
}

// The same call predicts with every kind of model. This gives the share of rows that it gets right.
static double predict(arcmix_context *context, const arcmix_model *model, const arcmix_matrix *members,
                      size_t count, const Rows *rows, float *probabilities) {
    static int32_t labels[ROWS];
    const arcmix_batch batch = {
        .struct_size = sizeof batch, .rows = ROWS, .members = members, .member_count = count};
    const arcmix_outputs outputs = {.struct_size = sizeof outputs,
                                    .probabilities = probabilities,
                                    .probabilities_capacity = ROWS * CLASSES,
                                    .labels = labels,
                                    .labels_capacity = ROWS};
    check(context, arcmix_predict(context, model, &batch, &outputs));
    int right = 0;
    for (int row = 0; row < ROWS; row++) right += labels[row] == rows->labels[row];
    return (double)right / ROWS;
}

int main(void) {
    static Rows train, held_out, test;
    measure(1, &train);
    measure(2, &held_out);
    measure(3, &test);
    const arcmix_matrix held_out_features =
        arcmix_matrix_dense(held_out.features, ARCMIX_F32, ROWS, FEATURES);
    const arcmix_matrix test_features = arcmix_matrix_dense(test.features, ARCMIX_F32, ROWS, FEATURES);
    arcmix_context *context;
    check(NULL, arcmix_context_create(NULL, &context));

    // Boost. NULL options: the default recipe, which needs no tuning.
    const arcmix_member features = {.values = arcmix_matrix_dense(train.features, ARCMIX_F32, ROWS, FEATURES),
                                    .kind = ARCMIX_RAW};
    const arcmix_fit_data data = fit_data(&features, 1, &train);
    arcmix_model *boosted, *bagged, *combined;
    check(context, arcmix_boost(context, &data, NULL, &boosted));
    printf("boosted: accuracy %.3f\n", predict(context, boosted, &test_features, 1, &test, NULL));

    // Bag. Here each copy is 50 plain stumps on a bootstrap sample.
    const arcmix_boost_options options = {
        .struct_size = sizeof options, .rounds = 50, .filters = ARCMIX_FILTER_SINGLE, .bags = BAGS};
    check(context, arcmix_boost(context, &data, &options, &bagged));
    printf("bagged: accuracy %.3f\n", predict(context, bagged, &test_features, 1, &test, NULL));

    // Aggregate. Each copy's probabilities are a member, and the fit is on rows that no copy has seen.
    static float on_held_out[BAGS][ROWS * CLASSES], on_test[BAGS][ROWS * CLASSES];
    arcmix_member members[BAGS];
    arcmix_matrix test_members[BAGS];
    double mean_accuracy = 0;
    for (size_t bag = 0; bag < BAGS; bag++) {
        arcmix_model *copy;
        check(context, arcmix_boost_bagged_copy(context, bagged, bag, &copy));
        predict(context, copy, &held_out_features, 1, &held_out, on_held_out[bag]);
        mean_accuracy += predict(context, copy, &test_features, 1, &test, on_test[bag]) / BAGS;
        arcmix_model_free(copy);
        members[bag] = (arcmix_member){
            .values = arcmix_matrix_dense(on_held_out[bag], ARCMIX_F32, ROWS, CLASSES), .kind = ARCMIX_PROBS};
        test_members[bag] = arcmix_matrix_dense(on_test[bag], ARCMIX_F32, ROWS, CLASSES);
    }
    const arcmix_fit_data copies = fit_data(members, BAGS, &held_out);
    check(context, arcmix_fit(context, &copies, NULL, &combined));
    printf("mean copy: accuracy %.3f\n", mean_accuracy);
    printf("combined: accuracy %.3f\n", predict(context, combined, test_members, BAGS, &test, NULL));

    arcmix_model_free(boosted);
    arcmix_model_free(bagged);
    arcmix_model_free(combined);
    arcmix_context_free(context);
    return 0;
}
