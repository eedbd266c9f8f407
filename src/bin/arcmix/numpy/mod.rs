//! NumPy's `.npy` and `.npz` files, read a block of rows at a time.

mod block;
mod header;
mod output;
mod source;

use std::fs::File;
use std::io::{Read, Seek};
use std::path::Path;

use anyhow::{Context, Result, bail};
use npyz::{TypeChar, TypeStr};

pub use self::block::Block;
use self::header::Header;
pub use self::output::{ArrayOutput, Output};
use self::source::Source;

/// An array whose header has been read.
pub struct Array {
    /// The file, and the entry in it, for messages.
    pub origin: String,
    /// The stem of the file or the entry.
    pub name: Option<String>,
    pub shape: Vec<usize>,
    element: TypeStr,
    is_fortran: bool,
    source: Source,
    data_start: u64,
}

/// The array of a `.npy` file, or those of a `.npz` file in their order.
pub fn open(path: &Path) -> Result<Vec<Array>> {
    let origin = path.display().to_string();
    let read = || {
        let size = path.metadata().map(|metadata| metadata.is_file().then_some(metadata.len()));
        let size = size
            .context("cannot read it; check the path")?
            .context("it is not a regular file; name a .npy or .npz file")?;
        let mut file = File::open(path).context("cannot read it")?;
        let mut opening = Vec::new();
        (&mut file).take(6).read_to_end(&mut opening)?;
        file.rewind()?;
        match opening[..] {
            [b'P', b'K', ..] => source::open_archive(path, file, size),
            [0x93, b'N', b'U', b'M', b'P', b'Y'] => {
                let header = Header::read(&file, size)?;
                Ok(vec![Array::new(origin.clone(), stem(path), header, Source::File(file))])
            }
            [] => bail!("it is empty; save the array with numpy.save"),
            [0x80, ..] => bail!("it is a pickle; load it in Python and save the array with numpy.save"),
            _ => bail!(
                "it is not a .npy or .npz file; if it is text, read it with numpy.loadtxt and save it with numpy.save"
            ),
        }
    };
    read().with_context(|| origin.clone())
}

/// The array of a file that must hold just one.
pub fn open_one(path: &Path) -> Result<Array> {
    match <[Array; 1]>::try_from(open(path)?) {
        Ok([array]) => Ok(array),
        Err(arrays) => bail!(
            "{}: it holds {} arrays; save the one that is meant with numpy.save",
            path.display(),
            arrays.len()
        ),
    }
}

fn stem(path: &Path) -> Option<String> {
    path.file_stem().map(|stem| stem.to_string_lossy().into_owned())
}

impl Array {
    fn new(origin: String, name: Option<String>, header: Header, source: Source) -> Self {
        let Header { shape, element, is_fortran, data_start } = header;
        Self { origin, name, shape, element, is_fortran, source, data_start }
    }

    /// A `.npy` file that is built into the program.
    pub fn built_in(bytes: &'static [u8]) -> Result<Self> {
        let header = Header::read(bytes, bytes.len() as u64)?;
        Ok(Self::new("the demo data".into(), None, header, Source::BuiltIn(bytes)))
    }

    /// The shape as (members, rows, columns), with a 1 for each axis that it lacks.
    pub fn dimensions(&self) -> Result<[usize; 3]> {
        Ok(match self.shape[..] {
            [rows] => [1, rows, 1],
            [rows, columns] => [1, rows, columns],
            [members, rows, columns] => [members, rows, columns],
            _ => bail!(
                "{}: its shape is {:?}; reshape it to (rows, columns) or (members, rows, columns)",
                self.origin,
                self.shape
            ),
        })
    }

    pub fn element_bytes(&self) -> usize {
        self.element.size_field() as usize
    }

    /// Whether it is an archive's entry with one integer per row, as labels are.
    pub fn is_entry_of_integers(&self) -> bool {
        let is_column = matches!(self.shape[..], [_] | [_, 1]);
        matches!(self.source, Source::Entry(_)) && is_column && self.element.type_char() != TypeChar::Float
    }

    /// Whether it holds int8 or uint8, which have a scale and a zero point.
    pub fn is_quantised(&self) -> bool {
        matches!(self.element.type_char(), TypeChar::Int | TypeChar::Uint) && self.element_bytes() == 1
    }
}

/// Makes `values` `len` long, and may change what it holds. New memory costs nothing until it is touched.
fn make_room<T: bytemuck::Pod>(values: &mut Vec<T>, len: usize) -> Result<()> {
    if len > values.capacity() {
        *values = Vec::new();
        *values = bytemuck::try_zeroed_vec(len).ok().context("it does not fit in memory")?;
    }
    values.resize(len, T::zeroed());
    Ok(())
}
