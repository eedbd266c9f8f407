// Calls the kernels without a model: distances, a mean, densities and a descent, on the unit sphere.

#include "example.h"

static arcmix_points *embed(arcmix_context *context, const float *probabilities, size_t rows) {
    const arcmix_matrix matrix = arcmix_matrix_dense(probabilities, ARCMIX_F32, rows, 3);
    arcmix_points *points;
    check(context, arcmix_points_embed(context, ARCMIX_PROBS, &matrix, &points));
    return points;
}

int main(void) {
    arcmix_context *context;
    check(NULL, arcmix_context_create(NULL, &context));

    // The square root of a probability vector is a point on the sphere. Embed once, and use many times.
    arcmix_points *corners = embed(context, (const float[]){1, 0, 0, 0, 1, 0, 0, 0, 1}, 3);
    arcmix_points *query = embed(context, (const float[]){0.75f, 0.25f, 0}, 1);

    float arcs[3];
    check(context, arcmix_arc_lengths(context, query, corners, arcs, 3));
    printf("arc lengths: %f %f %f\n", arcs[0], arcs[1], arcs[2]);

    double mean[3], deviation;
    check(context, arcmix_frechet_mean(context, corners, ARCMIX_MEAN_CONVERGED, mean, 3, &deviation));
    printf("mean and deviation: %f %f %f %f\n", mean[0], mean[1], mean[2], deviation);

    const double sigmas[3] = {0.5, 0.5, 0.5};
    float gaussians[3], kde;
    check(context, arcmix_gaussian_log_densities(context, query, corners, sigmas, 3, gaussians, 3));
    check(context, arcmix_kde_log_densities(context, query, corners, 0.5, &kde, 1));
    printf("gaussian log-densities: %f %f %f\n", gaussians[0], gaussians[1], gaussians[2]);
    printf("kde log-density: %f\n", kde);

    const double x[3] = {1, 0, 0}, y[3] = {0, 1, 0};
    double between[3];
    check(context, arcmix_geodesic(context, ARCMIX_SPHERE, x, y, 1.0 / 3, 3, between));
    printf("a third of the way: %f %f %f\n", between[0], between[1], between[2]);

    // Learn two members' weights on two rows. The first member favours each row's label, the second does not.
    const float log_densities[2][2][2] = {{{0, -4}, {-1, 0}}, {{-4, 0}, {0, -1}}};
    const int32_t labels[2] = {0, 1};
    arcmix_weight_loss *loss;
    check(context, arcmix_weight_loss_create(context, &log_densities[0][0][0], labels, 2, 2, 2, &loss));
    double w[2] = {sqrt(0.5), sqrt(0.5)}, gradient[2];
    for (int step = 0; step < 200; step++) {
        check(context, arcmix_weight_loss_evaluate(context, loss, w, 2, NULL, gradient));
        check(context, arcmix_riemannian_step(context, w, gradient, 0.5, 2, w));
    }
    printf("weights: %f %f\n", w[0] * w[0], w[1] * w[1]);

    arcmix_weight_loss_free(loss);
    arcmix_points_free(query);
    arcmix_points_free(corners);
    arcmix_context_free(context);
    return 0;
}
