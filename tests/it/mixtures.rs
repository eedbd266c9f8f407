//! `gaussian` and `kde` against the reference.

use arcmix::*;

use crate::reference::{self, assert_log_density, assert_probabilities};
use crate::support::data::{ENSEMBLES, Random, Set, Values};
use crate::support::{context, every_instruction_set, largest_difference};

const MIXTURES: [Method; 2] = [Method::Gaussian, Method::Kde];

fn alphas(model: &Model) -> Vec<f64> {
    model.description().members.iter().map(|member| member.weight).collect()
}

/// Holds every output to the contract, in one batch and in short ones, on every instruction set.
fn check_contracts(fit: &Set, test: &Set, is_present: impl Fn(usize, usize) -> bool + Copy) {
    let members = fit.members.len();
    let mask = |rows: usize| {
        (0..rows * members)
            .map(|cell| u8::from(is_present(cell / members, cell % members)))
            .collect::<Vec<_>>()
    };
    let (fit_members, fit_mask, test_mask) = (fit.fit_members(), mask(fit.rows()), mask(test.rows()));
    let mut data = FitData::new(&fit_members, &fit.labels);
    data.present = Some(&fit_mask);
    for method in MIXTURES {
        let exact = reference::Mixture::fit(method, fit, is_present);
        let (densities, classes) = (exact.log_densities(test, false), exact.prior.len());
        for mut context in every_instruction_set() {
            let model = Model::fit(&mut context, &data, &FitOptions::new(method), None).unwrap();
            let short = (1..=18).map(|rows| rows * 2..rows * 3).filter(|rows| rows.end <= test.rows());
            for rows in short.chain(std::iter::once(0..test.rows())) {
                let part = test.select(rows.clone());
                let matrices = part.matrices();
                let batch = Batch::new(rows.len(), &matrices)
                    .present(&test_mask[rows.start * members..rows.end * members]);
                let [mut alone, mut beside, mut mixed, mut each] =
                    [1, 1, 1, members].map(|per| vec![f32::NAN; rows.len() * classes * per]);
                let mut labels = vec![-1; rows.len()];
                // Probabilities alone let a KDE skip more.
                model
                    .predict(
                        &mut context,
                        &batch,
                        Outputs::new().probabilities(&mut alone).labels(&mut labels),
                    )
                    .unwrap();
                let outputs = Outputs::new()
                    .probabilities(&mut beside)
                    .log_densities(&mut mixed)
                    .member_log_densities(&mut each);
                model.predict(&mut context, &batch, outputs).unwrap();

                for (index, row) in rows.enumerate() {
                    let (what, cells) =
                        ((method, context.instruction_set(), row), index * classes..(index + 1) * classes);
                    let weights: Vec<f64> = alphas(&model)
                        .iter()
                        .enumerate()
                        .map(|(member, alpha)| alpha * f64::from(is_present(row, member)))
                        .collect();
                    let is_answered = weights.iter().any(|&alpha| alpha > 0.0);
                    let prior = || exact.prior.iter().map(|share| share.ln()).collect();
                    let expected = if is_answered {
                        reference::mix(&densities[row], &weights, &exact.prior)
                    } else {
                        prior()
                    };
                    assert_probabilities(&alone[cells.clone()], &expected, what);
                    assert_probabilities(&beside[cells.clone()], &expected, what);
                    let top = alone[cells.clone()].iter().copied().fold(0.0, f32::max);
                    assert_eq!(
                        Some(labels[index] as usize),
                        alone[cells.clone()].iter().position(|&p| p == top)
                    );
                    for (member, class) in
                        (0..members).flat_map(|member| (0..classes).map(move |class| (member, class)))
                    {
                        let ours = each[(index * members + member) * classes + class];
                        match weights[member] > 0.0 {
                            true => {
                                assert_log_density(ours, densities[row][member][class], (what, member, class))
                            }
                            false => assert!(ours.is_nan()),
                        }
                    }
                    for (&ours, &expected) in mixed[cells].iter().zip(&expected) {
                        if is_answered {
                            assert_log_density(ours, expected, what)
                        } else {
                            assert!(ours.is_nan())
                        }
                    }
                }
            }
        }
    }
}

/// Features around a line per class, with either sign and any scale.
pub fn centred_features(labels: &[i32], columns: usize, noise: f32) -> Values {
    let (centres, mut random) =
        (Random::new(columns as u64).normals(100 * columns), Random::new(labels.len() as u64));
    let mut row = |&label: &i32| {
        let scale = random.normal();
        centres[label as usize * columns..][..columns]
            .iter()
            .map(|centre| scale * (centre + noise * random.normal()))
            .collect::<Vec<_>>()
    };
    Values::new(Kind::Features, columns, labels.iter().flat_map(&mut row).collect())
}

pub fn mixed_members(rows: usize, classes: usize) -> Set {
    let mut set = Set::synthetic(1, 3, rows, classes);
    set.members[1] = set.members[1].softmax();
    set.members.extend([centred_features(&set.labels, 5, 0.7), centred_features(&set.labels, 33, 1.5)]);
    set
}

#[test]
fn contracts_hold_on_real_logits() {
    check_contracts(&Set::demo("fit").only(0..4), &Set::demo("test").only(0..4).select(0..200), |_, _| true);
}

#[test]
fn contracts_hold_on_mixed_members_with_small_and_large_classes() {
    for (fit_rows, classes) in [(900, 2), (1100, 3), (300, 17)] {
        let (fit, test) = mixed_members(fit_rows + 100, classes).split(fit_rows);
        check_contracts(&fit, &test, |_, _| true);
    }
}

#[test]
fn contracts_hold_with_absent_members() {
    let (fit, test) = mixed_members(1000, 3).split(900);
    // Member 1 never sees class 2, and some rows have no member at all.
    check_contracts(&fit, &test, |row, member| {
        row % 13 != 5 && (row + member) % 4 != 0 && (member, fit.labels[row]) != (1, 2)
    });
}

#[test]
fn contracts_hold_on_narrow_classes_and_binary_scores() {
    let (labels, mut random): (Vec<i32>, _) = ((0..700).map(|row| row % 2).collect(), Random::new(2));
    let mut scores = |kind, centres: [f32; 2], spread: f32| {
        Values::new(
            kind,
            1,
            labels.iter().map(|&label| centres[label as usize] + spread * random.normal()).collect(),
        )
    };
    for member in [
        scores(Kind::Logits, [-16.0, 16.0], 2.0),
        scores(Kind::Probs, [0.3, 0.304], 0.001),
        scores(Kind::Logits, [1.0, 1.03], 0.006),
    ] {
        let (fit, test) = Set { members: vec![member], labels: labels.clone() }.split(500);
        check_contracts(&fit, &test, |_, _| true);
    }
}

#[test]
#[ignore = "needs the reference data"]
fn contracts_hold_on_each_member_of_covidx() {
    let (fit, test) = (Set::reference("covidx_22cnn", "fit"), Set::reference("covidx_22cnn", "test"));
    (0..22).for_each(|member| check_contracts(&fit.only([member]), &test.only([member]), |_, _| true));
}

#[test]
#[ignore = "needs the reference data"]
fn contracts_hold_on_every_reference_set() {
    for name in ENSEMBLES.into_iter().chain(["mnist_3features"]) {
        let [fit, test] = ["fit", "test"].map(|part| Set::reference(name, part).only(0..2));
        let rows = if name == "mnist_3features" { 400 } else { 2500 };
        check_contracts(&fit.select(0..rows.min(fit.rows())), &test.select(0..200), |_, _| true);
    }
}

/// Descends from equal weights for far longer than a fit does, with steps that never raise the loss.
fn far_longer_run(densities: &reference::LogDensities, labels: &[i32], prior: &[f64]) -> f64 {
    let with_prior = densities
        .iter()
        .flatten()
        .flat_map(|member| member.iter().zip(prior).map(|(log, share)| (log + share.ln()) as f32));
    let (context, members) = (&mut context(), densities[0].len());
    let problem =
        WeightLoss::new(context, &with_prior.collect::<Vec<_>>(), labels, members, prior.len()).unwrap();
    let (mut w, mut gradient, mut step) = (reference::unit(vec![1.0; members]), vec![0.0; members], 1.0);
    let (mut loss, mut next, mut next_gradient) =
        (problem.evaluate(context, &w, &mut gradient).unwrap(), w.clone(), w.clone());
    for _ in 0..20_000 {
        riemannian_step(&w, &gradient, step, &mut next).unwrap();
        let next_loss = problem.evaluate(context, &next, &mut next_gradient).unwrap();
        if next_loss <= loss {
            (loss, step) = (next_loss, (step * 2.0).min(1e6));
            w.clone_from(&next);
            gradient.clone_from(&next_gradient);
        } else {
            step /= 2.0;
        }
    }
    reference::weight_loss(densities, labels, &w.iter().map(|w| w * w).collect::<Vec<_>>(), prior)
}

fn check_descent(name: &str, fit: &Set) {
    for method in MIXTURES {
        let exact = reference::Mixture::fit(method, fit, |_, _| true);
        let densities = exact.log_densities(fit, true);
        let model = fit.fit(&mut context(), &FitOptions::new(method));
        let (descent, least) =
            (model.description().descent.unwrap(), far_longer_run(&densities, &fit.labels, &exact.prior));
        let at_our_weights = reference::weight_loss(&densities, &fit.labels, &alphas(&model), &exact.prior);
        println!(
            "{name}, {method:?}: reported {}, at its weights {at_our_weights}, a far longer run {least}",
            descent.loss
        );
        let tolerance = (0.002 * least).max(1e-5);
        assert!(
            descent.converged
                && (descent.loss - at_our_weights).abs() <= tolerance
                && at_our_weights <= least + tolerance
        );
        assert!(alphas(&model).iter().all(|&alpha| alpha == 0.0 || alpha >= 1e-4));
        assert!((alphas(&model).iter().sum::<f64>() - 1.0).abs() < 1e-12);
    }
}

#[test]
fn the_descent_reaches_what_a_far_longer_run_does() {
    check_descent("demo", &Set::demo("fit").select(0..500));
    check_descent("mixed", &mixed_members(700, 2));
}

#[test]
#[ignore = "needs the reference data"]
fn the_descent_reaches_what_a_far_longer_run_does_on_every_reference_set() {
    for name in ENSEMBLES {
        let fit = Set::reference(name, "fit");
        check_descent(name, &fit.select(0..fit.rows().min(1200)));
    }
}

#[test]
fn the_options_of_the_mixtures_take_effect() {
    let (context, all) = (&mut context(), Set::synthetic(3, 4, 900, 3));
    let fit = all.select((0..all.rows()).filter(|&row| all.labels[row] != 0 || row % 5 == 0));
    let with = |context: &mut Context, change: fn(&mut FitOptions)| {
        let mut options = FitOptions::new(Method::Gaussian);
        change(&mut options);
        fit.fit(context, &options)
    };
    let (default, descent) = (with(context, |_| ()), |model: &Model| model.description().descent.unwrap());

    let fixed = descent(&with(context, |options| options.fixed_step = Some(2.0)));
    assert!(fixed.converged && (fixed.loss / descent(&default).loss - 1.0).abs() < 0.002);
    let cut = descent(&with(context, |options| options.max_steps = Some(2)));
    assert!(!cut.converged && cut.steps == 2 && cut.loss > descent(&default).loss);

    let incremental = with(context, |options| options.mean_estimator = MeanEstimator::Incremental);
    let difference = largest_difference(&fit.predict(context, &default), &fit.predict(context, &incremental));
    assert!(difference > 0.0 && difference < 0.1, "{difference}");

    let equal = with(context, |options| options.equal_priors = true);
    let densities = reference::Mixture::fit(Method::Gaussian, &fit, |_, _| true).log_densities(&fit, false);
    for (ours, row) in fit.predict(context, &equal).chunks(3).zip(&densities) {
        assert_probabilities(ours, &reference::mix(row, &alphas(&equal), &[1.0 / 3.0; 3]), "equal priors");
    }
}

#[test]
fn centred_features_do_not_depend_on_the_order_or_signs_of_the_fit_rows() {
    let labels: Vec<i32> = (0..1500).map(|row| row % 4).collect();
    let members =
        [(3, 1.0), (20, 3.0), (90, 8.0)].map(|(columns, noise)| centred_features(&labels, columns, noise));
    let (fit, test) = Set { members: members.into(), labels }.split(1200);
    let mut shuffled = fit.select(Random::new(5).permutation(fit.rows()));
    for member in &mut shuffled.members {
        member.values.chunks_mut(member.columns).step_by(2).flatten().for_each(|value| *value = -*value);
    }
    let context = &mut context();
    for method in MIXTURES {
        let [before, after] = [&fit, &shuffled].map(|fit| fit.fit(context, &FitOptions::new(method)));
        let difference = largest_difference(&test.predict(context, &before), &test.predict(context, &after));
        assert!(difference <= 1e-4, "{method:?}: {difference}");
    }
}
