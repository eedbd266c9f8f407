//! A whole member embedded at once, for fitting and for point sets.

use super::embed::{Embedder, Embedding, RowState};
use crate::context::{Context, Work};
use crate::error::Result;
use crate::kernels::operands::Rows;
use crate::matrix::Matrix;
use crate::simd::grid::{Grid, Order};
use crate::{limits, memory};

/// Dense rows of unit vectors. An absent row's values mean nothing.
pub(crate) struct Points {
    pub values: Vec<f32>,
    pub columns: usize,
    pub states: Vec<RowState>,
}

impl Points {
    /// Embeds the rows that `is_present` names. Any of them that is rejected is an error.
    pub fn embed(
        context: &mut Context,
        embedding: Embedding,
        matrix: &Matrix,
        is_present: impl Fn(usize) -> bool,
    ) -> Result<Self> {
        limits::check(matrix.rows(), limits::MAX_FIT_ROWS, "rows")?;
        let (level, columns) = (context.level(), embedding.point_columns(matrix));
        let mut values = memory::zeroed(matrix.rows() * columns)?;
        let state_of = |row| if is_present(row) { RowState::PRESENT } else { RowState::ABSENT };
        let mut states = memory::collect((0..matrix.rows()).map(state_of))?;
        let work =
            Work::rows(matrix.rows(), (8192 / columns).clamp(1, 256).next_multiple_of(16), columns as f64);
        context.run(work, (&mut values[..], &mut states[..]), |rows, (values, states), mut scratch| {
            let mut embedder = Embedder::take(rows.len(), columns, &mut scratch)?;
            // One order for all chunks, so that equal rows get equal points.
            let order = if columns < 64 { Order::RowsInLanes } else { Order::ColumnsInLanes };
            let grid = Grid::new(order, rows.len(), columns);
            embedder.embed(level, embedding, &matrix.slice_rows(rows.clone()), grid, states);
            if let Some(row) = states.iter().position(|state| *state == RowState::REJECTED) {
                return Err(embedding.explain_rejection(matrix, rows.start + row));
            }
            grid.unpack(embedder.points, values, columns);
            Ok(())
        })?;
        Ok(Self { values, columns, states })
    }

    pub fn rows(&self) -> Rows<'_> {
        Rows::dense(&self.values, self.columns)
    }

    pub fn is_present(&self, row: usize) -> bool {
        self.states[row] == RowState::PRESENT
    }
}
