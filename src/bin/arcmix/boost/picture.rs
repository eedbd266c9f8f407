//! `arcmix info --plot`: the strongest filters on the image grid, or the layers when there is none.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use arcmix::{Image, Model, Node, Unit};
use plotters::prelude::*;

use super::curve::COLOURS;
use crate::plot::{Area, GRID_COLOUR, LABEL, MODEL_COLOUR, TITLE, svg};

const TILES: [usize; 2] = [4, 8];
const TILE_PIXELS: u32 = 132;

/// A bagged model is drawn by its first copy.
pub fn plot(model: &Model) -> Result<String> {
    let boosting = model.description().boosting.as_ref().context("--plot draws models from arcmix boost")?;
    let units = model.units(0)?;
    match boosting.image {
        Some(image) => {
            svg((TILES[1] as u32 * TILE_PIXELS, TILES[0] as u32 * (TILE_PIXELS + 18) + 40), |canvas| {
                filters(canvas, units, image)
            })
        }
        None => svg((1240, 460), |canvas| layers(canvas, units)),
    }
}

/// A filter's weight on each pixel. A unit that it reads is replaced by that unit's own filter.
fn pixel_weights(units: &[Unit], top: usize, image: Image) -> Vec<f64> {
    let (mut pixels, mut integrals) =
        (vec![0.0; image.height * image.width], vec![0.0; image.height * image.width]);
    let mut pending = BTreeMap::from([(top, 1.0)]);
    while let Some((unit, share)) = pending.pop_last() {
        let largest =
            units[unit].terms.iter().fold(f32::MIN_POSITIVE, |largest, term| term.weight.abs().max(largest));
        for term in &units[unit].terms {
            *match term.node {
                Node::Feature(pixel) => &mut pixels[pixel as usize],
                Node::Integral(pixel) => &mut integrals[pixel as usize],
                Node::Unit(input) => pending.entry(input as usize).or_default(),
            } += share * f64::from(term.weight / largest);
        }
    }
    // A pixel is in every integral at or past it, along both axes.
    for pixel in (1..integrals.len()).rev().filter(|pixel| pixel % image.width > 0) {
        integrals[pixel - 1] += integrals[pixel];
    }
    for pixel in (image.width..integrals.len()).rev() {
        integrals[pixel - image.width] += integrals[pixel];
    }
    pixels.iter().zip(integrals).map(|(pixel, integral)| pixel + integral).collect()
}

fn filters(canvas: &Area, units: &[Unit], image: Image) -> Result<()> {
    // A tree is shown by its root, which every row passes through.
    let mut strongest: Vec<usize> = (0..units.len())
        .filter(|&unit| units[unit].branch.is_none() && !units[unit].terms.is_empty())
        .collect();
    strongest.sort_by(|&a, &b| units[b].alpha.total_cmp(&units[a].alpha));
    let canvas = canvas.titled("The strongest filters: orange adds, blue subtracts", TITLE)?;
    for (tile, &unit) in canvas.split_evenly(TILES.into()).iter().zip(&strongest) {
        let caption = format!("round {}, α {:.2}", units[unit].round + 1, units[unit].alpha);
        let tile = tile.margin(6, 0, 6, 6).titled(&caption, ("sans-serif", 13))?;
        let weights = pixel_weights(units, unit, image);
        let largest = weights.iter().fold(f64::MIN_POSITIVE, |largest, weight| weight.abs().max(largest));
        let side = f64::from(TILE_PIXELS - 12) / image.height.max(image.width) as f64;
        let corner = |row: usize, column: usize| ((column as f64 * side) as i32, (row as f64 * side) as i32);
        tile.draw(&Rectangle::new([(0, 0), corner(image.height, image.width)], GRID_COLOUR.filled()))?;
        for (pixel, weight) in weights.iter().enumerate().filter(|(_, weight)| weight.abs() > 0.01 * largest)
        {
            let (row, column) = (pixel / image.width, pixel % image.width);
            let colour = COLOURS[usize::from(*weight > 0.0)].mix(weight.abs() / largest);
            tile.draw(&Rectangle::new([corner(row, column), corner(row + 1, column + 1)], colour.filled()))?;
        }
    }
    Ok(())
}

/// Each layer's units and α as bars, beside a dot per round at the layer that it went to.
fn layers(canvas: &Area, units: &[Unit]) -> Result<()> {
    const MOST_DOTS: usize = 5000;
    let count = units.iter().map(|unit| unit.layer as usize + 1).max().unwrap_or(1);
    let mut totals = vec![[0.0; 2]; count];
    for unit in units {
        totals[unit.layer as usize][0] += 1.0;
        totals[unit.layer as usize][1] += if unit.branch.is_none() { f64::from(unit.alpha) } else { 0.0 };
    }
    let rounds = units.last().map_or(1.0, |unit| f64::from(unit.round + 1));
    let panels = canvas.split_by_breakpoints([360, 720], [0; 0]);
    let titles = [("Size of each layer", "units"), ("Weight of each layer", "sum of α"), ("Growth", "round")];
    for (index, (panel, (title, axis))) in panels.iter().zip(titles).enumerate() {
        let bars = || totals.iter().filter_map(|totals| totals.get(index).copied());
        let mut chart = ChartBuilder::on(panel)
            .caption(title, TITLE)
            .margin(12)
            .x_label_area_size(42)
            .y_label_area_size(48)
            .build_cartesian_2d(
                0.0..1.05 * bars().reduce(f64::max).unwrap_or(rounds).max(1.0),
                0.4..count as f64 + 0.6,
            )?;
        let whole = |layer: &f64| if layer.fract() == 0.0 { layer.to_string() } else { String::new() };
        (chart.configure_mesh().x_labels(5).x_desc(axis).y_labels(count.min(10) + 2).y_desc("layer"))
            .x_label_formatter(&f64::to_string)
            .y_label_formatter(&whole)
            .label_style(LABEL)
            .bold_line_style(GRID_COLOUR)
            .max_light_lines(0)
            .draw()?;
        let bar = |(length, layer): (f64, u32)| {
            Rectangle::new(
                [(0.0, f64::from(layer) - 0.35), (length, f64::from(layer) + 0.35)],
                MODEL_COLOUR.filled(),
            )
        };
        chart.draw_series(bars().zip(1..).map(bar))?;
        if bars().next().is_none() {
            let dot = |unit: &Unit| {
                Circle::new(
                    (f64::from(unit.round + 1), f64::from(unit.layer + 1)),
                    3,
                    MODEL_COLOUR.mix(0.25).filled(),
                )
            };
            chart.draw_series(units.iter().step_by(units.len().div_ceil(MOST_DOTS).max(1)).map(dot))?;
        }
    }
    Ok(())
}
