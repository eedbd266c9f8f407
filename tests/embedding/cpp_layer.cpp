// Uses every part of arcmix.hpp.

#include <algorithm>
#include <array>
#include <cstring>
#include <thread>

#include <arcmix.hpp>

#include "../../c_examples/example.h"
#include "../c/expect.h"

namespace {

constexpr double PI = 3.14159265358979323846;

bool near(double found, double expected) { return std::abs(found - expected) < 1e-4; }

template <class Call> bool throws(arcmix_status status, const char *words, Call call) {
    try {
        call();
    } catch (const arcmix::Error &error) {
        return error.status() == status && std::strstr(error.what(), words);
    }
    return false;
}

struct Rows {
    Rows(std::uint64_t seed, std::size_t count) : outputs(MEMBERS * count * CLASSES), labels(count) {
        run_members(seed, count, outputs.data(), labels.data());
        for (int i = 0; i < MEMBERS; i++) {
            matrices.push_back(arcmix::view(&outputs[i * count * CLASSES], count, CLASSES));
            data.members.push_back(arcmix::member(matrices.back(), ARCMIX_PROBS, i ? nullptr : "first"));
        }
        data.labels = labels;
    }
    arcmix::Batch batch() const { return {labels.size(), matrices}; }

    std::vector<float> outputs;
    std::vector<std::int32_t> labels;
    std::vector<arcmix::Matrix> matrices;
    arcmix::FitData data;
};

arcmix::Model fits_and_describes(arcmix::Context &context) {
    Rows rows(FIT_SEED, FIT_ROWS);
    rows.data.class_names = {"a", "b", "c", "d"};
    rows.data.metadata = {{"owner", "search"}};
    const arcmix::FitOptions kde(ARCMIX_METHOD_KDE);

    struct Interrupted {};
    bool reached_caller = false;
    try {
        arcmix::Model::fit(context, rows.data, kde,
                           [](const char *, double) -> bool { throw Interrupted(); });
    } catch (const Interrupted &) {
        reached_caller = true;
    }
    EXPECT(reached_caller);
    EXPECT(throws(ARCMIX_ERROR_CANCELLED, "cancelled", [&] {
        arcmix::Model::fit(context, rows.data, kde, [](const char *, double) { return false; });
    }));

    auto model = arcmix::Model::fit(context, rows.data, kde);
    EXPECT(model.info(context).method == ARCMIX_METHOD_KDE && model.metadata(context) == rows.data.metadata);
    EXPECT(model.member(context, 0).name == std::string("first") &&
           model.class_name(context, 3) == std::string("d"));

    const auto bytes = model.to_bytes(context);
    model.save(context, "layer.arcmix");
    const std::uint64_t fingerprint = model.info(context).fingerprint;
    EXPECT(arcmix::Model::load(context, "layer.arcmix").info(context).fingerprint == fingerprint);
    EXPECT(arcmix::Model::from_bytes(context, bytes.data(), bytes.size()).info(context).fingerprint ==
           fingerprint);
    EXPECT(
        throws(ARCMIX_ERROR_INVALID_ARGUMENT, "NUL", [&] { model.save(context, std::string("a\0b", 3)); }));

    const auto moved = arcmix::Model(std::move(model));
    EXPECT(throws(ARCMIX_ERROR_INVALID_ARGUMENT, "model is NULL", [&] { model.info(context); }));
    return arcmix::Model::from_bytes(context, bytes.data(), bytes.size());
}

void predicts(arcmix::Context &context, const arcmix::Model &model) {
    const std::size_t count = 2000;
    Rows rows(REQUEST_SEED, count);
    model.reserve(context, count);
    const auto expected = model.probabilities(context, rows.batch());

    std::vector<std::int32_t> labels(count);
    std::vector<arcmix_row_status> statuses(count, 9);
    std::vector<float> novelty(count, -1), mixed(count * CLASSES, 9), each(count * MEMBERS * CLASSES, 9),
        none;
    model.predict(context, rows.batch(),
                  arcmix::Outputs()
                      .labels(labels)
                      .row_status(statuses)
                      .novelty(novelty)
                      .log_densities(mixed)
                      .member_log_densities(each));
    double right = 0;
    for (std::size_t row = 0; row < count; row++) right += labels[row] == rows.labels[row];
    EXPECT(statuses.back() == ARCMIX_ROW_ANSWERED && novelty.back() >= 0 && mixed.back() < 0 &&
           each.back() != 9);
    const arcmix::Batch listed(count, {rows.matrices[0], rows.matrices[1], rows.matrices[2]});
    EXPECT(model.probabilities(context, listed) == model.probabilities(context, rows.batch()));
    static_assert(!std::is_assignable_v<decltype((rows.data.labels)), std::vector<std::int32_t>>);

    const auto scores = model.evaluate(context, rows.batch(), rows.labels);
    EXPECT(near(scores.model.accuracy, right / count) && scores.members.size() == MEMBERS);
    EXPECT(scores.model.accuracy > scores.members[0].accuracy && scores.average.rows == count);
    EXPECT(throws(ARCMIX_ERROR_INVALID_ARGUMENT, "room for 0",
                  [&] { model.predict(context, rows.batch(), arcmix::Outputs().probabilities(none)); }));

    std::size_t uses = 0;
    auto host = [&](std::size_t tasks, auto task) {
        uses++;
        std::vector<std::thread> threads;
        for (std::size_t index = 0; index < tasks; index++) threads.emplace_back(task, index);
        for (auto &thread : threads) thread.join();
    };
    auto hosted = arcmix::Context::on_host(3, host);
    EXPECT(model.probabilities(hosted, rows.batch()) == expected && uses == 1 && hosted.threads() == 3);

    // A member that is left out, and one that the mask hides, are the same.
    std::vector<std::uint8_t> mask(count * MEMBERS, 1);
    for (std::size_t row = 0; row < count; row++) mask[row * MEMBERS] = 0;
    const auto masked = model.probabilities(context, {count, rows.matrices, mask});
    rows.matrices[0] = {};
    const auto left_out = model.probabilities(context, rows.batch());
    EXPECT(masked != expected && std::equal(masked.begin(), masked.end(), left_out.begin(), near));
}

void calls_kernels(arcmix::Context &context) {
    const std::uint8_t bytes[] = {14, 10, 13, 11};
    const double by_column[] = {1, 0, 0, 1};
    const auto points =
        arcmix::Points::embed(context, ARCMIX_PROBS, arcmix::view_quantized(bytes, 2, 2, 0.25f, 10));
    const auto axes = arcmix::Points::from_unit_vectors(context, ARCMIX_SPHERE,
                                                        arcmix::view_strided(by_column, 2, 2, 1, 2));
    EXPECT(near(static_cast<const float *>(points.values(context).data)[3], 0.5));

    std::array<float, 4> result{};
    std::vector<double> pair{1, 1};
    points.arc_lengths(context, axes, result);
    EXPECT(near(result[1], PI / 2) && near(result[2], PI / 6));
    points.paired_arc_lengths(context, axes, result);
    EXPECT(near(result[0], 0) && near(result[1], PI / 3));
    points.gaussian_log_densities(context, axes, pair, result);
    EXPECT(near(result[1], -PI * PI / 8));
    points.kde_log_densities(context, axes, 1, result);
    EXPECT(near(result[0], std::log1p(std::exp(-PI * PI / 8))));
    EXPECT(near(axes.frechet_mean(context, pair), PI / 4) && near(pair[0], std::sqrt(0.5)));

    const double x[] = {1, 0}, y[] = {0, 1}, longer[] = {0, 1, 0};
    EXPECT(near(arcmix::log_map(context, ARCMIX_SPHERE, x, y)[1], PI / 2));
    EXPECT(near(arcmix::exp_map(context, x, y)[0], std::cos(1)));
    EXPECT(near(arcmix::geodesic(context, ARCMIX_SPHERE, x, y, 1.0 / 3)[1], 0.5));
    EXPECT(near(arcmix::riemannian_step(context, x, y, 0.5)[1], -std::sin(0.5)));
    EXPECT(throws(ARCMIX_ERROR_SHAPE_MISMATCH, "2 and 3", [&] { arcmix::exp_map(context, x, longer); }));

    const float equal_densities[4] = {};
    const std::int32_t label[] = {0};
    const auto loss = arcmix::WeightLoss::create(context, equal_densities, label, 2, 2);
    EXPECT(near(loss.evaluate(context, x, pair), PI * PI / 16));
    EXPECT(throws(ARCMIX_ERROR_SHAPE_MISMATCH, "4 values",
                  [&] { arcmix::WeightLoss::create(context, equal_densities, label, 3, 2); }));
}

void boosts(arcmix::Context &context) {
    const Rows rows(FIT_SEED, FIT_ROWS);
    arcmix::BoostOptions options;
    options.rounds = 20;
    options.bags = 2;
    options.filters = ARCMIX_FILTER_DOUBLE;
    options.near_nodes = 1;
    options.custom_distance = [](std::size_t a, std::size_t b) { return a / 2 == b / 2 ? 1.0f : 2.0f; };
    const arcmix::Model model = arcmix::boost(context, rows.data, options);
    const arcmix::Model part = arcmix::first_rounds(context, arcmix::bagged_copy(context, model, 1), 5);
    EXPECT(arcmix::boost_info(context, model).copies == 2 && arcmix::boost_info(context, part).units == 5);
    const arcmix::Unit unit = arcmix::boost_unit(context, part, 0);
    EXPECT(unit.terms.size() == 2 && unit.terms[0].index / 2 == unit.terms[1].index / 2);
    EXPECT(model.evaluate(context, rows.batch(), rows.labels).model.accuracy > 0.6);

    options.custom_distance = [](std::size_t, std::size_t) -> float {
        throw arcmix::Error(ARCMIX_ERROR_IO, "mine");
    };
    EXPECT(throws(ARCMIX_ERROR_IO, "mine", [&] { arcmix::boost(context, rows.data, options); }));
}

} // namespace

int main() {
    EXPECT(throws(ARCMIX_ERROR_LIMIT_EXCEEDED, "threads", [] { arcmix::Context too_many(SIZE_MAX); }));
    // Hosts keep contexts where they are freed late: at exit, and when a thread ends.
    static arcmix::Context context(2);
    const arcmix::Model model = fits_and_describes(context);
    calls_kernels(context);
    boosts(context);
    std::thread([&] {
        thread_local arcmix::Context own(3);
        predicts(own, model);
    }).join();
}
