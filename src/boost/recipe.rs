//! Options with their defaults filled in, and the reasons to refuse a combination.

use super::file;
use super::options::{BoostOptions, Contrast, CustomDistances, Distance, Filter, Growth, Image};
use crate::error::{Result, ensure};
use crate::limits;

const ROUNDS: usize = 1000;
const LAYERS: usize = 5;
const LEAST_SEARCH_ROWS: usize = 2048;
/// Up to this many rows, or this many features, searching every stump on every row costs about what sampling does.
const EXACT_ROWS: usize = 16_384;
const EXACT_FEATURES: usize = 64;

/// What a fit does. The options that need no default are read from `options`.
pub(super) struct Recipe<'a> {
    pub options: &'a BoostOptions<'a>,
    pub rounds: usize,
    pub filters: Vec<Filter>,
    /// Empty without growth.
    pub upper_filters: Vec<Filter>,
    pub leaves: usize,
    pub rate: f64,
    pub layers: usize,
    pub layer_size: usize,
    pub distance: Distance,
    pub candidates: usize,
    /// The features searched as stumps each round.
    pub stumps: usize,
    pub search_rows: usize,
    pub bins: usize,
}

impl<'a> Recipe<'a> {
    pub fn new(options: &'a BoostOptions<'a>, rows: usize, features: usize, classes: usize) -> Result<Self> {
        check_counts(options)?;
        check_shapes(options, rows, features)?;
        let is_default = options.filters.is_empty() && options.growth == Growth::None;
        let filters = match (is_default, options.image) {
            (true, None) => vec![Filter::Single, Filter::Double, Filter::Circular, Filter::Ellipsoidal],
            (true, Some(_)) => vec![Filter::Haar, Filter::Ellipsoidal],
            (false, _) if options.complete => or(&options.filters, Filter::Free),
            (false, _) => or(&options.filters, Filter::Single),
        };
        let upper_filters = match options.growth {
            Growth::None => Vec::new(),
            _ => or(&options.upper_filters, if options.complete { Filter::Free } else { Filter::Double }),
        };
        let rounds = options.rounds.unwrap_or(ROUNDS);
        let layers = match (options.growth, options.layers, options.layer_size) {
            (Growth::None, ..) => 1,
            (Growth::Soft, ..) => 2,
            (_, Some(layers), _) => layers,
            (Growth::Strong, None, Some(size)) => rounds.div_ceil(size),
            _ => LAYERS.min(rounds),
        };
        limits::check(layers, limits::MAX_LAYERS, "layers")?;
        let shared_out = if options.growth == Growth::Strong { rounds.div_ceil(layers) } else { usize::MAX };
        let has_coordinates = options.image.is_some() || options.coordinates.is_some();
        let candidates =
            options.candidates.unwrap_or(if is_default { (features / 16).clamp(32, 128) } else { 128 });
        let weighted_rows = options
            .row_weights
            .map_or(rows, |weights| weights.iter().filter(|&&weight| weight > 0.0).count());
        let leaves = options.leaves.unwrap_or(if is_default { default_leaves(weighted_rows) } else { 2 });
        // A tree shares its sample among its leaves, and a single unit is confirmed on every row.
        let sample = (weighted_rows / if leaves > 2 { 4 } else { 32 }).max(LEAST_SEARCH_ROWS);
        let is_cheap = rows <= EXACT_ROWS || features <= EXACT_FEATURES;
        let search_rows = match is_default {
            true => sample.min(share_of_few_rows(weighted_rows)),
            false if filters.contains(&Filter::Single) && is_cheap => rows,
            false => sample,
        };
        let recipe = Self {
            options,
            rounds,
            filters,
            upper_filters,
            leaves,
            rate: options.rate.unwrap_or(if is_default { 0.3 } else { 1.0 }),
            layers,
            layer_size: options.layer_size.unwrap_or(shared_out),
            distance: options.distance.unwrap_or(match options.custom_distances {
                Some(_) => Distance::Custom,
                None if has_coordinates => Distance::Coordinate,
                None => Distance::Output,
            }),
            candidates,
            stumps: if is_default || options.candidates.is_some() { candidates } else { features },
            search_rows: options.search_rows.unwrap_or(search_rows),
            bins: options.bins.unwrap_or(64),
        };
        recipe.check_growth()?;
        recipe.check_filters(has_coordinates)?;
        recipe.check_model_size(features, classes)?;
        Ok(recipe)
    }

    /// Refuses a fit whose model, if no round is spared, could not be saved.
    fn check_model_size(&self, features: usize, classes: usize) -> Result<()> {
        let rounds = self.rounds.min(self.layers.saturating_mul(self.layer_size));
        let units = self.options.bags.unwrap_or(1) as u64 * rounds as u64 * (self.leaves - 1) as u64;
        let terms = if self.filters == [Filter::Free] && self.layers == 1 { features } else { 1 };
        let (bytes, limit) =
            (units.saturating_mul(file::unit_bytes(classes, terms)), limits::MAX_MODEL_BYTES);
        ensure!(
            bytes <= limit,
            LimitExceeded,
            "{units} units of {classes} classes make a model of {bytes} bytes, which is past the limit of {limit}"
        );
        Ok(())
    }

    pub fn uses(&self, filter: Filter) -> bool {
        self.filters.contains(&filter) || self.upper_filters.contains(&filter)
    }

    pub fn uses_distances(&self) -> bool {
        let shapes = [Filter::Rectangular, Filter::Circular, Filter::Ellipsoidal];
        self.options.near.is_some() || shapes.into_iter().any(|filter| self.uses(filter))
    }

    fn check_growth(&self) -> Result<()> {
        let (options, growth) = (self.options, self.options.growth);
        let layered = matches!(growth, Growth::Strong | Growth::Competitive);
        refuse(&[
            (
                growth == Growth::None && !options.upper_filters.is_empty(),
                "upper filters need growth: without it there is one layer",
            ),
            (
                options.layers.is_some() && !layered,
                "only strong and competitive growth have a number of layers",
            ),
            (options.layer_size.is_some() && growth == Growth::Soft, "soft growth has no layers to size"),
            (
                options.warm_up > 0 && !matches!(growth, Growth::Competitive | Growth::Soft),
                "only competitive and soft growth have a warm-up",
            ),
            (options.warm_up >= self.rounds, "the warm-up leaves no round for the upper layers"),
            (options.degenerate && !layered, "degenerate layers need strong or competitive growth"),
            (options.complete && !layered, "a complete network needs strong or competitive growth"),
            (
                options.complete && self.upper_filters != [Filter::Free],
                "a complete network's upper filters are free, so no others can be given",
            ),
            (
                options.preprocessing && growth != Growth::Strong,
                "preprocessing needs strong growth, which finishes a layer before it starts the next",
            ),
            (
                options.preprocessing && options.patience.is_some(),
                "early stopping cannot judge preprocessing, whose votes restart with each layer",
            ),
            (
                options.replacement
                    && self.layers.saturating_mul(self.layer_size) >= self.rounds
                    && (growth != Growth::Competitive || self.layer_size >= self.rounds),
                "replacement needs a layer to fill up: give a layer size that the rounds exceed",
            ),
            (options.replacement && self.leaves > 2, "replacement swaps single units, not trees"),
            (
                options.replacement && options.patience.is_some(),
                "early stopping cannot go back to a round whose units were replaced",
            ),
        ])
    }

    fn check_filters(&self, has_coordinates: bool) -> Result<()> {
        let options = self.options;
        let round = self.uses(Filter::Circular) || self.uses(Filter::Ellipsoidal);
        let has_contrast = round || self.uses(Filter::Double) || self.uses(Filter::Rectangular);
        let gives_measure =
            options.distance.is_some() || options.coordinates.is_some() || options.custom_distances.is_some();
        refuse(&[
            (self.uses(Filter::Haar) && options.image.is_none(), "haar filters need the image's shape"),
            (
                self.upper_filters.contains(&Filter::Haar),
                "haar filters read pixels, so no upper layer has them",
            ),
            (
                self.uses(Filter::Rectangular) && !has_coordinates,
                "rectangular filters need an image or coordinates",
            ),
            (options.gaussian && !round, "only circular and ellipsoidal filters have Gaussian weights"),
            (
                options.contrast != Contrast::Mixed && !has_contrast,
                "only double, rectangular, circular and ellipsoidal filters have a choice of contrast",
            ),
            (options.near.is_some() && !self.uses(Filter::Double), "only double filters take near"),
            (
                gives_measure && !self.uses_distances(),
                "no filter uses the measure: only rectangular, circular, ellipsoidal and near doubles do",
            ),
            (
                self.distance == Distance::Coordinate && !has_coordinates,
                "coordinate distances need an image or coordinates",
            ),
            (
                (self.distance == Distance::Custom) != options.custom_distances.is_some(),
                "the custom distance and a matrix or callback of distances need each other",
            ),
        ])
    }
}

/// More rows support larger trees, and make the passes that every round takes over them the larger cost.
fn default_leaves(rows: usize) -> usize {
    match rows {
        ..2000 => 8,
        2000..10_000 => 16,
        _ => 32,
    }
}

/// Trees that all see the same few rows are all alike, so the default recipe shows each only some.
fn share_of_few_rows(rows: usize) -> usize {
    if rows < 500 { (rows / 4).max(16) } else { rows * 3 / 5 }
}

/// The distinct families given, in a fixed order, or else the default.
fn or(given: &[Filter], default: Filter) -> Vec<Filter> {
    let wanted = |filter: &Filter| if given.is_empty() { *filter == default } else { given.contains(filter) };
    Filter::ALL.iter().copied().filter(wanted).collect()
}

fn refuse(rules: &[(bool, &str)]) -> Result<()> {
    for &(is_broken, reason) in rules {
        ensure!(!is_broken, InvalidArgument, "{reason}");
    }
    Ok(())
}

fn check_counts(options: &BoostOptions) -> Result<()> {
    let counts = [
        ("rounds", options.rounds, 1, limits::MAX_ROUNDS),
        ("leaves", options.leaves, 2, limits::MAX_LEAVES),
        ("rounds of patience", options.patience, 1, limits::MAX_ROUNDS),
        ("bags", options.bags, 1, limits::MAX_MEMBERS),
        ("layers", options.layers, 1, limits::MAX_LAYERS),
        ("rounds in a layer", options.layer_size, 1, limits::MAX_ROUNDS),
        ("near nodes", options.near, 1, limits::MAX_NEIGHBOURS),
        ("candidates", options.candidates, 1, limits::MAX_CANDIDATES),
        ("search rows", options.search_rows, 2, limits::MAX_FIT_ROWS),
        ("bins", options.bins, 2, limits::MAX_BINS),
    ];
    for (what, count, least, most) in counts {
        let Some(count) = count else { continue };
        ensure!(count >= least, InvalidArgument, "the number of {what} is {count}; the least is {least}");
        limits::check(count, most, what)?;
    }
    let rate = options.rate.unwrap_or(1.0);
    ensure!(
        rate > 0.0 && rate <= 1.0,
        InvalidArgument,
        "the rate is {rate}; it must be above 0 and at most 1"
    );
    Ok(())
}

fn check_shapes(options: &BoostOptions, rows: usize, features: usize) -> Result<()> {
    limits::check(features, limits::MAX_COLUMNS, "columns in all")?;
    if let Some(Image { height, width }) = options.image {
        let pixels = height as u128 * width as u128;
        ensure!(
            pixels == features as u128,
            ShapeMismatch,
            "the image is {height}x{width}, which is {pixels} pixels, but there are {features} columns"
        );
    }
    if let Some(given) = options.coordinates.map(|matrix| matrix.rows()) {
        ensure!(
            given == features,
            ShapeMismatch,
            "there are {given} rows of coordinates for {features} columns"
        );
    }
    if let Some(CustomDistances::Matrix(matrix)) = options.custom_distances {
        let (given_rows, given_columns) = (matrix.rows(), matrix.columns());
        ensure!(
            (given_rows, given_columns) == (features, features),
            ShapeMismatch,
            "the custom distances are {given_rows} x {given_columns}, but there are {features} columns"
        );
    }
    let Some(weights) = options.row_weights else { return Ok(()) };
    ensure!(weights.len() == rows, ShapeMismatch, "there are {} row weights for {rows} rows", weights.len());
    if let Some(row) = weights.iter().position(|weight| !(0.0..f32::INFINITY).contains(weight)) {
        let weight = weights[row];
        let error = crate::error::error!(InvalidData, "the row weight is {weight}, not finite and 0 or more");
        return Err(error.in_row(row));
    }
    ensure!(weights.iter().any(|&weight| weight > 0.0), InvalidData, "every row weight is 0");
    Ok(())
}
