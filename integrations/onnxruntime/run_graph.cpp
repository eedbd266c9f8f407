// Runs one graph that holds the classifiers and the arcmix operator. It uses nothing of arcmix but that
// plug-in.

#include <future>
#include <iostream>

#include "raw_floats.hpp"

int main(int count, char **arguments) try {
    if (count != 5) throw std::runtime_error("usage: run_graph OPERATOR.so GRAPH.onnx INPUT.f32 OUTPUT.f32");
    const Ort::Env environment;
    Ort::SessionOptions options;
    options.RegisterCustomOpsLibrary(arguments[1]);
    Ort::Session session(environment, arguments[2], options);

    std::vector<float> input = read_floats(arguments[3]);
    const Ort::Value pixels = input_rows(session, input);
    auto answer = [&] {
        const char *input_name = "input", *output_name = "probabilities";
        const auto outputs = session.Run({}, &input_name, &pixels, 1, &output_name, 1);
        const float *first = outputs[0].GetTensorData<float>();
        return std::vector<float>(first, first + outputs[0].GetTensorTypeAndShapeInfo().GetElementCount());
    };

    // A server calls Run from many threads at once.
    std::vector<std::future<std::vector<float>>> requests;
    for (int request = 0; request < 4; request++) requests.push_back(std::async(std::launch::async, answer));
    const std::vector<float> probabilities = answer();
    for (auto &request : requests) {
        if (request.get() != probabilities) throw std::runtime_error("concurrent runs disagree");
    }
    write_floats(arguments[4], probabilities.data(), probabilities.size());
} catch (const std::exception &error) {
    std::cerr << error.what() << '\n';
    return 1;
}
