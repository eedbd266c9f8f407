//! The model file: a safetensors container whose last eight bytes are a checksum of all before them.

use std::collections::HashMap;

use safetensors::Dtype;
use safetensors::tensor::{Metadata, SafeTensors, TensorInfo};
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use super::description::{Description, FORMAT_VERSION};
use crate::error::{Error, Result, ensure, error};
use crate::limits;
use crate::parameters::{Array, Parameters};

const DESCRIPTION_KEY: &str = "arcmix";
const CHECKSUM_ARRAY: &str = "checksum";
const CHECKSUM_BYTES: usize = 8;
const LENGTH_BYTES: usize = 8;
/// How every header starts, which tells a model from any other safetensors file.
const SIGNATURE: &[u8] = br#"{"__metadata__":{"arcmix":"#;
pub(super) const OPENING_BYTES: usize = LENGTH_BYTES + SIGNATURE.len();

pub(super) fn check_size(bytes: u64) -> Result<()> {
    let limit = limits::MAX_MODEL_BYTES;
    ensure!(bytes <= limit, LimitExceeded, "a model file of {bytes} bytes is past the limit of {limit}");
    Ok(())
}

/// Passes the file to `sink` piece by piece, and returns its checksum.
pub(super) fn write(
    description: &Description,
    parameters: &Parameters,
    mut sink: impl FnMut(&[u8]) -> Result<()>,
) -> Result<u64> {
    // The widest elements come first, so that every array is aligned.
    let mut arrays: Vec<_> = parameters.0.iter().collect();
    arrays.sort_by_key(|(_, array)| std::cmp::Reverse(array.element.bitsize()));
    let mut end = 0;
    let mut place = |name: &str, dtype, shape: &[usize], bytes| {
        end += bytes;
        (name.to_owned(), TensorInfo { dtype, shape: shape.to_vec(), data_offsets: (end - bytes, end) })
    };
    let mut places: Vec<_> = arrays
        .iter()
        .map(|(name, array)| place(name, array.element, &array.shape, array.bytes.len()))
        .collect();
    places.push(place(CHECKSUM_ARRAY, Dtype::U8, &[CHECKSUM_BYTES], CHECKSUM_BYTES));

    let bug =
        |cause: &dyn std::fmt::Display| error!(Internal, "the model's header cannot be written: {cause}");
    let json = serde_json::to_string(description).map_err(|cause| bug(&cause))?;
    let metadata = Metadata::new(Some(HashMap::from([(DESCRIPTION_KEY.to_owned(), json)])), places)
        .map_err(|cause| bug(&cause))?;
    let mut header = serde_json::to_vec(&metadata).map_err(|cause| bug(&cause))?;
    header.resize(header.len().next_multiple_of(8), b' ');
    check_size((LENGTH_BYTES + header.len() + end) as u64)?;

    let mut checksum = Xxh3::new();
    let length = (header.len() as u64).to_le_bytes();
    for part in [&length[..], &header].into_iter().chain(arrays.iter().map(|(_, array)| &*array.bytes)) {
        checksum.update(part);
        sink(part)?;
    }
    sink(&checksum.digest().to_le_bytes())?;
    Ok(checksum.digest())
}

/// The description, the arrays and the checksum.
pub(super) fn read(bytes: &[u8]) -> Result<(Description, Parameters<'_>, u64)> {
    check_size(bytes.len() as u64)?;
    check_opening(bytes)?;
    let checksum = match bytes.split_last_chunk::<CHECKSUM_BYTES>() {
        Some((covered, stored)) if xxh3_64(covered) == u64::from_le_bytes(*stored) => {
            u64::from_le_bytes(*stored)
        }
        _ => return Err(explain_checksum_failure(bytes)),
    };
    let malformed =
        |cause: &dyn std::fmt::Display| error!(ModelDamaged, "the model file is malformed: {cause}");
    let (header_bytes, metadata) = SafeTensors::read_metadata(bytes).map_err(|cause| malformed(&cause))?;
    let json = description_in(&metadata).ok_or_else(not_a_model)?;
    if let Some(version) = newer_version(json) {
        return Err(error!(
            ModelTooNew,
            "the model file has the newer format version {version}, and this release reads up to {FORMAT_VERSION}; upgrade arcmix"
        ));
    }
    let description: Description = serde_json::from_str(json).map_err(|cause| malformed(&cause))?;
    description.check()?;
    let data = &bytes[LENGTH_BYTES + header_bytes..];
    let arrays = metadata.tensors().into_iter().map(|(name, info)| {
        let (start, end) = info.data_offsets;
        (name, Array { element: info.dtype, shape: info.shape.clone(), bytes: data[start..end].into() })
    });
    Ok((description, Parameters(arrays.collect()), checksum))
}

pub(super) fn check_opening(bytes: &[u8]) -> Result<()> {
    match bytes.get(LENGTH_BYTES..).unwrap_or_default() {
        header if header.starts_with(SIGNATURE) => Ok(()),
        header if SIGNATURE.starts_with(header) => Err(cut_short(bytes)),
        _ => Err(not_a_model()),
    }
}

fn not_a_model() -> Error {
    error!(ModelDamaged, "this is not an arcmix model file, or its header is damaged")
}

fn cut_short(bytes: &[u8]) -> Error {
    error!(ModelTruncated, "the model file is cut short: it ends after {} bytes", bytes.len())
}

fn description_in(metadata: &Metadata) -> Option<&str> {
    metadata.metadata().as_ref()?.get(DESCRIPTION_KEY).map(String::as_str)
}

fn newer_version(json: &str) -> Option<u64> {
    #[derive(serde::Deserialize)]
    struct Version {
        format_version: u64,
    }
    serde_json::from_str::<Version>(json)
        .ok()
        .map(|found| found.format_version)
        .filter(|&version| version > FORMAT_VERSION.into())
}

/// Tells a short file from a damaged one. The header is parsed to its own end, since its stated length may
/// be what is damaged.
fn explain_checksum_failure(bytes: &[u8]) -> Error {
    let damaged = || error!(ModelDamaged, "the model file is damaged: its checksum does not match");
    let Some((stated, rest)) = bytes.split_first_chunk::<LENGTH_BYTES>() else { return cut_short(bytes) };
    let stated = u64::from_le_bytes(*stated);
    let mut parser = serde_json::Deserializer::from_slice(rest).into_iter::<Metadata>();
    let metadata = match parser.next() {
        Some(Ok(metadata)) => metadata,
        Some(Err(cause)) if cause.is_eof() && stated > rest.len() as u64 => return cut_short(bytes),
        _ => return damaged(),
    };
    let Some(json) = description_in(&metadata) else { return not_a_model() };
    let header_bytes = parser.byte_offset().next_multiple_of(8);
    if stated == header_bytes as u64 && rest.len() < header_bytes.saturating_add(metadata.data_len()) {
        return cut_short(bytes);
    }
    match newer_version(json) {
        Some(version) => error!(
            ModelDamaged,
            "the model file is damaged: its checksum does not match, and it claims the newer format version {version}"
        ),
        None => damaged(),
    }
}
