//! Angles where acos fails, norms out of range, and the maps where they are singular.

use std::f64::consts::PI;

use arcmix::ffi::*;
use arcmix::{Kind, Space};

use super::assert_fails;
use crate::reference;
use crate::support::c_api::{C, Points, call};
use crate::support::data::{Random, Values};

/// Each row's arc to the same row, from the paired kernel and from the all-pairs one.
fn arcs(c: &C, from: &Points, to: &Points, rows: usize) -> Vec<[f64; 2]> {
    let (mut paired, mut all) = (vec![f32::NAN; rows], vec![f32::NAN; rows * rows]);
    call!(c, arcmix_paired_arc_lengths(from.0, to.0, paired.as_mut_ptr(), rows)).unwrap();
    call!(c, arcmix_arc_lengths(from.0, to.0, all.as_mut_ptr(), rows * rows)).unwrap();
    (0..rows).map(|row| [paired[row], all[row * rows + row]].map(f64::from)).collect()
}

#[test]
fn dot_products_that_round_past_one_give_the_right_angle() {
    let (c, mut random) = (C::new(1), Random::new(1));
    for columns in [2, 3, 10, 100] {
        let mut draw = || reference::unit(random.normals(columns).into_iter().map(f64::from));
        let rounded = std::iter::repeat_with(|| draw().iter().map(|&value| value as f32).collect::<Vec<_>>());
        let rounds_up = |x: &Vec<f32>| x.iter().map(|value| value * value).sum::<f32>() > 1.0;
        let x: Vec<f32> = rounded.filter(rounds_up).take(40).flatten().collect();
        let negated: Vec<f32> = x.iter().map(|value| -value).collect();
        let (x, negated) = (c.unit_vectors(&x, columns), c.unit_vectors(&negated, columns));
        assert_eq!(arcs(&c, &x, &x, 40), [[0.0; 2]; 40]);
        assert!(arcs(&c, &x, &negated, 40).as_flattened().iter().all(|arc| (arc - PI).abs() <= 1e-5));
    }
}

#[test]
fn angles_near_zero_and_near_pi_are_resolved() {
    let c = C::new(1);
    for t in [1e-4, 3e-5, PI - 1e-4, PI - 3e-5] {
        let (x, y) = (vec![1.0, 0.0, 0.0], vec![t.cos() as f32, t.sin() as f32, 0.0]);
        let on_sphere = arcs(&c, &c.unit_vectors(&x, 3), &c.unit_vectors(&y, 3), 1)[0];
        let [x, y] = [x, y].map(|row| c.embed(&Values::new(Kind::Features, 3, row)));
        let as_lines = arcs(&c, &x, &y, 1)[0];
        assert!(on_sphere.iter().all(|arc| (arc - t).abs() <= 1e-6), "{t}: {on_sphere:?}");
        assert!(as_lines.iter().all(|arc| (arc - t.min(PI - t)).abs() <= 1e-6), "{t}: {as_lines:?}");
    }
}

#[test]
fn feature_norms_neither_underflow_nor_overflow() {
    let c = C::new(1);
    let copies = |value: f32| c.embed(&Values::new(Kind::Features, 8, vec![value; 8]));
    let axis = [1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0];
    let exact = reference::distance(Space::Lines, &reference::unit([1.0; 8]), &axis);
    let axis = c.embed(&Values::new(Kind::Features, 8, axis.map(|value| value as f32).into()));
    for value in [1e-30, 1e30, -1e30, 1e-45, f32::MAX] {
        assert_eq!(arcs(&c, &copies(value), &copies(value), 1), [[0.0; 2]], "{value}");
        assert_eq!(arcs(&c, &copies(value), &copies(1.0), 1), [[0.0; 2]], "{value}");
        assert!(arcs(&c, &copies(value), &axis, 1)[0].iter().all(|arc| (arc - exact).abs() <= 1e-5));
    }
}

const X: [f64; 3] = [0.48, -0.6, 0.64];

#[test]
fn the_log_map_refuses_a_point_with_no_unique_direction() {
    let (c, mut result) = (C::new(1), [7.0; 3]);
    for (space, y) in [(ARCMIX_SPHERE, X.map(|value| -value)), (ARCMIX_LINES, [0.8, 0.0, -0.6])] {
        let mapped = call!(c, arcmix_log_map(space, X.as_ptr(), y.as_ptr(), 3, result.as_mut_ptr()));
        assert_fails(mapped, ARCMIX_ERROR_INVALID_DATA, &["no unique direction"]);
        let walked = call!(c, arcmix_geodesic(space, X.as_ptr(), y.as_ptr(), 0.5, 3, result.as_mut_ptr()));
        assert_fails(walked, ARCMIX_ERROR_INVALID_DATA, &["no unique direction"]);
    }
    assert_eq!(result, [7.0; 3]);
}

#[test]
fn the_maps_stand_still_on_a_zero_tangent_and_on_equal_points() {
    let (c, mut result) = (C::new(1), [f64::NAN; 3]);
    let is_x = |result: [f64; 3]| result.iter().zip(X).all(|(ours, x)| (ours - x).abs() < 1e-15);
    for tangent in [[0.0; 3], [1e-200, 0.0, 0.0]] {
        call!(c, arcmix_exp_map(X.as_ptr(), tangent.as_ptr(), 3, result.as_mut_ptr())).unwrap();
        assert!(is_x(result), "{result:?}");
    }
    for (space, y) in [(ARCMIX_SPHERE, X), (ARCMIX_LINES, X), (ARCMIX_LINES, X.map(|value| -value))] {
        call!(c, arcmix_log_map(space, X.as_ptr(), y.as_ptr(), 3, result.as_mut_ptr())).unwrap();
        assert_eq!(result, [0.0; 3]);
        call!(c, arcmix_geodesic(space, X.as_ptr(), y.as_ptr(), 0.3, 3, result.as_mut_ptr())).unwrap();
        assert!(is_x(result), "{result:?}");
    }
}
