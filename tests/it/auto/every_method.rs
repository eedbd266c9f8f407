//! The member budget and novelty, for each of the three methods.

use arcmix::*;

use super::{METHODS, auroc, evaluate_with, novelty, with_budget};
use crate::mixtures::{centred_features, mixed_members};
use crate::support::context;
use crate::support::data::{Random, Set, Values};

fn used(model: &Model) -> Vec<usize> {
    let members = &model.description().members;
    (0..members.len()).filter(|&member| members[member].used).collect()
}

#[test]
fn a_budget_takes_members_that_add_to_each_other_and_never_reads_the_rest() {
    let (mut set, mut random) = (Set::synthetic(1, 1, 1500, 4), Random::new(2));
    let (good, mut noise) = (set.members[0].clone(), || Values::new(Kind::Logits, 4, random.normals(6000)));
    set.members = vec![noise(), good.clone(), good, noise(), centred_features(&set.labels, 10, 1.2)];
    let (context, (fit, test)) = (&mut context(), set.split(1000));
    for method in METHODS {
        let model = fit.fit(context, &with_budget(method, 2));
        assert_eq!(used(&model), [1, 4], "{method:?}");
        let weights: Vec<f64> = model.description().members.iter().map(|member| member.weight).collect();
        assert!((weights[1] + weights[4] - 1.0).abs() < 1e-9 && weights[0] + weights[2] + weights[3] == 0.0);

        let without = evaluate_with(context, &model, &test, |member| [1, 4].contains(&member));
        assert_eq!(without.model, test.evaluate(context, &model).model);
        let on_those = fit.only([1, 4]).fit(context, &FitOptions::new(method));
        assert_eq!(test.predict(context, &model), test.only([1, 4]).predict(context, &on_those));

        assert_eq!(used(&fit.fit(context, &with_budget(method, 1))).len(), 1);
        let [ample, none] =
            [with_budget(method, 9), FitOptions::new(method)].map(|all| fit.fit(context, &all));
        assert_eq!(ample.fingerprint(), none.fingerprint());
    }
}

#[test]
fn novelty_is_uniform_on_rows_like_the_fit_rows_and_near_one_on_others() {
    let (context, (fit, test), mut random) =
        (&mut context(), mixed_members(2500, 8).split(1000), Random::new(3));
    let mut unrelated = test.clone();
    unrelated.members.iter_mut().for_each(|member| *member = member.select(&random.permutation(1500)));
    for method in METHODS {
        let model = fit.fit(context, &FitOptions::new(method));
        let usual = novelty(context, &model, &test);
        for share in [0.1, 0.5, 0.9] {
            let under = usual.iter().filter(|&&novelty| novelty < share).count() as f32 / 1500.0;
            assert!((under - share).abs() < 0.06, "{method:?}: {under} of the rows are under {share}");
        }
        let both = [usual, novelty(context, &model, &unrelated)].concat();
        assert!(auroc(&both, |row| row >= 1500) > 0.85, "{method:?}");
    }
}

#[test]
fn novelty_leaves_each_fit_row_out_of_its_small_class() {
    let labels: Vec<i32> = (0..1200).map(|row| row % 60).collect();
    let mut set = Set { members: vec![centred_features(&labels, 40, 0.3)], labels };
    let scores = (0..1200 * 60).map(|cell| if cell / 60 % 60 == cell % 60 { 9.0 } else { 0.0 });
    let logits = scores.zip(Random::new(4).normals(1200 * 60)).map(|(score, noise)| score + noise);
    set.members.push(Values::new(Kind::Logits, 60, logits.collect()));
    let (context, (fit, test)) = (&mut context(), set.split(240));
    let model = fit.fit(context, &FitOptions::default());
    let mean = novelty(context, &model, &test).iter().sum::<f32>() / test.rows() as f32;
    assert!((mean - 0.5).abs() < 0.15, "{mean}");
}

#[test]
fn a_gaussian_model_holds_no_fit_row() {
    let fit = mixed_members(2000, 4);
    let bytes = fit.fit(&mut context(), &FitOptions::new(Method::Gaussian)).to_bytes().unwrap();
    for (name, array) in safetensors::SafeTensors::deserialize(&bytes).unwrap().iter() {
        assert!(array.shape().len() < 2 || array.shape()[0] == 4, "{name} has more than a row per class");
    }
}
