//! Views of the caller's buffers.

use std::ffi::c_void;

use super::pointers::choice;
use crate::error::{Result, ensure};
use crate::geometry::Kind;
use crate::matrix::{ElementType, Matrix, Quantization};

/// How the values of a matrix are stored, in the machine's byte order.
pub type arcmix_element = i32;

/// `float`.
pub const ARCMIX_F32: arcmix_element = 0;
/// `double`.
pub const ARCMIX_F64: arcmix_element = 1;
/// IEEE half precision.
pub const ARCMIX_F16: arcmix_element = 2;
/// Brain floating point: the upper half of a `float`.
pub const ARCMIX_BF16: arcmix_element = 3;
/// `int8_t`, with a scale and a zero point.
pub const ARCMIX_I8: arcmix_element = 4;
/// `uint8_t`, with a scale and a zero point.
pub const ARCMIX_U8: arcmix_element = 5;

/// What a member's outputs are. The caller states it; nothing is guessed.
pub type arcmix_kind = i32;

/// Class probabilities: none negative, and each row within 0.02 of summing to 1. Quantised rows get
/// columns x scale / 2 more, and a quantised row of zeros is absent. One column is the probability of class 1.
pub const ARCMIX_PROBS: arcmix_kind = 0;
/// Logits or log-probabilities: finite, or -inf in part of a row. One column is the logit of class 1.
pub const ARCMIX_LOGITS: arcmix_kind = 1;
/// Feature vectors of any width, whose scale and sign do not matter. A row of zeros is absent.
pub const ARCMIX_FEATURES: arcmix_kind = 2;
/// Any finite values, taken as they are. For boosting only.
pub const ARCMIX_RAW: arcmix_kind = 3;

pub(super) const KINDS: &[(arcmix_kind, Kind)] = &[
    (ARCMIX_PROBS, Kind::Probs),
    (ARCMIX_LOGITS, Kind::Logits),
    (ARCMIX_FEATURES, Kind::Features),
    (ARCMIX_RAW, Kind::Raw),
];

/// A borrowed view of one member's outputs, with a row per example. It is read in place, at any alignment,
/// and only during the call. Start from `arcmix_matrix_dense`, or from all zeros.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct arcmix_matrix {
    /// The first row's first value. In a batch, NULL stands for a member that is unused or absent.
    pub data: *const c_void,
    /// The number of rows.
    pub rows: usize,
    /// The number of columns.
    pub columns: usize,
    /// Bytes from one row to the next: at least one element, and it may be negative.
    pub row_stride: isize,
    /// Bytes from one column to the next: at least one element, and it may be negative.
    pub column_stride: isize,
    /// How the values are stored.
    pub element: arcmix_element,
    /// For `ARCMIX_I8` and `ARCMIX_U8`, a stored q stands for (q - zero_point) x scale. Otherwise unused.
    pub zero_point: i32,
    /// See `zero_point`. It must then be positive.
    pub scale: f32,
    /// Must be zero.
    pub reserved: [u32; 3],
}

impl arcmix_matrix {
    #[inline(always)]
    fn element_type(&self) -> Result<ElementType> {
        use ElementType::*;
        let step = Quantization { scale: self.scale, zero_point: self.zero_point };
        // A match, since a predict call looks one up for every member.
        match self.element {
            ARCMIX_F32 => Ok(F32),
            ARCMIX_F64 => Ok(F64),
            ARCMIX_F16 => Ok(F16),
            ARCMIX_BF16 => Ok(Bf16),
            ARCMIX_I8 => Ok(I8(step)),
            ARCMIX_U8 => Ok(U8(step)),
            unknown => choice("element", unknown, &[]),
        }
    }

    /// # Safety
    /// Every cell must be readable for `'a`, unless `data` is NULL.
    #[inline(always)]
    pub(super) unsafe fn view<'a>(&self) -> Result<Matrix<'a>> {
        ensure!(self.reserved == [0; 3], InvalidArgument, "the matrix's reserved fields are not zero");
        ensure!(!self.data.is_null() || self.rows == 0, InvalidArgument, "the matrix's data is NULL");
        let (shape, strides) = ([self.rows, self.columns], [self.row_stride, self.column_stride]);
        // SAFETY: the caller's condition; a NULL matrix has no cells.
        unsafe { Matrix::from_raw(self.data.cast(), self.element_type()?, shape, strides) }
    }
}

/// A view of consecutive rows, with a scale of 1. It is checked by the call that it is passed to.
#[unsafe(no_mangle)]
pub extern "C" fn arcmix_matrix_dense(
    data: *const c_void,
    element: arcmix_element,
    rows: usize,
    columns: usize,
) -> arcmix_matrix {
    let bare = arcmix_matrix {
        data,
        rows,
        columns,
        row_stride: 0,
        column_stride: 0,
        element,
        zero_point: 0,
        scale: 1.0,
        reserved: [0; 3],
    };
    let size = bare.element_type().map_or(0, ElementType::size);
    arcmix_matrix { row_stride: columns.wrapping_mul(size) as isize, column_stride: size as isize, ..bare }
}
