// Boosting for C++17, over arcmix.h, which documents every call. arcmix.hpp includes it.
// SPDX-License-Identifier: MIT OR Apache-2.0

#ifndef ARCMIX_BOOST_HPP
#define ARCMIX_BOOST_HPP

#include "arcmix.hpp"

namespace arcmix {

// The fields of arcmix_boost_options, at their defaults.
struct BoostOptions : arcmix_boost_options {
    BoostOptions() : arcmix_boost_options(detail::sized<arcmix_boost_options>()) {}

    // If set, the custom distance between two features. Throwing ends the fit, and the exception then reaches
    // the caller of boost.
    std::function<float(std::size_t, std::size_t)> custom_distance;
};

// Boosts a classifier on the members' joined columns. Declare plain features as ARCMIX_RAW.
inline Model boost(Context &context, const FitData &data, const BoostOptions &options = BoostOptions(),
                   const Progress &progress = {}) {
    // An exception must not cross the C ABI, so it waits here while a negative distance ends the fit.
    struct Measurer {
        const BoostOptions &options;
        std::exception_ptr thrown;
    } measurer{options, nullptr};
    arcmix_boost_options raw = options;
    if (options.custom_distance) {
        raw.distance_data = &measurer;
        raw.distance_callback = [](void *self, std::size_t first, std::size_t second) noexcept -> float {
            Measurer &asked = *static_cast<Measurer *>(self);
            try {
                return asked.options.custom_distance(first, second);
            } catch (...) {
                asked.thrown = std::current_exception();
                return -1;
            }
        };
    }
    try {
        return Model(detail::fit(arcmix_boost, context, data, raw, progress));
    } catch (const Error &) {
        if (measurer.thrown) std::rethrow_exception(measurer.thrown);
        throw;
    }
}

inline arcmix_boost_info boost_info(Context &context, const Model &model, std::size_t copy = 0) {
    return context.receive(detail::sized<arcmix_boost_info>(), arcmix_boost_describe, model.get(), copy);
}

// A unit with its filter. The model owns its votes.
struct Unit : arcmix_unit {
    std::vector<arcmix_term> terms;
};

inline Unit boost_unit(Context &context, const Model &model, std::size_t index, std::size_t copy = 0) {
    Unit unit{detail::sized<arcmix_unit>(), {}};
    context.call(arcmix_boost_unit, model.get(), copy, index, nullptr, 0u, &unit);
    unit.terms.resize(unit.term_count);
    context.call(arcmix_boost_unit, model.get(), copy, index, unit.terms.data(), unit.terms.size(), &unit);
    return unit;
}

// One copy of a bagged model, whose probabilities can be a member of Model::fit.
inline Model bagged_copy(Context &context, const Model &model, std::size_t copy) {
    return context.create<Model>(arcmix_boost_bagged_copy, model.get(), copy);
}

inline Model first_rounds(Context &context, const Model &model, std::size_t rounds) {
    return context.create<Model>(arcmix_boost_first_rounds, model.get(), rounds);
}

} // namespace arcmix

#endif // ARCMIX_BOOST_HPP
