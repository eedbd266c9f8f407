//! NumPy's `.npy` and `.npz` files, read a block of rows at a time.

mod block;
mod output;

use std::cell::RefCell;
use std::fs::File;
use std::io::{self, Cursor, Read, Seek, SeekFrom};
use std::path::Path;
use std::rc::Rc;

use anyhow::{Context, Result, bail, ensure};
pub use block::Block;
use npyz::{DType, NpyHeader, TypeChar, TypeStr};
pub use output::{ArrayOutput, Output};

/// Far longer than the header of any array of numbers.
const LONGEST_HEADER: u64 = 4096;
/// An archive that unpacks to more than this goes to a temporary file.
const UNPACKED_IN_MEMORY: usize = 32 << 20;

trait Source: Read + Seek {}
impl<T: Read + Seek> Source for T {}

/// An array whose header has been read.
pub struct Array {
    /// The file, and the entry in it, for messages.
    pub origin: String,
    /// The stem of the file or the entry.
    pub name: String,
    pub shape: Vec<usize>,
    element: TypeStr,
    is_fortran: bool,
    source: Rc<RefCell<dyn Source>>,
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
            [b'P', b'K', ..] => open_archive(file, &origin),
            [0x93, b'N', b'U', b'M', b'P', b'Y'] => {
                let name = path.file_stem().unwrap_or_default().to_string_lossy();
                Ok(vec![Array::parse(&file, size, &origin, &name)?.backed_by(Rc::new(RefCell::new(file)), 0)])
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

fn open_archive(file: File, origin: &str) -> Result<Vec<Array>> {
    let mut archive = zip::ZipArchive::new(io::BufReader::new(file))
        .context("the archive is damaged or cut short; save it again")?;
    ensure!(!archive.is_empty(), "it holds no arrays; pass them to numpy.savez");
    let (entries, limit) = (archive.len(), arcmix::limits::MAX_MEMBERS);
    ensure!(entries <= limit, "its {entries} arrays are past the limit of {limit} members");
    let unpacked = Rc::new(RefCell::new(tempfile::spooled_tempfile(UNPACKED_IN_MEMORY)));
    let unpack = |index| {
        let entry = archive.by_index(index)?;
        let (entry_name, size) = (entry.name()?.into_owned(), entry.size());
        let Some(name) = entry_name.strip_suffix(".npy") else {
            bail!(
                "its entry {entry_name} is not an array; if it came from torch.save, save the tensors with numpy.savez"
            );
        };
        let array = Array::parse(entry, size, &format!("{origin}[{name}]"), name)
            .with_context(|| entry_name.clone())?;
        let start = unpacked.borrow_mut().seek(SeekFrom::End(0))?;
        let copied =
            io::copy(&mut archive.by_index(index)?.take(size.saturating_add(1)), &mut *unpacked.borrow_mut());
        ensure!(
            copied.with_context(|| format!("cannot unpack {entry_name}"))? == size,
            "{entry_name} is cut short; save it again"
        );
        Ok(array.backed_by(unpacked.clone(), start))
    };
    (0..entries).map(unpack).collect::<Result<_>>()
}

impl Array {
    /// A `.npy` file that is built into the program.
    pub fn built_in(bytes: &'static [u8]) -> Result<Self> {
        Ok(Self::parse(bytes, bytes.len() as u64, "the demo data", "")?
            .backed_by(Rc::new(RefCell::new(Cursor::new(bytes))), 0))
    }

    fn backed_by(self, source: Rc<RefCell<dyn Source>>, start: u64) -> Self {
        Self { source, data_start: start + self.data_start, ..self }
    }

    /// Reads the header of a `.npy` file of `size` bytes.
    fn parse(file: impl Read, size: u64, origin: &str, name: &str) -> Result<Self> {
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
                "it holds pickled Python objects; stack them into one array of numbers with numpy.stack"
            ),
            DType::Plain(element) if is_number(&element) => element,
            other => {
                bail!("it holds {}, not plain numbers; convert it with .astype(numpy.float32)", other.descr())
            }
        };
        let data_start = header_reader.position();
        let claimed =
            header.shape().iter().try_fold(element.size_field(), |bytes, &length| bytes.checked_mul(length));
        let held = size.saturating_sub(data_start);
        ensure!(
            claimed.is_some_and(|claimed| claimed <= held),
            "it is cut short: its header claims the shape {:?}, but it holds {held} bytes of data; save it again",
            header.shape()
        );
        Ok(Self {
            origin: origin.to_owned(),
            name: name.to_owned(),
            shape: header.shape().iter().map(|&length| usize::try_from(length)).collect::<Result<_, _>>()?,
            element,
            is_fortran: header.order() == npyz::Order::Fortran,
            source: Rc::new(RefCell::new(io::empty())),
            data_start,
        })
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
}

fn is_number(element: &TypeStr) -> bool {
    matches!(element.type_char(), TypeChar::Bool | TypeChar::Int | TypeChar::Uint | TypeChar::Float)
        && element.size_field() <= 8
}
