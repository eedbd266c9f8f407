//! The header of a `.npy` file.

use std::io::{Cursor, Read};

use anyhow::{Context, Result, bail, ensure};
use npyz::{DType, NpyHeader, TypeChar, TypeStr};

/// Far longer than the header of any array of numbers.
const LONGEST_HEADER: u64 = 4096;
const SHORTEST_HEADER: u64 = 64;

pub(super) struct Header {
    pub shape: Vec<usize>,
    pub element: TypeStr,
    pub is_fortran: bool,
    pub data_start: u64,
}

impl Header {
    /// Reads the header of a `.npy` file of `size` bytes.
    pub fn read(file: impl Read, size: u64) -> Result<Self> {
        let mut opening = Vec::new();
        file.take(LONGEST_HEADER).read_to_end(&mut opening)?;
        // The parser allocates whatever length a version 2 or 3 header claims.
        if let [_, _, _, _, _, _, 2 | 3, _, a, b, c, d, ..] = opening[..] {
            ensure!(
                u64::from(u32::from_le_bytes([a, b, c, d])) < LONGEST_HEADER,
                "its header is too long for an array of numbers; save it again"
            );
        }
        let mut header_reader = Cursor::new(opening);
        let header = NpyHeader::from_reader(&mut header_reader)
            .ok()
            .context("its header is damaged or cut short; save it again with numpy.save")?;
        let element = match header.dtype() {
            _ if header.uses_pickled_array() => bail!(
                "it holds pickled Python objects; make one array of numbers with numpy.stack or .astype(numpy.float32)"
            ),
            DType::Plain(element) if is_number(&element) => element,
            DType::Plain(element)
                if matches!(element.type_char(), TypeChar::UnicodeStr | TypeChar::ByteStr) =>
            {
                bail!(
                    "it holds text, not numbers; number the classes with numpy.unique(array, return_inverse=True)"
                )
            }
            other => {
                bail!("it holds {}, not plain numbers; convert it with .astype(numpy.float32)", other.descr())
            }
        };
        let data_start = header_reader.position();
        let claimed =
            header.shape().iter().try_fold(element.size_field(), |bytes, &length| bytes.checked_mul(length));
        let held = size.saturating_sub(data_start);
        let Some(spare) = claimed.and_then(|claimed| held.checked_sub(claimed)) else {
            bail!(
                "it is cut short: its header claims the shape {:?}, but it holds {held} bytes of data; save it again",
                header.shape()
            );
        };
        ensure!(
            spare < SHORTEST_HEADER,
            "it holds {spare} bytes after its array; if several were saved to it, join them and save it again"
        );
        Ok(Self {
            shape: header.shape().iter().map(|&length| usize::try_from(length)).collect::<Result<_, _>>()?,
            element,
            is_fortran: header.order() == npyz::Order::Fortran,
            data_start,
        })
    }
}

fn is_number(element: &TypeStr) -> bool {
    matches!(element.type_char(), TypeChar::Bool | TypeChar::Int | TypeChar::Uint | TypeChar::Float)
        && element.size_field() <= 8
}
