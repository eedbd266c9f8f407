//! Boosting.

use std::ffi::c_void;

use super::context::{arcmix_context, call};
use super::fit::{arcmix_fit_data, arcmix_progress, fit_model};
use super::matrix::arcmix_matrix;
use super::model::arcmix_model;
use super::pointers::{choice, create, growable, object, optional_array, read_options};
use super::status::arcmix_status;
use crate::boost::{BoostOptions, Calibration, Contrast, CustomDistances, Distance, Filter, Growth, Image};
use crate::error::{Result, ensure};
use crate::matrix::Matrix;
use crate::model::Model;

/// Families of filters, joined with `|`. A filter is a weighted sum of nodes, which are features or earlier
/// units' outputs, and a unit is a threshold on one.
pub type arcmix_filters = u32;

/// One node: a decision stump.
pub const ARCMIX_FILTER_SINGLE: arcmix_filters = 1;
/// The sum of two nodes, or in contrast their difference.
pub const ARCMIX_FILTER_DOUBLE: arcmix_filters = 2;
/// The five Viola-Jones patterns. It needs an image, and is for the first layer.
pub const ARCMIX_FILTER_HAAR: arcmix_filters = 4;
/// The box that two nodes span, or in contrast its halves. It needs an image or coordinates.
pub const ARCMIX_FILTER_RECTANGULAR: arcmix_filters = 8;
/// The nodes within a radius of one, or in contrast that disc against the ring around it.
pub const ARCMIX_FILTER_CIRCULAR: arcmix_filters = 16;
/// The nodes within a summed distance of two, in contrast signed by the nearer one.
pub const ARCMIX_FILTER_ELLIPSOIDAL: arcmix_filters = 32;
/// All nodes, with a perceptron's weights.
pub const ARCMIX_FILTER_FREE: arcmix_filters = 64;

pub(super) const FILTERS: &[(arcmix_filters, Filter)] = &[
    (ARCMIX_FILTER_SINGLE, Filter::Single),
    (ARCMIX_FILTER_DOUBLE, Filter::Double),
    (ARCMIX_FILTER_HAAR, Filter::Haar),
    (ARCMIX_FILTER_RECTANGULAR, Filter::Rectangular),
    (ARCMIX_FILTER_CIRCULAR, Filter::Circular),
    (ARCMIX_FILTER_ELLIPSOIDAL, Filter::Ellipsoidal),
    (ARCMIX_FILTER_FREE, Filter::Free),
];

/// How units come to read other units.
pub type arcmix_growth = i32;

/// One layer, which reads the features.
pub const ARCMIX_GROWTH_NONE: arcmix_growth = 0;
/// Each layer in turn gets a fixed number of rounds, and reads the layer below.
pub const ARCMIX_GROWTH_STRONG: arcmix_growth = 1;
/// Every layer proposes a unit each round, and the best edge wins.
pub const ARCMIX_GROWTH_COMPETITIVE: arcmix_growth = 2;
/// One pool of the features and all units so far.
pub const ARCMIX_GROWTH_SOFT: arcmix_growth = 3;

pub(super) const GROWTHS: &[(arcmix_growth, Growth)] = &[
    (ARCMIX_GROWTH_NONE, Growth::None),
    (ARCMIX_GROWTH_STRONG, Growth::Strong),
    (ARCMIX_GROWTH_COMPETITIVE, Growth::Competitive),
    (ARCMIX_GROWTH_SOFT, Growth::Soft),
];

/// Variations on growth, joined with `|`.
pub type arcmix_variations = u32;

/// A layer reads every layer below it, and the features.
pub const ARCMIX_VARIATION_DEGENERATE: arcmix_variations = 1;
/// For strong growth: lower layers only supply features, so their votes go and the weights restart.
pub const ARCMIX_VARIATION_PREPROCESSING: arcmix_variations = 2;
/// A full layer swaps out its least useful unit that nothing reads, when the loss falls.
pub const ARCMIX_VARIATION_REPLACEMENT: arcmix_variations = 4;
/// Layers use free filters over the whole layer below.
pub const ARCMIX_VARIATION_COMPLETE: arcmix_variations = 8;

/// How far apart two nodes are.
pub type arcmix_distance = i32;

/// Custom if such distances are given, else by coordinates if there are any, else by outputs.
pub const ARCMIX_DISTANCE_DEFAULT: arcmix_distance = 0;
/// Euclidean, between coordinates. A unit lies at the weighted mean of its inputs.
pub const ARCMIX_DISTANCE_COORDINATE: arcmix_distance = 1;
/// The share of rows on which two units disagree; with a feature, 1 - correlation.
pub const ARCMIX_DISTANCE_OUTPUT: arcmix_distance = 2;
/// The share of classes whose votes differ, or agree if that is less.
pub const ARCMIX_DISTANCE_VOTE: arcmix_distance = 3;
/// 1 - the Tanimoto coefficient of 0/1 outputs. A feature is 1 above its mean.
pub const ARCMIX_DISTANCE_TANIMOTO: arcmix_distance = 4;
/// The caller's own, between features. A unit stands where its heaviest input does.
pub const ARCMIX_DISTANCE_CUSTOM: arcmix_distance = 5;

const DISTANCES: &[(arcmix_distance, Option<Distance>)] = &[
    (ARCMIX_DISTANCE_DEFAULT, None),
    (ARCMIX_DISTANCE_COORDINATE, Some(Distance::Coordinate)),
    (ARCMIX_DISTANCE_OUTPUT, Some(Distance::Output)),
    (ARCMIX_DISTANCE_VOTE, Some(Distance::Vote)),
    (ARCMIX_DISTANCE_TANIMOTO, Some(Distance::Tanimoto)),
    (ARCMIX_DISTANCE_CUSTOM, Some(Distance::Custom)),
];

/// Whether generated filters take their contrast form.
pub type arcmix_contrast = i32;

/// Both forms compete.
pub const ARCMIX_CONTRAST_MIXED: arcmix_contrast = 0;
/// Only the plain form.
pub const ARCMIX_CONTRAST_NEVER: arcmix_contrast = 1;
/// Only the contrast form.
pub const ARCMIX_CONTRAST_ALWAYS: arcmix_contrast = 2;

const CONTRASTS: &[(arcmix_contrast, Contrast)] = &[
    (ARCMIX_CONTRAST_MIXED, Contrast::Mixed),
    (ARCMIX_CONTRAST_NEVER, Contrast::Never),
    (ARCMIX_CONTRAST_ALWAYS, Contrast::Always),
];

/// How a boosted model's scores become probabilities.
pub type arcmix_calibration = i32;

/// A side fit on nine tenths of the rows chooses a temperature on the rest; under 2000 rows, several do. A
/// bagged copy uses the rows that its sample left out.
pub const ARCMIX_CALIBRATION_TEMPERATURE: arcmix_calibration = 0;
/// AdaBoost's own link, which is overconfident. It saves the side fit.
pub const ARCMIX_CALIBRATION_NONE: arcmix_calibration = 1;

const CALIBRATIONS: &[(arcmix_calibration, Calibration)] = &[
    (ARCMIX_CALIBRATION_TEMPERATURE, Calibration::Temperature),
    (ARCMIX_CALIBRATION_NONE, Calibration::None),
];

/// Gives the distance between two features, by their columns: finite, and not negative. It runs on the thread
/// that called the fit. It must not throw, or call arcmix with the same context.
pub type arcmix_distance_callback =
    Option<unsafe extern "C" fn(user_data: *mut c_void, first: usize, second: usize) -> f32>;

/// Options for `arcmix_boost`. Zero is the default of each. With no `filters` and no `growth` it follows the
/// default recipe, small trees of generated filters, which needs no tuning.
#[repr(C)]
pub struct arcmix_boost_options {
    /// `sizeof(arcmix_boost_options)`.
    pub struct_size: usize,
    /// The rounds of boosting; 0 for 1000, or fewer where the side fit shows that more overfit.
    pub rounds: usize,
    /// The families that the first layer draws on. With growth, 0 is `ARCMIX_FILTER_SINGLE`.
    pub filters: arcmix_filters,
    /// How scores become probabilities.
    pub calibration: arcmix_calibration,
    /// Leaves of each round's Hamming tree; 0 for 2, which is one unit, or 8 to 32 in the default recipe.
    pub leaves: usize,
    /// If the features are a picture's pixels, row after row, its rows.
    pub image_height: usize,
    /// And the pixels in each of them.
    pub image_width: usize,
    /// Seeds all sampling. The same data and seed give the same model.
    pub seed: u64,
    /// NULL, or a weight per row: finite, and not negative.
    pub row_weights: *const f32,
    /// The length of `row_weights`.
    pub row_weight_count: usize,
    /// Stop once the loss on held-out rows has not fallen for this many rounds; 0 never to.
    pub patience: usize,
    /// Fit this many copies on bootstrap samples, whose probabilities the model averages; 0 for no bagging.
    pub bags: usize,
    /// Multiplies each alpha; at most 1. 0 for 1, or 0.3 in the default recipe.
    pub rate: f64,
    /// NULL, or a callback that hears of every round.
    pub progress: arcmix_progress,
    /// Passed to `progress`.
    pub progress_data: *mut c_void,
    /// How units come to read other units.
    pub growth: arcmix_growth,
    /// Variations on that.
    pub variations: arcmix_variations,
    /// The families that the upper layers draw on; 0 for `ARCMIX_FILTER_DOUBLE`.
    pub upper_filters: arcmix_filters,
    /// The distance between nodes.
    pub distance: arcmix_distance,
    /// For strong and competitive growth, the number of layers; 0 for 5, if nothing else settles it.
    pub layers: usize,
    /// The most rounds that a layer holds. For strong growth, 0 shares the rounds out evenly.
    pub layer_size: usize,
    /// For competitive and soft growth, the rounds that the first layer has to itself.
    pub warm_up: usize,
    /// NULL, or features x axes: where each feature lies. An image gives its pixels' positions.
    pub coordinates: *const arcmix_matrix,
    /// NULL, or features x features of custom distances.
    pub distance_matrix: *const arcmix_matrix,
    /// NULL, or a callback that gives custom distances.
    pub distance_callback: arcmix_distance_callback,
    /// Passed to `distance_callback`.
    pub distance_data: *mut c_void,
    /// Whether generated filters take their contrast form.
    pub contrast: arcmix_contrast,
    /// Non-zero gives circular and ellipsoidal filters Gaussian weights.
    pub gaussian: i32,
    /// A double's second node is one of this many nearest to its first; 0 for any node.
    pub near_nodes: usize,
    /// The generated filters that a layer searches each round; 0 for 128, or as few as 32 in the default recipe.
    /// Unless 0, it bounds the stumps searched too.
    pub candidates: usize,
    /// Search at most about this many rows, drawn by weight each round; 0 to let that grow with the rows.
    pub search_rows: usize,
    /// The most intervals that a feature's thresholds cut it into, up to 256; 0 for 64.
    pub bins: usize,
}

growable!(arcmix_boost_options);

fn check_bits(name: &str, bits: u32, last: u32) -> Result<()> {
    ensure!(bits < 2 * last, InvalidArgument, "{name} is {bits}, which has a bit that is not known");
    Ok(())
}

fn families(name: &str, bits: arcmix_filters) -> Result<Vec<Filter>> {
    check_bits(name, bits, ARCMIX_FILTER_FREE)?;
    Ok(FILTERS.iter().filter(|(bit, _)| bits & bit != 0).map(|&(_, filter)| filter).collect())
}

/// # Safety
/// The ABI's pointer contract.
unsafe fn optional_matrix<'a>(name: &str, matrix: *const arcmix_matrix) -> Result<Option<Matrix<'a>>> {
    // SAFETY: the caller's condition.
    let view = || unsafe { object(name, matrix)?.view().map_err(|error| error.about(name)) };
    (!matrix.is_null()).then(view).transpose()
}

impl arcmix_boost_options {
    /// # Safety
    /// The ABI's pointer contract.
    unsafe fn view<'a>(&self, callback: Option<CustomDistances<'a>>) -> Result<BoostOptions<'a>> {
        // SAFETY: the caller's condition.
        let (row_weights, coordinates, matrix) = unsafe {
            (
                optional_array("options.row_weights", self.row_weights, self.row_weight_count)?,
                optional_matrix("options.coordinates", self.coordinates)?,
                optional_matrix("options.distance_matrix", self.distance_matrix)?,
            )
        };
        let gives_both = matrix.is_some() && callback.is_some();
        ensure!(!gives_both, InvalidArgument, "options has both a distance_matrix and a distance_callback");
        check_bits("options.variations", self.variations, ARCMIX_VARIATION_COMPLETE)?;
        let (given, varies) =
            (|count: usize| (count > 0).then_some(count), |bit: u32| self.variations & bit != 0);
        let image = Image { height: self.image_height, width: self.image_width };
        Ok(BoostOptions {
            rounds: given(self.rounds),
            filters: families("options.filters", self.filters)?,
            leaves: given(self.leaves),
            image: (image.height > 0 || image.width > 0).then_some(image),
            seed: self.seed,
            row_weights,
            calibration: choice("options.calibration", self.calibration, CALIBRATIONS)?,
            patience: given(self.patience),
            bags: given(self.bags),
            rate: (self.rate != 0.0).then_some(self.rate),
            growth: choice("options.growth", self.growth, GROWTHS)?,
            upper_filters: families("options.upper_filters", self.upper_filters)?,
            layers: given(self.layers),
            layer_size: given(self.layer_size),
            warm_up: self.warm_up,
            degenerate: varies(ARCMIX_VARIATION_DEGENERATE),
            preprocessing: varies(ARCMIX_VARIATION_PREPROCESSING),
            replacement: varies(ARCMIX_VARIATION_REPLACEMENT),
            complete: varies(ARCMIX_VARIATION_COMPLETE),
            distance: choice("options.distance", self.distance, DISTANCES)?,
            coordinates,
            custom_distances: matrix.map(CustomDistances::Matrix).or(callback),
            contrast: choice("options.contrast", self.contrast, CONTRASTS)?,
            gaussian: self.gaussian != 0,
            near: given(self.near_nodes),
            candidates: given(self.candidates),
            search_rows: given(self.search_rows),
            bins: given(self.bins),
        })
    }
}

/// Boosts a classifier on the members' joined columns; declare plain features as `ARCMIX_RAW`. Free the model
/// with `arcmix_model_free`. It borrows nothing. `options` may be NULL. On failure `*model` is NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn arcmix_boost(
    context: *mut arcmix_context,
    data: *const arcmix_fit_data,
    options: *const arcmix_boost_options,
    model: *mut *mut arcmix_model,
) -> arcmix_status {
    // SAFETY: the ABI's pointer contract.
    unsafe {
        call(context, |context| {
            create("model", model, || {
                let given = read_options("options", options)?;
                let user_data = given.distance_data;
                let callback = given.distance_callback.map(|distance| move |a, b| distance(user_data, a, b));
                let options =
                    given.view(callback.as_ref().map(|callback| CustomDistances::Callback(callback)))?;
                fit_model(data, (given.progress, given.progress_data), |data, progress| {
                    Model::boost(&mut context.inner, data, &options, progress)
                })
            })
        })
    }
}
