//! The fit rows, a column at a time, and the value of any filter on them.

use crate::boost::features::{add_term, all_finite, explain_row, integrate, read_member, signs};
use crate::boost::network::{Node, Term};
use crate::boost::options::Image;
use crate::context::{Context, Work};
use crate::data::FitData;
use crate::error::Result;
use crate::memory;
use crate::simd::grid::{Grid, Order};
use crate::simd::*;

/// The lines of one column in a slab. A slab's part of a filter's sum stays in the L1 cache.
const SLAB_LINES: usize = 64;

/// It keeps every filter's weights finite, however small a feature's values are.
const LARGEST_SCALE: f32 = 1e33;

/// A unit's output on every fit row, a bit each.
pub(super) type Outputs = Vec<u16>;

/// Some rows' nodes: the features and then the integrals, each as `lines` consecutive lines.
struct Slab {
    lines: usize,
    nodes: Vec<Line>,
}

pub(super) struct Table {
    pub rows: usize,
    pub features: usize,
    slabs: Vec<Slab>,
    pub means: Vec<f32>,
    /// Per feature, 1 over its standard deviation, or 0 if it is constant.
    pub scales: Vec<f32>,
}

impl Table {
    /// Joins the members' columns. With an `image` it holds the integrals too.
    pub fn new(context: &mut Context, data: &FitData, image: Option<Image>) -> Result<Self> {
        let widths = || data.members.iter().map(|member| member.values.columns());
        let (rows, features, level) = (data.labels.len(), widths().sum::<usize>(), context.level());
        let work = Work { items: rows, chunk: SLAB_LINES * LANES, item_nanoseconds: 2.0 * features as f64 };
        let slabs = context.map(work, |rows, mut scratch| {
            let lines = lines_for(rows.len());
            let mut nodes = memory::zeroed::<Line>(lines * features * (1 + usize::from(image.is_some())))?;
            let values = scratch.take::<f32>(LANES * features)?;
            let (staging, strip) = (scratch.take::<Line>(features)?, scratch.take::<Line>(features)?);
            dispatch!(level, simd => {
                for (line, first) in rows.clone().step_by(LANES).enumerate() {
                    let strip_rows = first..rows.end.min(first + LANES);
                    let grid = Grid::new(Order::RowsInLanes, strip_rows.len(), features);
                    let mut column = 0;
                    for member in data.members {
                        let matrix = member.values.slice_rows(strip_rows.clone());
                        read_member(member.kind, &matrix, &mut values[column..], features);
                        column += matrix.columns();
                    }
                    for (row, values) in strip_rows.zip(values.chunks_exact(features)) {
                        if !all_finite(values) {
                            return Err(explain_row(values, widths()).in_row(row));
                        }
                    }
                    grid.pack(simd, bytemuck::cast_slice(values), 0.0, staging, strip);
                    for (feature, values) in strip.iter().enumerate() {
                        nodes[feature * lines + line] = *values;
                    }
                }
                if let Some(image) = image {
                    let (pixels, sums) = nodes.split_at_mut(lines * features);
                    integrate(simd, pixels, sums, image.width, lines);
                }
                Ok(())
            })?;
            Ok(Slab { lines, nodes })
        })?;
        let mut table = Self { rows, features, slabs, means: Vec::new(), scales: Vec::new() };
        let work = Work { items: features, chunk: 1, item_nanoseconds: rows as f64 };
        let moments = context.map(work, |feature, _| Ok(table.moments(feature.start)))?;
        table.means = memory::collect(moments.iter().map(|moments| moments.0))?;
        table.scales = memory::collect(moments.iter().map(|moments| moments.1))?;
        Ok(table)
    }

    fn moments(&self, feature: usize) -> (f32, f32) {
        let origin = f64::from(self.value(Node::Feature(feature as u32), 0, &[]));
        let (mut sums, mut squares) = ([0.0; 4], [0.0; 4]);
        for (slab, first) in self.slabs.iter().zip((0..).step_by(SLAB_LINES * LANES)) {
            let values = floats(&slab.nodes[feature * slab.lines..][..slab.lines]);
            for values in values[..values.len().min(self.rows - first)].chunks(4) {
                for ((sum, square), &value) in sums.iter_mut().zip(&mut squares).zip(values) {
                    *sum += f64::from(value) - origin;
                    *square += (f64::from(value) - origin).powi(2);
                }
            }
        }
        let [mean, square] = [sums, squares].map(|parts| parts.iter().sum::<f64>() / self.rows as f64);
        let scale = (square - mean * mean).sqrt().recip() as f32;
        ((origin + mean) as f32, if square > 0.0 { scale.min(LARGEST_SCALE) } else { 0.0 })
    }

    /// What a feature is centred on. A unit's output needs no centring.
    pub fn mean(&self, node: Node) -> f32 {
        if let Node::Feature(column) = node { self.means[column as usize] } else { 0.0 }
    }

    /// What brings a node's values to a spread of about 1.
    pub fn scale(&self, node: Node) -> f32 {
        if let Node::Feature(column) = node { self.scales[column as usize] } else { 1.0 }
    }

    #[inline]
    pub fn value(&self, node: Node, row: usize, outputs: &[Outputs]) -> f32 {
        if let Some(unit) = node.unit() {
            return f32::from(outputs[unit][row / LANES] >> (row % LANES) & 1) * 2.0 - 1.0;
        }
        let (slab, line) = (&self.slabs[row / LANES / SLAB_LINES], row / LANES % SLAB_LINES);
        slab.nodes[node.number(self.features) * slab.lines + line].0[row % LANES]
    }

    /// Fills `sums` with a filter's value on every row.
    pub fn respond(&self, level: Level, terms: &[Term], outputs: &[Outputs], sums: &mut [Line]) {
        dispatch!(level, simd => {
            for (index, (slab, sums)) in self.slabs.iter().zip(sums.chunks_mut(SLAB_LINES)).enumerate() {
                sums.fill(Line::splat(0.0));
                for &Term { node, weight } in terms {
                    if let Some(unit) = node.unit() {
                        for (sum, &bits) in sums.iter_mut().zip(&outputs[unit][index * SLAB_LINES..]) {
                            sum.store(add_term(sum.load(simd), signs(simd, bits.into()), weight));
                        }
                    } else {
                        for (sum, values) in sums.iter_mut().zip(&slab.nodes[node.number(self.features) * slab.lines..]) {
                            sum.store(add_term(sum.load(simd), values.load(simd), weight));
                        }
                    }
                }
            }
        });
    }
}

/// Up to `count` of the rows, spread evenly but with no period that the data could share.
pub(super) fn spread_rows(rows: usize, count: usize) -> impl ExactSizeIterator<Item = usize> + Clone {
    const GOLDEN: u32 = 0x9e37_79b9;
    let pick =
        move |index: usize| ((u64::from((index as u32).wrapping_mul(GOLDEN)) * rows as u64) >> 32) as usize;
    (0..count.min(rows)).map(move |index| if rows <= count { index } else { pick(index) })
}
