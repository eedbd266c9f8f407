//! What holds for any small fit, however odd its members. The cases are seeded.

use arcmix::{Batch, Context, ErrorKind, FitData, FitOptions, Kind, Method, Model};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::support::data::{Random, Set, Values};
use crate::support::{METHODS, assert_distributions, largest_difference};

#[derive(Clone, Copy, Debug)]
enum Style {
    Logits { scale: f32 },
    Probs { sharpness: f32 },
    Features { columns: usize, zero_share: f32 },
}

impl Style {
    /// Turns a member's logits into outputs of this style.
    fn apply(self, logits: &Values, random: &mut Random) -> Values {
        let scaled = |scale: f32| Values {
            values: logits.values.iter().map(|logit| logit * scale).collect(),
            ..*logits
        };
        match self {
            Self::Logits { scale } => scaled(scale),
            Self::Probs { sharpness } => scaled(sharpness).softmax(),
            Self::Features { columns, zero_share } => {
                let cells = logits.rows().flat_map(|row| row.iter().cycle().take(columns));
                let values = cells
                    .map(|&logit| if random.uniform() < zero_share { 0.0 } else { logit + random.normal() });
                Values::new(Kind::Features, columns, values.collect())
            }
        }
    }
}

fn style() -> impl Strategy<Value = Style> {
    let scale = || prop::sample::select(&[0.0f32, 1e-6, 1.0, -1.0, 30.0, 1e30][..]);
    prop_oneof![
        scale().prop_map(|scale| Style::Logits { scale }),
        scale().prop_map(|sharpness| Style::Probs { sharpness }),
        (1..20usize, 0.0..1.0f32).prop_map(|(columns, zero_share)| Style::Features { columns, zero_share }),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_fit_gives_a_model_that_answers_saves_and_repeats(
        method in prop::sample::select(&METHODS[..]),
        styles in prop::collection::vec(style(), 1..5),
        classes in 2..19usize,
        extra_rows in 0..120usize,
        absent_share in prop::sample::select(&[0.0f32, 0.0, 0.2, 0.9][..]),
        max_members in prop::option::of(1..3usize),
        seed in 0..1000u64,
    ) {
        let (rows, mut random) = (classes + extra_rows, Random::new(seed));
        let mut set = Set::synthetic(seed, styles.len(), rows, classes);
        set.members = set.members.iter().zip(&styles).map(|(logits, style)| style.apply(logits, &mut random)).collect();
        let mask: Vec<u8> = (0..rows * styles.len()).map(|_| u8::from(random.uniform() >= absent_share)).collect();
        let (members, mut options) = (set.fit_members(), FitOptions::new(method));
        let mut data = FitData::new(&members, &set.labels);
        (data.present, options.max_members) = (Some(&mask[..]), max_members);
        let [mut alone, mut shared] = [1, 3].map(|threads| Context::new(threads).unwrap());
        let model = match Model::fit(&mut alone, &data, &options, None) {
            Ok(model) => model,
            Err(error) => {
                prop_assert!(error.kind() == ErrorKind::InvalidData && error.to_string().contains("no member is present"), "{error}");
                return Ok(());
            }
        };
        let file = model.to_bytes().unwrap();
        prop_assert!(Model::fit(&mut shared, &data, &options, None).unwrap().to_bytes().unwrap() == file);
        let weights = model.description().members.iter().map(|member| member.weight);
        prop_assert!((weights.sum::<f64>() - 1.0).abs() < 1e-6);
        let used = model.description().members.iter().filter(|member| member.used).count();
        prop_assert!(used <= max_members.unwrap_or(usize::MAX));

        let (loaded, matrices) = (Model::from_bytes(&file).unwrap(), set.matrices());
        for batch in [Batch::new(rows, &matrices), Batch::new(rows, &matrices).present(&mask)] {
            let answers = model.probabilities(&mut alone, &batch).unwrap();
            assert_distributions(&answers, classes);
            prop_assert!(loaded.probabilities(&mut shared, &batch).unwrap() == answers);
        }
        // A mixture's bound grows with its log-densities; tests of its contract cover that.
        if method == Method::Auto {
            let (in_batch, by_itself) = (set.predict(&mut alone, &model), set.select([1]).predict(&mut alone, &model));
            prop_assert!(largest_difference(&in_batch[classes..2 * classes], &by_itself) <= 1e-4);
        }
    }
}
