//! `auto`'s answer and novelty for one row, in plain f64, from the arrays in a model's file.

use std::collections::HashMap;

use arcmix::{Kind, Model, Space};
use safetensors::{Dtype, SafeTensors};

use crate::reference::{Point, distance, dot, log_sum_exp, unit};

fn softmax(scores: impl Iterator<Item = f64>) -> Point {
    let scores: Point = scores.collect();
    let total = log_sum_exp(scores.iter().copied());
    scores.iter().map(|score| (score - total).exp()).collect()
}

fn centred_logs(probabilities: &[f64]) -> Point {
    let logs: Point = probabilities.iter().map(|p| (p + 1e-6).ln()).collect();
    let mean = logs.iter().sum::<f64>() / logs.len() as f64;
    logs.iter().map(|log| log - mean).collect()
}

/// One used member in one row. An absent one has neither a point nor probabilities.
struct Member {
    index: usize,
    has_scores: bool,
    point: Option<Point>,
    probabilities: Option<Point>,
}

pub struct Stored {
    arrays: HashMap<String, Point>,
    used: Vec<(usize, Kind)>,
    classes: usize,
}

impl Stored {
    pub fn of(model: &Model) -> Self {
        let bytes = model.to_bytes().unwrap();
        let file = SafeTensors::deserialize(&bytes).unwrap();
        let arrays = file.iter().map(|(name, array)| {
            let words = array.data().as_chunks().0.iter();
            let values = match array.dtype() {
                Dtype::F32 => words.map(|&word| f32::from_le_bytes(word).into()).collect(),
                Dtype::U32 => words.map(|&word| u32::from_le_bytes(word).into()).collect(),
                _ => array.data().as_chunks().0.iter().map(|&word| f64::from_le_bytes(word)).collect(),
            };
            (name.to_owned(), values)
        });
        let members = model.description().members.iter().enumerate();
        Self {
            arrays: arrays.collect(),
            used: members.filter(|(_, info)| info.used).map(|(index, info)| (index, info.kind)).collect(),
            classes: model.description().classes,
        }
    }

    pub fn has(&self, name: &str) -> bool {
        self.arrays.contains_key(name)
    }

    fn get(&self, name: &str) -> &[f64] {
        self.arrays.get(name).unwrap_or_else(|| panic!("the model has no array {name}"))
    }

    /// A stored matrix with a row per class, times a vector.
    fn product(&self, name: &str, vector: &[f64]) -> Point {
        self.get(name).chunks(vector.len()).map(|row| dot(row, vector)).collect()
    }

    /// A feature member's probabilities: those of its own Gaussians.
    fn opinion(&self, index: usize, line: &[f64]) -> Point {
        let get = |name: &str| self.get(&format!("opinion.{index}.{name}"));
        softmax(get("points").chunks(line.len()).enumerate().map(|(class, mean)| {
            if get("sizes")[class] == 0.0 {
                return f64::NEG_INFINITY;
            }
            let widths_away = distance(Space::Lines, line, mean) / get("widths")[class];
            self.get("class_shares")[class].ln() - widths_away.powi(2) / 2.0 - get("log_normalisers")[class]
        }))
    }

    fn members(&self, points: &[Option<Point>]) -> Vec<Member> {
        let member = |&(index, kind): &(usize, Kind)| {
            let (has_scores, point) = (kind != Kind::Features, points[index].clone());
            let probabilities = point.as_ref().map(|point| match has_scores {
                true => point.iter().map(|root| root * root).collect(),
                false => self.opinion(index, point),
            });
            Member { index, has_scores, point, probabilities }
        };
        self.used.iter().map(member).collect()
    }

    /// The joint distance to each landmark.
    fn distances(&self, prefix: &str, members: &[Member]) -> Point {
        let get = |name: &str| self.get(&format!("{prefix}.{name}"));
        let (mut terms, mut skill_present, mut slot) = (Vec::<Point>::new(), 0.0, 0);
        let joined_columns = self.classes * members.iter().filter(|member| member.has_scores).count();
        for (position, member) in members.iter().enumerate() {
            let first_column = slot * self.classes;
            slot += usize::from(member.has_scores);
            let Some(probabilities) = &member.probabilities else { continue };
            let own: Point = if member.has_scores {
                let (point, centre) = (
                    unit(probabilities.iter().map(|p| p.powf(0.25))),
                    get(&format!("{}.centre", member.index)),
                );
                let chord = |landmark: &[f64]| {
                    (0..self.classes)
                        .map(|k| (point[k] - centre[k] - landmark[first_column + k]).powi(2))
                        .sum()
                };
                get("landmarks").chunks(joined_columns).map(chord).collect()
            } else {
                let line = member.point.as_ref().unwrap();
                let landmarks = get(&format!("{}.lines", member.index)).chunks(line.len());
                landmarks.map(|landmark| 1.0 - dot(line, landmark).powi(2)).collect()
            };
            let (skill, typical) = (get("skills")[position], get("typical")[position]);
            terms.push(own.iter().map(|distance| distance * skill / typical).collect());
            skill_present += skill;
        }
        (0..terms[0].len()).map(|at| terms.iter().map(|own| own[at]).sum::<f64>() / skill_present).collect()
    }

    /// Gives each absent member with class scores the probabilities that it would probably have had.
    fn stand_in(&self, members: &mut [Member]) {
        let usual: Vec<_> = self.get("stand_in.usual").chunks(self.classes).collect();
        let (mut unusual, mut skill_present) = (vec![0.0; self.classes], 0.0);
        for ((member, usual), skill) in members.iter().zip(&usual).zip(self.get("stand_in.skills")) {
            let Some(logs) = member.probabilities.as_deref().map(centred_logs) else { continue };
            (0..self.classes).for_each(|class| unusual[class] += skill * (logs[class] - usual[class]));
            skill_present += skill;
        }
        for ((member, usual), slope) in members.iter_mut().zip(usual).zip(self.get("stand_in.slopes")) {
            if member.has_scores && member.point.is_none() {
                let logs = usual.iter().zip(&unusual).map(|(usual, off)| usual + slope * off / skill_present);
                member.probabilities = Some(softmax(logs));
            }
        }
    }

    /// Each expert's scores, in the order of the pool's weights. One that the model lacks scores 0.
    fn experts(&self, members: &[Member]) -> Vec<Point> {
        let scorers = members.iter().filter(|member| member.has_scores);
        let scorers: Vec<&Point> = scorers.map(|member| member.probabilities.as_ref().unwrap()).collect();
        let view = |values: &[f64], of: fn(f64) -> f64| values.iter().copied().map(of).collect::<Point>();
        let mut experts = vec![view(&self.mean(&scorers), |p| (p + 1e-6).ln())];
        for p in &scorers {
            experts.extend([view(p, |p| (p + 1e-6).ln()), view(p, |p| (p + 1e-12).ln()), view(p, f64::sqrt)]);
        }
        let (mut linear, mut kernel) = (vec![0.0; self.classes], vec![0.0; self.classes]);
        if self.has("linear.offsets") {
            let logs: Point = scorers.iter().flat_map(|p| centred_logs(p)).collect();
            linear = self.product("linear.coefficients", &logs);
            linear.iter_mut().zip(self.get("linear.offsets")).for_each(|(score, offset)| *score += offset);
        }
        if self.has("kernel.sharpness") {
            let similarity = |distance: &f64| (-self.get("kernel.sharpness")[0] * distance).exp();
            let similarities: Point = self.distances("kernel", members).iter().map(similarity).collect();
            kernel = self.product("kernel.coefficients", &similarities);
        }
        let kernel_logs = view(&kernel, |score| (score.max(0.0) + 0.1).ln());
        experts.extend([linear, kernel, kernel_logs]);
        experts
    }

    fn mean(&self, rows: &[&Point]) -> Point {
        (0..self.classes).map(|class| rows.iter().map(|row| row[class] / rows.len() as f64).sum()).collect()
    }

    /// The pool's share of the answer.
    fn trust(&self, members: &[Member]) -> f64 {
        let absent =
            members.iter().zip(self.get("pool.trust_kept")).filter(|(member, _)| member.point.is_none());
        let kept: Point = absent.map(|(_, &kept)| kept).collect();
        let further = match members.len() - kept.len() {
            _ if kept.len() <= 1 => 1.0,
            ..=2 => 0.0,
            present => ((present - 1) as f64 / (members.len() - 2) as f64).powi(2),
        };
        self.get("pool.trust")[0] * kept.iter().product::<f64>() * further
    }

    /// `points` has each member's point, or `None` where it is absent.
    pub fn probabilities(&self, points: &[Option<Point>]) -> Point {
        let mut members = self.members(points);
        let present: Vec<_> = members.iter().filter_map(|member| member.probabilities.as_ref()).collect();
        if present.is_empty() {
            return self.get("class_shares").to_vec();
        }
        let average = self.mean(&present);
        if !self.has("pool.trust") {
            return average;
        }
        let trust = self.trust(&members);
        self.stand_in(&mut members);
        let (experts, seen) = (self.experts(&members), self.get("pool.seen"));
        assert_eq!(experts.len(), self.get("pool.weights").len());
        let pooled = softmax((0..self.classes).map(|class| {
            let scores: Point = experts.iter().map(|scores| scores[class]).collect();
            seen[class].ln() + self.get("pool.bias")[class] + dot(&scores, self.get("pool.weights"))
        }));
        let answer = |class: usize| match seen[class] {
            0.0 => average[class],
            _ => trust * pooled[class] * dot(seen, &average) + (1.0 - trust) * average[class],
        };
        (0..self.classes).map(answer).collect()
    }

    /// The values that novelty can take, given rounding in the distance.
    pub fn novelty(&self, points: &[Option<Point>]) -> std::ops::RangeInclusive<f32> {
        let (members, quantiles) = (self.members(points), self.get("novelty.quantiles"));
        if members.iter().all(|member| member.point.is_none()) {
            return 1.0..=1.0;
        }
        let nearest = self.distances("novelty", &members).into_iter().fold(f64::MAX, f64::min);
        let share_under = |distance: f64| {
            quantiles.iter().filter(|&&quantile| quantile < distance).count() as f32 / quantiles.len() as f32
        };
        share_under(nearest - 2e-4)..=share_under(nearest)
    }
}
