//! Where predict writes.

use crate::error::{Result, ensure};
use crate::simd::grid::Grid;
use crate::simd::{Line, floats_mut};

/// How one row was answered.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(transparent)]
pub struct RowStatus(pub u8);

impl RowStatus {
    /// Answered from the members present.
    pub const ANSWERED: Self = Self(0);
    /// No used member is present, so the answer is the class prior.
    pub const NO_MEMBERS: Self = Self(1);
    /// A member holds a value that is not accepted, so the answer is the class prior.
    pub const INVALID: Self = Self(2);
}

/// The buffers that predict fills, each optional and row-major. Only what is asked for is computed.
///
/// After an error they may be partly written.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Outputs<'a> {
    /// Rows × classes. Each row sums to 1.
    pub probabilities: Option<&'a mut [f32]>,
    /// Per row, the first class with the largest probability.
    pub labels: Option<&'a mut [i32]>,
    /// Per row, the share of fit rows that lie nearer to the fit data: near 1 for a row unlike any seen, and
    /// 1 for a row that was not answered. Not for boosted models.
    pub novelty: Option<&'a mut [f32]>,
    /// Rows × classes: ln(π_j Σ α_i p_ij), before it is normalised over the classes j. NaN in a row that was
    /// not answered. For the mixtures only.
    pub log_densities: Option<&'a mut [f32]>,
    /// Rows × members × classes: ln p_ij. NaN for a member that is unused or absent. For the mixtures only.
    pub member_log_densities: Option<&'a mut [f32]>,
    /// A status per row. With it a bad row is flagged and the rest are answered; without it the call fails.
    pub status: Option<&'a mut [RowStatus]>,
}

type Buffer<'a, T> = Option<&'a mut [T]>;
type Buffers<'a> = (
    Buffer<'a, f32>,
    Buffer<'a, i32>,
    Buffer<'a, f32>,
    Buffer<'a, f32>,
    Buffer<'a, f32>,
    Buffer<'a, RowStatus>,
);

macro_rules! setters {
    ($($field:ident: $element:ty),+) => {
        $(
            #[doc = concat!("Asks for [`", stringify!($field), "`](#structfield.", stringify!($field), ").")]
            #[must_use]
            pub fn $field(self, buffer: &'a mut [$element]) -> Self {
                Self { $field: Some(buffer), ..self }
            }
        )+
    };
}

impl<'a> Outputs<'a> {
    /// Asks for nothing yet.
    pub fn new() -> Self {
        Self::default()
    }

    setters!(probabilities: f32, labels: i32, novelty: f32, log_densities: f32, member_log_densities: f32, status: RowStatus);

    #[inline]
    pub(crate) fn wants_densities(&self) -> bool {
        self.log_densities.is_some() || self.member_log_densities.is_some()
    }

    #[inline]
    pub(crate) fn into_buffers(self) -> Buffers<'a> {
        (
            self.probabilities,
            self.labels,
            self.novelty,
            self.log_densities,
            self.member_log_densities,
            self.status,
        )
    }

    #[inline]
    pub(crate) fn from_buffers(buffers: Buffers<'a>) -> Self {
        let (probabilities, labels, novelty, log_densities, member_log_densities, status) = buffers;
        Self { probabilities, labels, novelty, log_densities, member_log_densities, status }
    }

    #[inline]
    pub(crate) fn check(&self, rows: usize, members: usize, classes: usize) -> Result<()> {
        #[inline(always)]
        fn check<T>(name: &str, buffer: &Buffer<T>, rows: usize, per_row: usize) -> Result<()> {
            let Some(len) = buffer.as_deref().map(<[T]>::len) else { return Ok(()) };
            let fits = rows.checked_mul(per_row) == Some(len);
            ensure!(fits, InvalidArgument, "{name} has room for {len} values, not {rows} rows x {per_row}");
            Ok(())
        }
        check("probabilities", &self.probabilities, rows, classes)?;
        check("labels", &self.labels, rows, 1)?;
        check("novelty", &self.novelty, rows, 1)?;
        check("log_densities", &self.log_densities, rows, classes)?;
        check("member_log_densities", &self.member_log_densities, rows, members * classes)?;
        check("status", &self.status, rows, 1)
    }

    /// Writes probabilities, labels and statuses from a grid of rows × classes. A row that was not answered
    /// gets the prior.
    pub(crate) fn write_answers(
        &mut self,
        grid: Grid,
        probabilities: &mut [Line],
        statuses: &[RowStatus],
        prior: &[f32],
    ) {
        // This test vectorises, and a search does not.
        let searched =
            if statuses.iter().fold(0, |any, status| any | status.0) == 0 { &[] } else { statuses };
        for (row, _) in searched.iter().enumerate().filter(|(_, status)| **status != RowStatus::ANSWERED) {
            for (class, &share) in prior.iter().enumerate() {
                floats_mut(probabilities)[grid.index(row, class)] = share;
            }
        }
        if let Some(target) = &mut self.probabilities {
            grid.unpack(probabilities, target, grid.columns);
        }
        if let Some(target) = &mut self.labels {
            grid.first_largest(probabilities, target);
        }
        if let Some(target) = &mut self.status {
            target.copy_from_slice(statuses);
        }
    }
}
