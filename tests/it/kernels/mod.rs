//! Each public kernel against the reference: every instruction set, tail length, element type and stride.

mod embedding;
mod geometry;
mod pairs;
mod skipping;
mod weight_loss;

use arcmix::*;

use crate::reference::{self, Point, assert_log_density, distance, dot, unit};
use crate::support::data::{Random, Values};
use crate::support::{context, every_instruction_set};

/// Where test points lie: among probabilities, or with any signs.
#[derive(Clone, Copy, Debug)]
enum Region {
    Orthant,
    Anywhere(Space),
}

const REGIONS: [Region; 3] =
    [Region::Orthant, Region::Anywhere(Space::Sphere), Region::Anywhere(Space::Lines)];

struct Cloud {
    space: Space,
    columns: usize,
    values: Vec<f32>,
}

impl Cloud {
    /// Points around a few centres, which `seed` fixes. With a spread of 100 they are uniform.
    fn new(region: Region, seed: u64, rows: usize, columns: usize, spread: f32) -> Self {
        let (centres, mut random) =
            (Random::new(seed).normals(5 * columns), Random::new(seed + rows as u64 + 1));
        let mut point = |row: usize| {
            let near = centres[row % 5 * columns..][..columns]
                .iter()
                .map(|centre| f64::from(centre + spread * random.normal()));
            let sign = if row.is_multiple_of(3) { -1.0 } else { 1.0 };
            unit(near.map(|value| if matches!(region, Region::Orthant) { value.abs() } else { sign * value }))
        };
        let space = if let Region::Anywhere(space) = region { space } else { Space::Sphere };
        Self { space, columns, values: (0..rows).flat_map(&mut point).map(|value| value as f32).collect() }
    }

    fn points(&self) -> Vec<Point> {
        reference::embed(&Values::new(Kind::Features, self.columns, self.values.clone()))
    }

    fn set(&self, context: &mut Context) -> PointSet {
        PointSet::from_unit_vectors(context, self.space, &Matrix::new(&self.values, self.columns).unwrap())
            .unwrap()
    }
}

/// Runs a kernel into a buffer of NaN, so that a cell it misses shows.
fn run(cells: usize, kernel: impl FnOnce(&mut [f32]) -> Result<()>) -> Vec<f32> {
    let mut result = vec![f32::NAN; cells];
    kernel(&mut result).unwrap();
    result
}

fn check_kernels(contexts: &mut [Context], queries: &Cloud, stored: &Cloud, width: f64) {
    let (from, to, space) = (queries.points(), stored.points(), queries.space);
    let what = (space, from.len(), to.len(), queries.columns, width);
    let exact: Vec<f64> = from.iter().flat_map(|x| to.iter().map(move |y| distance(space, x, y))).collect();
    let sigmas: Vec<f64> = (0..to.len()).map(|index| width * (1 + index % 3) as f64).collect();
    let sums: Vec<f64> = from.iter().map(|x| reference::log_kernel_sum(space, x, &to, width)).collect();
    for context in contexts {
        let (queries, stored, what) =
            (queries.set(context), stored.set(context), (context.instruction_set(), what));
        let arcs = run(exact.len(), |result| queries.arc_lengths(context, &stored, result));
        let gaussians =
            run(exact.len(), |result| queries.gaussian_log_densities(context, &stored, &sigmas, result));
        for (pair, exact) in exact.iter().enumerate() {
            assert!(
                arcs[pair] >= 0.0 && (f64::from(arcs[pair]) - exact).abs() <= 1e-5,
                "{what:?}: {} for {exact}",
                arcs[pair]
            );
            assert_log_density(gaussians[pair], -(exact / sigmas[pair % to.len()]).powi(2) / 2.0, what);
        }
        let kde = run(from.len(), |result| queries.kde_log_densities(context, &stored, width, result));
        kde.iter().zip(&sums).for_each(|(&ours, &exact)| assert_log_density(ours, exact, what));
    }
}
