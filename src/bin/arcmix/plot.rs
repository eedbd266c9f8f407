//! The picture that `eval --plot` draws.

use std::path::PathBuf;

use anyhow::Result;
use arcmix::{Description, Evaluation, Scores};
use clap::builder::{PathBufValueParser, TypedValueParser};
use plotters::coord::Shift;
use plotters::prelude::*;

use crate::info::member_label;

pub type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;

pub const MODEL_COLOUR: RGBColor = RGBColor(0, 114, 178);
pub const AVERAGE_COLOUR: RGBColor = RGBColor(230, 130, 0);
const MEMBER_COLOUR: RGBColor = RGBColor(130, 130, 130);
pub const GRID_COLOUR: RGBColor = RGBColor(228, 228, 228);
pub const TITLE: (&str, u32) = ("sans-serif", 20);
pub const LABEL: (&str, u32) = ("sans-serif", 15);

/// The best members by log loss that get a line each.
const MOST_MEMBERS: usize = 24;
const LONGEST_NAME: usize = 24;
/// Bins with fewer rows are mostly noise.
const FEWEST_BIN_ROWS: u64 = 10;

struct Entry<'a> {
    name: String,
    scores: &'a Scores,
    colour: RGBColor,
}

/// Parses the path of a plot. Another ending would promise another format.
pub fn path() -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new().try_map(|path| match path.extension() {
        Some(ending) if !ending.eq_ignore_ascii_case("svg") => Err("plots are SVG, so name a .svg file"),
        _ => Ok(path),
    })
}

/// Draws on a white canvas, and returns the SVG.
pub fn svg(size: (u32, u32), draw: impl FnOnce(&Area) -> Result<()>) -> Result<String> {
    let mut svg = String::new();
    let canvas = SVGBackend::with_string(&mut svg, size).into_drawing_area();
    canvas.fill(&WHITE)?;
    draw(&canvas)?;
    canvas.present()?;
    drop(canvas);
    Ok(svg)
}

/// Says so when the average lacks some members, since beating it then means less.
pub fn average_label(evaluation: &Evaluation) -> String {
    match evaluation.members.iter().flatten().count() {
        all if all == evaluation.members.len() => "plain average".into(),
        some => format!("plain average of {some}"),
    }
}

pub fn evaluation(model: &Description, evaluation: &Evaluation) -> Result<String> {
    let mut members: Vec<Entry> = (evaluation.members.iter().enumerate())
        .filter_map(|(index, scores)| {
            Some(Entry { name: member_label(model, index), scores: scores.as_ref()?, colour: MEMBER_COLOUR })
        })
        .collect();
    members.sort_by(|a, b| a.scores.log_loss.total_cmp(&b.scores.log_loss));
    let shown = if members.len() > MOST_MEMBERS {
        format!(", best {MOST_MEMBERS} of {} members", members.len())
    } else {
        String::new()
    };
    members.truncate(MOST_MEMBERS);
    let mut entries = vec![Entry {
        name: format!("model ({})", model.method.name()),
        scores: &evaluation.model,
        colour: MODEL_COLOUR,
    }];
    entries.extend(evaluation.average.iter().map(|scores| Entry {
        name: average_label(evaluation),
        scores,
        colour: AVERAGE_COLOUR,
    }));
    let combined = entries.len();
    entries.extend(members);

    svg((1240, 500), |canvas| {
        let panels = canvas.margin(8, 4, 4, 8).split_by_breakpoints([470, 770], [0; 0]);
        comparison(&panels[0], &entries, "Accuracy", &format!("percent{shown}"), true, |scores| {
            100.0 * scores.accuracy
        })?;
        comparison(&panels[1], &entries, "Log loss", "lower is better", false, |scores| scores.log_loss)?;
        reliability(&panels[2], &entries[..combined])
    })
}

/// A chart whose title is centred on its axes, not on their labels too.
fn titled<'a, 'b>(
    area: &'a Area<'b>,
    title: &str,
    label_width: u32,
) -> Result<ChartBuilder<'a, 'b, SVGBackend<'b>>> {
    area.margin(8, 0, label_width, 0).titled(title, TITLE)?;
    let mut chart = ChartBuilder::on(area);
    chart.margin(8).margin_top(36).x_label_area_size(42).y_label_area_size(label_width);
    Ok(chart)
}

/// A dot per entry, the first at the top.
fn comparison(
    area: &Area,
    entries: &[Entry],
    title: &str,
    axis: &str,
    has_names: bool,
    value: fn(&Scores) -> f64,
) -> Result<()> {
    let values = || entries.iter().map(|entry| value(entry.scores));
    let (low, high) = (values().fold(f64::INFINITY, f64::min), values().fold(f64::NEG_INFINITY, f64::max));
    let (margin, last) = ((0.08 * (high - low)).max(1e-3), entries.len() as f64 - 1.0);
    let mut chart = titled(area, title, if has_names { 170 } else { 0 })?
        // plotters never finishes the ticks of an integer axis without light lines.
        .build_cartesian_2d(low - margin..high + margin, -1.0..last + 1.0)?;
    let name_at = |height: &f64| {
        let name = usize::try_from((last - height).round() as isize)
            .ok()
            .and_then(|index| entries.get(index))
            .map_or("", |entry| &entry.name);
        name.chars().take(LONGEST_NAME).chain((name.chars().count() > LONGEST_NAME).then_some('…')).collect()
    };
    (chart.configure_mesh().x_labels(5).x_desc(axis).y_labels(entries.len() + 2).y_label_formatter(&name_at))
        .label_style(LABEL)
        .bold_line_style(GRID_COLOUR)
        .max_light_lines(0)
        .draw()?;
    let dot = |(index, entry): (usize, &Entry)| {
        Circle::new((value(entry.scores), last - index as f64), 5, entry.colour.filled())
    };
    chart.draw_series(entries.iter().enumerate().map(dot))?;
    Ok(())
}

fn reliability(area: &Area, entries: &[Entry]) -> Result<()> {
    let mut chart = titled(area, "Reliability", 56)?.build_cartesian_2d(0.0..1.0, 0.0..1.0)?;
    (chart.configure_mesh().x_labels(6).y_labels(6).x_desc("confidence").y_desc("share right"))
        .label_style(LABEL)
        .bold_line_style(GRID_COLOUR)
        .max_light_lines(0)
        .draw()?;
    chart.draw_series(DashedLineSeries::new([(0.0, 0.0), (1.0, 1.0)], 5, 5, MEMBER_COLOUR.into()))?;
    for Entry { name, scores, colour } in entries {
        let bins =
            scores.reliability.iter().filter(|bin| bin.rows >= FEWEST_BIN_ROWS.min(scores.rows / 20).max(1));
        let line =
            LineSeries::new(bins.map(|bin| (bin.confidence, bin.accuracy)), colour.filled().stroke_width(2))
                .point_size(3);
        let key = move |(x, y)| PathElement::new([(x, y), (x + 20, y)], colour.stroke_width(2));
        chart.draw_series(line)?.label(format!("{name}: error {:.3}", scores.calibration_error)).legend(key);
    }
    chart
        .configure_series_labels()
        .position(SeriesLabelPosition::UpperLeft)
        .label_font(LABEL)
        .background_style(WHITE)
        .draw()?;
    Ok(())
}
