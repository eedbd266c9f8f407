//! KDE sums that skip blocks of points.

use proptest::prelude::*;

use super::*;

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

/// One near point, and a crowd whose blocks are each negligible at some distance, while all of them are not.
/// The crowd is large enough to be summed in parts.
#[test]
fn blocks_that_matter_only_together_are_visited() {
    const CROWD: usize = 300_000;
    let at = |angle: f64| [angle.cos() as f32, angle.sin() as f32];
    let cloud = |values| Cloud { space: Space::Sphere, columns: 2, values };
    for (width, mut context) in
        [0.1, 0.01].into_iter().flat_map(|width| every_instruction_set().map(move |context| (width, context)))
    {
        let (context, crowd_at) = (&mut context, 6.0 * width);
        let stored = cloud([&at(0.0)[..], &at(crowd_at).repeat(CROWD)].concat()).set(context);
        let angles: Vec<f64> = (0..60).map(|step| f64::from(step) * width / 10.0).collect();
        let queries = cloud(angles.iter().flat_map(|&angle| at(angle)).collect()).set(context);
        let sums = run(angles.len(), |result| queries.kde_log_densities(context, &stored, width, result));
        for (ours, angle) in sums.into_iter().zip(angles) {
            let term = |arc: f64| (-0.5 * (arc / width).powi(2)).exp();
            assert_log_density(
                ours,
                (term(angle) + CROWD as f64 * term(crowd_at - angle)).ln(),
                (width, angle),
            );
        }
    }
}
