//! The loss that a mixture's weights minimise.

use super::*;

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
