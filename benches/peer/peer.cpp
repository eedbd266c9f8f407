// The peer: what a good C++ engineer would write in place of arcmix. Tiled OpenBLAS products, then glibc's
// vector acosf, expf and logf, built for this very CPU with -ffast-math. Stored points arrive transposed, as
// (columns, points), which is OpenBLAS's faster case. Threads take whole tiles of rows.

#include <cblas.h>
#include <omp.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <vector>

namespace {

using std::size_t;

// Below this glibc's vector expf takes a slow scalar path.
constexpr float LOWEST = -80.0f;
constexpr size_t POINT_TILE = 512;

inline float arc(float dot) { return std::acos(std::min(dot, 1.0f)); }
inline float safe_exp(float x) { return std::exp(std::max(x, LOWEST)); }

float *scratch(int slot, size_t size) {
    static thread_local std::vector<float> buffers[12];
    if (buffers[slot].size() < size + 16) buffers[slot].resize(size + 16);
    return reinterpret_cast<float *>((reinterpret_cast<uintptr_t>(buffers[slot].data()) + 63) & ~uintptr_t{63});
}

// Narrow rows want their products in L1; wide ones want OpenBLAS to reuse what it packs.
size_t row_tile(size_t columns) { return columns <= 16 ? 16 : columns <= 256 ? 256 : 512; }

template <class Task> void each_tile(size_t rows, size_t tile, int threads, Task task) {
    if (threads == 1 || rows <= tile) {
        for (size_t first = 0; first < rows; first += tile) task(first, std::min(tile, rows - first));
        return;
    }
#pragma omp parallel for num_threads(threads) schedule(dynamic, std::max<size_t>(1, rows / tile / 64))
    for (size_t first = 0; first < rows; first += tile) task(first, std::min(tile, rows - first));
}

// out (rows x count, `out_step` apart) = x (rows x columns) times y (columns x count, `y_step` apart).
void multiply(const float *x, size_t rows, size_t columns, const float *y, size_t count, size_t y_step, float *out, size_t out_step) {
    if (rows == 1)
        cblas_sgemv(CblasRowMajor, CblasTrans, columns, count, 1, y, y_step, x, 1, 0, out, 1);
    else
        cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, rows, count, columns, 1, x, columns, y, y_step, 0, out, out_step);
}

// Writes map(point, dot product) for every pair.
template <class Map> void all_pairs(const float *x, size_t rows, size_t columns, const float *y, size_t count, float *out, int threads, Map map) {
    each_tile(rows, row_tile(columns), threads, [&](size_t first, size_t tile) {
        const size_t span = tile == 1 ? count : POINT_TILE;
        float *dots = scratch(0, tile * span);
        for (size_t start = 0; start < count; start += span) {
            const size_t width = std::min(span, count - start);
            multiply(x + first * columns, tile, columns, y + start, width, count, dots, span);
            for (size_t row = 0; row < tile; row++) {
                float *target = out + (first + row) * count + start;
#pragma omp simd
                for (size_t point = 0; point < width; point++) target[point] = map(start + point, dots[row * span + point]);
            }
        }
    });
}

// Adds each row's kernel sum over each group of points to sums (rows x groups). `ends` closes each group.
void kde_sums(const float *x, size_t rows, size_t columns, const float *y, size_t count, const uint32_t *ends, const float *scales, size_t groups, float *sums) {
    const size_t span = rows == 1 ? 8 * POINT_TILE : POINT_TILE;
    float *dots = scratch(0, rows * span), *slopes = scratch(1, span);
    for (size_t start = 0, group = 0; start < count; start += span) {
        const size_t width = std::min(span, count - start);
        while (ends[group] <= start) group++;
        const bool one_group = ends[group] >= start + width;
        for (size_t point = 0, own = group; !one_group && point < width; point++) {
            while (ends[own] <= start + point) own++;
            slopes[point] = -scales[own];
        }
        multiply(x, rows, columns, y + start, width, count, dots, span);
        for (size_t row = 0; row < rows; row++) {
            float *terms = dots + row * span;
            if (one_group) {
                const float slope = -scales[group];
                float sum = 0;
                for (size_t point = 0; point < width; point++) terms[point] = slope * arc(terms[point]) * arc(terms[point]);
                for (size_t point = 0; point < width; point++) sum += safe_exp(terms[point]);
                sums[row * groups + group] += sum;
                continue;
            }
#pragma omp simd
            for (size_t point = 0; point < width; point++) terms[point] = slopes[point] * arc(terms[point]) * arc(terms[point]);
            for (size_t point = 0; point < width; point++) terms[point] = safe_exp(terms[point]);
            for (size_t point = 0, own = group; point < width; own++) {
                float sum = 0;
                for (const size_t end = std::min<size_t>(width, ends[own] - start); point < end; point++) sum += terms[point];
                sums[row * groups + own] += sum;
            }
        }
    }
}

// A few rows of a narrow or a wide matrix. Narrow ones are held by column, so that row-wise maths vectorises.
template <bool ByColumn> struct Tile {
    size_t rows, columns;

    size_t cells() const { return rows * columns; }

    template <class Visit> void each(Visit visit) const {
        for (size_t outer = 0; outer < (ByColumn ? columns : rows); outer++) {
            const size_t length = ByColumn ? rows : columns;
#pragma omp simd
            for (size_t inner = 0; inner < length; inner++) visit(ByColumn ? inner : outer, ByColumn ? outer : inner, outer * length + inner);
        }
    }

    template <class Fold> void reduce(const float *__restrict values, float start, float *__restrict out, Fold fold) const {
        if (ByColumn) {
            std::fill_n(out, rows, start);
            return each([&](size_t row, size_t, size_t cell) { out[row] = fold(out[row], values[cell]); });
        }
        for (size_t row = 0; row < rows; row++) {
            float total = start;
            for (size_t column = 0; column < columns; column++) total = fold(total, values[row * columns + column]);
            out[row] = total;
        }
    }

    void normalize(float *values) const {
        float *totals = scratch(2, rows);
        reduce(values, 0, totals, [](float a, float b) { return a + b; });
        for (size_t row = 0; row < rows; row++) totals[row] = 1 / totals[row];
        each([&](size_t row, size_t, size_t cell) { values[cell] *= totals[row]; });
    }

    void softmax(float *values) const {
        float *tops = scratch(2, rows);
        reduce(values, -1e30f, tops, [](float a, float b) { return std::max(a, b); });
        each([&](size_t row, size_t, size_t cell) { values[cell] -= tops[row]; });
        for (size_t cell = 0; cell < cells(); cell++) values[cell] = safe_exp(values[cell]);
        normalize(values);
    }

    // out (these rows x count) = values times y (columns x count).
    void times(const float *values, const float *y, size_t count, float *out) const {
        if (ByColumn)
            cblas_sgemm(CblasRowMajor, CblasTrans, CblasNoTrans, count, rows, columns, 1, y, count, values, rows, 0, out, rows);
        else
            multiply(values, rows, columns, y, count, count, out, count);
    }

    // Copies the cells to column `first` of a tile with the same rows and `width` columns.
    void place(const float *values, float *wider, size_t first, size_t width) const {
        if (ByColumn) std::copy_n(values, cells(), wider + first * rows);
        for (size_t row = 0; !ByColumn && row < rows; row++) std::copy_n(values + row * columns, columns, wider + row * width + first);
    }

    void write(const float *values, float *out) const {
        each([&](size_t row, size_t column, size_t cell) { out[row * columns + column] = values[cell]; });
    }
};

template <class Task> void each_best_tile(size_t rows, size_t columns, size_t tile_rows, int threads, Task task) {
    each_tile(rows, tile_rows, threads, [&](size_t first, size_t count) {
        if (columns < 32 && count >= 16)
            task(first, Tile<true>{count, columns});
        else
            task(first, Tile<false>{count, columns});
    });
}

}  // namespace

// The used members' outputs, dense. `element` is as in arcmix.h.
struct Batch {
    const void *const *members;
    size_t count, rows, classes;
    int32_t element, are_logits;
    float scale;
    int32_t threads;

    template <class T, class Widen> void widen(size_t member, size_t first, size_t cells, float *out, Widen widen) const {
        const T *values = static_cast<const T *>(members[member]) + first * classes;
        for (size_t cell = 0; cell < cells; cell++) out[cell] = widen(values[cell]);
    }

    template <bool ByColumn> void probabilities(size_t member, size_t first, Tile<ByColumn> tile, float *out) const {
        float *dense = ByColumn ? scratch(3, tile.cells()) : out;
        const auto from_bits = [](uint32_t bits) { return __builtin_bit_cast(float, bits); };
        const auto half = [&](uint16_t h) { return from_bits((h & 0x8000u) << 16 | (h & 0x7fffu) << 13) * 0x1p112f; };
        switch (element) {
        case 0: widen<float>(member, first, tile.cells(), dense, [](float value) { return value; }); break;
        case 1: widen<double>(member, first, tile.cells(), dense, [](double value) { return float(value); }); break;
        case 2: widen<uint16_t>(member, first, tile.cells(), dense, half); break;
        case 3: widen<uint16_t>(member, first, tile.cells(), dense, [&](uint16_t value) { return from_bits(uint32_t{value} << 16); }); break;
        case 4: widen<int8_t>(member, first, tile.cells(), dense, [&](int8_t value) { return value * scale; }); break;
        default: widen<uint8_t>(member, first, tile.cells(), dense, [&](uint8_t value) { return value * scale; });
        }
        if (ByColumn) tile.each([&](size_t row, size_t column, size_t cell) { out[cell] = dense[row * classes + column]; });
        are_logits ? tile.softmax(out) : tile.normalize(out);
    }
};

// One member of a mixture. `offsets` is ln(alpha x prior / normaliser) per class.
struct Density {
    const float *points, *scales, *offsets;
    const uint32_t *ends;
};

// The parameters of an `auto` model, with its constants folded in. An expert that it lacks is NULL.
struct Auto {
    const float *weights, *bias, *linear, *linear_offsets, *centres, *gains, *landmarks, *landmark_squares, *kernel;
    size_t landmark_count;
    float sharpness, trust;
};

extern "C" {

const char *peer_blas_core() {
    openblas_set_num_threads(1);
    return openblas_get_corename();
}

void peer_arcs(const float *x, size_t rows, size_t columns, const float *y, size_t count, float *out, int threads) {
    all_pairs(x, rows, columns, y, count, out, threads, [](size_t, float dot) { return arc(dot); });
}

void peer_paired_arcs(const float *x, const float *y, size_t rows, size_t columns, float *out, int threads) {
    each_tile(rows, 1024, threads, [&](size_t first, size_t count) {
        for (size_t row = first; row < first + count; row++) {
            float dot = 0;
            for (size_t cell = row * columns; cell < (row + 1) * columns; cell++) dot += x[cell] * y[cell];
            out[row] = dot;
        }
        for (size_t row = first; row < first + count; row++) out[row] = arc(out[row]);
    });
}

void peer_gaussians(const float *x, size_t rows, size_t columns, const float *y, size_t count, const float *scales, float *out, int threads) {
    all_pairs(x, rows, columns, y, count, out, threads, [=](size_t point, float dot) { return -scales[point] * arc(dot) * arc(dot); });
}

// The bare sums of every row over every group, then their logs.
void peer_kde(const float *x, size_t rows, size_t columns, const Density *density, size_t groups, float *out, int threads) {
    each_tile(rows, row_tile(columns), threads, [&](size_t first, size_t count) {
        float *sums = out + first * groups;
        std::fill_n(sums, count * groups, 0.0f);
        kde_sums(x + first * columns, count, columns, density->points, density->ends[groups - 1], density->ends, density->scales, groups, sums);
        for (size_t cell = 0; cell < count * groups; cell++) sums[cell] = std::log(sums[cell]);
    });
}

void peer_predict_kde(const Batch *batch, const Density *densities, float *out) {
    const size_t classes = batch->classes;
    each_tile(batch->rows, row_tile(classes), batch->threads, [&](size_t first, size_t rows) {
        const Tile<false> tile{rows, classes};
        float *points = scratch(4, tile.cells()), *sums = scratch(5, tile.cells()), *factors = scratch(6, classes), *mixed = out + first * classes;
        std::fill_n(mixed, tile.cells(), 0.0f);
        for (size_t member = 0; member < batch->count; member++) {
            const Density &density = densities[member];
            batch->probabilities(member, first, tile, points);
            for (size_t cell = 0; cell < tile.cells(); cell++) points[cell] = std::sqrt(points[cell]), sums[cell] = 0;
            kde_sums(points, rows, classes, density.points, density.ends[classes - 1], density.ends, density.scales, classes, sums);
            for (size_t column = 0; column < classes; column++) factors[column] = std::exp(density.offsets[column] + 20);
            tile.each([&](size_t, size_t column, size_t cell) { mixed[cell] += sums[cell] * factors[column]; });
        }
        tile.normalize(mixed);
    });
}

void peer_predict_gaussian(const Batch *batch, const Density *densities, float *out) {
    const size_t classes = batch->classes;
    each_best_tile(batch->rows, classes, classes <= 256 ? 256 : 512, batch->threads, [&](size_t first, auto tile) {
        float *points = scratch(4, tile.cells()), *terms = scratch(5, tile.cells()), *mixed = scratch(6, tile.cells());
        std::fill_n(mixed, tile.cells(), 0.0f);
        for (size_t member = 0; member < batch->count; member++) {
            const Density density = densities[member];
            batch->probabilities(member, first, tile, points);
            for (size_t cell = 0; cell < tile.cells(); cell++) points[cell] = std::sqrt(points[cell]);
            tile.times(points, density.points, classes, terms);
            for (size_t cell = 0; cell < tile.cells(); cell++) terms[cell] = arc(terms[cell]);
            tile.each([&](size_t, size_t column, size_t cell) { terms[cell] = density.offsets[column] - density.scales[column] * terms[cell] * terms[cell]; });
#pragma omp simd
            for (size_t cell = 0; cell < tile.cells(); cell++) mixed[cell] += safe_exp(terms[cell]);
        }
        tile.normalize(mixed);
        tile.write(mixed, out + first * classes);
    });
}

void peer_predict_auto(const Batch *batch, const Auto *stored, float *out) {
    const Auto model = *stored;
    const size_t classes = batch->classes, members = batch->count, width = members * classes, marks = model.landmark_count;
    each_best_tile(batch->rows, classes, width <= 1024 ? 128 : 512, batch->threads, [&](size_t first, auto tile) {
        const size_t cells = tile.cells(), rows = tile.rows;
        const decltype(tile) joined{rows, width}, kernel{rows, marks};
        float *p = scratch(4, cells), *work = scratch(5, cells), *scores = scratch(6, cells), *average = scratch(7, cells);
        float *logs = scratch(8, joined.cells()), *points = scratch(9, joined.cells()), *per_row = scratch(10, 2 * rows), *squares = per_row + rows;
        const auto add = [](float a, float b) { return a + b; };
        std::fill_n(average, cells, 0.0f), std::fill_n(squares, rows, 0.0f);
        tile.each([&](size_t, size_t column, size_t cell) { scores[cell] = model.bias[column]; });
        for (size_t member = 0; member < members; member++) {
            const float *weights = model.weights + 1 + 3 * member;
            batch->probabilities(member, first, tile, p);
#pragma omp simd
            for (size_t cell = 0; cell < cells; cell++) {
                average[cell] += p[cell] / members;
                work[cell] = std::log(p[cell] + 1e-6f);
                const float deep = std::log(p[cell] + 1e-12f);
                p[cell] = std::sqrt(p[cell]);
                scores[cell] += weights[0] * work[cell] + weights[1] * deep + weights[2] * p[cell];
            }
            if (model.linear) {
                tile.reduce(work, 0, per_row, add);
                tile.each([&](size_t row, size_t, size_t cell) { work[cell] -= per_row[row] * (1.0f / classes); });
                tile.place(work, logs, member * classes, width);
            }
            if (model.kernel) {
                const float gain = model.gains[member], *centre = model.centres + member * classes;
                tile.normalize(p);
                tile.each([&](size_t, size_t column, size_t cell) { work[cell] = std::sqrt(p[cell]) - centre[column]; });
                tile.reduce(work, 0, per_row, [](float sum, float value) { return sum + value * value; });
                for (size_t row = 0; row < rows; row++) squares[row] += gain * per_row[row];
                tile.place(work, points, member * classes, width);
            }
        }
        const float *learned = model.weights + 1 + 3 * members;
#pragma omp simd
        for (size_t cell = 0; cell < cells; cell++) scores[cell] += model.weights[0] * std::log(average[cell] + 1e-6f);
        if (model.linear) {
            joined.times(logs, model.linear, classes, work);
            tile.each([&](size_t, size_t column, size_t cell) { scores[cell] += learned[0] * (work[cell] + model.linear_offsets[column]); });
        }
        if (model.kernel) {
            float *values = scratch(11, kernel.cells());
            joined.times(points, model.landmarks, marks, values);
            kernel.each([&](size_t row, size_t mark, size_t cell) { values[cell] = safe_exp(-model.sharpness * (values[cell] + squares[row] + model.landmark_squares[mark])); });
            kernel.times(values, model.kernel, classes, work);
#pragma omp simd
            for (size_t cell = 0; cell < cells; cell++) scores[cell] += learned[1] * work[cell] + learned[2] * std::log(std::max(work[cell], 0.0f) + 0.1f);
        }
        tile.softmax(scores);
        for (size_t cell = 0; cell < cells; cell++) scores[cell] = model.trust * scores[cell] + (1 - model.trust) * average[cell];
        tile.write(scores, out + first * classes);
    });
}

// The loss at w, its gradient, and one step. `densities` holds tiles of `tile_rows` rows, each as (members,
// the tile's cells), in the cell order that `each_best_tile` picks.
double peer_weight_step(const float *densities, const int32_t *labels, size_t rows, size_t members, size_t classes, size_t tile_rows, const double *w, double step, double *next, int threads) {
    std::vector<float> alphas(members);
    std::vector<double> totals(threads * (members + 16));
    for (size_t member = 0; member < members; member++) alphas[member] = w[member] * w[member];
    each_best_tile(rows, classes, tile_rows, threads, [&](size_t first, auto tile) {
        const float *own = densities + first * members * classes;
        const int32_t *label = labels + first;
        float *p = scratch(4, tile.cells()), *picked = scratch(5, tile.cells()), *norms = scratch(6, 3 * tile.rows), *right = norms + tile.rows, *pull = right + tile.rows;
        float *gradient = scratch(7, members), loss = 0;
        cblas_sgemv(CblasRowMajor, CblasTrans, members, tile.cells(), 1, own, tile.cells(), alphas.data(), 1, 0, p, 1);
        tile.reduce(p, 1e-37f, norms, [](float sum, float value) { return sum + value * value; });
        tile.each([&](size_t row, size_t column, size_t cell) { picked[cell] = int32_t(column) == label[row] ? p[cell] : 0; });
        tile.reduce(picked, 0, right, [](float a, float b) { return a + b; });
#pragma omp simd reduction(+ : loss)
        for (size_t row = 0; row < tile.rows; row++) {
            const float inverse = 1 / std::sqrt(norms[row]), cosine = right[row] * inverse, angle = arc(cosine);
            loss += angle * angle;
            pull[row] = 2 * inverse * (angle + 1e-4f) / (std::sqrt(std::max(1 - cosine * cosine, 0.0f)) + 1e-4f);
            right[row] = cosine * inverse;
        }
        tile.each([&](size_t row, size_t column, size_t cell) { p[cell] = pull[row] * (right[row] * p[cell] - (int32_t(column) == label[row])); });
        cblas_sgemv(CblasRowMajor, CblasNoTrans, members, tile.cells(), 1, own, tile.cells(), p, 1, 0, gradient, 1);
        double *total = totals.data() + omp_get_thread_num() * (members + 16);
        for (size_t member = 0; member < members; member++) total[member] += gradient[member];
        total[members] += loss;
    });
    for (size_t cell = members + 16; cell < totals.size(); cell++) totals[cell % (members + 16)] += totals[cell];
    double radial = 0, length = 0;
    for (size_t member = 0; member < members; member++) next[member] = 2 * w[member] * totals[member] / rows, radial += next[member] * w[member];
    for (size_t member = 0; member < members; member++) next[member] = -step * (next[member] - radial * w[member]), length += next[member] * next[member];
    length = std::sqrt(length) + 1e-300;
    for (size_t member = 0; member < members; member++) next[member] = std::cos(length) * w[member] + std::sin(length) / length * next[member];
    return totals[members] / rows;
}

// Runs 16 x 12 x `rounds` independent multiply-adds, for the core's peak.
float peer_multiply_adds(size_t rounds, float seed) {
#ifdef __AVX512F__
    constexpr size_t LANES = 16;
#else
    constexpr size_t LANES = 8;
#endif
    using Vector = float __attribute__((vector_size(4 * LANES)));
    Vector sums[12], factor = Vector{} + seed, total{};
    for (int chain = 0; chain < 12; chain++) sums[chain] = factor * float(chain + 2);
    for (size_t round = 0; round < rounds * (16 / LANES); round++) {
#pragma GCC unroll 12
        for (Vector &sum : sums) sum = sum * factor + factor;
    }
    for (const Vector &sum : sums) total += sum;
    return total[0];
}

// Reads every value once, in four streams, for the memory's peak.
float peer_read(const float *values, size_t count) {
    float sums[64] = {};
    for (size_t first = 0; first + 16 <= count / 4; first += 16)
        for (size_t stream = 0; stream < 4; stream++)
            for (size_t lane = 0; lane < 16; lane++) sums[stream * 16 + lane] += values[stream * (count / 4) + first + lane];
    float total = 0;
    for (float sum : sums) total += sum;
    return total;
}

// Writes every value once, with ordinary stores.
void peer_write(float *values, size_t count, float value) {
    for (size_t index = 0; index < count; index++) values[index] = value;
}
}
