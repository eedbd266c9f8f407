//! The one error type of the library.

use std::fmt;

/// The result of every call that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, for programs to branch on. The message says the rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An option or a buffer is wrong: a mistake in the calling code.
    InvalidArgument,
    /// Members, labels or a model disagree about a count or a width.
    ShapeMismatch,
    /// A value in a member, a label or a vector is not accepted.
    InvalidData,
    /// The input is past one of the [`limits`](crate::limits).
    LimitExceeded,
    /// Memory could not be allocated.
    OutOfMemory,
    /// The operating system refused a file or a thread.
    Io,
    /// A model file ends too early.
    ModelTruncated,
    /// A model file is damaged, or is not a model file.
    ModelDamaged,
    /// A model file was written by a later release, in a format that this one cannot read.
    ModelTooNew,
    /// The progress callback asked to stop.
    Cancelled,
    /// A bug in arcmix.
    Internal,
    /// The `ARCMIX_SIMD` environment variable names no instruction set.
    Environment,
}

/// A failure, with the member, row and column at fault where there is one. All count from 0.
#[derive(Clone, Debug, thiserror::Error)]
pub struct Error(Box<Details>);

// Boxed, so that a `Result` on the hot path is one word.
#[derive(Clone, Debug)]
struct Details {
    kind: ErrorKind,
    cause: String,
    member: Option<usize>,
    row: Option<usize>,
    column: Option<usize>,
}

impl Error {
    /// Control characters are escaped, so that text quoted from a file cannot break the line or a C string.
    #[cold]
    pub(crate) fn new(kind: ErrorKind, text: impl AsRef<str>) -> Self {
        let mut cause = String::new();
        for c in text.as_ref().chars() {
            if c.is_control() { cause.extend(c.escape_default()) } else { cause.push(c) }
        }
        Self(Box::new(Details { kind, cause, member: None, row: None, column: None }))
    }

    pub(crate) fn in_member(mut self, member: usize) -> Self {
        self.0.member = Some(member);
        self
    }

    pub(crate) fn in_row(mut self, row: usize) -> Self {
        self.0.row = Some(row);
        self
    }

    pub(crate) fn in_column(mut self, column: usize) -> Self {
        self.0.column = Some(column);
        self
    }

    /// Puts the name of an argument or a file in front of the cause.
    pub(crate) fn about(mut self, subject: impl fmt::Display) -> Self {
        self.0.cause = format!("{subject}: {}", self.0.cause);
        self
    }

    /// Adds the reason for the rule that the cause states.
    pub(crate) fn since(mut self, reason: &str) -> Self {
        self.0.cause = format!("{}, since {reason}", self.0.cause);
        self
    }

    /// The kind of failure.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The member at fault.
    pub fn member(&self) -> Option<usize> {
        self.0.member
    }

    /// The row at fault.
    pub fn row(&self) -> Option<usize> {
        self.0.row
    }

    /// The column at fault.
    pub fn column(&self) -> Option<usize> {
        self.0.column
    }

    /// Renumbers the row, for a batch that began at `first_row` of a longer stream.
    #[must_use]
    pub fn offset_row(mut self, first_row: usize) -> Self {
        self.0.row = self.0.row.map(|row| row + first_row);
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let places = [("member", self.0.member), ("row", self.0.row), ("column", self.0.column)];
        let named: Vec<String> =
            places.iter().filter_map(|(name, index)| index.map(|index| format!("{name} {index}"))).collect();
        if !named.is_empty() {
            write!(f, "{}: ", named.join(", "))?;
        }
        f.write_str(&self.0.cause)
    }
}

/// Builds an [`Error`] from a kind and a format string.
macro_rules! error {
    ($kind:ident, $($message:tt)+) => {
        $crate::error::Error::new($crate::error::ErrorKind::$kind, format!($($message)+))
    };
}

/// Returns an [`Error`] unless the condition holds. A comparison with NaN does not hold.
macro_rules! ensure {
    ($condition:expr, $kind:ident, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::error::cold(|| $crate::error::error!($kind, $($message)+)));
        }
    };
}

pub(crate) use {ensure, error};

/// Keeps the making of a message out of line, so that the check before it stays small enough to inline.
#[cold]
#[inline(never)]
pub(crate) fn cold(make: impl FnOnce() -> Error) -> Error {
    make()
}
