//! What `auto` learns, on members whose faults are known.

use arcmix::*;

use super::{evaluate_with, fit_where, log_loss_ratio};
use crate::mixtures::centred_features;
use crate::support::data::{Random, Set, Values};
use crate::support::{context, largest_difference};

fn fit_and_evaluate(fit: &Set, test: &Set) -> Evaluation {
    test.evaluate(&mut context(), &fit.fit(&mut context(), &FitOptions::default()))
}

#[test]
fn a_class_with_no_fit_row_keeps_the_probability_that_the_average_gives_it() {
    let (context, (fit, test)) = (&mut context(), Set::synthetic(1, 3, 1000, 4).split(600));
    let model = fit.select((0..600).filter(|&row| fit.labels[row] != 2)).fit(context, &FitOptions::default());
    let members: Vec<_> = test.members.iter().map(Values::softmax).collect();
    let (mut rows, mut found) = (0, 0);
    for (row, ours) in test.predict(context, &model).chunks(4).enumerate() {
        let average: f32 = members.iter().map(|member| member.values[row * 4 + 2] / 3.0).sum();
        assert!((ours[2] - average).abs() < 1e-5);
        if test.labels[row] == 2 {
            (rows, found) = (rows + 1, found + usize::from(ours.iter().all(|&p| p <= ours[2])));
        }
    }
    assert!(found * 10 > rows * 7, "{found} of {rows}");
}

#[test]
fn too_few_rows_or_one_class_give_the_plain_average() {
    let (fit, test) = Set::synthetic(2, 3, 500, 4).split(300);
    for few in [fit.select(0..1), fit.select(0..9), fit.select((0..300).filter(|&row| fit.labels[row] == 1))]
    {
        assert!((log_loss_ratio(&fit_and_evaluate(&few, &test)) - 1.0).abs() < 1e-5);
    }
}

#[test]
fn it_undoes_overconfidence_and_underconfidence() {
    let set = Set::synthetic(3, 4, 4000, 5);
    let [low, plain, high] = [0.05, 1.0, 3.0].map(|factor| {
        let mut set = set.clone();
        set.members.iter_mut().flat_map(|member| &mut member.values).for_each(|logit| *logit *= factor);
        let (fit, test) = set.split(1500);
        fit_and_evaluate(&fit, &test).model
    });
    for scores in [&low, &plain, &high] {
        assert!(scores.log_loss < 1.08 * plain.log_loss && scores.calibration_error < 0.04, "{scores:?}");
    }
}

#[test]
fn it_reads_members_whose_columns_are_in_another_order() {
    let set = Set::synthetic(4, 3, 3500, 5);
    let mut turned = set.clone();
    turned
        .members
        .iter_mut()
        .flat_map(|member| member.values.chunks_mut(5))
        .for_each(|row| row.rotate_left(1));
    let [plain, turned] =
        [set, turned].map(|set| set.split(1500)).map(|(fit, test)| fit_and_evaluate(&fit, &test));
    assert!(turned.model.accuracy > plain.model.accuracy - 0.015, "{:?}", turned.model);
}

#[test]
fn each_kind_of_member_adds_to_the_others() {
    let mut set = Set::synthetic(5, 2, 3000, 6);
    set.members[1] = set.members[1].softmax();
    set.members.push(centred_features(&set.labels, 12, 1.3));
    let [all, fewer @ ..] = [vec![0, 1, 2], vec![0, 1], vec![0, 2], vec![2]].map(|members| {
        let (fit, test) = set.only(members).split(1000);
        fit_and_evaluate(&fit, &test).model.log_loss
    });
    assert!(fewer.iter().all(|&loss| all < loss), "{all} against {fewer:?}");
}

#[test]
fn logits_and_their_probabilities_give_the_same_answers() {
    let logits = Set::synthetic(6, 3, 900, 4);
    let probs = Set { members: logits.members.iter().map(Values::softmax).collect(), ..logits.clone() };
    let [logits, probs] = [logits, probs].map(|set| {
        let (context, (fit, test)) = (&mut context(), set.split(700));
        let model = fit.fit(context, &FitOptions::default());
        test.predict(context, &model)
    });
    assert!(largest_difference(&logits, &probs) < 1e-4);
}

#[test]
fn with_a_member_absent_it_beats_the_average_of_the_others() {
    let (context, (fit, test)) =
        (&mut context(), (Set::demo("fit").only(0..5), Set::demo("test").only(0..5)));
    let model = fit.fit(context, &FitOptions::default());
    for absent in 0..5 {
        let ratio = log_loss_ratio(&evaluate_with(context, &model, &test, |member| member != absent));
        assert!(ratio < 1.0, "without member {absent}: {ratio}");
        let alone = log_loss_ratio(&evaluate_with(context, &model, &test, |member| member == absent));
        assert!((alone - 1.0).abs() < 1e-5);
    }
}

#[test]
fn losing_a_useless_member_costs_little_and_losing_the_only_good_one_is_safe() {
    let (mut set, mut random) = (Set::synthetic(7, 1, 4000, 5), Random::new(8));
    set.members.extend((0..3).map(|_| Values::new(Kind::Logits, 5, random.normals(4000 * 5))));
    let (context, (fit, test)) = (&mut context(), set.split(2000));
    let model = fit.fit(context, &FitOptions::default());
    let [no_good, no_useless, all] =
        [0, 1, 4].map(|absent| evaluate_with(context, &model, &test, |at| at != absent));
    assert!(log_loss_ratio(&no_good) <= 1.0, "{}", log_loss_ratio(&no_good));
    assert!(no_useless.model.log_loss < 1.05 * all.model.log_loss, "{:?}", no_useless.model);
}

/// Members that are each the true logits plus their own noise, so that equal weights are best.
fn noisy_truth(seed: u64, members: usize, rows: usize, noise: f32) -> Set {
    let mut random = Random::new(seed);
    let truth =
        Values::new(Kind::Logits, 6, random.normals(rows * 6).iter().map(|value| 2.5 * value).collect());
    let draw = |p: &[f32]| {
        let mut left = random.uniform();
        p[..5]
            .iter()
            .take_while(|&p| {
                left -= p;
                left > 0.0
            })
            .count() as i32
    };
    let labels = truth.softmax().rows().map(draw).collect();
    let member = |_| Values {
        values: truth.values.iter().map(|logit| logit + noise * random.normal()).collect(),
        ..truth
    };
    Set { members: (0..members).map(member).collect(), labels }
}

#[test]
fn few_rows_cost_little_where_the_average_is_already_right() {
    for (members, noise, rows) in [(5, 0.3, 40), (5, 0.3, 150), (5, 0.3, 400), (50, 1.0, 150)] {
        let ratio = |seed| {
            let (fit, test) = noisy_truth(seed, members, rows + 2000, noise).split(rows);
            log_loss_ratio(&fit_and_evaluate(&fit, &test))
        };
        let mean = (0..5).map(ratio).sum::<f64>() / 5.0;
        println!("{members} members, {rows} rows: {mean:.3} times the average's log loss");
        assert!(mean <= 1.01);
    }
}

#[test]
fn fifty_members_of_one_recipe_do_not_overfit() {
    let (fit, test) = noisy_truth(1, 50, 3400, 4.0).split(400);
    let ratio = log_loss_ratio(&fit_and_evaluate(&fit, &test));
    assert!(ratio < 0.9, "{ratio}");
}

#[test]
fn a_fit_with_gaps_beats_the_average_and_never_reads_their_cells() {
    let (context, (fit, test)) =
        (&mut context(), (Set::demo("fit").only(0..5), Set::demo("test").only(0..5)));
    let is_present = |row: usize, member: usize| row % 7 != member;
    let mut spoilt = fit.clone();
    for (index, member) in spoilt.members.iter_mut().enumerate() {
        member.values.chunks_mut(member.columns).skip(index).step_by(7).for_each(|row| row.fill(f32::NAN));
    }
    let [gaps, spoilt] = [&fit, &spoilt].map(|fit| fit_where(fit, &FitOptions::default(), is_present));
    assert_eq!(gaps.fingerprint(), spoilt.fingerprint());
    let ratio = log_loss_ratio(&test.evaluate(context, &gaps));
    assert!(ratio < 0.97, "{ratio}");
}

/// The mean over draws of the estimate's accuracy and log loss, each less that on new rows.
fn error_of_estimate(draw: impl Fn(u64) -> (Set, Set)) -> (f64, f64) {
    const DRAWS: u64 = 12;
    (0..DRAWS).map(draw).fold((0.0, 0.0), |(accuracy, log_loss), (fit, test)| {
        let model = fit.fit(&mut context(), &FitOptions::default());
        let (estimate, found) =
            (model.description().estimate.unwrap(), test.evaluate(&mut context(), &model).model);
        assert_eq!(estimate.basis, EstimateBasis::HeldOut);
        (
            accuracy + (estimate.accuracy - found.accuracy) / DRAWS as f64,
            log_loss + (estimate.log_loss / found.log_loss - 1.0) / DRAWS as f64,
        )
    })
}

#[test]
fn the_estimate_is_what_new_rows_score() {
    let (accuracy, log_loss) = error_of_estimate(|seed| Set::synthetic(seed, 12, 1300, 8).split(300));
    assert!(accuracy.abs() < 0.02 && log_loss.abs() < 0.08, "{accuracy}, {log_loss}");
}

#[test]
fn the_estimate_finds_no_skill_in_noise() {
    for (kind, columns, members) in [(Kind::Logits, 5, 30), (Kind::Features, 200, 3)] {
        let (accuracy, log_loss) = error_of_estimate(|seed| {
            let mut random = Random::new(seed);
            let labels = (0..600).map(|_| random.below(5) as i32).collect();
            let members = (0..members).map(|_| Values::new(kind, columns, random.normals(600 * columns)));
            Set { members: members.collect(), labels }.split(200)
        });
        assert!(accuracy.abs() < 0.03 && log_loss.abs() < 0.02, "{kind:?}: {accuracy}, {log_loss}");
    }
}
