/*
 * arcmix: combines the outputs of trained classifiers into one better prediction.
 * SPDX-License-Identifier: MIT OR Apache-2.0
 *
 * Errors. A call that can fail returns an arcmix_status, and arcmix_context_error says why. Bad input never
 * aborts or prints. A NULL context gives ARCMIX_ERROR_INVALID_ARGUMENT.
 *
 * Pointers. Each must be NULL or valid for the size given with it; a NULL that is not allowed gets a status.
 * Inputs are borrowed for the call only. The caller owns every output buffer. Text is UTF-8.
 *
 * Ownership. What a call creates is freed by the matching *_free, in any order, and each accepts NULL.
 *
 * Threads. A context belongs to one thread at a time. Everything else is immutable and can be shared.
 * There is no global state. Callbacks must not throw or longjmp.
 *
 * Structs. Zero a struct before you fill it: zero is every field's default. Those that start with
 * struct_size can grow in later releases, and programs built with a shorter one keep working.
 *
 * Generated from src/ffi by cbindgen. `ARCMIX_UPDATE=1 cargo test --release header` rewrites it.
 */

#ifndef ARCMIX_H
#define ARCMIX_H

#include <stddef.h>
#include <stdint.h>

// The release that this header belongs to. `arcmix_version` gives the library's.
#define ARCMIX_VERSION_MAJOR 0
#define ARCMIX_VERSION_MINOR 1
#define ARCMIX_VERSION_PATCH 0

// The number of equal-width bins of confidence in `arcmix_scores`.
#define ARCMIX_RELIABILITY_BINS 15

// Threads, scratch memory and the last error message. It belongs to one thread at a time, so give each
// thread that calls arcmix its own, and keep it between calls.
typedef struct arcmix_context arcmix_context;

// How a model, each of its members and their plain average did. It is immutable.
typedef struct arcmix_evaluation arcmix_evaluation;

// A fitted model. It is immutable, so any number of threads can use it at once, each with its own context.
typedef struct arcmix_model arcmix_model;

// Rows embedded and packed once, for many kernel calls. Any number of threads can use it at once.
typedef struct arcmix_points arcmix_points;

// The mean over some rows of acos^2(p_y / |p|), where p_j is the sum of w_i^2 p_ij and y is the row's label,
// packed once for many values of w. Any number of threads can use it at once.
typedef struct arcmix_weight_loss arcmix_weight_loss;

// What every call that can fail returns. Later releases may add values: treat any but `ARCMIX_OK` as a failure.
typedef int32_t arcmix_status;

// One piece of work for the host to run: call it with the `task_data` that came with it.
typedef void (*arcmix_task)(void *task_data, size_t index);

// The host's own threads. It calls `task(task_data, index)` for each index below `count`, on any threads
// and in any order, and returns when all those calls have. Tasks never wait for each other. It must not
// throw, or call arcmix with the same context.
typedef void (*arcmix_parallel_for)(void *user_data, size_t count, arcmix_task task, void *task_data);

// Options for `arcmix_context_create`.
typedef struct arcmix_context_options {
  // `sizeof(arcmix_context_options)`.
  size_t struct_size;
  // The most threads that a call works on, the caller's included. 1 starts none. 0 is as many as the
  // process may use, by its CPU affinity and its container's quota. Results do not depend on it.
  size_t threads;
  // If set, the context starts no thread, and gives the host up to `threads` tasks at a time.
  arcmix_parallel_for parallel_for;
  // Passed to `parallel_for`. It must outlive the context.
  void *parallel_for_data;
} arcmix_context_options;

// How the values of a matrix are stored, in the machine's byte order.
typedef int32_t arcmix_element;

// A borrowed view of one member's outputs, with a row per example. It is read in place, at any alignment,
// and only during the call. Start from `arcmix_matrix_dense`, or from all zeros.
typedef struct arcmix_matrix {
  // The first row's first value. In a batch, NULL stands for a member that is unused or absent.
  const void *data;
  // The number of rows.
  size_t rows;
  // The number of columns.
  size_t columns;
  // Bytes from one row to the next: at least one element, and it may be negative.
  ptrdiff_t row_stride;
  // Bytes from one column to the next: at least one element, and it may be negative.
  ptrdiff_t column_stride;
  // How the values are stored.
  arcmix_element element;
  // For `ARCMIX_I8` and `ARCMIX_U8`, a stored q stands for (q - zero_point) x scale. Otherwise unused.
  int32_t zero_point;
  // See `zero_point`. It must then be positive.
  float scale;
  // Must be zero.
  uint32_t reserved[3];
} arcmix_matrix;

// What a member's outputs are. The caller states it; nothing is guessed.
typedef int32_t arcmix_kind;

// One member's outputs on the fit rows.
typedef struct arcmix_member {
  // A row per fit row.
  struct arcmix_matrix values;
  // A name for the model to keep, or NULL.
  const char *name;
  // What the outputs are. The model remembers it.
  arcmix_kind kind;
  // Must be zero.
  uint32_t reserved[3];
} arcmix_member;

// A key and its value, both UTF-8.
typedef struct arcmix_metadata {
  // The key. No two may be the same.
  const char *key;
  // The value.
  const char *value;
} arcmix_metadata;

// Members' outputs with their labels. Rows that the members were not trained on give the best model.
typedef struct arcmix_fit_data {
  // `sizeof(arcmix_fit_data)`.
  size_t struct_size;
  // The members, which may differ in kind, width and element type.
  const struct arcmix_member *members;
  // The length of `members`.
  size_t member_count;
  // A class per row, counted from 0.
  const int32_t *labels;
  // The length of `labels`.
  size_t label_count;
  // NULL, or a mask of rows x members where 0 means absent. An absent cell may hold anything.
  const uint8_t *present;
  // The length of `present`.
  size_t present_count;
  // The number of classes, for when no member has a column per class. With 0 that is the largest label
  // plus one, and every class must occur.
  size_t classes;
  // NULL, or a name per class for the model to keep.
  const char *const *class_names;
  // The length of `class_names`.
  size_t class_name_count;
  // NULL, or any text for the model to keep.
  const struct arcmix_metadata *metadata;
  // The length of `metadata`.
  size_t metadata_count;
} arcmix_fit_data;

// How a model answers.
typedef int32_t arcmix_method;

// How a Frechet mean is found.
typedef int32_t arcmix_mean_estimator;

// Hears the name of a fit's stage, and how much of that stage is done, from 0 to 1. It runs on the thread
// that called the fit. Returning non-zero cancels the fit. It must not throw, or call arcmix with the
// same context.
typedef int32_t (*arcmix_progress)(void *user_data, const char *stage, double fraction);

// Options for `arcmix_fit`. Zero is the default of each, and the defaults need no tuning.
typedef struct arcmix_fit_options {
  // `sizeof(arcmix_fit_options)`.
  size_t struct_size;
  // The method.
  arcmix_method method;
  // For the mixtures: how each class's mean is found.
  arcmix_mean_estimator mean_estimator;
  // Use at most this many members, so that the rest need not be run; 0 for no budget.
  size_t max_members;
  // Seeds the sampling of rows. The same data and seed give the same model.
  uint64_t seed;
  // NULL, or a callback for long fits.
  arcmix_progress progress;
  // Passed to `progress`.
  void *progress_data;
  // For the mixtures: non-zero gives every class the same prior, not its share of the fit rows.
  int32_t equal_priors;
  // For the mixtures: the most steps of the descent on the weights; 0 for 10,000.
  uint32_t max_steps;
  // For the mixtures: a fixed step for that descent; 0 for a line search.
  double fixed_step;
} arcmix_fit_options;

// Members' outputs for some rows.
typedef struct arcmix_batch {
  // `sizeof(arcmix_batch)`.
  size_t struct_size;
  // The number of rows, which may be 0.
  size_t rows;
  // A matrix for every member of the fit, in that order. One whose `data` is NULL is absent from every
  // row; that costs nothing if the member is unused. Element types may differ from the fit's.
  const struct arcmix_matrix *members;
  // The length of `members`.
  size_t member_count;
  // NULL, or a mask of rows x members where 0 means absent. An absent cell may hold anything.
  const uint8_t *present;
  // The length of `present`.
  size_t present_count;
} arcmix_batch;

// How one row was answered.
typedef uint8_t arcmix_row_status;

// The caller's buffers for predict, row-major. Each may be NULL, and only what is asked for is computed.
// A capacity counts values, not bytes. They must not overlap each other or the batch.
typedef struct arcmix_outputs {
  // `sizeof(arcmix_outputs)`.
  size_t struct_size;
  // Rows x classes. Each row sums to 1.
  float *probabilities;
  // The room in `probabilities`.
  size_t probabilities_capacity;
  // Per row, the first class with the largest probability.
  int32_t *labels;
  // The room in `labels`.
  size_t labels_capacity;
  // A status per row. With it a bad row is flagged and the rest are answered; without it the call fails.
  arcmix_row_status *row_status;
  // The room in `row_status`.
  size_t row_status_capacity;
  // Per row, the share of fit rows that lie nearer to the fit data: near 1 for a row unlike any seen, and
  // 1 for a row that was not answered. Not for boosted models.
  float *novelty;
  // The room in `novelty`.
  size_t novelty_capacity;
  // Rows x classes: ln(prior_j x sum of alpha_i p_ij), before it is normalised over the classes j. NaN in
  // a row that was not answered. For the mixtures only.
  float *log_densities;
  // The room in `log_densities`.
  size_t log_densities_capacity;
  // Rows x members x classes: ln p_ij. NaN for a member that is unused or absent. For the mixtures only.
  float *member_log_densities;
  // The room in `member_log_densities`.
  size_t member_log_densities_capacity;
} arcmix_outputs;

// Which predictions a fit's estimate scores.
typedef int32_t arcmix_estimate_basis;

// What a model holds. Set `struct_size`, and `arcmix_model_describe` fills in the rest.
typedef struct arcmix_model_info {
  // `sizeof(arcmix_model_info)`.
  size_t struct_size;
  // How it answers.
  arcmix_method method;
  // The format of its file.
  uint32_t format_version;
  // The number of classes.
  size_t classes;
  // The number of members, used or not.
  size_t members;
  // The number of metadata entries.
  size_t metadata_count;
  // The number of rows that it was fitted on.
  size_t fit_rows;
  // The checksum of its file: equal models have equal fingerprints.
  uint64_t fingerprint;
  // The accuracy that the fit expects, from 0 to 1.
  double estimated_accuracy;
  // The log loss that the fit expects.
  double estimated_log_loss;
  // What those two are based on.
  arcmix_estimate_basis estimate_basis;
  // For a mixture, non-zero if the descent on its weights converged.
  int32_t descent_converged;
  // For a mixture, the steps of that descent.
  size_t descent_steps;
  // For a mixture, the loss that the descent reached.
  double descent_loss;
  // All of the description as JSON, as `arcmix info --json` prints it. The model owns it.
  const char *json;
} arcmix_model_info;

// What a model knows of one member. Set `struct_size`, and `arcmix_model_member` fills in the rest.
typedef struct arcmix_member_info {
  // `sizeof(arcmix_member_info)`.
  size_t struct_size;
  // The name given at the fit, or NULL. The model owns it.
  const char *name;
  // What its outputs are.
  arcmix_kind kind;
  // Non-zero if predict reads it. An unused member need not be run.
  int32_t used;
  // The width of its outputs.
  size_t columns;
  // Its share of the answer: alpha for the mixtures. The weights sum to 1.
  double weight;
} arcmix_member_info;

// How well one set of probabilities did. Set `struct_size`; the rest is filled in.
typedef struct arcmix_scores {
  // `sizeof(arcmix_scores)`.
  size_t struct_size;
  // The rows scored. With none, as for a member that is never present, every field is 0.
  uint64_t rows;
  // The share of rows whose first largest probability is the label's, from 0 to 1.
  double accuracy;
  // The mean of -ln p of the label, with p clipped at 1e-15.
  double log_loss;
  // The mean squared distance to the one-hot label, from 0 to 2.
  double brier;
  // The mean gap between confidence and accuracy over the bins, weighted by their rows.
  double calibration_error;
  // The rows whose largest probability fell in each bin, from the least confident up.
  uint64_t bin_rows[ARCMIX_RELIABILITY_BINS];
  // Their mean largest probability.
  double bin_confidence[ARCMIX_RELIABILITY_BINS];
  // The share of them that were right.
  double bin_accuracy[ARCMIX_RELIABILITY_BINS];
} arcmix_scores;

// A mean with its 95% confidence interval.
typedef struct arcmix_interval {
  // The mean.
  double mean;
  // The lower end.
  double low;
  // The upper end.
  double high;
} arcmix_interval;

// What a model gains over the plain average, from their differences row by row. Positive is better. With
// fewer than two rows to compare, every number is NaN. Set `struct_size`; the rest is filled in.
typedef struct arcmix_gain {
  // `sizeof(arcmix_gain)`.
  size_t struct_size;
  // The model's accuracy less the average's.
  struct arcmix_interval accuracy;
  // The average's log loss less the model's.
  struct arcmix_interval log_loss;
} arcmix_gain;

// Families of filters, joined with `|`. A filter is a weighted sum of nodes, which are features or earlier
// units' outputs, and a unit is a threshold on one.
typedef uint32_t arcmix_filters;

// How a boosted model's scores become probabilities.
typedef int32_t arcmix_calibration;

// How units come to read other units.
typedef int32_t arcmix_growth;

// Variations on growth, joined with `|`.
typedef uint32_t arcmix_variations;

// How far apart two nodes are.
typedef int32_t arcmix_distance;

// Gives the distance between two features, by their columns: finite, and not negative. It runs on the thread
// that called the fit. It must not throw, or call arcmix with the same context.
typedef float (*arcmix_distance_callback)(void *user_data, size_t first, size_t second);

// Whether generated filters take their contrast form.
typedef int32_t arcmix_contrast;

// Options for `arcmix_boost`. Zero is the default of each. With no `filters` and no `growth` it follows the
// default recipe, small trees of generated filters, which needs no tuning.
typedef struct arcmix_boost_options {
  // `sizeof(arcmix_boost_options)`.
  size_t struct_size;
  // The rounds of boosting; 0 for 1000, or fewer where the side fit shows that more overfit.
  size_t rounds;
  // The families that the first layer draws on. With growth, 0 is `ARCMIX_FILTER_SINGLE`.
  arcmix_filters filters;
  // How scores become probabilities.
  arcmix_calibration calibration;
  // Leaves of each round's Hamming tree; 0 for 2, which is one unit, or 8 to 32 in the default recipe.
  size_t leaves;
  // If the features are a picture's pixels, row after row, its rows.
  size_t image_height;
  // And the pixels in each of them.
  size_t image_width;
  // Seeds all sampling. The same data and seed give the same model.
  uint64_t seed;
  // NULL, or a weight per row: finite, and not negative.
  const float *row_weights;
  // The length of `row_weights`.
  size_t row_weight_count;
  // Stop once the loss on held-out rows has not fallen for this many rounds; 0 never to.
  size_t patience;
  // Fit this many copies on bootstrap samples, whose probabilities the model averages; 0 for no bagging.
  size_t bags;
  // Multiplies each alpha; at most 1. 0 for 1, or 0.3 in the default recipe.
  double rate;
  // NULL, or a callback that hears of every round.
  arcmix_progress progress;
  // Passed to `progress`.
  void *progress_data;
  // How units come to read other units.
  arcmix_growth growth;
  // Variations on that.
  arcmix_variations variations;
  // The families that the upper layers draw on; 0 for `ARCMIX_FILTER_DOUBLE`.
  arcmix_filters upper_filters;
  // The distance between nodes.
  arcmix_distance distance;
  // For strong and competitive growth, the number of layers; 0 for 5, if nothing else settles it.
  size_t layers;
  // The most rounds that a layer holds. For strong growth, 0 shares the rounds out evenly.
  size_t layer_size;
  // For competitive and soft growth, the rounds that the first layer has to itself.
  size_t warm_up;
  // NULL, or features x axes: where each feature lies. An image gives its pixels' positions.
  const struct arcmix_matrix *coordinates;
  // NULL, or features x features of custom distances.
  const struct arcmix_matrix *distance_matrix;
  // NULL, or a callback that gives custom distances.
  arcmix_distance_callback distance_callback;
  // Passed to `distance_callback`.
  void *distance_data;
  // Whether generated filters take their contrast form.
  arcmix_contrast contrast;
  // Non-zero gives circular and ellipsoidal filters Gaussian weights.
  int32_t gaussian;
  // A double's second node is one of this many nearest to its first; 0 for any node.
  size_t near_nodes;
  // The generated filters that a layer searches each round; 0 for 128, or as few as 32 in the default recipe.
  // Unless 0, it bounds the stumps searched too.
  size_t candidates;
  // Search at most about this many rows, drawn by weight each round; 0 to let that grow with the rows.
  size_t search_rows;
  // The most intervals that a feature's thresholds cut it into, up to 256; 0 for 64.
  size_t bins;
} arcmix_boost_options;

// What a boosted model is made of. Set `struct_size`, and `arcmix_boost_describe` fills in the rest.
typedef struct arcmix_boost_info {
  // `sizeof(arcmix_boost_info)`.
  size_t struct_size;
  // The copies whose probabilities are averaged: 1 without bagging.
  size_t copies;
  // The rounds of the copy asked for.
  size_t rounds;
  // Its units. A tree has one per split.
  size_t units;
  // The families of the first layer.
  arcmix_filters filters;
  // The families of the upper layers.
  arcmix_filters upper_filters;
  // How the layers grew.
  arcmix_growth growth;
  // What the copy's sums of votes are divided by, before the softmax.
  float temperature;
  // The layers that hold units, in any copy.
  size_t layers;
  // The most leaves of each round's tree.
  size_t leaves;
  // The picture's rows, or 0 if there is none.
  size_t image_height;
  // The pixels in each of them.
  size_t image_width;
} arcmix_boost_info;

// What a filter's term reads.
typedef int32_t arcmix_node;

// One term of a filter.
typedef struct arcmix_term {
  // What is read.
  arcmix_node node;
  // Which column, pixel or unit.
  uint32_t index;
  // What it is multiplied by.
  float weight;
} arcmix_term;

// A threshold on a filter, whose output is +1 above it and -1 elsewhere. Set `struct_size`, and
// `arcmix_boost_unit` fills in the rest.
typedef struct arcmix_unit {
  // `sizeof(arcmix_unit)`.
  size_t struct_size;
  // The threshold.
  float threshold;
  // The weight of its votes. It is 0 for a unit that only supplies other units.
  float alpha;
  // The round that added it, from 0.
  uint32_t round;
  // Its layer, from 0.
  uint32_t layer;
  // For a tree's inner split, the unit that sends rows to it.
  uint32_t parent;
  // The output of `parent` on those rows, -1 or +1; 0 for a unit that votes on every row.
  int32_t parent_output;
  // A vote per class for output -1, and then one per class for +1. Each is -1 or +1, or 0 on a side that a
  // tree splits further. The model owns them.
  const int8_t *votes;
  // The terms of its filter. With none the filter is 0, and the unit is a constant.
  size_t term_count;
} arcmix_unit;

// Where points live.
typedef int32_t arcmix_space;

// Success.
#define ARCMIX_OK 0

// A NULL pointer, a short buffer, an unknown enumeration value or a bad option: a mistake in the calling code.
#define ARCMIX_ERROR_INVALID_ARGUMENT 1

// Members, labels or a model disagree about a count or a width.
#define ARCMIX_ERROR_SHAPE_MISMATCH 2

// A value in a member, a label or a vector is not accepted.
#define ARCMIX_ERROR_INVALID_DATA 3

// The input is past one of the library's limits.
#define ARCMIX_ERROR_LIMIT_EXCEEDED 4

// Memory could not be allocated.
#define ARCMIX_ERROR_OUT_OF_MEMORY 5

// The operating system refused a file or a thread.
#define ARCMIX_ERROR_IO 6

// A model file ends too early.
#define ARCMIX_ERROR_MODEL_TRUNCATED 7

// A model file is damaged, or is not a model file.
#define ARCMIX_ERROR_MODEL_DAMAGED 8

// A model file was written by a later release, in a format that this one cannot read.
#define ARCMIX_ERROR_MODEL_TOO_NEW 9

// The progress callback asked to stop.
#define ARCMIX_ERROR_CANCELLED 10

// A bug in arcmix. The context and the models stay usable.
#define ARCMIX_ERROR_INTERNAL 11

// The `ARCMIX_SIMD` environment variable names no instruction set.
#define ARCMIX_ERROR_ENVIRONMENT 12

// `float`.
#define ARCMIX_F32 0

// `double`.
#define ARCMIX_F64 1

// IEEE half precision.
#define ARCMIX_F16 2

// Brain floating point: the upper half of a `float`.
#define ARCMIX_BF16 3

// `int8_t`, with a scale and a zero point.
#define ARCMIX_I8 4

// `uint8_t`, with a scale and a zero point.
#define ARCMIX_U8 5

// Class probabilities: none negative, and each row within 0.02 of summing to 1. Quantised rows get
// columns x scale / 2 more, and a quantised row of zeros is absent. One column is the probability of class 1.
#define ARCMIX_PROBS 0

// Logits or log-probabilities: finite, or -inf in part of a row. One column is the logit of class 1.
#define ARCMIX_LOGITS 1

// Feature vectors of any width, whose scale and sign do not matter. A row of zeros is absent.
#define ARCMIX_FEATURES 2

// Any finite values, taken as they are. For boosting only.
#define ARCMIX_RAW 3

// The default: it judges the members jointly and learns how far to trust each. The most accurate. The model
// holds its used members' outputs on up to 1,000 fit rows.
#define ARCMIX_METHOD_AUTO 0

// The paper's mixture of one Gaussian per member and class. The smallest and fastest model.
#define ARCMIX_METHOD_GAUSSIAN 1

// The paper's mixture of kernel density estimates. The model holds every fit row of its used members.
#define ARCMIX_METHOD_KDE 2

// A boosted classifier, which `arcmix_boost` fits.
#define ARCMIX_METHOD_BOOST 3

// Iterated until it converges. The order of the rows does not matter.
#define ARCMIX_MEAN_CONVERGED 0

// The paper's estimator: one pass, moving 1/k of the way to the k-th row. It depends on their order.
#define ARCMIX_MEAN_INCREMENTAL 1

// Answered from the members present.
#define ARCMIX_ROW_ANSWERED 0

// No used member is present, so the answer is the class prior.
#define ARCMIX_ROW_NO_MEMBERS 1

// A member holds a value that is not accepted, so the answer is the class prior.
#define ARCMIX_ROW_INVALID 2

// The fit gave no estimate.
#define ARCMIX_ESTIMATE_NONE 0

// Each row was left out of, or in another fold than, what predicted it.
#define ARCMIX_ESTIMATE_HELD_OUT 1

// The rows that the model was fitted on, so new rows may do worse.
#define ARCMIX_ESTIMATE_FIT_ROWS 2

// One node: a decision stump.
#define ARCMIX_FILTER_SINGLE 1

// The sum of two nodes, or in contrast their difference.
#define ARCMIX_FILTER_DOUBLE 2

// The five Viola-Jones patterns. It needs an image, and is for the first layer.
#define ARCMIX_FILTER_HAAR 4

// The box that two nodes span, or in contrast its halves. It needs an image or coordinates.
#define ARCMIX_FILTER_RECTANGULAR 8

// The nodes within a radius of one, or in contrast that disc against the ring around it.
#define ARCMIX_FILTER_CIRCULAR 16

// The nodes within a summed distance of two, in contrast signed by the nearer one.
#define ARCMIX_FILTER_ELLIPSOIDAL 32

// All nodes, with a perceptron's weights.
#define ARCMIX_FILTER_FREE 64

// One layer, which reads the features.
#define ARCMIX_GROWTH_NONE 0

// Each layer in turn gets a fixed number of rounds, and reads the layer below.
#define ARCMIX_GROWTH_STRONG 1

// Every layer proposes a unit each round, and the best edge wins.
#define ARCMIX_GROWTH_COMPETITIVE 2

// One pool of the features and all units so far.
#define ARCMIX_GROWTH_SOFT 3

// A layer reads every layer below it, and the features.
#define ARCMIX_VARIATION_DEGENERATE 1

// For strong growth: lower layers only supply features, so their votes go and the weights restart.
#define ARCMIX_VARIATION_PREPROCESSING 2

// A full layer swaps out its least useful unit that nothing reads, when the loss falls.
#define ARCMIX_VARIATION_REPLACEMENT 4

// Layers use free filters over the whole layer below.
#define ARCMIX_VARIATION_COMPLETE 8

// Custom if such distances are given, else by coordinates if there are any, else by outputs.
#define ARCMIX_DISTANCE_DEFAULT 0

// Euclidean, between coordinates. A unit lies at the weighted mean of its inputs.
#define ARCMIX_DISTANCE_COORDINATE 1

// The share of rows on which two units disagree; with a feature, 1 - correlation.
#define ARCMIX_DISTANCE_OUTPUT 2

// The share of classes whose votes differ, or agree if that is less.
#define ARCMIX_DISTANCE_VOTE 3

// 1 - the Tanimoto coefficient of 0/1 outputs. A feature is 1 above its mean.
#define ARCMIX_DISTANCE_TANIMOTO 4

// The caller's own, between features. A unit stands where its heaviest input does.
#define ARCMIX_DISTANCE_CUSTOM 5

// Both forms compete.
#define ARCMIX_CONTRAST_MIXED 0

// Only the plain form.
#define ARCMIX_CONTRAST_NEVER 1

// Only the contrast form.
#define ARCMIX_CONTRAST_ALWAYS 2

// A side fit on nine tenths of the rows chooses a temperature on the rest; under 2000 rows, several do. A
// bagged copy uses the rows that its sample left out.
#define ARCMIX_CALIBRATION_TEMPERATURE 0

// AdaBoost's own link, which is overconfident. It saves the side fit.
#define ARCMIX_CALIBRATION_NONE 1

// A column of the members' joined columns.
#define ARCMIX_NODE_FEATURE 0

// The sum of the image's pixels that are neither below nor to the right of this one.
#define ARCMIX_NODE_INTEGRAL 1

// An earlier unit's output, -1 or +1.
#define ARCMIX_NODE_UNIT 2

// The unit sphere. The distance is acos(x.y), up to pi.
#define ARCMIX_SPHERE 0

// The lines through the origin, Gr(1, d), where x and -x are one point. The distance is acos|x.y|.
#define ARCMIX_LINES 1

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// A static description of a status, for when there is no context to ask. Never NULL.
const char *arcmix_status_message(arcmix_status status);

// The library's version as static text, such as "1.2.3".
const char *arcmix_version(void);

// Creates a context; free it with `arcmix_context_free`. `options` may be NULL. On failure `*context` is
// NULL, and `arcmix_status_message` describes the status.
//
// A context's own threads work only on large batches, and not at all in a child of `fork()`.
arcmix_status arcmix_context_create(const struct arcmix_context_options *options,
                                    struct arcmix_context **context);

// Frees a context and joins its threads. Models and point sets made with it stay valid. Accepts NULL.
void arcmix_context_free(struct arcmix_context *context);

// Why the last failed call on this context failed: one line of UTF-8 that names the argument, member, row
// and column at fault, all counted from 0. It is valid until the next call on the context. Never NULL.
const char *arcmix_context_error(const struct arcmix_context *context);

// The most threads that a call on this context works on; 0 for NULL.
size_t arcmix_context_threads(const struct arcmix_context *context);

// The instruction set that this context's kernels run on, as static text: "sse2", "avx2", "avx512" or
// "neon"; "" for NULL. The `ARCMIX_SIMD` environment variable, read when a context is created, can lower it.
const char *arcmix_context_instruction_set(const struct arcmix_context *context);

// A view of consecutive rows, with a scale of 1. It is checked by the call that it is passed to.
struct arcmix_matrix arcmix_matrix_dense(const void *data,
                                         arcmix_element element,
                                         size_t rows,
                                         size_t columns);

// Fits a model that combines the members; free it with `arcmix_model_free`. It borrows nothing from `data`.
// `options` may be NULL. On failure `*model` is NULL.
arcmix_status arcmix_fit(struct arcmix_context *context,
                         const struct arcmix_fit_data *data,
                         const struct arcmix_fit_options *options,
                         struct arcmix_model **model);

// Reads a model file; free the model with `arcmix_model_free`. On failure `*model` is NULL.
arcmix_status arcmix_model_load(struct arcmix_context *context,
                                const char *path,
                                struct arcmix_model **model);

// As `arcmix_model_load`, from the `size` bytes of a model file. The model does not borrow them.
arcmix_status arcmix_model_from_bytes(struct arcmix_context *context,
                                      const void *bytes,
                                      size_t size,
                                      struct arcmix_model **model);

// Writes a temporary file, syncs it and renames it to `path`. A failure leaves an old file as it was.
arcmix_status arcmix_model_save(struct arcmix_context *context,
                                const struct arcmix_model *model,
                                const char *path);

// Writes the model's file into `bytes`, which has room for `capacity`, and its length into `*size` unless
// that is NULL. With `bytes` NULL it gives only the length.
arcmix_status arcmix_model_to_bytes(struct arcmix_context *context,
                                    const struct arcmix_model *model,
                                    void *bytes,
                                    size_t capacity,
                                    size_t *size);

// Frees a model, once no thread is using it. Accepts NULL.
void arcmix_model_free(struct arcmix_model *model);

// Answers every row of `batch`. A row's answer does not depend on the rows around it, beyond rounding.
// After a failure the outputs may be partly written.
arcmix_status arcmix_predict(struct arcmix_context *context,
                             const struct arcmix_model *model,
                             const struct arcmix_batch *batch,
                             const struct arcmix_outputs *outputs);

// Grows the context's scratch memory, so that a successful `arcmix_predict` of up to `max_rows` rows with
// this model allocates nothing and takes no lock. That holds for a context with one thread or with the
// host's `parallel_for`; a context's own threads are woken with both. Reservations for several models add up.
arcmix_status arcmix_context_reserve(struct arcmix_context *context,
                                     const struct arcmix_model *model,
                                     size_t max_rows);

// Describes a model.
arcmix_status arcmix_model_describe(struct arcmix_context *context,
                                    const struct arcmix_model *model,
                                    struct arcmix_model_info *info);

// Describes the member at `index`.
arcmix_status arcmix_model_member(struct arcmix_context *context,
                                  const struct arcmix_model *model,
                                  size_t index,
                                  struct arcmix_member_info *info);

// Gives the name of the class at `index`, or NULL if the classes have no names. The model owns it.
arcmix_status arcmix_model_class_name(struct arcmix_context *context,
                                      const struct arcmix_model *model,
                                      size_t index,
                                      const char **name);

// Gives the metadata entry at `index`, in the order of the keys. The model owns its text.
arcmix_status arcmix_model_metadata(struct arcmix_context *context,
                                    const struct arcmix_model *model,
                                    size_t index,
                                    struct arcmix_metadata *metadata);

// Scores a model on a batch with a label per row; free the result with `arcmix_evaluation_free`. Every
// member in the batch is read, used or not. On failure `*evaluation` is NULL.
arcmix_status arcmix_evaluate(struct arcmix_context *context,
                              const struct arcmix_model *model,
                              const struct arcmix_batch *batch,
                              const int32_t *labels,
                              size_t label_count,
                              struct arcmix_evaluation **evaluation);

// Gives the scores of the model and of the plain average of the members, and the model's gain over that
// average. Each of the three may be NULL.
arcmix_status arcmix_evaluation_summary(struct arcmix_context *context,
                                        const struct arcmix_evaluation *evaluation,
                                        struct arcmix_scores *model,
                                        struct arcmix_scores *average,
                                        struct arcmix_gain *gain);

// Gives the scores of the member at `index`, on the rows that it is present in.
arcmix_status arcmix_evaluation_member(struct arcmix_context *context,
                                       const struct arcmix_evaluation *evaluation,
                                       size_t index,
                                       struct arcmix_scores *scores);

// Frees an evaluation. Accepts NULL.
void arcmix_evaluation_free(struct arcmix_evaluation *evaluation);

// Boosts a classifier on the members' joined columns; declare plain features as `ARCMIX_RAW`. Free the model
// with `arcmix_model_free`. It borrows nothing. `options` may be NULL. On failure `*model` is NULL.
arcmix_status arcmix_boost(struct arcmix_context *context,
                           const struct arcmix_fit_data *data,
                           const struct arcmix_boost_options *options,
                           struct arcmix_model **model);

// Describes one copy of a boosted model. Without bagging, `copy` is 0.
arcmix_status arcmix_boost_describe(struct arcmix_context *context,
                                    const struct arcmix_model *model,
                                    size_t copy,
                                    struct arcmix_boost_info *info);

// Describes the unit at `index` of one copy. Unless `terms` is NULL, it also writes the unit's filter there,
// where there is room for `capacity` terms.
arcmix_status arcmix_boost_unit(struct arcmix_context *context,
                                const struct arcmix_model *model,
                                size_t copy,
                                size_t index,
                                struct arcmix_term *terms,
                                size_t capacity,
                                struct arcmix_unit *unit);

// Gives one copy of a bagged model as a model of its own, whose probabilities can be a member of
// `arcmix_fit`. Free it with `arcmix_model_free`. On failure `*part` is NULL.
arcmix_status arcmix_boost_bagged_copy(struct arcmix_context *context,
                                       const struct arcmix_model *model,
                                       size_t copy,
                                       struct arcmix_model **part);

// Gives a boosted model with only the first `rounds` rounds of `model`, and its temperature. Evaluating
// several gives error against rounds. Free it with `arcmix_model_free`. On failure `*part` is NULL.
arcmix_status arcmix_boost_first_rounds(struct arcmix_context *context,
                                        const struct arcmix_model *model,
                                        size_t rounds,
                                        struct arcmix_model **part);

// The point reached from the unit vector `x` along `tangent`, on a sphere or among lines alike. Any part of
// `tangent` that lies along `x` is ignored.
//
// Here and in the next three calls, each vector has `columns` values, and `result` may be one of the inputs.
arcmix_status arcmix_exp_map(struct arcmix_context *context,
                             const double *x,
                             const double *tangent,
                             size_t columns,
                             double *result);

// The tangent at `x` that `arcmix_exp_map` takes to `y`. Opposite points, and perpendicular lines, have no
// unique direction and give `ARCMIX_ERROR_INVALID_DATA`.
arcmix_status arcmix_log_map(struct arcmix_context *context,
                             arcmix_space space,
                             const double *x,
                             const double *y,
                             size_t columns,
                             double *result);

// The point a share `t` of the way from `x` to `y` on the shortest path. It fails where `arcmix_log_map` does.
arcmix_status arcmix_geodesic(struct arcmix_context *context,
                              arcmix_space space,
                              const double *x,
                              const double *y,
                              double t,
                              size_t columns,
                              double *result);

// One step of Riemannian gradient descent from the unit vector `w`: `gradient` is projected on the tangent
// space, and the exponential map follows -`step` times it.
arcmix_status arcmix_riemannian_step(struct arcmix_context *context,
                                     const double *w,
                                     const double *gradient,
                                     double step,
                                     size_t columns,
                                     double *result);

// Embeds a member's rows: probabilities and logits on a sphere, features as lines. Free the set with
// `arcmix_points_free`; it borrows nothing. On failure `*points` is NULL.
arcmix_status arcmix_points_embed(struct arcmix_context *context,
                                  arcmix_kind kind,
                                  const struct arcmix_matrix *matrix,
                                  struct arcmix_points **points);

// As `arcmix_points_embed`, for rows that are unit vectors already, within 0.02.
arcmix_status arcmix_points_from_unit_vectors(struct arcmix_context *context,
                                              arcmix_space space,
                                              const struct arcmix_matrix *matrix,
                                              struct arcmix_points **points);

// Gives a set's number of points, their width, and its unit vectors row after row, which the set owns.
// Each of the three may be NULL.
arcmix_status arcmix_points_view(struct arcmix_context *context,
                                 const struct arcmix_points *points,
                                 size_t *rows,
                                 size_t *columns,
                                 const float **values);

// Frees a point set, once no thread is using it. Accepts NULL.
void arcmix_points_free(struct arcmix_points *points);

// The arc length from every point of `from` to every point of `to`, within 1e-5 radians: a row of `result`
// per point of `from`.
//
// Here and in the next three calls, both sets share a space and a width, and `result` has room for
// `capacity` values.
arcmix_status arcmix_arc_lengths(struct arcmix_context *context,
                                 const struct arcmix_points *from,
                                 const struct arcmix_points *to,
                                 float *result,
                                 size_t capacity);

// The arc length from each point of `from` to the point in the same row of `to`.
arcmix_status arcmix_paired_arc_lengths(struct arcmix_context *context,
                                        const struct arcmix_points *from,
                                        const struct arcmix_points *to,
                                        float *result,
                                        size_t capacity);

// -d^2 / (2 sigma^2) from every query to every mean, each mean with its own sigma from 0.001 to 1000: a row
// of `result` per query. The densities are not normalised.
arcmix_status arcmix_gaussian_log_densities(struct arcmix_context *context,
                                            const struct arcmix_points *queries,
                                            const struct arcmix_points *means,
                                            const double *sigmas,
                                            size_t sigma_count,
                                            float *result,
                                            size_t capacity);

// ln of the sum over `points` of exp(-d^2 / (2 bandwidth^2)) for each query, with a bandwidth from 0.001 to
// 1000. The densities are not normalised. The first call with a set as `points` also clusters it.
arcmix_status arcmix_kde_log_densities(struct arcmix_context *context,
                                       const struct arcmix_points *queries,
                                       const struct arcmix_points *points,
                                       double bandwidth,
                                       float *result,
                                       size_t capacity);

// Writes the point with the least mean squared distance to `points` into `mean`, which has room for
// `capacity` values, and the root of that mean into `*deviation` unless that is NULL.
//
// Lines can have several such points; this one is reached from the top eigenvector of the sum of x x^T.
arcmix_status arcmix_frechet_mean(struct arcmix_context *context,
                                  const struct arcmix_points *points,
                                  arcmix_mean_estimator estimator,
                                  double *mean,
                                  size_t capacity,
                                  double *deviation);

// Takes ln p_ij as rows x members x classes, with any class prior added in and -inf for a density of 0, and
// a label per row. Free the result with `arcmix_weight_loss_free`; it borrows nothing. On failure `*loss` is NULL.
//
// A density under e^-46 of its row's largest counts as 0. A row with no density adds pi^2 / 4.
arcmix_status arcmix_weight_loss_create(struct arcmix_context *context,
                                        const float *log_densities,
                                        const int32_t *labels,
                                        size_t rows,
                                        size_t members,
                                        size_t classes,
                                        struct arcmix_weight_loss **loss);

// Writes the loss at the unit vector `w` into `*value` unless that is NULL, and its gradient with respect to
// `w` into `gradient`. Both vectors have `members` values, and must not overlap.
arcmix_status arcmix_weight_loss_evaluate(struct arcmix_context *context,
                                          const struct arcmix_weight_loss *loss,
                                          const double *w,
                                          size_t members,
                                          double *value,
                                          double *gradient);

// Frees a weight loss, once no thread is using it. Accepts NULL.
void arcmix_weight_loss_free(struct arcmix_weight_loss *loss);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* ARCMIX_H */
