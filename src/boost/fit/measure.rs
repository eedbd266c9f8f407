//! Where nodes lie, and how far apart they are.

use super::table::{Outputs, Table, spread_rows};
use crate::boost::network::{Node, Unit};
use crate::boost::options::{CustomDistances, Distance};
use crate::boost::recipe::Recipe;
use crate::error::{Result, ensure};
use crate::matrix::Matrix;
use crate::memory;
use crate::simd::*;

/// Outputs are compared on up to this many cells, which bounds the work of finding a feature's neighbours.
const SAMPLE_CELLS: usize = 1 << 21;

/// What is known of one feature or unit.
struct Profile {
    /// Empty if there are no coordinates.
    coordinates: Vec<f32>,
    /// The vector whose dot products give the output, vote and Tanimoto distances; empty for the others.
    signature: Vec<Line>,
    /// The feature that stands for it in custom distances.
    stand_in: usize,
}

/// What is known of the features, which every run of the booster shares.
pub(super) struct Geometry<'a> {
    level: Level,
    distance: Distance,
    custom: Option<CustomDistances<'a>>,
    table: &'a Table,
    /// The rows that outputs are compared on.
    sample_rows: usize,
    /// Empty if the recipe measures nothing.
    profiles: Vec<Profile>,
}

/// The features, and the units that one run has made so far.
pub(super) struct Measure<'a> {
    features: &'a Geometry<'a>,
    units: Vec<Profile>,
}

impl<'a> Geometry<'a> {
    pub fn new(
        level: Level,
        recipe: &Recipe<'a>,
        table: &'a Table,
        labels: &[i32],
        classes: usize,
    ) -> Result<Self> {
        let options = recipe.options;
        let (distance, custom) = (recipe.distance, options.custom_distances);
        let sample_rows = (SAMPLE_CELLS / table.features).clamp(128, 1024);
        let mut geometry = Self { level, distance, custom, table, sample_rows, profiles: Vec::new() };
        if !recipe.uses_distances() {
            return Ok(geometry);
        }
        memory::reserve(&mut geometry.profiles, table.features)?;
        for feature in 0..table.features {
            let node = Node::Feature(feature as u32);
            let centred = |row| table.value(node, row, &[]) - table.means[feature];
            let sample = spread_rows(table.rows, sample_rows);
            let signature = match distance {
                Distance::Output => {
                    let scaled = sample.map(|row| centred(row) * table.scales[feature]);
                    let mean = scaled.clone().sum::<f32>() / scaled.len() as f32;
                    unit_vector(scaled.map(|value| value - mean))?
                }
                Distance::Tanimoto => grid::padded(sample.map(|row| f32::from(centred(row) > 0.0)), 0.0)?,
                Distance::Vote => {
                    let mut sums = memory::zeroed::<f64>(classes)?;
                    (0..table.rows).for_each(|row| sums[labels[row] as usize] += f64::from(centred(row)));
                    unit_vector(sums.iter().map(|&sum| if sum > 0.0 { 1.0 } else { -1.0 }))?
                }
                Distance::Coordinate | Distance::Custom => Vec::new(),
            };
            let coordinates = match (options.coordinates, options.image) {
                (Some(given), _) => read_coordinates(&given, feature)?,
                (None, Some(image)) => {
                    memory::copied(&[(feature / image.width) as f32, (feature % image.width) as f32])?
                }
                (None, None) => Vec::new(),
            };
            geometry.profiles.push(Profile { coordinates, signature, stand_in: feature });
        }
        Ok(geometry)
    }
}

impl<'a> Measure<'a> {
    pub fn new(features: &'a Geometry<'a>) -> Self {
        Self { features, units: Vec::new() }
    }

    /// Takes in the next unit, whose outputs are the last of `outputs`.
    pub fn add(&mut self, unit: &Unit, outputs: &[Outputs]) -> Result<()> {
        let Geometry { distance, table, sample_rows, .. } = *self.features;
        let Some(first) = self.features.profiles.first() else { return Ok(()) };
        let node = Node::Unit(outputs.len() as u32 - 1);
        let sample = spread_rows(table.rows, sample_rows).map(|row| table.value(node, row, outputs));
        let signature = match distance {
            Distance::Output => unit_vector(sample)?,
            Distance::Tanimoto => grid::padded(sample.map(|sign| sign.max(0.0)), 0.0)?,
            Distance::Vote => {
                let (below, above) = unit.votes.split_at(unit.votes.len() / 2);
                unit_vector(
                    above.iter().zip(below).map(|(above, below)| if above > below { 1.0 } else { -1.0 }),
                )?
            }
            Distance::Coordinate | Distance::Custom => Vec::new(),
        };
        let mut coordinates = memory::zeroed::<f32>(first.coordinates.len())?;
        let total: f32 = unit.terms.iter().map(|term| term.weight.abs()).sum();
        for term in &unit.terms {
            let cells = coordinates.iter_mut().zip(self.coordinates(term.node));
            cells.for_each(|(mean, position)| *mean += term.weight.abs() / total * position);
        }
        let heaviest = unit.terms.iter().rev().max_by(|a, b| a.weight.abs().total_cmp(&b.weight.abs()));
        let stand_in = heaviest.map_or(0, |term| self.profile(term.node).stand_in);
        memory::push(&mut self.units, Profile { coordinates, signature, stand_in })
    }

    fn profile(&self, node: Node) -> &Profile {
        match node {
            Node::Feature(column) | Node::Integral(column) => &self.features.profiles[column as usize],
            Node::Unit(unit) => &self.units[unit as usize],
        }
    }

    pub fn coordinates(&self, node: Node) -> &[f32] {
        &self.profile(node).coordinates
    }

    pub fn between(&self, a: Node, b: Node) -> Result<f32> {
        if a == b {
            return Ok(0.0);
        }
        let (first, second) = (self.profile(a), self.profile(b));
        let Geometry { level, distance, custom, .. } = *self.features;
        let product = || dot(level, &first.signature, &second.signature);
        let distance = match (distance, custom) {
            (_, Some(custom)) => custom_distance(custom, first.stand_in, second.stand_in)?,
            (Distance::Output, _) if a.unit().is_some() && b.unit().is_some() => (1.0 - product()) / 2.0,
            (Distance::Output, _) => 1.0 - product(),
            (Distance::Vote, _) => (1.0 - product().abs()) / 2.0,
            (Distance::Tanimoto, _) => {
                let [a, b] = [first, second].map(|node| dot(level, &node.signature, &node.signature));
                let both = product();
                if a + b > 0.0 { 1.0 - both / (a + b - both) } else { 0.0 }
            }
            (Distance::Coordinate | Distance::Custom, _) => first
                .coordinates
                .iter()
                .zip(&second.coordinates)
                .map(|(a, b)| (a - b) * (a - b))
                .sum::<f32>()
                .sqrt(),
        };
        // The bound keeps sums of distances finite.
        Ok(distance.clamp(0.0, 1e30))
    }
}

fn dot(level: Level, a: &[Line], b: &[Line]) -> f32 {
    dispatch!(level, simd => {
        let mut sum = splat(simd, 0.0);
        for (a, b) in a.iter().zip(b) {
            sum += a.load(simd) * b.load(simd);
        }
        sum.reduce_sum()
    })
}

/// Scaled to length 1, or all zeros if that cannot be done.
fn unit_vector(values: impl ExactSizeIterator<Item = f32>) -> Result<Vec<Line>> {
    let mut lines = grid::padded(values, 0.0)?;
    let length = floats(&lines).iter().map(|value| value * value).sum::<f32>().sqrt();
    floats_mut(&mut lines)
        .iter_mut()
        .for_each(|value| *value = if length.is_normal() { *value / length } else { 0.0 });
    Ok(lines)
}

fn read_coordinates(given: &Matrix, feature: usize) -> Result<Vec<f32>> {
    let mut coordinates = memory::zeroed::<f32>(given.columns())?;
    given.slice_rows(feature..feature + 1).read_rows(&mut coordinates, given.columns());
    let is_finite = coordinates.iter().all(|position| position.is_finite());
    ensure!(is_finite, InvalidData, "the coordinates of feature {feature} are not finite");
    Ok(coordinates)
}

fn custom_distance(custom: CustomDistances, a: usize, b: usize) -> Result<f32> {
    let distance = match custom {
        CustomDistances::Matrix(matrix) => matrix.value(a, b) as f32,
        CustomDistances::Callback(callback) => callback(a, b),
    };
    ensure!(
        (0.0..f32::INFINITY).contains(&distance),
        InvalidData,
        "the custom distance from feature {a} to {b} is {distance}, not finite and 0 or more"
    );
    Ok(distance)
}
