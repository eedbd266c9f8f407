//! Means, maps and geodesics.

use super::*;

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
