// The ONNX Runtime operator ai.arcmix::Combine, as a plug-in for RegisterCustomOpsLibrary.
//
// Attribute `model`: the bytes of a model file, as a uint8 tensor.
// Inputs: a tensor per used member, or per member, in the order of the fit.
// Output: float probabilities, rows x classes.

#define ORT_API_MANUAL_INIT

#include <list>
#include <mutex>

#include "tensor_view.hpp"

namespace {

// An exception must not cross into the engine, which may have another C++ runtime.
template <class Body> OrtStatusPtr status_of(Body body) noexcept {
    try {
        body();
        return nullptr;
    } catch (const arcmix::Error &error) {
        return Ort::GetApi().CreateStatus(ORT_INVALID_ARGUMENT, error.what());
    } catch (const std::exception &error) {
        return Ort::GetApi().CreateStatus(ORT_FAIL, error.what());
    }
}

// What one call of Run needs for itself. Its context works on the engine's threads, and starts none.
struct Lane {
    static void parallel_for(void *lane, std::size_t count, arcmix_task task, void *task_data) noexcept {
        const OrtKernelContext *run = static_cast<Lane *>(lane)->run;
        // If the engine refuses, arcmix does the work on this thread.
        const Ort::Status ignored(Ort::GetApi().KernelContext_ParallelFor(run, task, count, 0, task_data));
    }

    const OrtKernelContext *run = nullptr;
    arcmix::Context context{0, parallel_for, this};
    std::vector<arcmix::Matrix> members;
};

class Kernel {
public:
    explicit Kernel(Ort::ConstKernelInfo info) : idle_(1), model_(load(info, idle_.front().context)) {
        arcmix::Context &context = idle_.front().context;
        const arcmix_model_info description = model_.info(context);
        classes_ = description.classes;
        members_ = description.members;
        const std::size_t inputs = info.GetInputCount();
        for (std::size_t member = 0; member < members_; member++) {
            if (inputs == members_ || model_.member(context, member).used) member_of_input_.push_back(member);
        }
        if (inputs != member_of_input_.size()) {
            throw arcmix::Error(ARCMIX_ERROR_SHAPE_MISMATCH,
                                "the node has " + std::to_string(inputs) + " inputs, but its model uses " +
                                    std::to_string(member_of_input_.size()) + " of " +
                                    std::to_string(members_) + " members");
        }
    }

    // Run may be called from several threads at once, so each call borrows a lane.
    OrtStatusPtr ComputeV2(OrtKernelContext *run) {
        std::list<Lane> borrowed;
        if (const std::lock_guard lock(mutex_); !idle_.empty())
            borrowed.splice(borrowed.end(), idle_, idle_.begin());
        const OrtStatusPtr status =
            status_of([&] { predict(borrowed.empty() ? borrowed.emplace_back() : borrowed.front(), run); });
        const std::lock_guard lock(mutex_);
        idle_.splice(idle_.begin(), borrowed);
        return status;
    }

private:
    static arcmix::Model load(Ort::ConstKernelInfo info, arcmix::Context &context) {
        const Ort::Value file = info.GetTensorAttribute("model", Ort::AllocatorWithDefaultOptions());
        const auto shape = file.GetTensorTypeAndShapeInfo();
        if (shape.GetElementType() != ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT8) {
            throw arcmix::Error(ARCMIX_ERROR_INVALID_ARGUMENT, "the attribute `model` is not a uint8 tensor");
        }
        return arcmix::Model::from_bytes(context, file.GetTensorRawData(), shape.GetElementCount());
    }

    void predict(Lane &lane, OrtKernelContext *run) const {
        Ort::KernelContext node(run);
        lane.run = run;
        lane.members.resize(members_);
        for (std::size_t input = 0; input < member_of_input_.size(); input++) {
            const Ort::ConstValue tensor = node.GetInput(input);
            if (!tensor)
                throw arcmix::Error(ARCMIX_ERROR_INVALID_ARGUMENT,
                                    "input " + std::to_string(input) + " is missing");
            lane.members[member_of_input_[input]] = view_of(tensor);
        }
        const std::size_t rows = lane.members[member_of_input_[0]].rows;
        const std::int64_t shape[] = {static_cast<std::int64_t>(rows), static_cast<std::int64_t>(classes_)};
        float *probabilities = node.GetOutput(0, shape, 2).GetTensorMutableData<float>();
        model_.predict(lane.context, {rows, lane.members},
                       arcmix::Outputs().probabilities({probabilities, rows * classes_}));
    }

    std::mutex mutex_;
    // A list, since each context holds the address of its lane.
    std::list<Lane> idle_;
    const arcmix::Model model_;
    std::size_t classes_, members_;
    std::vector<std::size_t> member_of_input_;
};

struct Combine : Ort::CustomOpBase<Combine, Kernel, /*WithStatus=*/true> {
    const char *GetName() const { return "Combine"; }
    OrtStatusPtr CreateKernelV2(const OrtApi &, const OrtKernelInfo *info, void **kernel) const {
        return status_of([&] { *kernel = new Kernel(Ort::ConstKernelInfo(info)); });
    }

    // Any number of members, each with its own element type.
    std::size_t GetInputTypeCount() const { return 1; }
    ONNXTensorElementDataType GetInputType(std::size_t) const {
        return ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED;
    }
    OrtCustomOpInputOutputCharacteristic GetInputCharacteristic(std::size_t) const {
        return INPUT_OUTPUT_VARIADIC;
    }
    bool GetVariadicInputHomogeneity() const { return false; }

    std::size_t GetOutputTypeCount() const { return 1; }
    ONNXTensorElementDataType GetOutputType(std::size_t) const { return ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT; }
};

// It must outlive every session, and is never freed: at exit the engine may already be unloaded.
OrtCustomOpDomain *make_domain() {
    static const Combine combine;
    Ort::CustomOpDomain domain("ai.arcmix");
    domain.Add(&combine);
    return domain.release();
}

} // namespace

extern "C" __attribute__((visibility("default"))) OrtStatusPtr RegisterCustomOps(OrtSessionOptions *options,
                                                                                 const OrtApiBase *engine) {
    const OrtApi *api = engine->GetApi(ORT_API_VERSION);
    if (!api) {
        return engine->GetApi(1)->CreateStatus(ORT_FAIL,
                                               "the arcmix operator was built for a newer ONNX Runtime");
    }
    Ort::InitApi(api);
    return status_of([&] {
        static OrtCustomOpDomain *const domain = make_domain();
        Ort::UnownedSessionOptions(options).Add(domain);
    });
}
