//! `arcmix boost`, and what the other commands add for boosted models.

pub mod copies;
pub mod curve;
pub mod picture;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use arcmix::{
    BoostOptions, Boosting, Calibration, Context, Contrast, CustomDistances, Distance, Filter, Growth, Image,
    Kind, Matrix, Model,
};
use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::{fit_input, numpy};

const HIERARCHY: &str = "Layers of units";
const SHAPES: &str = "Generated filters";
const SEARCH: &str = "The search";

#[derive(clap::Args)]
#[group(id = "boost")]
pub struct Arguments {
    #[command(flatten)]
    input: fit_input::Arguments,
    /// Rounds of boosting [default: 1000, or fewer if the side fit shows that more overfit]
    #[arg(long, value_name = "N")]
    rounds: Option<usize>,
    /// What the first layer's units read [default: trees of several families, the default recipe; single with --growth]
    #[arg(long, value_delimiter = ',', value_parser = one_of(Filter::ALL, Filter::name))]
    filters: Vec<Filter>,
    /// Leaves of each round's Hamming tree [default: 2, which is one unit; 8 to 32 in the default recipe]
    #[arg(long, value_name = "N")]
    leaves: Option<usize>,
    /// The columns are the pixels of such a picture, row after row.
    #[arg(long, value_name = "HEIGHTxWIDTH", value_parser = image)]
    image: Option<Image>,
    /// Seeds all sampling.
    #[arg(long, default_value_t = 0, value_name = "N")]
    seed: u64,
    /// A weight per row.
    #[arg(long, value_name = "W.npy")]
    row_weights: Option<PathBuf>,
    /// Choose a temperature by a side fit on nine tenths of the rows, or skip that fit.
    #[arg(long, default_value = "temperature", value_parser = one_of(Calibration::ALL, Calibration::name))]
    calibrate: Calibration,
    /// Stop early once the loss on held-out rows has not fallen for this many rounds.
    #[arg(long, value_name = "ROUNDS")]
    patience: Option<usize>,
    /// Fit this many copies on bootstrap samples, and average them; see also predict --each-copy.
    #[arg(long, value_name = "N")]
    bags: Option<usize>,
    /// Multiplies each round's alpha [default: 1; 0.3 in the default recipe]
    #[arg(long)]
    rate: Option<f64>,

    /// How units come to read other units.
    #[arg(long, default_value = "none", value_parser = one_of(Growth::ALL, Growth::name), help_heading = HIERARCHY)]
    growth: Growth,
    /// What the upper layers' units read [default: double]
    #[arg(long, value_delimiter = ',', value_name = "FILTERS", value_parser = one_of(Filter::ALL, Filter::name), help_heading = HIERARCHY)]
    upper_filters: Vec<Filter>,
    /// Layers of strong or competitive growth [default: 5]
    #[arg(long, value_name = "N", help_heading = HIERARCHY)]
    layers: Option<usize>,
    /// The most rounds that a layer holds.
    #[arg(long, value_name = "N", help_heading = HIERARCHY)]
    layer_size: Option<usize>,
    /// Rounds that the first layer has to itself, before competitive or soft growth.
    #[arg(long, default_value_t = 0, value_name = "ROUNDS", help_heading = HIERARCHY)]
    warm_up: usize,
    /// A layer reads every layer below it, and the features.
    #[arg(long, help_heading = HIERARCHY)]
    degenerate: bool,
    /// Lower layers only supply features: their votes are dropped and the weights restart.
    #[arg(long, help_heading = HIERARCHY)]
    preprocessing: bool,
    /// A full layer swaps out its least useful unit when the loss falls.
    #[arg(long, help_heading = HIERARCHY)]
    replacement: bool,
    /// Use free filters over the whole layer below.
    #[arg(long, help_heading = HIERARCHY)]
    complete: bool,

    /// The distance between nodes [default: custom if given, else coordinate if any, else output]
    #[arg(long, value_parser = one_of(Distance::ALL, Distance::name), help_heading = SHAPES)]
    distance: Option<Distance>,
    /// Where each column lies: (columns, axes).
    #[arg(long, value_name = "FILE.npy", help_heading = SHAPES)]
    coordinates: Option<PathBuf>,
    /// Custom distances: (columns, columns).
    #[arg(long, value_name = "FILE.npy", help_heading = SHAPES)]
    custom_distances: Option<PathBuf>,
    /// Whether filters take their contrast form.
    #[arg(long, default_value = "mixed", value_parser = one_of(Contrast::ALL, Contrast::name), help_heading = SHAPES)]
    contrast: Contrast,
    /// Give circular and ellipsoidal filters Gaussian weights.
    #[arg(long, help_heading = SHAPES)]
    gaussian: bool,
    /// A double's second node is one of the K nearest to its first.
    #[arg(long, value_name = "K", help_heading = SHAPES)]
    near: Option<usize>,

    /// Generated filters, and stumps, that a layer searches each round [default: 128, and every stump; fewer in the default recipe]
    #[arg(long, value_name = "N", help_heading = SEARCH)]
    candidates: Option<usize>,
    /// Search at most about this many rows, drawn by weight each round [default: grows with the rows]
    #[arg(long, value_name = "N", help_heading = SEARCH)]
    search_rows: Option<usize>,
    /// The most bins of a column, up to 256 [default: 64]
    #[arg(long, value_name = "N", help_heading = SEARCH)]
    bins: Option<usize>,
}

/// Parses the library's own names for an enumeration.
fn one_of<T: Copy + Send + Sync>(
    all: &'static [T],
    name: fn(T) -> &'static str,
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(all.iter().map(|&value| name(value))).try_map(move |given| {
        all.iter().copied().find(|&value| name(value) == given).ok_or("it is not a known name")
    })
}

fn image(text: &str) -> Result<Image, &'static str> {
    let parse = |(height, width): (&str, &str)| {
        Some(Image { height: height.parse().ok()?, width: width.parse().ok()? })
    };
    text.split_once('x').and_then(parse).ok_or("write it as HEIGHTxWIDTH, such as 16x16")
}

/// The values of an array of one or two axes, with its number of columns.
fn read_floats(path: &Option<PathBuf>) -> Result<Option<(Vec<f32>, usize)>> {
    let Some(path) = path else { return Ok(None) };
    let array = numpy::open_one(path)?;
    let [_, rows, columns] = array.dimensions()?;
    let is_table = array.shape.len() < 3 && (1..=arcmix::limits::MAX_COLUMNS).contains(&columns);
    ensure!(is_table, "{}: its shape is {:?}, not (rows,) or (rows, columns)", array.origin, array.shape);
    let values = array.convert_rows(0..rows, columns, |numbers, floats| {
        floats.iter_mut().zip(numbers).for_each(|(float, &number)| *float = number as f32);
        Ok(())
    })?;
    Ok(Some((values, columns)))
}

fn view(table: &Option<(Vec<f32>, usize)>) -> arcmix::Result<Option<Matrix<'_>>> {
    table.as_ref().map(|(values, columns)| Matrix::new(values, *columns)).transpose()
}

pub fn run(context: &mut Context, given: &Arguments) -> Result<String> {
    let files = [&given.row_weights, &given.coordinates, &given.custom_distances];
    let [row_weights, coordinates, distances] = files.map(read_floats);
    let (row_weights, coordinates, distances) = (row_weights?, coordinates?, distances?);
    let mut options = BoostOptions::default();
    macro_rules! pass_on {
        ($($field:ident),+) => { $(options.$field.clone_from(&given.$field);)+ };
    }
    pass_on!(rounds, filters, leaves, image, seed, patience, bags, rate, growth, upper_filters, layers);
    pass_on!(layer_size, warm_up, degenerate, preprocessing, replacement, complete, distance, contrast);
    pass_on!(gaussian, near, candidates, search_rows, bins);
    options.calibration = given.calibrate;
    options.row_weights = row_weights.as_ref().map(|(values, _)| &values[..]);
    options.coordinates = view(&coordinates)?;
    options.custom_distances = view(&distances)?.map(CustomDistances::Matrix);
    given.input.check_output(files.into_iter().flatten())?;
    given
        .input
        .fit_and_save(Kind::Raw, |data, progress| Model::boost(context, data, &options, Some(progress)))
}

/// A line on what a boosted model is made of.
pub fn summary(boosting: &Boosting) -> String {
    let Boosting { rounds, units, layers, copies, leaves, .. } = *boosting;
    let names =
        |filters: &[Filter]| filters.iter().map(|filter| filter.name()).collect::<Vec<_>>().join(", ");
    let mut text = format!("Rounds: {rounds}. Units: {units}. Filters: {}.", names(&boosting.filters));
    if leaves > 2 {
        text += &format!(" Leaves per tree: up to {leaves}.");
    }
    if boosting.growth != Growth::None {
        let (growth, upper) = (boosting.growth.name(), names(&boosting.upper_filters));
        text += &format!(" Layers: {layers}, by {growth} growth, with {upper} above.");
    }
    if copies > 1 {
        text += &format!(" Bagged copies: {copies}.");
    }
    text + "\n"
}
