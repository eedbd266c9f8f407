//! The measures, the shapes and the weights' floor, against values worked out by hand.

use super::measure::Measure;
use super::shapes::{self, Form, HAAR_PATTERNS};
use super::*;
use crate::boost::{BoostOptions, CustomDistances, Distance, Image, Node, Term, Unit};
use crate::{Kind, Matrix, Member};

const PLAIN: Form = Form { contrast: false, gaussian: false };
const CONTRAST: Form = Form { contrast: true, gaussian: false };
const GAUSSIAN: Form = Form { contrast: false, gaussian: true };

/// Four rows of a 2 × 3 image, one row per class.
#[rustfmt::skip]
const VALUES: [f32; 24] = [
    1.0, 1.0, 4.0, 0.0, 2.0, 9.0,
    2.0, 3.0, 3.0, 0.0, 7.0, 5.0,
    3.0, 2.0, 2.0, 0.0, 1.0, 8.0,
    4.0, 4.0, 1.0, 8.0, 6.0, 3.0,
];
const LABELS: [i32; 4] = [0, 1, 2, 3];
const IMAGE: Option<Image> = Some(Image { height: 2, width: 3 });

fn features<const N: usize>(columns: [u32; N]) -> [Node; N] {
    columns.map(Node::Feature)
}

fn table() -> Table {
    let members = [Member::new(Kind::Raw, Matrix::new(&VALUES, 6).unwrap())];
    Table::new(&mut Context::new(1).unwrap(), &FitData::new(&members, &LABELS), IMAGE).unwrap()
}

/// Calls `check` with a measure that knows two units. Their outputs are 0011 and 0111, row 0 first.
fn with_measure(distance: Distance, check: impl FnOnce(&Measure)) {
    let custom = |a: usize, b: usize| (10 * a + b) as f32;
    let options = BoostOptions {
        image: IMAGE,
        distance: Some(distance),
        custom_distances: (distance == Distance::Custom).then_some(CustomDistances::Callback(&custom)),
        ..BoostOptions::new(1, &[Filter::Circular])
    };
    let (recipe, table, outputs) =
        (Recipe::new(&options, 4, 6, 4).unwrap(), table(), [vec![0b1100], vec![0b1110]]);
    let geometry = Geometry::new(Context::new(1).unwrap().level(), &recipe, &table, &LABELS, 4).unwrap();
    let mut measure = Measure::new(&geometry);
    let units = [
        ([(Node::Feature(0), 1.0), (Node::Feature(5), -3.0)], [1, 1, -1, -1]),
        ([(Node::Feature(1), 1.0), (Node::Unit(0), 1.0)], [-1, -1, 1, -1]),
    ];
    for (index, (terms, votes)) in units.into_iter().enumerate() {
        let terms = terms.map(|(node, weight)| Term { node, weight }).to_vec();
        let votes = [votes.map(|vote: i8| -vote), votes].concat();
        let unit = Unit { terms, threshold: 0.0, alpha: 1.0, votes, branch: None, round: 0, layer: 0 };
        measure.add(&unit, &outputs[..=index]).unwrap();
    }
    check(&measure);
}

#[track_caller]
fn assert_distances(distance: Distance, expected: [f32; 4]) {
    let ([a, b, c], [u, v]) = (features([0, 1, 2]), [0, 1].map(Node::Unit));
    with_measure(distance, |measure| {
        let found = [(a, b), (a, c), (u, v), (a, u)].map(|(from, to)| measure.between(from, to).unwrap());
        assert!(
            found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < 1e-6),
            "{found:?}"
        );
    });
}

#[test]
fn coordinates_are_given_or_extracted() {
    with_measure(Distance::Coordinate, |measure| {
        assert_eq!(measure.coordinates(Node::Feature(5)), [1.0, 2.0]);
        assert_eq!(measure.coordinates(Node::Unit(0)), [0.75, 1.5]);
        assert_eq!(measure.coordinates(Node::Unit(1)), [0.375, 1.25]);
    });
    assert_distances(Distance::Coordinate, [1.0, 2.0, 0.375f32.hypot(0.25), 0.75f32.hypot(1.5)]);
}

#[test]
fn output_distances_are_correlation_and_disagreement() {
    assert_distances(Distance::Output, [1.0 - 0.8, 2.0, 0.25, 1.0 - 2.0 / 5f32.sqrt()]);
}

/// The features vote --++, -+-+ and ++--. The units differ in three classes, which is one if either is negated.
#[test]
fn vote_distances_ignore_a_units_sign() {
    assert_distances(Distance::Vote, [0.5, 0.0, 0.25, 0.0]);
}

/// The features are 0011, 0101 and 1100.
#[test]
fn tanimoto_distances_compare_the_ones() {
    assert_distances(Distance::Tanimoto, [1.0 - 1.0 / 3.0, 1.0, 1.0 - 2.0 / 3.0, 0.0]);
}

/// The units stand at features 5 and 1.
#[test]
fn custom_distances_reach_units_through_their_heaviest_input() {
    assert_distances(Distance::Custom, [1.0, 2.0, 51.0, 5.0]);
}

#[track_caller]
fn assert_terms(terms: Vec<Term>, expected: &[(u32, f32)]) {
    let is_same = |(term, &(column, weight)): (&Term, &(u32, f32))| {
        term.node == Node::Feature(column) && (term.weight - weight).abs() < 1e-6
    };
    assert!(terms.len() == expected.len() && terms.iter().zip(expected).all(is_same), "{terms:?}");
}

#[test]
fn haar_patterns_through_integrals_are_sums_of_pixels() {
    // Powers of four, so that each pixel's weight shows in the sum.
    let values: Vec<f32> = (0..9).map(|pixel| 4f32.powi(pixel)).collect();
    let (members, mut context) =
        ([Member::new(Kind::Raw, Matrix::new(&values, 9).unwrap())], Context::new(1).unwrap());
    let table =
        Table::new(&mut context, &FitData::new(&members, &[0]), Some(Image { height: 3, width: 3 })).unwrap();
    let cases = [
        ([1, 1], [2, 1], [0, 0, 0, 0, 1, -1, 0, 1, -1]),
        ([0, 0], [1, 2], [1, 1, 0, -1, -1, 0, 0, 0, 0]),
        ([2, 0], [1, 1], [0, 0, 0, 0, 0, 0, -1, 2, -1]),
        ([0, 1], [1, 2], [0, -1, -1, 0, 2, 2, 0, -1, -1]),
        ([1, 1], [1, 1], [0, 0, 0, 0, 1, -1, 0, -1, 1]),
    ];
    for (pattern, (origin, cell, pixels)) in HAAR_PATTERNS.into_iter().zip(cases) {
        let mut sums = [crate::simd::Line::splat(f32::NAN)];
        table.respond(context.level(), &shapes::haar(pattern, origin, cell, 3), &[], &mut sums);
        assert_eq!(
            sums[0].0[0],
            pixels.iter().zip(&values).map(|(&weight, value)| weight as f32 * value).sum::<f32>()
        );
    }
}

#[test]
fn a_rectangle_is_the_box_or_its_balanced_halves() {
    with_measure(Distance::Coordinate, |measure| {
        let rectangle = |corners, halved| {
            shapes::rectangle(&features([0, 1, 2, 3, 4, 5]), measure, features(corners), halved).unwrap()
        };
        assert_terms(rectangle([4, 2], None), &[(1, 1.0), (2, 1.0), (4, 1.0), (5, 1.0)]);
        assert_terms(rectangle([4, 2], Some(0)), &[(1, 1.0), (2, 1.0), (4, -1.0), (5, -1.0)]);
        assert_terms(rectangle([3, 5], Some(1)), &[(3, 1.0), (4, 1.0), (5, -2.0)]);
    });
}

#[test]
fn a_circle_is_a_disc_or_that_against_its_ring() {
    let around: Vec<_> =
        features([7, 3, 5, 1, 2, 9]).into_iter().zip([0.0, 1.0, 2.0, 3.0, 3.0, 4.0]).collect();
    assert_terms(shapes::circle(&around, 2.0, 3.0, PLAIN), &[(7, 1.0), (3, 1.0), (5, 1.0)]);
    assert_terms(
        shapes::circle(&around, 2.0, 3.0, CONTRAST),
        &[(7, 1.0), (3, 1.0), (5, 1.0), (1, -1.5), (2, -1.5)],
    );
    assert_terms(
        shapes::circle(&around, 2.0, 3.0, GAUSSIAN),
        &[(7, 1.0), (3, 0.606_530_7), (5, 0.135_335_3)],
    );
}

#[test]
fn an_ellipse_is_signed_by_the_nearer_focus() {
    // Nodes at 0 to 5 on a line, with the foci at 1 and 3.
    let nodes: Vec<_> =
        (0..6).map(|at| (Node::Feature(at), [1.0, 3.0].map(|focus| (at as f32 - focus).abs()))).collect();
    assert_terms(shapes::ellipse(&nodes, 2.0, PLAIN), &[(1, 1.0), (2, 1.0), (3, 1.0)]);
    assert_terms(shapes::ellipse(&nodes, 4.0, CONTRAST), &[(0, 1.0), (1, 1.0), (3, -1.0), (4, -1.0)]);
    let (inner, outer) = (0.606_530_7, 0.135_335_3);
    assert_terms(
        shapes::ellipse(&nodes, 4.0, GAUSSIAN),
        &[(0, outer), (1, inner), (2, inner), (3, inner), (4, outer)],
    );
}

/// Denormals are what would slow a long fit down.
#[test]
fn weights_that_keep_shrinking_never_turn_denormal() {
    let (mut context, mut weights) = (Context::new(1).unwrap(), Weights::zeros(3, 2).unwrap());
    weights.restart(&[0, 1, 0], &[1.0, 1.0, 0.0]);
    for _ in 0..10_000 {
        // Always right about row 0, and wrong about row 1.
        let sums = weights.leaf_sums(&mut context, &[0; 3], 1).unwrap();
        weights.update(&mut context, &[0; 3], &[1, -1], 0.5, sums[0] - sums[1]).unwrap();
    }
    let firsts = [0, 1, 2].map(|row| weights.row(row).next().unwrap());
    assert!(
        (1e-21..1e-19).contains(&firsts[0]) && (firsts[1] + 0.5).abs() < 1e-5 && firsts[2] == 0.0,
        "{firsts:?}"
    );
}
