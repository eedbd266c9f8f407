//! One member's density for each class, p_ij.

mod fit;

use super::Method;
use super::reader::Source;
use crate::error::{Result, ensure};
use crate::kernels::gaussian::{Exponents, MIN_WIDTH};
use crate::kernels::kde::{GroupedKde, KdeWork, Request, Shape};
use crate::kernels::operands::{Rows, TwoSided};
use crate::parameters::Parameters;
use crate::simd::grid::{Grid, padded};
use crate::simd::*;

/// The parts of a density that do not depend on its normalisers.
enum Kernel {
    Gaussian { means: TwoSided, exponents: Exponents },
    Kde { points: GroupedKde, shapes: Vec<Shape> },
}

impl Kernel {
    /// `points` are the class means, or the fit points class by class.
    fn new(method: Method, source: Source, points: &[f32], sizes: &[u32], widths: &[f64]) -> Result<Self> {
        Ok(if method == Method::Kde {
            let shapes = crate::memory::collect(
                widths.iter().map(|&width| Shape::new(source.kind.angles(), width, source.columns)),
            )?;
            Self::Kde { points: GroupedKde::new(Rows::dense(points, source.columns), sizes)?, shapes }
        } else {
            let exponents = Exponents::new(Level::baseline(), source.kind.angles(), source.columns, widths)?;
            Self::Gaussian {
                means: TwoSided::new(crate::memory::copied(points)?, source.columns)?,
                exponents,
            }
        })
    }
}

/// A KDE's scratch memory, and what it may drop from each sum.
pub(super) struct Skipping<'a> {
    pub work: KdeWork<'a>,
    /// The log of a share.
    pub log_tolerance: f32,
    /// Per cell, the log of an amount on the scale of the result. Using it overwrites it.
    pub negligible: &'a mut [Line],
}

pub(super) struct Density {
    pub source: Source,
    kernel: Kernel,
    /// Per class: the fit rows that the member was present in, σ or the bandwidth, and ln Σ k over the fit rows.
    sizes: Vec<u32>,
    widths: Vec<f64>,
    log_normalisers: Vec<f64>,
    /// Minus the log-normalisers; -inf for a class that the member never saw.
    pub offsets: Vec<Line>,
}

impl Density {
    fn new(
        source: Source,
        kernel: Kernel,
        sizes: Vec<u32>,
        widths: Vec<f64>,
        log_normalisers: Vec<f64>,
    ) -> Result<Self> {
        let offset = |(&size, &log): (&u32, &f64)| if size > 0 { -log as f32 } else { f32::NEG_INFINITY };
        let offsets = padded(sizes.iter().zip(&log_normalisers).map(offset), f32::NEG_INFINITY)?;
        Ok(Self { source, kernel, sizes, widths, log_normalisers, offsets })
    }

    /// The stored points that one row is compared with, at most.
    fn points(&self) -> usize {
        match &self.kernel {
            Kernel::Gaussian { means, .. } => means.rows().count,
            Kernel::Kde { points, .. } => points.points(),
        }
    }

    pub fn row_nanoseconds(&self) -> f64 {
        let columns = self.source.columns;
        self.points() as f64 * crate::kernels::pair_nanoseconds(columns) + 0.6 * columns as f64
    }

    pub fn largest_class(&self) -> usize {
        self.sizes.iter().max().map_or(0, |&size| size as usize)
    }

    /// As [`Self::log_densities`], for a Gaussian's one row, in place. Row and classes must each fit in a line.
    #[inline(always)]
    pub fn log_densities_of_row<S: Simd>(&self, simd: S, offsets: &[Line], line: &mut Line) {
        let Kernel::Gaussian { means, exponents } = &self.kernel else {
            unreachable!("a KDE's rows take the general path")
        };
        let point = *line;
        exponents.evaluate_row(simd, &point.0[..self.source.columns], means, offsets, line);
    }

    /// The offsets that give ln p_ij times a factor per class.
    pub fn offsets_with(&self, log_factors: impl ExactSizeIterator<Item = f32>) -> Result<Vec<Line>> {
        padded(log_factors.zip(floats(&self.offsets)).map(|(log, offset)| log + offset), f32::NEG_INFINITY)
    }

    /// Fills `target`, rows × classes in the batch's order, with ln k plus each class's offset.
    ///
    /// A KDE needs row-major rows, and `skipping`.
    #[inline]
    pub fn log_densities(
        &self,
        level: Level,
        grid: Grid,
        batch: &[Line],
        offsets: &[Line],
        skipping: Option<&mut Skipping>,
        target: &mut [Line],
    ) {
        match &self.kernel {
            Kernel::Gaussian { means, exponents } => {
                exponents.evaluate(level, grid, batch, means, offsets, target)
            }
            Kernel::Kde { points, shapes } => {
                let Skipping { work, log_tolerance, negligible } =
                    skipping.expect("a KDE is given its scratch memory");
                let cells = grid.with_columns(self.sizes.len());
                add_to_rows(level, offsets, -1.0, &mut negligible[..cells.lines()]);
                let request =
                    Request { shapes, log_tolerance: *log_tolerance, negligible, own_position: None };
                points.log_sums(level, Rows::of_grid(grid, batch), request, work, target);
                add_to_rows(level, offsets, 1.0, &mut target[..cells.lines()]);
            }
        }
    }

    /// Writes arrays whose names start with `prefix` and the member's index.
    pub fn store(&self, prefix: &str, parameters: &mut Parameters) -> Result<()> {
        let (name, classes) = (namer(prefix, self.source), [self.sizes.len()]);
        parameters.put(name("sizes"), &classes, &self.sizes)?;
        parameters.put(name("widths"), &classes, &self.widths)?;
        parameters.put(name("log_normalisers"), &classes, &self.log_normalisers)?;
        let shape = [self.points(), self.source.columns];
        match &self.kernel {
            Kernel::Gaussian { means, .. } => parameters.put(name("points"), &shape, means.values()),
            Kernel::Kde { points, .. } => parameters.put(name("points"), &shape, &points.unpack()?),
        }
    }

    pub fn is_stored(prefix: &str, source: Source, parameters: &Parameters) -> bool {
        parameters.contains(&namer(prefix, source)("sizes"))
    }

    pub fn restore(
        method: Method,
        prefix: &str,
        source: Source,
        classes: usize,
        parameters: &Parameters,
    ) -> Result<Self> {
        let name = namer(prefix, source);
        let sizes: Vec<u32> = parameters.get(&name("sizes"), &[classes])?;
        let widths =
            parameters.get_where(&name("widths"), &[classes], |width| (MIN_WIDTH..=10.0).contains(&width))?;
        let log_normalisers =
            parameters.get_where(&name("log_normalisers"), &[classes], |log: f64| log.abs() < 1e3)?;
        let rows: usize = sizes.iter().map(|&size| size as usize).sum();
        ensure!(rows > 0, ModelDamaged, "member {} has no fit rows", source.index);
        let shape = [if method == Method::Kde { rows } else { classes }, source.columns];
        let points = parameters.view_where(&name("points"), &shape, |value: f32| value.abs() <= 1.001)?;
        Self::new(
            source,
            Kernel::new(method, source, &points, &sizes, &widths)?,
            sizes,
            widths,
            log_normalisers,
        )
    }
}

fn add_to_rows(level: Level, offsets: &[Line], sign: f32, rows: &mut [Line]) {
    dispatch!(level, simd => {
        for row in rows.chunks_exact_mut(offsets.len()) {
            for (line, offset) in row.iter_mut().zip(offsets) {
                line.store(offset.load(simd).mul_add(sign, line.load(simd)));
            }
        }
    });
}

fn namer(prefix: &str, source: Source) -> impl Fn(&str) -> String {
    move |array| format!("{prefix}.{}.{array}", source.index)
}
