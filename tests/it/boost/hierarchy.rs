//! Growth rules, their variations, and how filters use the measures.

use arcmix::{BoostOptions, Contrast, CustomDistances, Filter, Growth, Matrix, Model, Node, Unit};

use super::{blobs, boost, error_on, grown, options, pictures, plain, raw, rounds_of, stumps};
use crate::support::data::Set;

fn units(model: &Model) -> &[Unit] {
    model.units(0).unwrap()
}

/// How many layers below the unit each of its inputs is. The features are one below the first layer.
fn drops(model: &Model, unit: &Unit) -> Vec<u32> {
    let height = |node| if let Node::Unit(input) = node { units(model)[input as usize].layer + 1 } else { 0 };
    unit.terms.iter().map(|term| unit.layer + 1 - height(term.node)).collect()
}

fn reads_only_the_layer_below(model: &Model) -> bool {
    units(model).iter().all(|unit| drops(model, unit).iter().all(|&drop| drop == 1))
}

fn layers(model: &Model) -> Vec<u32> {
    units(model).iter().map(|unit| unit.layer).collect()
}

/// Two bits and their parity, with cell shares 0.4, 0.3, 0.2 and 0.1.
fn parity() -> Set {
    let cells = [([0.0, 0.0], 40), ([0.0, 1.0], 30), ([1.0, 0.0], 20), ([1.0, 1.0], 10)];
    let rows: Vec<[f32; 2]> = cells.into_iter().flat_map(|(bits, count)| vec![bits; count]).collect();
    raw(2, rows.concat(), rows.iter().map(|[a, b]| i32::from(a != b)).collect())
}

#[test]
fn parity_needs_doubles_above_the_stumps() {
    let set = parity();
    assert!(error_on(&set, &boost(&set, &stumps(1000))) >= 0.1 - 1e-9);
    for growth in [Growth::Strong, Growth::Competitive, Growth::Soft] {
        for rounds in [50, 1000] {
            assert_eq!(error_on(&set, &boost(&set, &grown(rounds, growth, |_| ()))), 0.0, "{growth:?}");
        }
    }
}

/// Worked by hand. The second bit errs on cells 10 and 11, so its edge is 0.4, and the cells' weights become
/// 2/7, 3/14, 1/3 and 1/6. The first bit then errs on 01 and 11, an edge of 5/21, which leaves 3/13, 9/32, 7/26
/// and 7/32. The best double of those two is their OR, which errs on 11 alone: an edge of 9/16.
#[test]
fn the_first_rounds_on_parity_have_the_edges_worked_by_hand() {
    let alphas =
        |model: &Model| units(model).iter().map(|unit| f64::from(unit.alpha).tanh()).collect::<Vec<_>>();
    let two_then_one = grown(3, Growth::Strong, |options| options.layer_size = Some(2));
    for recipe in [
        two_then_one,
        grown(3, Growth::Competitive, |options| options.warm_up = 2),
        grown(3, Growth::Soft, |options| options.warm_up = 2),
    ] {
        let model = boost(&parity(), &recipe);
        assert_eq!(layers(&model), [0, 0, 1]);
        assert!(
            alphas(&model)
                .iter()
                .zip([0.4, 5.0 / 21.0, 9.0 / 16.0])
                .all(|(found, edge)| (found - edge).abs() < 1e-6)
        );
    }
    // With the weights restarted, the OR errs on a share of 0.1.
    let model = boost(
        &parity(),
        &grown(3, Growth::Strong, |options| (options.layer_size, options.preprocessing) = (Some(2), true)),
    );
    assert!(alphas(&model).iter().zip([0.0, 0.0, 0.8]).all(|(found, edge)| (found - edge).abs() < 1e-6));
}

#[test]
fn strong_growth_fills_each_layer_in_turn() {
    let set = pictures(1, 400, 4);
    let model = boost(&set, &grown(60, Growth::Strong, |options| options.layers = Some(3)));
    assert_eq!(layers(&model), (0..60).map(|round| round / 20).collect::<Vec<_>>());
    assert!(reads_only_the_layer_below(&model));
    assert_eq!(units(&model)[..20], *units(&boost(&set, &stumps(20))));
    let full =
        grown(60, Growth::Strong, |options| (options.layers, options.layer_size) = (Some(2), Some(10)));
    assert_eq!(rounds_of(&boost(&set, &full)), 20);
}

#[test]
fn competitive_growth_takes_the_better_edge_after_its_warm_up() {
    let set = pictures(2, 400, 4);
    let flat = boost(&set, &stumps(100));
    let model = boost(
        &set,
        &grown(100, Growth::Competitive, |options| (options.warm_up, options.layers) = (20, Some(3))),
    );
    // Until an upper unit wins, the weights are those of plain stumps, and so is the stump that it must beat.
    let first = layers(&model).iter().position(|&layer| layer > 0).unwrap();
    assert_eq!(units(&model)[..first], units(&flat)[..first]);
    assert!(first >= 20 && units(&model)[first].alpha > units(&flat)[first].alpha);
    assert!(reads_only_the_layer_below(&model) && !layers(&model).is_sorted());
    assert_eq!(layers(&model).into_iter().max(), Some(2));
    assert!(layers(&boost(&set, &grown(20, Growth::Competitive, |_| ()))).contains(&1));
}

#[test]
fn soft_growth_and_degenerate_layers_read_across_layers() {
    let set = pictures(3, 400, 4);
    let soft = boost(&set, &grown(150, Growth::Soft, |_| ()));
    assert!(units(&soft).iter().all(|unit| drops(&soft, unit).into_iter().min().unwrap_or(1) == 1));
    for model in [soft, boost(&set, &grown(150, Growth::Strong, |options| options.degenerate = true))] {
        let upper = || units(&model).iter().filter(|unit| unit.layer > 1);
        assert!(upper().any(|unit| drops(&model, unit).contains(&(unit.layer + 1))), "none reads a feature");
        assert!(upper().any(|unit| drops(&model, unit).contains(&2)), "none skips a layer");
    }
}

#[test]
fn under_preprocessing_only_the_top_layer_votes() {
    let model = boost(
        &pictures(4, 400, 4),
        &grown(90, Growth::Strong, |options| (options.layers, options.preprocessing) = (Some(3), true)),
    );
    assert!(units(&model).iter().all(|unit| (unit.alpha > 0.0) == (unit.layer == 2)));
    assert_eq!(layers(&model).iter().filter(|&&layer| layer == 2).count(), 30);
}

#[test]
fn a_complete_network_reads_the_whole_layer_below() {
    let model = boost(
        &pictures(5, 400, 4),
        &grown(30, Growth::Strong, |options| (options.layers, options.complete) = (Some(3), true)),
    );
    assert!(reads_only_the_layer_below(&model));
    // A constant reads nothing, and nothing reads it.
    let sizes = |layer| {
        let own = units(&model).iter().filter(|unit| unit.layer == layer && !unit.terms.is_empty());
        own.map(|unit| unit.terms.len()).collect::<Vec<_>>()
    };
    for (layer, below) in [(0, 24), (1, sizes(0).len()), (2, sizes(1).len())] {
        assert!(sizes(layer).len() >= 8 && sizes(layer).iter().all(|&size| size == below), "{layer}");
    }
}

#[test]
fn replacement_keeps_the_size_and_lowers_the_loss() {
    let set = pictures(6, 400, 4);
    let loss = |model: &Model| {
        let row = |(scores, &label): (&Vec<f64>, &i32)| {
            let cell = |(class, score): (usize, &f64)| {
                if class == label as usize { (-score).exp() } else { score.exp() / 3.0 }
            };
            scores.iter().enumerate().map(cell).sum::<f64>()
        };
        plain::scores(model, 0, &set).iter().zip(&set.labels).map(row).sum::<f64>()
    };
    for (growth, count) in [(Growth::None, None), (Growth::Strong, Some(2)), (Growth::Competitive, Some(2))] {
        let fit = |rounds, replacement| {
            let sized = |options: &mut BoostOptions| {
                (options.growth, options.layers, options.layer_size) = (growth, count, Some(25));
                // Few candidates make some weak choices, which leaves something to swap out.
                (options.replacement, options.candidates) = (replacement, Some(8));
            };
            boost(&set, &options(rounds, &[Filter::Double], sized))
        };
        let (kept, swapped) = (fit(200, false), fit(200, true));
        assert_eq!(units(&swapped).len(), 25 * count.unwrap_or(1));
        assert!(units(&swapped).iter().all(|unit| unit.alpha > 0.0), "a unit that is read was swapped out");
        assert!(loss(&swapped) < loss(&kept) && rounds_of(&swapped) > rounds_of(&kept), "{growth:?}");
        let losses: Vec<f64> = (51..60).map(|rounds| loss(&fit(rounds, true))).collect();
        assert!(losses.is_sorted_by(|before, after| after <= before), "{losses:?}");
    }
}

fn columns(unit: &Unit) -> Vec<usize> {
    let mut columns: Vec<usize> = unit.terms.iter().map(|term| term.node.number(0)).collect();
    columns.sort_unstable();
    columns
}

#[test]
fn filters_follow_the_callers_geometry() {
    // Columns 0 to 11 lie on a line, the even ones first.
    let place = |column: usize| column % 2 * 6 + column / 2;
    let apart = |a: usize, b: usize| place(a).abs_diff(place(b)) as f32;
    let positions: Vec<f32> = (0..12).map(|column| place(column) as f32).collect();
    let distances: Vec<f32> = (0..144).map(|cell| apart(cell / 12, cell % 12)).collect();
    let set = blobs(7, 300, 12, 3, 3.0);
    for filter in [Filter::Double, Filter::Rectangular, Filter::Circular, Filter::Ellipsoidal] {
        let mut recipe = options(30, &[filter], |options| {
            (options.contrast, options.near) = (Contrast::Never, (filter == Filter::Double).then_some(1));
            options.coordinates = Some(Matrix::new(&positions, 1).unwrap());
        });
        let model = boost(&set, &recipe);
        assert!(units(&model).iter().any(|unit| unit.terms.len() > 1));
        for unit in units(&model).iter().filter(|unit| !unit.terms.is_empty()) {
            let places = || columns(unit).into_iter().map(place);
            assert_eq!(
                places().max().unwrap() - places().min().unwrap() + 1,
                unit.terms.len(),
                "{filter:?} has a gap"
            );
            assert!(unit.terms.iter().all(|term| term.weight > 0.0));
        }
        for custom in
            [CustomDistances::Matrix(Matrix::new(&distances, 12).unwrap()), CustomDistances::Callback(&apart)]
        {
            recipe.custom_distances = Some(custom);
            assert_eq!(units(&boost(&set, &recipe)), units(&model));
        }
    }
}

#[test]
fn generated_filters_do_not_depend_on_the_features_units() {
    let (set, recipe) = (pictures(8, 300, 3), options(30, &[], |_| ()));
    let mut scaled = set.clone();
    for (cell, value) in scaled.members[0].values.iter_mut().enumerate() {
        *value *= 2f32.powi(4 * (cell % 24) as i32 - 48);
    }
    let supports = |set| units(&boost(set, &recipe)).iter().map(columns).collect::<Vec<_>>();
    assert_eq!(supports(&set), supports(&scaled));
}
