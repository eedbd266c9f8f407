//! The definitions in plain f64, for the fast code to be held against. It shares nothing with that code.

use std::f64::consts::FRAC_PI_2;

use arcmix::{Kind, Method, Space};

use crate::support::data::{Set, Values};

pub type Point = Vec<f64>;

pub fn dot(x: &[f64], y: &[f64]) -> f64 {
    x.iter().zip(y).map(|(x, y)| x * y).sum()
}

pub fn unit(x: impl IntoIterator<Item = f64>) -> Point {
    let x: Point = x.into_iter().collect();
    let norm = dot(&x, &x).sqrt();
    x.iter().map(|value| value / norm).collect()
}

pub fn space_of(kind: Kind) -> Space {
    if kind == Kind::Features { Space::Lines } else { Space::Sphere }
}

pub fn embed(member: &Values) -> Vec<Point> {
    let embed_row = |row: &[f32]| {
        let row: Point = match (row, member.kind) {
            (&[p], Kind::Probs) => vec![1.0 - f64::from(p), f64::from(p)],
            (&[logit], Kind::Logits) => vec![0.0, f64::from(logit)],
            _ => row.iter().map(|&value| f64::from(value)).collect(),
        };
        let top = row.iter().copied().fold(f64::MIN, f64::max);
        match member.kind {
            Kind::Probs => unit(row.iter().map(|p| p.sqrt())),
            Kind::Logits => unit(row.iter().map(|logit| ((logit - top) / 2.0).exp())),
            _ => unit(row),
        }
    };
    member.rows().map(embed_row).collect()
}

pub fn distance(space: Space, x: &[f64], y: &[f64]) -> f64 {
    let length = |sign: f64| x.iter().zip(y).map(|(x, y)| (x + sign * y).powi(2)).sum::<f64>().sqrt();
    let angle = 2.0 * length(-1.0).atan2(length(1.0));
    if space == Space::Lines { angle.min(std::f64::consts::PI - angle) } else { angle }
}

pub fn log_sum_exp(terms: impl Iterator<Item = f64>) -> f64 {
    let terms: Vec<f64> = terms.collect();
    let top = terms.iter().copied().fold(f64::MIN, f64::max);
    top + terms.iter().map(|term| (term - top).exp()).sum::<f64>().ln()
}

pub fn log_kernel_sum<'a>(
    space: Space,
    x: &[f64],
    points: impl IntoIterator<Item = &'a Point>,
    width: f64,
) -> f64 {
    log_sum_exp(points.into_iter().map(|y| -distance(space, x, y).powi(2) / (2.0 * width * width)))
}

/// The Fréchet mean and the root mean squared distance to it.
pub fn frechet_mean(space: Space, points: &[Point]) -> (Point, f64) {
    let combine = |weights: Vec<f64>| {
        (0..points[0].len()).map(move |k| points.iter().zip(&weights).map(|(x, w)| w * x[k]).sum::<f64>())
    };
    let mut mean = unit(combine(vec![1.0; points.len()]));
    for _ in 0..if space == Space::Lines { 2000 } else { 0 } {
        mean = unit(combine(points.iter().map(|x| dot(x, &mean)).collect()));
    }
    for _ in 0..5000 {
        let weight = |x: &Point| {
            let (angle, sign) =
                (distance(space, x, &mean), if space == Space::Lines { dot(x, &mean).signum() } else { 1.0 });
            sign * if angle > 0.0 { angle / angle.sin() } else { 1.0 } / points.len() as f64
        };
        let pull: Point = combine(points.iter().map(weight).collect()).collect();
        let step: Point =
            pull.iter().zip(&mean).map(|(value, centre)| value - dot(&pull, &mean) * centre).collect();
        let length = dot(&step, &step).sqrt();
        if length < 1e-13 {
            break;
        }
        mean = unit(
            mean.iter().zip(&step).map(|(centre, step)| length.cos() * centre + length.sin() * step / length),
        );
    }
    let variance =
        points.iter().map(|x| distance(space, x, &mean).powi(2)).sum::<f64>() / points.len() as f64;
    (mean, variance.sqrt())
}

/// One member's density for one class.
struct Density {
    space: Space,
    /// The mean alone, or the class's points, each with its fit row.
    centres: Vec<(Option<usize>, Point)>,
    width: f64,
    log_normaliser: f64,
}

impl Density {
    fn log(&self, x: &[f64], leaving_out: Option<usize>) -> f64 {
        let kept = self.centres.iter().filter(|(row, _)| row.is_none() || *row != leaving_out);
        log_kernel_sum(self.space, x, kept.map(|(_, centre)| centre), self.width) - self.log_normaliser
    }
}

/// Per row, member and class.
pub type LogDensities = Vec<Vec<Vec<f64>>>;

pub struct Mixture {
    densities: Vec<Vec<Density>>,
    pub prior: Vec<f64>,
}

impl Mixture {
    pub fn fit(method: Method, set: &Set, is_present: impl Fn(usize, usize) -> bool) -> Self {
        let classes = *set.labels.iter().max().unwrap() + 1;
        let fit_member = |(index, member): (usize, &Values)| {
            let (space, points) = (space_of(member.kind), embed(member));
            let rows: Vec<usize> = (0..set.rows()).filter(|&row| is_present(row, index)).collect();
            let fit_class = |class| {
                let own: Vec<_> = rows
                    .iter()
                    .filter(|&&row| set.labels[row] == class)
                    .map(|&row| (Some(row), points[row].clone()))
                    .collect();
                if own.is_empty() {
                    return Density { space, centres: own, width: 1.0, log_normaliser: 0.0 };
                }
                let (mean, deviation) =
                    frechet_mean(space, &own.iter().map(|(_, x)| x.clone()).collect::<Vec<_>>());
                let sigma = deviation.max(1e-3);
                let bandwidth = (4.0 * sigma.powi(5) / (3.0 * own.len() as f64)).powf(0.2).max(1e-3);
                let (centres, width) =
                    if method == Method::Kde { (own, bandwidth) } else { (vec![(None, mean)], sigma) };
                let bare = Density { space, centres, width, log_normaliser: 0.0 };
                let total = log_sum_exp(rows.iter().map(|&row| bare.log(&points[row], None)));
                Density { log_normaliser: total + (set.rows() as f64 / rows.len() as f64).ln(), ..bare }
            };
            (0..classes).map(fit_class).collect()
        };
        let share =
            |class| set.labels.iter().filter(|&&label| label == class).count() as f64 / set.rows() as f64;
        Self {
            densities: set.members.iter().enumerate().map(fit_member).collect(),
            prior: (0..classes).map(share).collect(),
        }
    }

    /// ln p_ij. With `are_fit_rows`, each row is left out of its own KDE sum.
    pub fn log_densities(&self, set: &Set, are_fit_rows: bool) -> LogDensities {
        let points: Vec<_> = set.members.iter().map(embed).collect();
        let of_row = |row: usize| {
            let of_member = |(densities, points): (&Vec<Density>, &Vec<Point>)| {
                densities
                    .iter()
                    .map(|density| density.log(&points[row], are_fit_rows.then_some(row)))
                    .collect()
            };
            self.densities.iter().zip(&points).map(of_member).collect()
        };
        (0..set.rows()).map(of_row).collect()
    }
}

/// ln(π_j Σ α_i p_ij) for one row, with α rescaled to sum to 1.
pub fn mix(row: &[Vec<f64>], alphas: &[f64], prior: &[f64]) -> Vec<f64> {
    let total: f64 = alphas.iter().sum();
    let weighted = |class: usize| {
        row.iter()
            .zip(alphas)
            .filter(|(_, alpha)| **alpha > 0.0)
            .map(move |(member, alpha)| member[class] + (alpha / total).ln())
    };
    (0..prior.len()).map(|class| prior[class].ln() + log_sum_exp(weighted(class))).collect()
}

/// The mean of acos²(p_y / ‖p‖).
pub fn weight_loss(log_densities: &LogDensities, labels: &[i32], alphas: &[f64], prior: &[f64]) -> f64 {
    let angle = |(row, &label): (&Vec<Vec<f64>>, &i32)| {
        let mixed = mix(row, alphas, prior);
        let log_norm = log_sum_exp(mixed.iter().map(|log| 2.0 * log)) / 2.0;
        if log_norm.is_finite() {
            (mixed[label as usize] - log_norm).exp().min(1.0).acos()
        } else {
            FRAC_PI_2
        }
    };
    log_densities.iter().zip(labels).map(|row| angle(row).powi(2)).sum::<f64>() / labels.len() as f64
}

#[track_caller]
pub fn assert_log_density(ours: f32, exact: f64, what: impl std::fmt::Debug) {
    let holds = f64::from(ours) == exact || (f64::from(ours) - exact).abs() <= 1e-4 * exact.abs().max(1.0);
    assert!(holds, "{what:?}: the log-density is {ours}, not {exact}");
}

/// Holds one row's probabilities to the contract, given its exact mixture log-densities.
#[track_caller]
pub fn assert_probabilities(ours: &[f32], mixed: &[f64], what: impl std::fmt::Debug) {
    let (total, size) =
        (log_sum_exp(mixed.iter().copied()), mixed.iter().copied().fold(f64::MIN, f64::max).abs());
    assert!(
        (ours.iter().map(|&p| f64::from(p)).sum::<f64>() - 1.0).abs() < 1e-5,
        "{what:?}: {ours:?} does not sum to 1"
    );
    for (&ours, log) in ours.iter().zip(mixed) {
        let (ours, log_p) = (f64::from(ours), log - total);
        assert!(
            (ours - log_p.exp()).abs() <= (1e-6 * size).max(1e-4),
            "{what:?}: p is {ours}, not {}",
            log_p.exp()
        );
        let small_holds =
            log_p.exp() <= 1e-15 || (ours.ln() - log_p).abs() <= 1e-3 * log_p.abs().max(1.0).max(0.01 * size);
        assert!(small_holds, "{what:?}: ln p is {}, not {log_p}", ours.ln());
    }
}
