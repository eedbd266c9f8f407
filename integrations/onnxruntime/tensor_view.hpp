// Lets arcmix read an ONNX Runtime tensor in place.

#ifndef ARCMIX_TENSOR_VIEW_HPP
#define ARCMIX_TENSOR_VIEW_HPP

#include <arcmix.hpp>
#include <onnxruntime_cxx_api.h>

inline arcmix_element element_of(ONNXTensorElementDataType type) {
    switch (type) {
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT:
        return ARCMIX_F32;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_DOUBLE:
        return ARCMIX_F64;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT16:
        return ARCMIX_F16;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_BFLOAT16:
        return ARCMIX_BF16;
    default:
        // A quantised tensor does not carry its scale.
        throw arcmix::Error(ARCMIX_ERROR_INVALID_ARGUMENT, "a member has ONNX element type " +
                                                               std::to_string(type) +
                                                               ", not float, double, float16 or bfloat16");
    }
}

// A CPU tensor of rows x columns, or of one score per row.
inline arcmix::Matrix view_of(Ort::ConstValue tensor) {
    const auto info = tensor.GetTensorTypeAndShapeInfo();
    const std::vector<std::int64_t> shape = info.GetShape();
    if (shape.empty() || shape.size() > 2) {
        throw arcmix::Error(ARCMIX_ERROR_SHAPE_MISMATCH,
                            "a member has " + std::to_string(shape.size()) + " dimensions, not 1 or 2");
    }
    return arcmix_matrix_dense(tensor.GetTensorRawData(), element_of(info.GetElementType()), shape[0],
                               shape.size() == 2 ? shape[1] : 1);
}

#endif
