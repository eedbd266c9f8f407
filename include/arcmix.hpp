// arcmix for C++17: owning handles, typed views and exceptions over arcmix.h, which documents every call.
// SPDX-License-Identifier: MIT OR Apache-2.0
//
// Handles move and do not copy. A call on a moved-from handle throws. Each handle's get() gives the C
// pointer.

#ifndef ARCMIX_HPP
#define ARCMIX_HPP

#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <iterator>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "arcmix.h"

namespace arcmix {

// What every failed call throws. what() names the argument, member, row and column at fault.
class Error : public std::runtime_error {
public:
    Error(arcmix_status status, const std::string &message) : std::runtime_error(message), status_(status) {}
    arcmix_status status() const noexcept { return status_; }

private:
    arcmix_status status_;
};

// Borrowed consecutive values: from a pointer and a length, or from an array, vector or std::span.
template <class T> class Span {
    template <class Range>
    using IfHolds = std::enable_if_t<std::is_convertible_v<
        std::remove_pointer_t<decltype(std::data(std::declval<Range &>()))> (*)[], T (*)[]>>;

public:
    Span() = default;
    Span(T *data, std::size_t size) : data_(data), size_(size) {}
    template <class Range, class = IfHolds<Range>>
    Span(Range &&range) : Span(std::data(range), std::size(range)) {}

    T *data() const noexcept { return data_; }
    std::size_t size() const noexcept { return size_; }
    T *begin() const noexcept { return data_; }
    T *end() const noexcept { return data_ + size_; }

private:
    T *data_ = nullptr;
    std::size_t size_ = 0;
};

// A Span that is kept for a later call. It refuses a temporary vector, which would be gone by then.
template <class T> struct KeptSpan : Span<T> {
    using Span<T>::Span;
    KeptSpan() = default;
    template <class Value> KeptSpan(std::vector<Value> &&temporary) = delete;
};

// How a C++ type is stored. Specialise it for an engine's own half-precision types.
template <class T> struct ElementOf;
template <> struct ElementOf<float> : std::integral_constant<arcmix_element, ARCMIX_F32> {};
template <> struct ElementOf<double> : std::integral_constant<arcmix_element, ARCMIX_F64> {};
template <> struct ElementOf<std::int8_t> : std::integral_constant<arcmix_element, ARCMIX_I8> {};
template <> struct ElementOf<std::uint8_t> : std::integral_constant<arcmix_element, ARCMIX_U8> {};

// A borrowed view of one member's outputs. Matrix{} stands for a member that is unused or absent.
using Matrix = arcmix_matrix;

// Views consecutive rows.
template <class T> Matrix view(const T *data, std::size_t rows, std::size_t columns) {
    return arcmix_matrix_dense(data, ElementOf<T>::value, rows, columns);
}

// Views any layout. Unlike the fields of Matrix, these strides count elements.
template <class T>
Matrix view_strided(const T *data, std::size_t rows, std::size_t columns, std::ptrdiff_t row_stride,
                    std::ptrdiff_t column_stride) {
    constexpr std::ptrdiff_t size = sizeof(T), largest = PTRDIFF_MAX / size;
    for (std::ptrdiff_t stride : {row_stride, column_stride}) {
        if (stride > largest || stride < -largest) {
            throw Error(ARCMIX_ERROR_INVALID_ARGUMENT,
                        "a stride of " + std::to_string(stride) + " overflows");
        }
    }
    Matrix matrix = view(data, rows, columns);
    matrix.row_stride = row_stride * size;
    matrix.column_stride = column_stride * size;
    return matrix;
}

// Views consecutive rows of bytes, where q stands for (q - zero_point) x scale.
template <class T>
Matrix view_quantized(const T *data, std::size_t rows, std::size_t columns, float scale,
                      std::int32_t zero_point) {
    static_assert(sizeof(T) == 1, "only int8_t and uint8_t are quantised");
    Matrix matrix = view(data, rows, columns);
    matrix.scale = scale;
    matrix.zero_point = zero_point;
    return matrix;
}

// One member of a fit. It borrows `name`.
inline arcmix_member member(Matrix values, arcmix_kind kind = ARCMIX_PROBS, const char *name = nullptr) {
    return {values, name, kind, {}};
}

namespace detail {

// A zeroed C struct with its struct_size set.
template <class T> T sized() {
    T value{};
    value.struct_size = sizeof(T);
    return value;
}

template <class T, void (*Free)(T *)> class Handle {
public:
    // Takes over a pointer from the C API.
    explicit Handle(T *owned) noexcept : pointer_(owned) {}
    const T *get() const noexcept { return pointer_.get(); }
    T *get() noexcept { return pointer_.get(); }
    // Hands the pointer back to be freed through the C API.
    T *release() noexcept { return pointer_.release(); }

private:
    struct Deleter {
        void operator()(T *pointer) const noexcept { Free(pointer); }
    };
    std::unique_ptr<T, Deleter> pointer_;
};

// The text as C reads it. A NUL inside would cut it short in silence.
inline const char *c_text(const std::string &text, const char *what) {
    if (text.find('\0') != std::string::npos) {
        throw Error(ARCMIX_ERROR_INVALID_ARGUMENT, std::string(what) + " holds a NUL character");
    }
    return text.c_str();
}

} // namespace detail

// Threads and scratch memory. It belongs to one thread at a time; keep it between calls.
class Context : public detail::Handle<arcmix_context, arcmix_context_free> {
public:
    // 1 starts no thread. 0 works on as many as the process may use.
    explicit Context(std::size_t threads) : Context(threads, nullptr, nullptr) {}

    // Starts no thread, and gives the host up to `threads` tasks at a time.
    Context(std::size_t threads, arcmix_parallel_for parallel_for, void *user_data)
        : Handle(open(threads, parallel_for, user_data)) {}

    // As above, where host(count, task) calls task(index) for each index below count and then returns.
    // `host` must outlive the context. If it throws, the program terminates, since tasks may still be
    // running.
    template <class Host> static Context on_host(std::size_t threads, Host &host) {
        auto parallel_for = [](void *self, std::size_t count, arcmix_task task, void *task_data) noexcept {
            (*static_cast<Host *>(self))(count, [=](std::size_t index) { task(task_data, index); });
        };
        return Context(threads, parallel_for, const_cast<std::remove_const_t<Host> *>(std::addressof(host)));
    }

    std::size_t threads() const noexcept { return arcmix_context_threads(get()); }
    const char *instruction_set() const noexcept { return arcmix_context_instruction_set(get()); }

    // Throws this context's last error, unless `status` is ARCMIX_OK.
    void check(arcmix_status status) const {
        if (status != ARCMIX_OK) throw Error(status, arcmix_context_error(get()));
    }

    // Calls any C function whose first parameter is a context, and throws if it fails.
    template <class Function, class... Arguments> void call(Function function, Arguments... arguments) {
        check(function(get(), arguments...));
    }

    // As call, for a function whose last parameter receives a T.
    template <class T, class Function, class... Arguments>
    T receive(T result, Function function, Arguments... arguments) {
        call(function, arguments..., &result);
        return result;
    }

    // As call, for a function whose last parameter receives a new object for an Owner.
    template <class Owner, class Function, class... Arguments>
    Owner create(Function function, Arguments... arguments) {
        return Owner(receive<decltype(std::declval<Owner &>().release())>(nullptr, function, arguments...));
    }

private:
    static arcmix_context *open(std::size_t threads, arcmix_parallel_for parallel_for, void *user_data) {
        auto options = detail::sized<arcmix_context_options>();
        options.threads = threads;
        options.parallel_for = parallel_for;
        options.parallel_for_data = user_data;
        arcmix_context *context = nullptr;
        const arcmix_status status = arcmix_context_create(&options, &context);
        if (status != ARCMIX_OK) {
            throw Error(status, "cannot create a context with " + std::to_string(threads) +
                                    " threads: " + arcmix_status_message(status));
        }
        return context;
    }
};

// Members' outputs with their labels: see arcmix_fit_data.
struct FitData {
    std::vector<arcmix_member> members;
    KeptSpan<const std::int32_t> labels;
    KeptSpan<const std::uint8_t> present;
    std::size_t classes = 0;
    std::vector<std::string> class_names;
    std::map<std::string, std::string> metadata;
};

// The fields of arcmix_fit_options, at their defaults.
struct FitOptions : arcmix_fit_options {
    explicit FitOptions(arcmix_method chosen = ARCMIX_METHOD_AUTO)
        : arcmix_fit_options(detail::sized<arcmix_fit_options>()) {
        method = chosen;
    }
};

// Hears a fit's stage and how much of it is done. Returning false cancels the fit. So does throwing, and the
// exception then reaches the caller of the fit.
using Progress = std::function<bool(const char *stage, double fraction)>;

// Members' outputs for some rows, in the order of the fit: see arcmix_batch. It borrows what it is given.
struct Batch : arcmix_batch {
    Batch(std::size_t row_count, Span<const Matrix> matrices, KeptSpan<const std::uint8_t> mask = {})
        : arcmix_batch(detail::sized<arcmix_batch>()) {
        rows = row_count;
        members = matrices.data();
        member_count = matrices.size();
        present = mask.data();
        present_count = mask.size();
    }

    // From a temporary list, as in Batch(rows, {first, second}). It keeps the list, which takes an allocation.
    Batch(std::size_t row_count, std::vector<Matrix> &&matrices, KeptSpan<const std::uint8_t> mask = {})
        : Batch(row_count, Span<const Matrix>(matrices), mask) {
        // A move leaves the elements where they are.
        kept_ = std::make_shared<const std::vector<Matrix>>(std::move(matrices));
    }

private:
    std::shared_ptr<const std::vector<Matrix>> kept_;
};

// The buffers that predict fills: see arcmix_outputs. Ask for each with its method.
class Outputs {
public:
    Outputs &probabilities(Span<float> to) {
        return ask(to, raw_.probabilities, raw_.probabilities_capacity);
    }
    Outputs &labels(Span<std::int32_t> to) { return ask(to, raw_.labels, raw_.labels_capacity); }
    Outputs &row_status(Span<arcmix_row_status> to) {
        return ask(to, raw_.row_status, raw_.row_status_capacity);
    }
    Outputs &novelty(Span<float> to) { return ask(to, raw_.novelty, raw_.novelty_capacity); }
    Outputs &log_densities(Span<float> to) {
        return ask(to, raw_.log_densities, raw_.log_densities_capacity);
    }
    Outputs &member_log_densities(Span<float> to) {
        return ask(to, raw_.member_log_densities, raw_.member_log_densities_capacity);
    }
    const arcmix_outputs *get() const noexcept { return &raw_; }

private:
    template <class T> Outputs &ask(Span<T> buffer, T *&pointer, std::size_t &capacity) {
        // An empty vector's data() may be NULL, which C reads as not asked for. It is too short instead.
        static T no_room;
        pointer = buffer.size() == 0 ? &no_room : buffer.data();
        capacity = buffer.size();
        return *this;
    }
    arcmix_outputs raw_ = detail::sized<arcmix_outputs>();
};

// How a model, each of its members and their plain average did on labelled rows.
struct Evaluation {
    arcmix_scores model = detail::sized<arcmix_scores>();
    arcmix_scores average = detail::sized<arcmix_scores>();
    arcmix_gain gain = detail::sized<arcmix_gain>();
    std::vector<arcmix_scores> members;
};

namespace detail {

// Runs any C fit whose options have `progress` and `progress_data`, and gives the model that it makes.
template <class Options>
arcmix_model *
fit(arcmix_status (*function)(arcmix_context *, const arcmix_fit_data *, const Options *, arcmix_model **),
    Context &context, const FitData &data, std::common_type_t<Options> options, const Progress &progress) {
    std::vector<const char *> class_names;
    for (const std::string &name : data.class_names) class_names.push_back(c_text(name, "a class name"));
    std::vector<arcmix_metadata> metadata;
    for (const auto &[key, value] : data.metadata) {
        metadata.push_back({c_text(key, "a metadata key"), c_text(value, "a metadata value")});
    }
    auto raw = sized<arcmix_fit_data>();
    raw.members = data.members.data();
    raw.member_count = data.members.size();
    raw.labels = data.labels.data();
    raw.label_count = data.labels.size();
    raw.present = data.present.data();
    raw.present_count = data.present.size();
    raw.classes = data.classes;
    raw.class_names = class_names.data();
    raw.class_name_count = class_names.size();
    raw.metadata = metadata.data();
    raw.metadata_count = metadata.size();

    // An exception must not cross the C ABI, so it waits here.
    struct Listener {
        const Progress &progress;
        std::exception_ptr thrown;
    } listener{progress, nullptr};
    if (progress) {
        options.progress_data = &listener;
        options.progress = [](void *self, const char *stage, double fraction) noexcept -> std::int32_t {
            Listener &heard = *static_cast<Listener *>(self);
            try {
                return heard.progress(stage, fraction) ? 0 : 1;
            } catch (...) {
                heard.thrown = std::current_exception();
                return 1;
            }
        };
    }
    arcmix_model *model = nullptr;
    const arcmix_status status = function(context.get(), &raw, &options, &model);
    if (listener.thrown) std::rethrow_exception(listener.thrown);
    context.check(status);
    return model;
}

} // namespace detail

// A fitted model. It is immutable, so threads can share it, each with its own Context.
class Model : public detail::Handle<arcmix_model, arcmix_model_free> {
public:
    using Handle::Handle;

    static Model fit(Context &context, const FitData &data, const FitOptions &options = FitOptions(),
                     const Progress &progress = {}) {
        return Model(detail::fit(arcmix_fit, context, data, options, progress));
    }
    static Model load(Context &context, const std::string &path) {
        return context.create<Model>(arcmix_model_load, detail::c_text(path, "path"));
    }
    static Model from_bytes(Context &context, const void *bytes, std::size_t size) {
        return context.create<Model>(arcmix_model_from_bytes, bytes, size);
    }

    void save(Context &context, const std::string &path) const {
        context.call(arcmix_model_save, get(), detail::c_text(path, "path"));
    }
    std::vector<std::uint8_t> to_bytes(Context &context) const {
        std::vector<std::uint8_t> bytes(
            context.receive(std::size_t{}, arcmix_model_to_bytes, get(), nullptr, 0u));
        context.call(arcmix_model_to_bytes, get(), bytes.data(), bytes.size(), nullptr);
        return bytes;
    }

    // After this, predict allocates nothing for up to `max_rows` rows: see arcmix_context_reserve.
    void reserve(Context &context, std::size_t max_rows) const {
        context.call(arcmix_context_reserve, get(), max_rows);
    }
    void predict(Context &context, const Batch &batch, const Outputs &outputs) const {
        context.call(arcmix_predict, get(), &batch, outputs.get());
    }
    // Rows x classes, in a new vector.
    std::vector<float> probabilities(Context &context, const Batch &batch) const {
        const std::size_t classes = info(context).classes;
        if (batch.rows > std::vector<float>().max_size() / classes) {
            throw Error(ARCMIX_ERROR_INVALID_ARGUMENT,
                        "the size of " + std::to_string(batch.rows) + " rows overflows");
        }
        std::vector<float> result(batch.rows * classes);
        predict(context, batch, Outputs().probabilities(result));
        return result;
    }

    Evaluation evaluate(Context &context, const Batch &batch, Span<const std::int32_t> labels) const {
        using Owner = detail::Handle<arcmix_evaluation, arcmix_evaluation_free>;
        const auto found =
            context.create<Owner>(arcmix_evaluate, get(), &batch, labels.data(), labels.size());
        Evaluation result;
        context.call(arcmix_evaluation_summary, found.get(), &result.model, &result.average, &result.gain);
        for (std::size_t index = 0; index < batch.member_count; index++) {
            result.members.push_back(context.receive(detail::sized<arcmix_scores>(), arcmix_evaluation_member,
                                                     found.get(), index));
        }
        return result;
    }

    // The model owns the text that these three point to.
    arcmix_model_info info(Context &context) const {
        return context.receive(detail::sized<arcmix_model_info>(), arcmix_model_describe, get());
    }
    arcmix_member_info member(Context &context, std::size_t index) const {
        return context.receive(detail::sized<arcmix_member_info>(), arcmix_model_member, get(), index);
    }
    // nullptr if the classes have no names.
    const char *class_name(Context &context, std::size_t index) const {
        return context.receive<const char *>(nullptr, arcmix_model_class_name, get(), index);
    }
    std::map<std::string, std::string> metadata(Context &context) const {
        std::map<std::string, std::string> entries;
        for (std::size_t index = 0, count = info(context).metadata_count; index < count; index++) {
            const auto entry = context.receive(arcmix_metadata{}, arcmix_model_metadata, get(), index);
            entries.emplace(entry.key, entry.value);
        }
        return entries;
    }
};

// Rows embedded and packed once, for many kernel calls. Threads can share it.
class Points : public detail::Handle<arcmix_points, arcmix_points_free> {
public:
    using Handle::Handle;

    static Points embed(Context &context, arcmix_kind kind, const Matrix &matrix) {
        return context.create<Points>(arcmix_points_embed, kind, &matrix);
    }
    static Points from_unit_vectors(Context &context, arcmix_space space, const Matrix &matrix) {
        return context.create<Points>(arcmix_points_from_unit_vectors, space, &matrix);
    }

    // The unit vectors, as floats that this set owns.
    Matrix values(Context &context) const {
        std::size_t rows = 0, columns = 0;
        const float *first =
            context.receive<const float *>(nullptr, arcmix_points_view, get(), &rows, &columns);
        return view(first, rows, columns);
    }
    void arc_lengths(Context &context, const Points &to, Span<float> result) const {
        context.call(arcmix_arc_lengths, get(), to.get(), result.data(), result.size());
    }
    void paired_arc_lengths(Context &context, const Points &to, Span<float> result) const {
        context.call(arcmix_paired_arc_lengths, get(), to.get(), result.data(), result.size());
    }
    void gaussian_log_densities(Context &context, const Points &means, Span<const double> sigmas,
                                Span<float> result) const {
        context.call(arcmix_gaussian_log_densities, get(), means.get(), sigmas.data(), sigmas.size(),
                     result.data(), result.size());
    }
    void kde_log_densities(Context &context, const Points &points, double bandwidth,
                           Span<float> result) const {
        context.call(arcmix_kde_log_densities, get(), points.get(), bandwidth, result.data(), result.size());
    }
    // Writes the mean, and returns the root mean squared distance to it.
    double frechet_mean(Context &context, Span<double> mean,
                        arcmix_mean_estimator estimator = ARCMIX_MEAN_CONVERGED) const {
        return context.receive(0.0, arcmix_frechet_mean, get(), estimator, mean.data(), mean.size());
    }
};

namespace detail {

// The length that two vectors share. C takes one length for both.
inline std::size_t common_length(std::size_t first, std::size_t second) {
    if (first != second) {
        throw Error(ARCMIX_ERROR_SHAPE_MISMATCH, "the vectors have " + std::to_string(first) + " and " +
                                                     std::to_string(second) + " values");
    }
    return first;
}

template <class Function, class... Arguments>
std::vector<double> map(Context &context, Span<const double> x, Span<const double> y, Function function,
                        Arguments... arguments) {
    std::vector<double> result(common_length(x.size(), y.size()));
    context.call(function, arguments..., result.size(), result.data());
    return result;
}

} // namespace detail

inline std::vector<double> exp_map(Context &context, Span<const double> x, Span<const double> tangent) {
    return detail::map(context, x, tangent, arcmix_exp_map, x.data(), tangent.data());
}
inline std::vector<double> log_map(Context &context, arcmix_space space, Span<const double> x,
                                   Span<const double> y) {
    return detail::map(context, x, y, arcmix_log_map, space, x.data(), y.data());
}
inline std::vector<double> geodesic(Context &context, arcmix_space space, Span<const double> x,
                                    Span<const double> y, double t) {
    return detail::map(context, x, y, arcmix_geodesic, space, x.data(), y.data(), t);
}
inline std::vector<double> riemannian_step(Context &context, Span<const double> w,
                                           Span<const double> gradient, double step) {
    return detail::map(context, w, gradient, arcmix_riemannian_step, w.data(), gradient.data(), step);
}

// The loss that a mixture's weights minimise: see arcmix_weight_loss. Threads can share it.
class WeightLoss : public detail::Handle<arcmix_weight_loss, arcmix_weight_loss_free> {
public:
    using Handle::Handle;

    // `log_densities` is rows x members x classes, with a row per label.
    static WeightLoss create(Context &context, Span<const float> log_densities,
                             Span<const std::int32_t> labels, std::size_t members, std::size_t classes) {
        // A product that wraps around is refused by the C call.
        if (log_densities.size() != labels.size() * members * classes) {
            throw Error(ARCMIX_ERROR_SHAPE_MISMATCH, "log_densities has " +
                                                         std::to_string(log_densities.size()) +
                                                         " values, not rows x members x classes");
        }
        return context.create<WeightLoss>(arcmix_weight_loss_create, log_densities.data(), labels.data(),
                                          labels.size(), members, classes);
    }
    // Returns the loss at `w`, and writes its gradient.
    double evaluate(Context &context, Span<const double> w, Span<double> gradient) const {
        double value = 0;
        context.call(arcmix_weight_loss_evaluate, get(), w.data(),
                     detail::common_length(w.size(), gradient.size()), &value, gradient.data());
        return value;
    }
};

} // namespace arcmix

#include "arcmix_boost.hpp"

#endif // ARCMIX_HPP
