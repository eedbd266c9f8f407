//! Output files that appear whole or not at all.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use atomic_write_file::AtomicWriteFile;

/// A file that replaces its path on [`commit`](Self::commit). Dropping it leaves the old file as it was.
#[derive(Debug)]
pub struct AtomicFile(Target);

#[derive(Debug)]
enum Target {
    Regular(AtomicWriteFile),
    /// A device or a pipe, which a rename would destroy.
    Stream(File),
}

impl AtomicFile {
    /// Starts a file for `path`, or for the file that it links to.
    pub fn create(path: &Path) -> io::Result<Self> {
        Ok(Self(match path.metadata() {
            Ok(existing) if existing.is_file() => {
                Target::Regular(AtomicWriteFile::open(path.canonicalize()?)?)
            }
            Ok(_) => Target::Stream(File::options().write(true).open(path)?),
            // A trailing separator names a folder, and the rename would drop it.
            Err(cause) if path.to_string_lossy().ends_with(std::path::is_separator) => return Err(cause),
            Err(_) => Target::Regular(AtomicWriteFile::open(path)?),
        }))
    }

    /// Syncs what was written, and renames it into place.
    pub fn commit(self) -> io::Result<()> {
        match self.0 {
            Target::Regular(file) => file.commit(),
            Target::Stream(_) => Ok(()),
        }
    }
}

impl Write for AtomicFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match &mut self.0 {
            Target::Regular(file) => file.write(bytes),
            Target::Stream(file) => file.write(bytes),
        }
    }

    /// Brings a full disk to light before anything is replaced.
    fn flush(&mut self) -> io::Result<()> {
        match &self.0 {
            Target::Regular(file) => file.sync_all(),
            Target::Stream(_) => Ok(()),
        }
    }
}
