//! Each public kernel against the reference: every instruction set, tail length, element type and stride.

use arcmix::*;
use proptest::prelude::*;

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
            let sign = if row % 3 == 0 { -1.0 } else { 1.0 };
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

#[test]
fn all_pairs_kernels_hold_at_every_tail_length() {
    let contexts = &mut every_instruction_set().collect::<Vec<_>>();
    for region in REGIONS {
        for tail in 1..=80 {
            let (columns, width) = (1 + tail % 35, [1e-3, 0.02, 0.3, 2.0][tail % 4]);
            let spread = [width as f32, 1.0][tail / 4 % 2];
            let queries = Cloud::new(region, 7, 1 + tail * 7 % 39, columns, spread);
            check_kernels(contexts, &queries, &Cloud::new(region, 7, tail, columns, spread), width);
            check_kernels(contexts, &queries, &Cloud::new(region, 7, 192 + tail, columns, spread), width);
        }
    }
}

#[test]
fn all_pairs_kernels_hold_on_wide_rows() {
    let contexts = &mut every_instruction_set().collect::<Vec<_>>();
    for region in REGIONS {
        for (columns, width, spread) in
            [(100, 0.005, 0.005), (129, 0.4, 1.0), (1000, 0.05, 0.05), (2000, 1.0, 100.0)]
        {
            check_kernels(
                contexts,
                &Cloud::new(region, 3, 15, columns, spread),
                &Cloud::new(region, 3, 210, columns, spread),
                width,
            );
        }
    }
}

#[test]
fn arcs_hold_at_every_angle() {
    let small = (0..40).map(|step| 10f64.powf(-f64::from(step) / 5.0));
    let angles: Vec<f64> = small
        .flat_map(|t| [t, std::f64::consts::PI - t])
        .chain((0..=300).map(|step| f64::from(step) / 300.0 * std::f64::consts::PI))
        .collect();
    for (space, columns) in [Space::Sphere, Space::Lines]
        .into_iter()
        .flat_map(|space| [2, 3, 10, 37, 1000].map(|columns| (space, columns)))
    {
        let axes = Cloud::new(Region::Anywhere(space), 1, 2, columns, 100.0).points();
        let across = unit(axes[1].iter().zip(&axes[0]).map(|(y, x)| y - dot(&axes[0], &axes[1]) * x));
        let at = |t: f64| axes[0].iter().zip(&across).map(move |(x, y)| (t.cos() * x + t.sin() * y) as f32);
        let cloud = |values| Cloud { space, columns, values };
        let (start, ends) = (
            cloud(angles.iter().flat_map(|_| at(0.0)).collect()),
            cloud(angles.iter().flat_map(|&t| at(t)).collect()),
        );
        for mut context in every_instruction_set() {
            let context = &mut context;
            let (start, ends) = (start.set(context), ends.set(context));
            let all = run(angles.len().pow(2), |result| ends.arc_lengths(context, &start, result));
            let paired = run(angles.len(), |result| start.paired_arc_lengths(context, &ends, result));
            for (row, t) in angles.iter().enumerate() {
                let exact = if space == Space::Lines { t.min(std::f64::consts::PI - t) } else { *t };
                for ours in [all[row * angles.len()], paired[row]] {
                    assert!(
                        (f64::from(ours) - exact).abs() <= 1e-5,
                        "{context:?}, {space:?}, {columns}: {ours} for {exact}"
                    );
                }
            }
            assert!(
                run(angles.len(), |result| ends.paired_arc_lengths(context, &ends, result))
                    .iter()
                    .all(|&arc| arc == 0.0)
            );
            let own = run(angles.len().pow(2), |result| ends.arc_lengths(context, &ends, result));
            assert!(own.iter().step_by(angles.len() + 1).all(|&arc| arc == 0.0));
        }
    }
}

#[test]
fn paired_arcs_hold_at_every_tail_length() {
    for (mut context, region) in every_instruction_set().zip(REGIONS.into_iter().cycle()) {
        for (rows, columns) in (1..=34).flat_map(|rows| [1, 2, 15, 16, 17, 70].map(|columns| (rows, columns)))
        {
            let (left, right) =
                (Cloud::new(region, 1, rows, columns, 1.0), Cloud::new(region, 2, rows, columns, 1.0));
            let (from, to) = (left.set(&mut context), right.set(&mut context));
            let arcs = run(rows, |result| from.paired_arc_lengths(&mut context, &to, result));
            for ((x, y), ours) in left.points().iter().zip(right.points()).zip(arcs) {
                assert!((f64::from(ours) - distance(left.space, x, &y)).abs() <= 1e-5);
            }
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 60, rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    /// Rows among the clusters, anywhere, and around other centres, against clustered and uniform points.
    #[test]
    fn skipping_keeps_every_sum(
        seed in 0..1000u64,
        region in prop::sample::select(&REGIONS[..]),
        points in 192..4000usize,
        columns in 2..20usize,
        spread in prop::sample::select(&[0.003f32, 0.05, 0.3, 100.0][..]),
        log_width in -3.0..0.0f64,
    ) {
        let mut queries = Cloud::new(region, seed, 20, columns, spread);
        queries.values.extend(Cloud::new(region, seed, 10, columns, 100.0).values);
        queries.values.extend(Cloud::new(region, seed + 5000, 10, columns, spread).values);
        let contexts = &mut every_instruction_set().collect::<Vec<_>>();
        check_kernels(contexts, &queries, &Cloud::new(region, seed, points, columns, spread), 10f64.powf(log_width));
    }
}

/// Lays `values` out with odd, negative or transposed strides, among bytes that would read as NaN.
fn scatter<T: Element>(values: &[T], columns: usize, layout: usize) -> (Vec<u8>, usize, [isize; 2]) {
    let (size, rows) = (size_of::<T>() as isize, (values.len() / columns) as isize);
    let width = columns as isize;
    let strides = [
        [width * size, size],
        [width * size + 3, size],
        [size, rows * size],
        [-(width * (size + 1) + 2), size + 1],
        [width * size, -size],
    ][layout];
    let first = 1 + (-strides[0]).max(0) * (rows - 1) + (-strides[1]).max(0) * (width - 1);
    let mut bytes = vec![
        0xff;
        (first + strides[0].max(0) * (rows - 1) + strides[1].max(0) * (width - 1) + size)
            as usize
    ];
    for (cell, value) in values.iter().enumerate() {
        let at = first + (cell / columns) as isize * strides[0] + (cell % columns) as isize * strides[1];
        bytes[at as usize..][..size as usize].copy_from_slice(bytemuck::bytes_of(value));
    }
    (bytes, first as usize, strides)
}

fn check_embedding<T: Element>(element: ElementType, narrow: impl Fn(f32) -> T, widen: impl Fn(T) -> f32) {
    let shapes =
        (1..=35).map(|columns| (1 + columns * 5 % 37, columns)).chain([(19, 64), (3, 65), (300, 100)]);
    for ((rows, columns), kind) in
        shapes.flat_map(|shape| [Kind::Probs, Kind::Logits, Kind::Features].map(|kind| (shape, kind)))
    {
        let mut random = Random::new(columns as u64);
        let noise =
            Values::new(kind, columns, (0..rows * columns).map(|_| 0.01 + random.uniform() * 0.9).collect());
        let exact = if kind == Kind::Probs && columns > 1 { noise.softmax() } else { noise };
        let stored: Vec<T> = exact.values.iter().map(|&value| narrow(value)).collect();
        let expected =
            reference::embed(&Values::new(kind, columns, stored.iter().map(|&value| widen(value)).collect()))
                .concat();
        for (mut context, layout) in
            (0..5).flat_map(|layout| every_instruction_set().map(move |context| (context, layout)))
        {
            let (bytes, first, strides) = scatter(&stored, columns, layout);
            let matrix = Matrix::strided(&bytes, first, element, [rows, columns], strides).unwrap();
            let points = PointSet::embed(&mut context, kind, &matrix).unwrap();
            assert_eq!(points.values().len(), expected.len());
            let worst = points
                .values()
                .iter()
                .zip(&expected)
                .map(|(&ours, exact)| (f64::from(ours) - exact).abs())
                .fold(0.0, f64::max);
            assert!(worst < 3e-7, "{element:?}, {kind:?}, {rows} x {columns}, layout {layout}: {worst}");
        }
    }
}

#[test]
fn every_element_type_and_stride_embeds_alike() {
    check_embedding(ElementType::F32, |value| value, |value| value);
    check_embedding(ElementType::F64, f64::from, |value| value as f32);
    check_embedding(ElementType::F16, f16::from_f32, f16::to_f32);
    check_embedding(ElementType::Bf16, bf16::from_f32, bf16::to_f32);
    let (scale, step) = (1.0 / 250.0, |value: f32| (value * 250.0).round());
    check_embedding(
        ElementType::U8(Quantization { scale, zero_point: 3 }),
        |value| step(value) as u8 + 3,
        |q| f32::from(q - 3) * scale,
    );
    check_embedding(
        ElementType::I8(Quantization { scale, zero_point: -128 }),
        |value| (step(value) - 128.0) as i8,
        |q| (f32::from(q) + 128.0) * scale,
    );
}

#[test]
fn f64_values_beyond_f32_keep_their_point() {
    let embed = |kind, values: &[f64]| {
        PointSet::embed(&mut context(), kind, &Matrix::new(values, values.len()).unwrap())
            .unwrap()
            .values()
            .to_vec()
    };
    assert_eq!(
        embed(Kind::Logits, &[1e12 + 1.0, 1e12, -1e300]),
        embed(Kind::Logits, &[1.0, 0.0, f64::NEG_INFINITY])
    );
    assert_eq!(embed(Kind::Features, &[3e300, -4e300]), embed(Kind::Features, &[-3e-300, 4e-300]));
    assert!((embed(Kind::Probs, &[1.0 - 1e-10])[0] - 1e-5).abs() < 1e-9);
}

#[test]
fn frechet_means_match_the_reference() {
    for (region, spread, columns) in
        REGIONS.into_iter().flat_map(|region| [(region, 0.5, 3), (region, 2.0, 12), (region, 0.3, 61)])
    {
        let cloud = Cloud::new(region, 4, 203, columns, spread);
        let (exact, deviation) = reference::frechet_mean(cloud.space, &cloud.points());
        let mut mean = vec![f64::NAN; columns];
        let ours = cloud.set(&mut context()).frechet_mean(MeanEstimator::Converged, &mut mean).unwrap();
        assert!(
            distance(cloud.space, &mean, &exact) < 1e-6 && (ours - deviation).abs() < 1e-7,
            "{region:?}, {columns}"
        );
    }
}

#[test]
fn the_incremental_mean_of_points_on_one_circle_is_their_mean_angle() {
    let angles = [0.1f64, 0.9, 0.2, 0.6];
    for (space, sign) in [(Space::Sphere, 1.0), (Space::Lines, -1.0f64)] {
        let point = |(row, t): (usize, &f64)| {
            [t.cos(), t.sin(), 0.0].map(|value| (sign.powi(row as i32) * value) as f32)
        };
        let cloud = Cloud { space, columns: 3, values: angles.iter().enumerate().flat_map(point).collect() };
        let mut mean = [f64::NAN; 3];
        cloud.set(&mut context()).frechet_mean(MeanEstimator::Incremental, &mut mean).unwrap();
        assert!(distance(space, &mean, &[0.45f64.cos(), 0.45f64.sin(), 0.0]) < 1e-7);
    }
}

#[test]
fn the_maps_agree_with_each_other_and_with_the_distance() {
    for space in [Space::Sphere, Space::Lines] {
        for pair in Cloud::new(Region::Anywhere(space), 9, 40, 6, 100.0).points().chunks(2) {
            let ([x, y], [mut tangent, mut back, mut between, mut stepped]) =
                ([&pair[0], &pair[1]], [[f64::NAN; 6]; 4]);
            log_map(space, x, y, &mut tangent).unwrap();
            exp_map(x, &tangent, &mut back).unwrap();
            geodesic(space, x, y, 0.25, &mut between).unwrap();
            let gradient: Vec<f64> = tangent.iter().zip(x).map(|(tangent, x)| 3.0 * x - tangent).collect();
            riemannian_step(x, &gradient, 0.25, &mut stepped).unwrap();
            let whole = distance(space, x, y);
            let errors = [
                dot(&tangent, x),
                dot(&tangent, &tangent).sqrt() - whole,
                distance(space, &back, y),
                distance(space, x, &between) - 0.25 * whole,
                distance(space, &between, y) - 0.75 * whole,
                distance(space, &stepped, &between),
            ];
            assert!(errors.iter().all(|error| error.abs() < 1e-12), "{errors:?}");
        }
    }
}

#[test]
fn the_weight_loss_matches_the_reference_and_its_gradient_matches_finite_differences() {
    for (rows, members, classes) in
        (1..=33).map(|rows| (rows, 1 + rows % 7, 2 + rows * 3 % 20)).chain([(3000, 20, 10), (2, 3, 100)])
    {
        let mut random = Random::new(rows as u64);
        let labels: Vec<i32> = (0..rows).map(|_| random.below(classes) as i32).collect();
        let mut flat: Vec<f32> =
            random.normals(rows * members * classes).iter().map(|value| 3.0 * value - 50.0).collect();
        flat.iter_mut().step_by(11).for_each(|value| *value = f32::NEG_INFINITY);
        let nested = |row: &[f32]| {
            row.chunks(classes).map(|member| member.iter().map(|&value| f64::from(value)).collect()).collect()
        };
        let (nested, prior) = (flat.chunks(members * classes).map(nested).collect(), vec![1.0; classes]);
        let exact = |w: &[f64]| {
            reference::weight_loss(&nested, &labels, &w.iter().map(|w| w * w).collect::<Vec<_>>(), &prior)
        };
        let w = unit((0..members).map(|_| f64::from(random.uniform()) + 0.1));
        let nudged = |member: usize, by: f64| {
            exact(&(0..members).map(|i| w[i] + f64::from(i == member) * by).collect::<Vec<_>>())
        };
        let differences: Vec<f64> =
            (0..members).map(|member| (nudged(member, 1e-5) - nudged(member, -1e-5)) / 2e-5).collect();
        for mut context in every_instruction_set() {
            let mut gradient = vec![f64::NAN; members];
            let problem = WeightLoss::new(&mut context, &flat, &labels, members, classes).unwrap();
            let loss = problem.evaluate(&mut context, &w, &mut gradient).unwrap();
            assert!((loss - exact(&w)).abs() < 1e-5, "{rows} rows: {loss} for {}", exact(&w));
            assert!(
                gradient.iter().zip(&differences).all(|(ours, exact)| (ours - exact).abs() < 2e-5),
                "{gradient:?} for {differences:?}"
            );
        }
    }
}
