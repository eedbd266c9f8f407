//! The joint distance from a row to landmark rows, over all members at once.
//!
//! A member with class scores is the point p^¼, renormalised, which keeps what small probabilities say; its
//! distance is the squared chord. A feature member's is the squared sine between lines. Both make
//! exp(-distance) positive definite. The joint distance is their weighted mean over the members present,
//! each divided by its typical value, so it is about 1 between unrelated rows.

mod fit;

use std::f32::consts::LOG2_E;

use super::reader::{Embedded, Source};
use crate::context::Scratch;
use crate::error::{Result, ensure};
use crate::kernels::arcs::{Angles, Metric, squared_arcs};
use crate::kernels::operands::{Pairing, TwoSided};
use crate::kernels::product::{add_products, products};
use crate::memory;
use crate::parameters::Parameters;
use crate::simd::grid::{Grid, Order, padded};
use crate::simd::math::{exp2_above, horner};
use crate::simd::*;

/// The floor on a member's typical distance. It bounds how far f32 rounding is magnified.
const LEAST_TYPICAL: f32 = 1e-3;
/// The floor on a member's weight.
pub(super) const LEAST_SKILL: f32 = 0.01;

/// sin²θ / θ² in θ², within 3e-6 up to a right angle.
const SINE_OVER_ARC_SQUARED: [f32; 7] =
    [4.0 / 42_567_525.0, -2.0 / 467_775.0, 2.0 / 14_175.0, -1.0 / 315.0, 2.0 / 45.0, -1.0 / 3.0, 1.0];

enum Side {
    /// Its place among the members with class scores, and the point that their landmarks are centred on.
    Scores {
        slot: usize,
        centre: Vec<Line>,
    },
    Lines(TwoSided),
}

struct Part {
    source: Source,
    /// The share of the member's spread that the class explains.
    skill: f32,
    typical: f32,
    side: Side,
}

impl Part {
    fn gain(&self) -> f32 {
        self.skill / self.typical
    }
}

/// The landmarks of the members with class scores, side by side so that one product serves them all.
struct Joined {
    centred: TwoSided,
    /// Per landmark and member, gain × |centred point|²; and its sum over the members.
    squares: TwoSided,
    total_squares: Vec<Line>,
}

pub(super) struct Joint {
    parts: Vec<Part>,
    joined: Option<Joined>,
    pub landmarks: usize,
    classes: usize,
}

impl Joint {
    /// `centred` holds, per landmark, the centred points of the parts with class scores.
    fn new(parts: Vec<Part>, centred: Vec<f32>, landmarks: usize, classes: usize) -> Result<Self> {
        let gains: Vec<f32> =
            parts.iter().filter(|part| part.source.kind.scores_classes()).map(Part::gain).collect();
        let mut joint = Self { parts, joined: None, landmarks, classes };
        if !gains.is_empty() {
            let square = |(point, gain): (&[f32], &f32)| {
                gain * point.iter().map(|&value| f64::from(value).powi(2)).sum::<f64>() as f32
            };
            let squares =
                memory::collect(centred.chunks_exact(classes).zip(gains.iter().cycle()).map(square))?;
            let total = |squares: &[f32]| squares.iter().map(|&square| f64::from(square)).sum::<f64>() as f32;
            let total_squares = padded(squares.chunks_exact(gains.len()).map(total), 0.0)?;
            let (centred, squares) =
                (TwoSided::new(centred, gains.len() * classes)?, TwoSided::new(squares, gains.len())?);
            joint.joined = Some(Joined { centred, squares, total_squares });
        }
        Ok(joint)
    }

    pub fn skills(&self) -> Vec<f32> {
        self.parts.iter().map(|part| part.skill).collect()
    }

    pub fn row_nanoseconds(&self) -> f64 {
        self.landmarks as f64
            * crate::kernels::pair_nanoseconds(self.parts.iter().map(|part| part.source.columns).sum())
    }

    /// Starts measuring a chunk. A member that is never added is absent.
    pub fn measure<'a, 's: 'a>(
        &'a self,
        order: Order,
        rows: usize,
        scratch: &mut Scratch<'s>,
    ) -> Result<Measurement<'a>> {
        let grid = Grid::new(order, rows, self.landmarks);
        let scorers = self.joined.as_ref().map_or(0, |joined| joined.squares.rows().columns);
        let has_lines = scorers < self.parts.len();
        let distances = &mut scratch.take::<Line>(grid.capacity())?[..grid.lines()];
        if has_lines {
            distances.fill(Line::splat(0.0));
        }
        let mut zeros = |columns: usize| {
            let grid = grid.with_columns(columns);
            let lines = &mut scratch.take::<Line>(grid.capacity())?[..grid.lines()];
            lines.fill(Line::splat(0.0));
            Ok(lines)
        };
        Ok(Measurement {
            joint: self,
            grid,
            distances,
            has_lines,
            joined: zeros(scorers * self.classes)?,
            presence: zeros(scorers)?,
            one_member: zeros(if has_lines { self.landmarks.max(self.classes) } else { self.classes })?,
            row_terms: zeros(1)?,
            row_skills: zeros(1)?,
            complete_scorers: 0,
        })
    }

    pub fn store(&self, prefix: &str, parameters: &mut Parameters) -> Result<()> {
        let typical: Vec<f32> = self.parts.iter().map(|part| part.typical).collect();
        parameters.put(format!("{prefix}.skills"), &[typical.len()], &self.skills())?;
        parameters.put(format!("{prefix}.typical"), &[typical.len()], &typical)?;
        for Part { source, side, .. } in &self.parts {
            match side {
                Side::Scores { centre, .. } => {
                    parameters.put(
                        format!("{prefix}.{}.centre", source.index),
                        &[self.classes],
                        &floats(centre)[..self.classes],
                    )?;
                }
                Side::Lines(lines) => parameters.put(
                    format!("{prefix}.{}.lines", source.index),
                    &[self.landmarks, source.columns],
                    lines.values(),
                )?,
            }
        }
        let centred = self.joined.as_ref().map_or(&[][..], |joined| joined.centred.values());
        parameters.put(
            format!("{prefix}.landmarks"),
            &[self.landmarks, centred.len() / self.landmarks],
            centred,
        )
    }

    pub fn restore(
        prefix: &str,
        sources: &[Source],
        classes: usize,
        parameters: &Parameters,
    ) -> Result<Self> {
        let landmarks = parameters.rows(&format!("{prefix}.landmarks"))?;
        ensure!(landmarks > 0, ModelDamaged, "the model has no landmarks");
        let per_member = |name, least: f32| {
            parameters.get_where(&format!("{prefix}.{name}"), &[sources.len()], |value| {
                (least..=1e4).contains(&value)
            })
        };
        let coordinates = |name: String, shape: &[usize]| {
            parameters.get_where(&format!("{prefix}.{name}"), shape, |value: f32| value.abs() <= 2.0)
        };
        let (mut parts, mut scorers) = (Vec::new(), 0);
        for ((&source, skill), typical) in
            sources.iter().zip(per_member("skills", LEAST_SKILL)?).zip(per_member("typical", LEAST_TYPICAL)?)
        {
            let side = if source.kind.scores_classes() {
                scorers += 1;
                Side::Scores {
                    slot: scorers - 1,
                    centre: padded(
                        coordinates(format!("{}.centre", source.index), &[classes])?.into_iter(),
                        0.0,
                    )?,
                }
            } else {
                Side::Lines(TwoSided::new(
                    coordinates(format!("{}.lines", source.index), &[landmarks, source.columns])?,
                    source.columns,
                )?)
            };
            parts.push(Part { source, skill, typical, side });
        }
        Self::new(
            parts,
            coordinates("landmarks".into(), &[landmarks, scorers * classes])?,
            landmarks,
            classes,
        )
    }
}

/// Turns a strip of probabilities into its joint points. A row of zeros stays so.
#[inline(always)]
fn fourth_root<S: Simd>(simd: S, grid: Grid, probabilities: &[Line], points: &mut [Line]) {
    let mut squares = splat(simd, 0.0);
    for (point, probability) in points.iter_mut().zip(probabilities) {
        let root = probability.load(simd).sqrt();
        squares += root;
        point.store(root.sqrt());
    }
    crate::kernels::softmax::scale_strip(simd, points, grid.row_sum(squares).max(0.5).sqrt().recip());
}

/// exp(-sharpness × distance). It stops at e^-30, so that its products are not denormal.
#[inline(always)]
pub(super) fn kernel_value<S: Simd>(distance: Vector<S>, sharpness: f32) -> Vector<S> {
    exp2_above((distance * (-sharpness * LOG2_E)).max(-30.0 * LOG2_E), f32::NEG_INFINITY)
}

/// The joint distances of one chunk, while its members are added.
pub(super) struct Measurement<'a> {
    joint: &'a Joint,
    /// Rows × landmarks.
    grid: Grid,
    distances: &'a mut [Line],
    /// Whether feature members add to `distances` before the product does.
    has_lines: bool,
    joined: &'a mut [Line],
    presence: &'a mut [Line],
    one_member: &'a mut [Line],
    /// A line per strip: the rows' own squares, and the skill of the members present in them.
    row_terms: &'a mut [Line],
    row_skills: &'a mut [Line],
    complete_scorers: usize,
}

impl<'a> Measurement<'a> {
    /// Adds the feature member at `position`. `present` has 1 or 0 per row.
    pub fn add_lines(&mut self, level: Level, position: usize, member: &Embedded, present: &[Line]) {
        let (part, grid) = (&self.joint.parts[position], self.grid);
        let Side::Lines(landmarks) = &part.side else { unreachable!("the member has class scores") };
        squared_arcs(
            level,
            Metric::exact(Angles::Lines),
            Pairing::of(member.grid, member.points, landmarks),
            self.one_member,
        );
        dispatch!(level, simd => {
            let strips = self.distances.chunks_exact_mut(grid.strip_lines()).zip(self.one_member.chunks_exact(grid.strip_lines()));
            for (strip, (distances, arcs)) in strips.enumerate() {
                let present = grid.per_row(simd, present, strip);
                self.row_skills[strip].store(present.mul_add(part.skill, self.row_skills[strip].load(simd)));
                for (distance, arc) in distances.iter_mut().zip(arcs) {
                    let sine = horner(arc.load(simd), &SINE_OVER_ARC_SQUARED) * arc.load(simd);
                    distance.store(sine.mul_add(present * part.gain(), distance.load(simd)));
                }
            }
        });
    }

    /// Adds the member with class scores at `position`. `present` has 1 or 0 per row, unless all are present.
    pub fn add_scores(
        &mut self,
        level: Level,
        position: usize,
        probabilities: &[Line],
        present: Option<&[Line]>,
    ) {
        let (part, grid) = (&self.joint.parts[position], self.grid.with_columns(self.joint.classes));
        let (Side::Scores { slot, centre }, Some(joined)) = (&part.side, &self.joint.joined) else {
            unreachable!("the member has features")
        };
        let scorers = grid.with_columns(joined.squares.rows().columns);
        dispatch!(level, simd => {
            let strips = self.one_member.chunks_exact_mut(grid.strip_lines()).zip(probabilities[..grid.lines()].chunks_exact(grid.strip_lines()));
            for (strip, (points, probabilities)) in strips.enumerate() {
                fourth_root(simd, grid, probabilities, points);
                let present = match present {
                    Some(present) => grid.per_row(simd, present, strip),
                    None => splat(simd, 1.0),
                };
                let (gain, mut square) = (present * part.gain(), splat(simd, 0.0));
                // Centring keeps |x|² + |y|² - 2 x·y from cancelling when a member hardly varies.
                for (index, point) in points.iter_mut().enumerate() {
                    let centred = point.load(simd) - grid.per_column(simd, centre, index);
                    square = centred.mul_add(centred, square);
                    point.store(centred * (gain * -2.0));
                }
                self.row_terms[strip].store(grid.row_sum(square).mul_add(gain, self.row_terms[strip].load(simd)));
                self.row_skills[strip].store(present.mul_add(part.skill, self.row_skills[strip].load(simd)));
                scorers.set_column(self.presence, strip, *slot, present);
            }
        });
        grid.copy_into(
            self.one_member,
            grid.with_columns(joined.centred.rows().columns),
            self.joined,
            slot * grid.columns,
        );
        self.complete_scorers += usize::from(present.is_none());
    }

    /// The grid of rows × landmarks. A row with no member is at distance 1 from all.
    pub fn finish(self, level: Level) -> (Grid, &'a mut [Line]) {
        self.finish_as(level, None)
    }

    /// As [`Self::finish`], with each distance turned into its [`kernel_value`] if there is a sharpness.
    pub fn finish_as(self, level: Level, sharpness: Option<f32>) -> (Grid, &'a mut [Line]) {
        let (grid, mut total_squares) = (self.grid, None);
        if let Some(joined) = &self.joint.joined {
            let scorers = joined.squares.rows().columns;
            products(
                level,
                Pairing::of(grid.with_columns(scorers * self.joint.classes), self.joined, &joined.centred),
                self.has_lines,
                self.distances,
            );
            match self.complete_scorers == scorers {
                true => total_squares = Some(&joined.total_squares),
                false => add_products(
                    level,
                    Pairing::of(grid.with_columns(scorers), self.presence, &joined.squares),
                    self.distances,
                ),
            }
        }
        dispatch!(level, simd => {
            for (strip, distances) in self.distances.chunks_exact_mut(grid.strip_lines()).enumerate() {
                let skill = self.row_skills[strip].load(simd);
                let (is_empty, one) = (skill.simd_eq(0.0), splat(simd, 1.0));
                let (term, factor) = (is_empty.select(one, self.row_terms[strip].load(simd)), is_empty.select(one, skill.recip()));
                for (index, distance) in distances.iter_mut().enumerate() {
                    let own = match total_squares {
                        Some(squares) => term + grid.per_column(simd, squares, index),
                        None => term,
                    };
                    let value = (distance.load(simd) + own).max(0.0) * factor;
                    distance.store(match sharpness {
                        Some(sharpness) => kernel_value(value, sharpness),
                        None => value,
                    });
                }
            }
        });
        (grid, self.distances)
    }
}
