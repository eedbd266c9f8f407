//! Error against rounds, for `arcmix eval`.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use arcmix::{Context, Evaluator, Model};
use plotters::prelude::*;

use crate::members::Members;
use crate::plot::{GRID_COLOUR, LABEL, MODEL_COLOUR, TITLE, svg};
use crate::terminal::printable;

const POINTS: usize = 50;

/// Okabe and Ito's colours, which the colour-blind can tell apart.
pub const COLOURS: [RGBColor; 7] = [
    MODEL_COLOUR,
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
    BLACK,
];

struct Curve {
    name: String,
    /// A number of rounds, and the share of rows that so many get wrong.
    points: Vec<(usize, f64)>,
}

impl Curve {
    /// Scores the model at evenly spaced rounds.
    fn measure(context: &mut Context, path: &Path, members: &Members, labels: &[i32]) -> Result<Self> {
        let (model, name) =
            (Model::load(path)?, printable(&path.file_stem().unwrap_or_default().to_string_lossy()));
        let boosting = model.description().boosting.as_ref();
        let last = boosting.context("only a boosted model has rounds to plot")?.rounds;
        let step = last.div_ceil(POINTS).max(1);
        let mut points = Vec::new();
        for rounds in (step..last).step_by(step).chain([last]) {
            let part = model.first_rounds(rounds)?;
            let mut evaluator = Evaluator::new(&part)?;
            members.stream(0, |_| true, |rows, batch| Ok(evaluator.add(context, batch, &labels[rows])?))?;
            points.push((rounds, 1.0 - evaluator.finish()?.model.accuracy));
        }
        Ok(Self { name, points })
    }

    fn last_percent(&self) -> f64 {
        self.points.last().map_or(0.0, |point| 100.0 * point.1)
    }
}

/// Draws a curve for each of the model files.
pub fn plot<'a>(
    context: &mut Context,
    models: impl Iterator<Item = &'a PathBuf>,
    members: &Members,
    labels: &[i32],
) -> Result<String> {
    let measure = |path: &PathBuf| {
        Curve::measure(context, path, members, labels).with_context(|| path.display().to_string())
    };
    draw(&models.map(measure).collect::<Result<Vec<_>>>()?)
}

fn draw(curves: &[Curve]) -> Result<String> {
    let points = || curves.iter().flat_map(|curve| &curve.points);
    let rounds = points().map(|point| point.0).max().unwrap_or(0).max(1);
    // The first few rounds are far worse than the rest, and would flatten what matters.
    let highest = points().filter(|point| point.0 * 16 >= rounds).map(|point| 100.0 * point.1);
    let highest = highest.chain(curves.iter().map(Curve::last_percent)).fold(0.1, f64::max);
    svg((900, 540), |canvas| {
        let mut chart = ChartBuilder::on(canvas)
            .caption("Error against rounds", TITLE)
            .margin(12)
            .margin_right(28)
            .x_label_area_size(42)
            .y_label_area_size(56)
            .build_cartesian_2d(0.0..rounds as f64, 0.0..1.15 * highest)?;
        (chart.configure_mesh().x_labels(6).y_labels(8).x_desc("rounds").y_desc("error, percent"))
            .x_label_formatter(&f64::to_string)
            .label_style(LABEL)
            .bold_line_style(GRID_COLOUR)
            .max_light_lines(0)
            .draw()?;
        for (curve, colour) in curves.iter().zip(COLOURS.iter().cycle()) {
            let shown = curve.points.iter().map(|&(rounds, error)| (rounds as f64, 100.0 * error));
            let line = LineSeries::new(
                shown.skip_while(|point| point.1 > 1.15 * highest),
                colour.filled().stroke_width(2),
            );
            (chart.draw_series(line.point_size(if curve.points.len() < 10 { 4 } else { 0 }))?)
                .label(format!("{}: {:.2}%", curve.name, curve.last_percent()))
                .legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], colour.stroke_width(3)));
        }
        let mut legend = chart.configure_series_labels();
        Ok(legend
            .position(SeriesLabelPosition::LowerLeft)
            .label_font(LABEL)
            .background_style(WHITE)
            .draw()?)
    })
}
