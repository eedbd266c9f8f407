//! Where an array's bytes are: in a file, in the program, or in an entry of an archive.

use std::cell::{Cell, RefCell};
use std::fs::File;
use std::io::{self, BufReader, Cursor, Read, Seek, SeekFrom};
use std::path::Path;
use std::rc::Rc;

use anyhow::{Context, Result, bail, ensure};
use tempfile::SpooledTempFile;
use zip::{CompressionMethod, ZipArchive};

use super::{Array, Header};

/// An archive that unpacks to more than this goes to a temporary file.
const UNPACKED_IN_MEMORY: usize = 32 << 20;
/// The most bytes that one byte of deflated data can stand for.
const DEFLATE_RATIO: u64 = 1032;

pub(super) enum Source {
    File(File),
    BuiltIn(&'static [u8]),
    Entry(Entry),
}

impl Source {
    pub fn read_at(&self, offset: u64, target: &mut [u8]) -> Result<()> {
        match self {
            Self::File(file) => read_at(file, offset, target),
            Self::BuiltIn(bytes) => read_at(Cursor::new(bytes), offset, target),
            Self::Entry(entry) if entry.is_stored => {
                read_at(&entry.archive.file, entry.start()? + offset, target)
            }
            Self::Entry(entry) => {
                let start = entry.start()?;
                read_at(&mut *entry.archive.unpacked.borrow_mut(), start + offset, target)
            }
        }
    }
}

fn read_at(mut source: impl Read + Seek, offset: u64, target: &mut [u8]) -> Result<()> {
    source.seek(SeekFrom::Start(offset))?;
    Ok(source.read_exact(target)?)
}

struct Archive {
    entries: RefCell<ZipArchive<BufReader<File>>>,
    /// Entries that are not compressed are read in place.
    file: File,
    unpacked: RefCell<SpooledTempFile>,
}

pub(super) struct Entry {
    archive: Rc<Archive>,
    index: usize,
    is_stored: bool,
    start: Cell<Option<u64>>,
}

impl Entry {
    /// Where its bytes start. The first call unpacks them and checks their CRC, so that wrong shapes are refused
    /// before that work, and unused members never cost it.
    fn start(&self) -> Result<u64> {
        if let Some(start) = self.start.get() {
            return Ok(start);
        }
        let mut entries = self.archive.entries.borrow_mut();
        let entry = entries.by_index(self.index)?;
        let (size, in_place) = (entry.size(), entry.data_start().filter(|_| self.is_stored));
        let mut bytes = BufReader::with_capacity(1 << 16, entry.take(size.saturating_add(1)));
        let mut unpacked = self.archive.unpacked.borrow_mut();
        let (start, copied) = match in_place {
            Some(start) => (start, io::copy(&mut bytes, &mut io::sink())),
            None => (unpacked.seek(SeekFrom::End(0))?, io::copy(&mut bytes, &mut *unpacked)),
        };
        let copied = copied.map_err(|cause| {
            let advice = match cause.kind() {
                io::ErrorKind::InvalidData | io::ErrorKind::InvalidInput | io::ErrorKind::UnexpectedEof => {
                    "it is damaged; save it again"
                }
                _ => {
                    "it could not be unpacked; set TMPDIR to a folder with room, or save it with numpy.savez"
                }
            };
            anyhow::Error::new(cause).context(advice)
        })?;
        ensure!(copied == size, "it is cut short; save it again");
        self.start.set(Some(start));
        Ok(start)
    }
}

/// Reads the header of each array in a `.npz` file of `size` bytes.
pub(super) fn open_archive(path: &Path, file: File, size: u64) -> Result<Vec<Array>> {
    let entries = ZipArchive::new(BufReader::new(File::open(path)?))
        .context("the archive is damaged or cut short; save it again")?;
    let (count, limit) = (entries.len(), arcmix::limits::MAX_MEMBERS);
    ensure!(count > 0, "it holds no arrays; pass them to numpy.savez");
    ensure!(count <= limit, "its {count} arrays are past the limit of {limit} members");
    let unpacked = RefCell::new(tempfile::spooled_tempfile(UNPACKED_IN_MEMORY));
    let archive = Rc::new(Archive { entries: RefCell::new(entries), file, unpacked });
    let open = |index| {
        let mut entries = archive.entries.borrow_mut();
        let entry =
            entries.by_index(index).context("the archive cannot be read; save it again with numpy.savez")?;
        let entry_name = entry.name()?.into_owned();
        let Some(key) = entry_name.strip_suffix(".npy") else {
            bail!(
                "its entry {entry_name} is not an array; if it came from torch.save, save the tensors with numpy.savez"
            );
        };
        let is_stored = entry.compression() == CompressionMethod::Stored;
        let most =
            entry.compressed_size().min(size).saturating_mul(if is_stored { 1 } else { DEFLATE_RATIO });
        let held = entry.size().min(most);
        let header = Header::read(entry, held).with_context(|| entry_name.clone())?;
        // NumPy numbers the arrays that it was given no name for. Matching by those would undo a `none`.
        let is_numbered = key.strip_prefix("arr_").is_some_and(|number| number.parse::<u32>().is_ok());
        let name = if is_numbered { super::stem(path).filter(|_| count == 1) } else { Some(key.to_owned()) };
        let source =
            Source::Entry(Entry { archive: archive.clone(), index, is_stored, start: Cell::new(None) });
        Ok(Array::new(format!("{}[{key}]", path.display()), name, header, source))
    };
    (0..count).map(open).collect()
}
