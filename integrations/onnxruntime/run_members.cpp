// Runs each classifier in its own ONNX Runtime session, and feeds their output tensors to arcmix in place.

#include <iostream>

#include "raw_floats.hpp"
#include "tensor_view.hpp"

int main(int count, char **arguments) try {
    if (count < 5) throw std::runtime_error("usage: run_members MODEL INPUT.f32 OUTPUT.f32 MEMBER.onnx...");
    const Ort::Env environment;
    arcmix::Context context(1);
    const auto model = arcmix::Model::load(context, arguments[1]);
    std::vector<float> input = read_floats(arguments[2]);

    std::vector<Ort::Session> sessions;
    std::vector<Ort::Value> tensors;
    std::vector<arcmix::Matrix> members(count - 4);
    std::size_t rows = 0;
    for (std::size_t index = 0; index < members.size(); index++) {
        // An unused member is not even loaded, and its matrix stays empty.
        if (!model.member(context, index).used) continue;
        auto &session = sessions.emplace_back(environment, arguments[4 + index], Ort::SessionOptions());
        const Ort::Value pixels = input_rows(session, input);
        const char *input_name = "input", *output_name = "scores";
        tensors.push_back(std::move(session.Run({}, &input_name, &pixels, 1, &output_name, 1)[0]));
        members[index] = view_of(tensors.back().GetConst());
        rows = members[index].rows;
    }

    const std::vector<float> probabilities = model.probabilities(context, {rows, members});
    write_floats(arguments[3], probabilities.data(), probabilities.size());
    std::cout << "combined " << sessions.size() << " of " << members.size() << " members on " << rows
              << " rows\n";
} catch (const std::exception &error) {
    std::cerr << error.what() << '\n';
    return 1;
}
