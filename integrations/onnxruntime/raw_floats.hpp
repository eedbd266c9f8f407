// The files of bare floats that these programs exchange with NumPy's tofile and fromfile.

#ifndef ARCMIX_RAW_FLOATS_HPP
#define ARCMIX_RAW_FLOATS_HPP

#include <filesystem>
#include <fstream>
#include <vector>

#include <onnxruntime_cxx_api.h>

inline std::vector<float> read_floats(const std::filesystem::path &path) {
    std::vector<float> values(std::filesystem::file_size(path) / sizeof(float));
    if (!std::ifstream(path, std::ios::binary)
             .read(reinterpret_cast<char *>(values.data()), values.size() * sizeof(float))) {
        throw std::runtime_error("cannot read " + path.string());
    }
    return values;
}

inline void write_floats(const std::filesystem::path &path, const float *values, std::size_t count) {
    if (!std::ofstream(path, std::ios::binary)
             .write(reinterpret_cast<const char *>(values), count * sizeof(float))
             .flush()) {
        throw std::runtime_error("cannot write " + path.string());
    }
}

// A tensor over `values`, in rows as wide as the session's first input.
inline Ort::Value input_rows(const Ort::Session &session, std::vector<float> &values) {
    const std::int64_t columns = session.GetInputTypeInfo(0).GetTensorTypeAndShapeInfo().GetShape().at(1);
    const std::int64_t shape[] = {static_cast<std::int64_t>(values.size()) / columns, columns};
    const auto memory = Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeCPU);
    return Ort::Value::CreateTensor(memory, values.data(), values.size(), shape, 2);
}

#endif
