//! Classes with no spread or no rows, and rows far from every class.

use arcmix::ffi::*;
use arcmix::{Kind, Method};

use super::{answer, assert_fails, checked_answers};
use crate::mixtures::centred_features;
use crate::support::METHODS;
use crate::support::c_api::C;
use crate::support::data::{Random, Set, Values};

fn scores_and_features(rows: usize) -> Set {
    let mut set = Set::synthetic(1, 2, rows, 3);
    set.members.push(centred_features(&set.labels, 7, 0.8));
    set
}

#[test]
fn a_class_of_equal_rows_or_of_one_row_gets_the_least_width() {
    let (c, set) = (C::new(0), scores_and_features(300));
    let others = || (0..240).filter(|&row| set.labels[row] != 2);
    let test = set.select([2].into_iter().chain(240..300));
    for (method, copies) in METHODS.into_iter().flat_map(|method| [(method, 1), (method, 40)]) {
        let fit = set.select(others().chain(std::iter::repeat_n(2, copies)));
        // The reference floors σ and the bandwidth at 1e-3.
        let (answers, _) = checked_answers(&c, method, &fit, &test);
        if method != Method::Auto || copies > 1 {
            assert_eq!(answers.labels[0], 2, "{method:?}, {copies} rows");
        }
    }
}

#[test]
fn a_fit_of_one_row_per_class_or_of_equal_rows_gives_probabilities() {
    let (c, set) = (C::new(0), scores_and_features(30));
    let equal = Set { labels: (0..60).map(|row| row % 3).collect(), ..set.select([0; 60]) };
    for method in METHODS {
        checked_answers(&c, method, &set.select(0..3), &set);
        checked_answers(&c, method, &equal, &set);
    }
}

#[test]
fn a_row_whose_densities_all_underflow_goes_to_the_nearest_class() {
    let (c, mut random) = (C::new(0), Random::new(2));
    let labels: Vec<i32> = (0..300).map(|row| row % 3).collect();
    let cells =
        (0..900).map(|cell| if cell % 3 == cell / 3 % 3 { 14.0 } else { 0.0 } + 0.1 * random.normal());
    let fit = Set { members: vec![Values::new(Kind::Logits, 3, cells.collect())], labels };
    let far = vec![0.3, 0.0, 0.0, 0.0, 0.3, 0.0, 0.0, 0.0, 0.3];
    let far = Set { members: vec![Values::new(Kind::Logits, 3, far)], labels: vec![0, 1, 2] };
    for method in METHODS {
        let (answers, largest) = checked_answers(&c, method, &fit, &far);
        assert!(largest.iter().all(|&log| log < -1000.0), "{largest:?}");
        assert_eq!((answers.labels, answers.novelty), (far.labels.clone(), vec![1.0; 3]), "{method:?}");
    }
}

#[test]
fn a_class_with_no_fit_row_is_predicted_by_auto_and_refused_by_the_mixtures() {
    let (c, set) = (C::new(0), Set::synthetic(3, 3, 400, 4));
    let fit = set.select((0..400).filter(|&row| set.labels[row] != 2));
    for method in [Method::Gaussian, Method::Kde] {
        assert_fails(c.fit(method, &fit), ARCMIX_ERROR_INVALID_DATA, &["class 2", "no fit row"]);
    }
    let answers = answer(&c, &c.fit(Method::Auto, &fit).unwrap(), &set);
    let members: Vec<Values> = set.members.iter().map(Values::softmax).collect();
    for row in 0..400 {
        let average = members.iter().map(|member| member.values[4 * row + 2]).sum::<f32>() / 3.0;
        assert!((answers.probabilities[4 * row + 2] - average).abs() <= 1e-4, "row {row}");
    }
}
