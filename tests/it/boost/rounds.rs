//! The loop itself: each round against the reference, weights, calibration, early stopping and bagging.

use arcmix::{BoostOptions, Calibration, Context, ErrorKind, Filter, FitData, FitOptions, Kind, Model, Node};

use super::plain::{self, Weights};
use super::{blobs, boost, error_on, options, pictures, raw, recipes, rounds_of, stumps, try_boost};
use crate::support::data::{Random, Set, Values};
use crate::support::{context, every_instruction_set, largest_difference};

fn size(correlations: &[f64]) -> f64 {
    correlations.iter().map(|sum| sum.abs()).sum()
}

/// Uneven weights leave no two stumps with the same edge.
fn uneven_weights(rows: usize) -> Vec<f32> {
    let mut random = Random::new(9);
    (0..rows).map(|_| 0.5 + random.uniform()).collect()
}

#[test]
fn each_stump_is_that_of_the_plain_reference() {
    // The last has more rows than one block of the histogram's lists, and few distinct values.
    for (rows, classes, rounds) in
        [(60, 2, 30), (60, 3, 40), (62, 7, 40), (64, 10, 40), (61, 21, 40), (9000, 9, 8)]
    {
        let mut set = blobs(1, rows, 5, classes, 2.0);
        if rows > 64 {
            set.members[0].values.iter_mut().for_each(|value| *value = value.round().max(0.0));
        }
        let (row_weights, candidates) = (uneven_weights(rows), plain::every_stump(&set));
        let options = options(rounds, &[Filter::Single], |options| options.row_weights = Some(&row_weights));
        for mut context in every_instruction_set() {
            let model = try_boost(&mut context, &set, &options).unwrap();
            let (mut weights, mut bound) = (Weights::new(&set.labels, classes, &row_weights), 1.0);
            assert_eq!(model.units(0).unwrap().len(), rounds);
            for (round, unit) in model.units(0).unwrap().iter().enumerate() {
                let judge =
                    |&stump| (stump, weights.correlations(|row| plain::stump_output(&set, stump, row)));
                let (stump, sums) =
                    candidates.iter().map(judge).max_by(|a, b| size(&a.1).total_cmp(&size(&b.1))).unwrap();
                let (edge, alpha) = weights
                    .add(1.0, |row, class| sums[class].signum() * plain::stump_output(&set, stump, row));
                let votes = sums.iter().map(|sum| sum.signum() as i8);

                let nodes: Vec<Node> = unit.terms.iter().map(|term| term.node).collect();
                assert_eq!(
                    nodes,
                    Vec::from_iter(stump.0.map(|feature| Node::Feature(feature as u32))),
                    "{round}"
                );
                assert_eq!(unit.threshold, stump.1 as f32);
                assert_eq!(unit.votes, votes.clone().map(|vote| -vote).chain(votes).collect::<Vec<_>>());
                assert!((f64::from(unit.alpha) - alpha).abs() < 1e-5, "{} is not {alpha}", unit.alpha);

                bound *= (1.0 - edge * edge).sqrt();
                let scores = plain::scores(&model.first_rounds(round + 1).unwrap(), 0, &set);
                assert!(Weights::new(&set.labels, classes, &row_weights).error(&scores) < bound);
            }
        }
    }
}

#[test]
fn a_sampled_search_confirms_its_choice_on_every_row() {
    // With as many features as finalists, the sample decides nothing.
    let (set, row_weights) = (blobs(1, 600, 8, 5, 2.0), uneven_weights(600));
    let fit = |search_rows| {
        let recipe = options(30, &[Filter::Single], |options| {
            (options.search_rows, options.row_weights) = (search_rows, Some(&row_weights[..]))
        });
        boost(&set, &recipe)
    };
    assert_eq!(fit(Some(20)).units(0).unwrap(), fit(None).units(0).unwrap());

    let set = blobs(2, 4000, 100, 5, 4.0);
    let edges = |search_rows| {
        let model = boost(&set, &options(50, &[Filter::Single], |options| options.search_rows = search_rows));
        model.units(0).unwrap().iter().map(|unit| unit.alpha.tanh()).sum::<f32>()
    };
    assert!(edges(Some(1000)) > 0.97 * edges(None));
}

#[test]
fn each_split_of_a_tree_adds_the_most_to_its_edge() {
    for classes in [3, 18] {
        let (set, row_weights) = (blobs(2, 64, 4, classes, 2.0), uneven_weights(64));
        let trees = options(6, &[Filter::Single], |options| {
            (options.leaves, options.row_weights) = (Some(5), Some(&row_weights[..]))
        });
        let (model, candidates) = (boost(&set, &trees), plain::every_stump(&set));
        let (units, mut weights) =
            (model.units(0).unwrap(), Weights::new(&set.labels, classes, &row_weights));
        let sides: Vec<_> = set.members[0].rows().map(|row| plain::sides(&model, units, row)).collect();
        for round in 0..6 {
            let splits: Vec<usize> = (0..units.len()).filter(|&unit| units[unit].round == round).collect();
            assert_eq!(splits.len(), 4);
            // A row's leaf is the last of these splits that it reaches, and its side of that.
            let leaf = |row: usize, splits: &[usize]| {
                splits.iter().rev().find_map(|&unit| Some((unit, sides[row][unit]?)))
            };
            let edge_of =
                |is_in: &dyn Fn(usize) -> bool| size(&weights.correlations(|row| f64::from(is_in(row))));
            let gain = |is_in: &dyn Fn(usize) -> bool, is_above: &dyn Fn(usize) -> bool| {
                edge_of(&|row| is_in(row) && is_above(row)) + edge_of(&|row| is_in(row) && !is_above(row))
                    - edge_of(is_in)
            };
            for (made, &unit) in splits.iter().enumerate().skip(1) {
                let mut best: f64 = 0.0;
                for (&parent, side) in
                    splits[..made].iter().flat_map(|parent| [(parent, false), (parent, true)])
                {
                    for &stump in &candidates {
                        let is_in = |row| leaf(row, &splits[..made]) == Some((parent, side));
                        best = best.max(gain(&is_in, &|row| plain::stump_output(&set, stump, row) > 0.0));
                    }
                }
                let chosen = gain(&|row| sides[row][unit].is_some(), &|row| sides[row][unit] == Some(true));
                assert!(chosen > best - 1e-6, "{chosen} is less than {best}");
            }
            weights.add(1.0, |row, class| {
                splits.iter().map(|&unit| plain::vote(&units[unit], sides[row][unit], class)).sum()
            });
        }
    }
}

/// Whatever the search found, votes and α follow from one weight matrix. Under preprocessing that starts with
/// the first unit that votes.
#[test]
fn every_recipe_takes_the_votes_and_alpha_of_adaboost() {
    let set = pictures(3, 500, 5);
    for mut recipe in recipes() {
        recipe.rate = Some(0.8);
        let model = boost(&set, &recipe);
        let (units, mut weights) = (model.units(0).unwrap(), Weights::new(&set.labels, 5, &[1.0; 500]));
        let sides: Vec<_> = set.members[0].rows().map(|row| plain::sides(&model, units, row)).collect();
        let voters: Vec<usize> = (0..units.len()).filter(|&unit| units[unit].alpha > 0.0).collect();
        assert!(voters.len() >= 12, "{recipe:?}");
        for round in voters.chunk_by(|&a, &b| units[a].round == units[b].round) {
            let h = |row: usize, class| {
                round.iter().map(|&unit| plain::vote(&units[unit], sides[row][unit], class)).sum()
            };
            for class in 0..5 {
                assert!(weights.correlations(|row| h(row, class))[class] > -1e-6, "{recipe:?}");
            }
            let alpha = weights.add(0.8, h).1;
            assert!(
                round.iter().all(|&unit| (f64::from(units[unit].alpha) - alpha).abs() < 1e-4),
                "{recipe:?}"
            );
        }
    }
}

#[test]
fn a_perceptron_finds_a_slanted_boundary_that_stumps_only_approach() {
    let draw = |seed| {
        let values = Random::new(seed).normals(1000 * 10);
        let side = |row: &[f32]| i32::from(row[..5].iter().sum::<f32>() > row[5..].iter().sum::<f32>() + 1.0);
        raw(10, values.clone(), values.chunks(10).map(side).collect())
    };
    assert!(error_on(&draw(2), &boost(&draw(1), &options(1, &[Filter::Free], |_| ()))) < 0.04);
    assert!(error_on(&draw(2), &boost(&draw(1), &stumps(20))) > 0.1);
}

#[test]
fn fits_are_the_same_bits_at_any_thread_count_and_follow_the_seed() {
    let set = pictures(4, 4500, 6);
    for mut recipe in recipes() {
        (recipe.rounds, recipe.calibration) = (Some(10), Calibration::Temperature);
        let fit = |threads, recipe: &BoostOptions| {
            try_boost(&mut Context::new(threads).unwrap(), &set, recipe).unwrap().fingerprint()
        };
        let alone = fit(1, &recipe);
        assert_eq!([fit(2, &recipe), fit(5, &recipe)], [alone; 2], "{recipe:?}");
        recipe.seed = 1;
        assert_ne!(fit(1, &recipe), alone);
    }
}

#[test]
fn a_row_weight_counts_as_that_many_rows() {
    let set = blobs(5, 60, 4, 3, 2.0);
    let counts: Vec<usize> = (0..60).map(|row| 1 + row * row % 7).collect();
    let weights: Vec<f32> = counts.iter().map(|&count| count as f32 * 1e30).collect();
    let weighted =
        boost(&set, &options(15, &[Filter::Single], |options| options.row_weights = Some(&weights)));
    let repeated = boost(&set.select((0..60).flat_map(|row| vec![row; counts[row]])), &stumps(15));
    let [weighted, repeated] = [weighted, repeated].map(|model| set.predict(&mut context(), &model));
    assert!(largest_difference(&weighted, &repeated) < 1e-4);
}

fn log_loss(set: &Set, model: &Model) -> f64 {
    set.evaluate(&mut context(), model).model.log_loss
}

#[test]
fn the_side_fit_calibrates_the_same_units() {
    let (fit, test) = (pictures(6, 3000, 4), pictures(7, 4000, 4));
    let mut recipe = options(150, &[], |_| ());
    let plain = boost(&fit, &recipe);
    recipe.calibration = Calibration::Temperature;
    let calibrated = boost(&fit, &recipe);
    assert_eq!(plain.units(0).unwrap(), calibrated.units(0).unwrap());
    assert!(log_loss(&test, &calibrated) < 0.9 * log_loss(&test, &plain));
    let (scores, estimate) =
        (test.evaluate(&mut context(), &calibrated).model, calibrated.description().estimate.unwrap());
    assert!(scores.calibration_error < 0.04, "{scores:?}");
    assert!((estimate.accuracy - scores.accuracy).abs() < 0.06 && plain.description().estimate.is_none());
}

#[test]
fn early_stopping_ends_a_fit_that_overfits() {
    let (fit, test) = (blobs(8, 2000, 3, 2, 2.0), blobs(9, 4000, 3, 2, 2.0));
    let mut recipe = BoostOptions::new(600, &[Filter::Single]);
    recipe.leaves = Some(4);
    let whole = boost(&fit, &recipe);
    recipe.patience = Some(30);
    let stopped = boost(&fit, &recipe);
    assert!(rounds_of(&whole) == 600 && rounds_of(&stopped) < 100, "{}", rounds_of(&stopped));
    assert!(log_loss(&test, &stopped) < log_loss(&test, &whole));
}

/// The copies' probabilities, as members.
fn outputs_of_copies(model: &Model, set: &Set) -> Set {
    let (classes, copies) =
        (model.description().classes, model.description().boosting.as_ref().unwrap().copies);
    let member = |copy| {
        Values::new(Kind::Probs, classes, set.predict(&mut context(), &model.bagged_copy(copy).unwrap()))
    };
    Set { members: (0..copies).map(member).collect(), labels: set.labels.clone() }
}

/// The test errors of the mean copy, of the bagged model, and of `auto` fitted on the held-out rows.
pub fn bagging_errors(model: &Model, held_out: &Set, test: &Set) -> [f64; 3] {
    let combined = outputs_of_copies(model, held_out).fit(&mut context(), &FitOptions::default());
    let scored = outputs_of_copies(model, test).evaluate(&mut context(), &combined);
    let mean_copy = scored.members.iter().flatten().map(|scores| 1.0 - scores.accuracy).sum::<f64>();
    [mean_copy / scored.members.len() as f64, error_on(test, model), 1.0 - scored.model.accuracy]
}

#[test]
fn bagged_copies_differ_and_their_combinations_beat_them() {
    let mut recipe = BoostOptions::new(30, &[Filter::Single]);
    (recipe.bags, recipe.leaves) = (Some(6), Some(4));
    let (model, test) = (boost(&pictures(10, 600, 4), &recipe), pictures(12, 3000, 4));
    assert_ne!(model.units(0).unwrap(), model.units(1).unwrap());
    let [mean_copy, bagged, combined] = bagging_errors(&model, &pictures(11, 600, 4), &test);
    assert!(bagged < mean_copy - 0.03 && combined < mean_copy - 0.03, "{mean_copy} {bagged} {combined}");

    let copies: Vec<_> = (0..6).map(|copy| plain::probabilities(&model, copy, &test)).collect();
    let mean: Vec<f32> =
        (0..3000 * 4).map(|cell| copies.iter().map(|copy| copy[cell]).sum::<f32>() / 6.0).collect();
    assert!(largest_difference(&test.predict(&mut context(), &model), &mean) < 1e-4);
}

#[test]
fn progress_hears_both_fits_and_can_cancel() {
    let (set, mut stages) = (pictures(13, 200, 3), Vec::new());
    let mut listen = |stage: &str, fraction: f64| {
        stages.push(stage.to_owned());
        stage != "boosting" || fraction < 0.5
    };
    let (members, recipe) = (set.fit_members(), BoostOptions::new(20, &[Filter::Single]));
    let result =
        Model::boost(&mut context(), &FitData::new(&members, &set.labels), &recipe, Some(&mut listen));
    assert_eq!(result.unwrap_err().kind(), ErrorKind::Cancelled);
    stages.dedup();
    assert_eq!(stages, ["reading", "side fit", "boosting"]);
}
