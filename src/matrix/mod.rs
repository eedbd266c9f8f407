//! Typed, strided views of the caller's memory, and the lock-free division of outputs among threads.
#![allow(unsafe_code)]

mod gather;
mod read;
pub(crate) mod split;

use std::marker::PhantomData;
use std::ops::Range;

pub(crate) use gather::OwnedMatrix;
use half::{bf16, f16};

use crate::error::{Result, ensure, error};
use crate::limits;

/// How the values of a [`Matrix`] are stored.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum ElementType {
    /// IEEE single precision.
    F32,
    /// IEEE double precision.
    F64,
    /// IEEE half precision.
    F16,
    /// Brain floating point: the upper half of an `f32`.
    Bf16,
    /// Quantised signed bytes.
    I8(Quantization),
    /// Quantised unsigned bytes.
    U8(Quantization),
}

/// A stored integer q stands for (q - `zero_point`) × `scale`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Quantization {
    /// The value of one step; positive.
    pub scale: f32,
    /// The integer that stands for 0.
    pub zero_point: i32,
}

impl Quantization {
    /// Integers that stand for themselves.
    pub const IDENTITY: Self = Self { scale: 1.0, zero_point: 0 };
}

impl ElementType {
    /// Bytes in one element.
    #[inline]
    pub fn size(self) -> usize {
        match self {
            Self::F64 => 8,
            Self::F32 => 4,
            Self::F16 | Self::Bf16 => 2,
            Self::I8(_) | Self::U8(_) => 1,
        }
    }

    #[inline]
    pub(crate) fn quantization(self) -> Option<Quantization> {
        match self {
            Self::I8(quantization) | Self::U8(quantization) => Some(quantization),
            _ => None,
        }
    }

    fn check(self) -> Result<()> {
        let Some(Quantization { scale, zero_point }) = self.quantization() else { return Ok(()) };
        ensure!(
            scale > 0.0 && (scale * 255.0).is_finite(),
            InvalidArgument,
            "scale is {scale}; i8 and u8 need a positive, finite one"
        );
        let range = if matches!(self, Self::I8(_)) { -128..=127 } else { 0..=255 };
        ensure!(range.contains(&zero_point), InvalidArgument, "zero_point {zero_point} is outside {range:?}");
        Ok(())
    }
}

/// A Rust type that a [`Matrix`] can view.
pub trait Element: bytemuck::Pod {
    /// How it is stored. Bytes stand for themselves; [`Matrix::strided`] takes another scale.
    const TYPE: ElementType;
}

macro_rules! elements {
    ($($rust:ty => $stored:expr),+) => {
        $(impl Element for $rust {
            const TYPE: ElementType = $stored;
        })+
    };
}

elements!(
    f32 => ElementType::F32,
    f64 => ElementType::F64,
    f16 => ElementType::F16,
    bf16 => ElementType::Bf16,
    i8 => ElementType::I8(Quantization::IDENTITY),
    u8 => ElementType::U8(Quantization::IDENTITY)
);

/// A borrowed view of one member's outputs: a row per example. It is read in place, at any alignment.
#[derive(Clone, Copy, Debug)]
pub struct Matrix<'a> {
    first: *const u8,
    element: ElementType,
    rows: usize,
    columns: usize,
    strides: [isize; 2],
    borrow: PhantomData<&'a [u8]>,
}

// SAFETY: a matrix only reads, like the shared slice that it stands for.
unsafe impl Send for Matrix<'_> {}
// SAFETY: as for `Send`.
unsafe impl Sync for Matrix<'_> {}

impl<'a> Matrix<'a> {
    /// Views `values` as consecutive rows of `columns` each.
    pub fn new<T: Element>(values: &'a [T], columns: usize) -> Result<Self> {
        limits::check(columns, limits::MAX_COLUMNS, "columns")?;
        ensure!(
            columns > 0 && values.len().is_multiple_of(columns),
            ShapeMismatch,
            "{} values do not make whole rows of {columns} columns",
            values.len()
        );
        let strides = [(columns * size_of::<T>()) as isize, size_of::<T>() as isize];
        Self::strided(bytemuck::cast_slice(values), 0, T::TYPE, [values.len() / columns, columns], strides)
    }

    /// Views any layout: cell (r, c) starts at byte `first + r × strides[0] + c × strides[1]` of `bytes`.
    pub fn strided(
        bytes: &'a [u8],
        first: usize,
        element: ElementType,
        shape: [usize; 2],
        strides: [isize; 2],
    ) -> Result<Self> {
        let reach = Self::reach(element, shape, strides)?;
        let inside = |offset| first.checked_add_signed(offset).is_some_and(|byte| byte <= bytes.len());
        ensure!(
            inside(reach.start) && inside(reach.end),
            InvalidArgument,
            "a {} x {} matrix with strides {strides:?} from byte {first} does not fit in {} bytes",
            shape[0],
            shape[1],
            bytes.len()
        );
        // SAFETY: every cell lies inside `bytes`, as just checked, and `bytes` is borrowed for `'a`.
        unsafe { Self::from_raw(bytes.as_ptr().wrapping_add(first), element, shape, strides) }
    }

    /// # Safety
    /// Every cell must be readable, and not written, for `'a`.
    #[inline(always)]
    pub(crate) unsafe fn from_raw(
        first: *const u8,
        element: ElementType,
        shape: [usize; 2],
        strides: [isize; 2],
    ) -> Result<Self> {
        // Most views have short, positive strides and nothing to overflow, and a predict call checks many.
        let is_plain = |axis: usize| {
            (1..=limits::MAX_COLUMNS).contains(&shape[axis])
                && (element.size() as isize..1 << 30).contains(&strides[axis])
        };
        if !(cfg!(target_pointer_width = "64")
            && is_plain(0)
            && is_plain(1)
            && element.quantization().is_none())
        {
            element.check()?;
            Self::reach(element, shape, strides)?;
        }
        Ok(Self { first, element, rows: shape[0], columns: shape[1], strides, borrow: PhantomData })
    }

    /// The bytes that the cells span, counted from the first cell.
    #[inline(never)]
    fn reach(element: ElementType, shape: [usize; 2], strides: [isize; 2]) -> Result<Range<isize>> {
        let [rows, columns] = shape;
        ensure!(columns > 0, ShapeMismatch, "the matrix has no columns");
        limits::check(columns, limits::MAX_COLUMNS, "columns")?;
        if rows == 0 {
            return Ok(0..0);
        }
        let (mut low, mut high) = (0, element.size() as i128);
        for (axis, name) in ["row_stride", "column_stride"].into_iter().enumerate() {
            // A forgotten stride, or one counted in elements, would otherwise give wrong answers in silence.
            ensure!(
                shape[axis] == 1 || strides[axis].unsigned_abs() >= element.size(),
                InvalidArgument,
                "{name} is {}, less than one element; strides count bytes",
                strides[axis]
            );
            let span = (shape[axis] - 1) as i128 * strides[axis] as i128;
            (low, high) = (low + span.min(0), high + span.max(0));
        }
        isize::try_from(high - low).map(|_| low as isize..high as isize).map_err(|_| {
            error!(InvalidArgument, "{rows} x {columns} cells with strides {strides:?} overflow")
        })
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The number of columns.
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// How the values are stored.
    pub fn element_type(&self) -> ElementType {
        self.element
    }

    /// A view of some of the rows.
    ///
    /// # Panics
    /// If the range is not within the matrix.
    #[must_use]
    #[inline]
    pub fn slice_rows(&self, rows: Range<usize>) -> Self {
        assert!(rows.start <= rows.end && rows.end <= self.rows, "rows {rows:?} of {}", self.rows);
        let first = self.first.wrapping_offset((rows.start as isize).wrapping_mul(self.strides[0]));
        Self { first, rows: rows.len(), ..*self }
    }
}
