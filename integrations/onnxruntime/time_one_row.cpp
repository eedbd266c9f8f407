// Times one row through arcmix_predict, and through an ONNX Runtime graph of the same maths, on one thread.
// time_one_row.py makes its files and runs it.

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>

#include <arcmix.hpp>

#include "raw_floats.hpp"

namespace {

constexpr std::size_t ROUNDS = 21;

double median(std::vector<double> &values) {
    std::nth_element(values.begin(), values.begin() + values.size() / 2, values.end());
    return values[values.size() / 2];
}

Ort::SessionOptions tuned_for_one_row() {
    Ort::SessionOptions options;
    options.SetIntraOpNumThreads(1).SetInterOpNumThreads(1).SetExecutionMode(ORT_SEQUENTIAL);
    options.SetGraphOptimizationLevel(ORT_ENABLE_ALL);
    return options;
}

} // namespace

int main(int count, char **arguments) try {
    if (count != 4) throw std::runtime_error("usage: time_one_row MODEL GRAPH.onnx ROWS.f32");
    arcmix::Context context(1);
    const auto model = arcmix::Model::load(context, arguments[1]);
    model.reserve(context, 1);
    const arcmix_model_info info = model.info(context);

    // Both sides read one buffer, which holds the used members' outputs for a row.
    std::vector<std::size_t> used;
    for (std::size_t member = 0; member < info.members; member++) {
        if (model.member(context, member).used) used.push_back(member);
    }
    std::vector<float> row(used.size() * info.classes), ours(info.classes), theirs(info.classes);
    std::vector<arcmix::Matrix> members(info.members);
    for (std::size_t slot = 0; slot < used.size(); slot++) {
        members[used[slot]] = arcmix::view(&row[slot * info.classes], 1, info.classes);
    }
    const arcmix::Batch batch(1, members);
    const auto outputs = arcmix::Outputs().probabilities(ours);
    auto run_ours = [&] { context.check(arcmix_predict(context.get(), model.get(), &batch, outputs.get())); };

    const Ort::Env environment;
    Ort::Session session(environment, arguments[2], tuned_for_one_row());
    const auto memory = Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeCPU);
    auto tensor = [&](std::vector<float> &values, const Ort::TypeInfo &type) {
        const auto shape = type.GetTensorTypeAndShapeInfo().GetShape();
        return Ort::Value::CreateTensor(memory, values.data(), values.size(), shape.data(), shape.size());
    };
    const Ort::Value input = tensor(row, session.GetInputTypeInfo(0)),
                     output = tensor(theirs, session.GetOutputTypeInfo(0));
    Ort::IoBinding binding(session);
    binding.BindInput("members", input);
    binding.BindOutput("probabilities", output);
    const Ort::RunOptions run_options;
    auto run_theirs = [&] { session.Run(run_options, binding); };

    // Each call gets another row, so that no branch predictor learns it, and is timed alone.
    const std::vector<float> rows = read_floats(arguments[3]);
    auto pass = [&](auto run, const std::vector<float> &answer, std::vector<double> &times) {
        std::vector<float> answers;
        for (std::size_t first = 0; first + row.size() <= rows.size(); first += row.size()) {
            std::copy_n(&rows[first], row.size(), row.begin());
            const auto start = std::chrono::steady_clock::now();
            run();
            times.push_back(
                std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count());
            answers.insert(answers.end(), answer.begin(), answer.end());
        }
        return answers;
    };
    std::vector<double> our_times, their_times, clock_times;
    double difference = 0;
    for (std::size_t round = 0; round < ROUNDS; round++) {
        const auto our_answers = pass(run_ours, ours, our_times),
                   their_answers = pass(run_theirs, theirs, their_times);
        pass([] {}, ours, clock_times);
        for (std::size_t cell = 0; cell < our_answers.size(); cell++) {
            const double gap = std::abs(our_answers[cell] - their_answers[cell]);
            if (std::isnan(gap)) throw std::runtime_error("an answer is NaN");
            difference = std::max(difference, gap);
        }
    }
    if (our_times.empty()) throw std::runtime_error(std::string(arguments[3]) + " holds no whole row");

    const double our_median = median(our_times), their_median = median(their_times);
    std::printf("%zu of %zu members used, %zu classes, %zu calls each\n", used.size(), info.members,
                info.classes, our_times.size());
    std::printf("arcmix on %s: median %.3f us\n", context.instruction_set(), our_median);
    std::printf("ONNX Runtime %s: median %.3f us\n", Ort::GetVersionString().c_str(), their_median);
    std::printf("ratio: %.1f (both times include %.3f us of reading the clock)\n", their_median / our_median,
                median(clock_times));
    std::printf("largest difference: %.1e\n", difference);
} catch (const std::exception &error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
