//! Arc lengths and log-densities.

use super::*;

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

/// Dot products serve up to a sharpness that falls with the width. One stored point lets no error average out.
#[test]
fn densities_hold_on_both_sides_of_the_sharpest_kernel_that_uses_dot_products() {
    let contexts = &mut every_instruction_set().collect::<Vec<_>>();
    for (columns, sharpest) in [(2, 56.0f64), (10, 56.0), (17, 56.0), (100, 10.0), (1000, 7.4)] {
        for (seed, confidence) in [1.0, 4.0, 9.0].into_iter().enumerate() {
            let mut random = Random::new(seed as u64);
            let centre = random.normals(columns);
            let mut point = |spread: f32| {
                let roots = centre
                    .iter()
                    .map(|logit| f64::from(confidence * (logit + spread * random.normal()) / 2.0).exp());
                unit(roots.collect::<Vec<_>>()).into_iter().map(|value| value as f32)
            };
            let cloud = |values| Cloud { space: Space::Sphere, columns, values };
            let others = (0..191).flat_map(|_| (0..columns).map(|column| f32::from(column == 0)));
            let stored = cloud(point(0.0).chain(others).collect());
            let queries = cloud((0..60).flat_map(|row| point([0.0, 0.01, 0.1, 3.0][row % 4])).collect());
            for scale in [0.999 * sharpest, 1.02 * sharpest] {
                check_kernels(contexts, &queries, &stored, (0.5 / scale).sqrt());
            }
        }
    }
}
