//! Output files, which replace what was there only once they are whole.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use arcmix::AtomicFile;
use npyz::{AutoSerialize, WriterBuilder};

pub struct Output {
    path: PathBuf,
    file: AtomicFile,
}

impl Output {
    /// Opens it ahead of the work, so that a bad path fails at once. It must be none of `others`.
    pub fn create<'a>(path: &Path, others: impl IntoIterator<Item = &'a PathBuf>) -> Result<Self> {
        Self::check_distinct(path, others)?;
        let file = AtomicFile::create(path).with_context(|| failure(path))?;
        Ok(Self { path: path.to_owned(), file })
    }

    pub fn check_distinct<'a>(path: &Path, others: impl IntoIterator<Item = &'a PathBuf>) -> Result<()> {
        // A file that does not exist yet is known by its folder and its name.
        let resolve = |path: &Path| {
            let path = std::path::absolute(path).ok()?;
            path.canonicalize()
                .ok()
                .or_else(|| Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?)))
        };
        let target = resolve(path);
        let is_device = path.metadata().is_ok_and(|metadata| !metadata.is_file());
        let clashes =
            !is_device && target.is_some() && others.into_iter().any(|other| resolve(other) == target);
        ensure!(
            !clashes,
            "{}: it is named twice, and writing it would destroy the other; choose another output",
            path.display()
        );
        Ok(())
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.file.write_all(bytes).with_context(|| failure(&self.path))
    }

    /// Syncs all before it replaces any, so that a full disk leaves every old file.
    pub fn commit_all(mut outputs: Vec<Self>) -> Result<()> {
        if outputs.len() > 1 {
            outputs
                .iter_mut()
                .try_for_each(|output| output.file.flush().with_context(|| failure(&output.path)))?;
        }
        outputs.into_iter().try_for_each(Self::commit)
    }

    pub fn commit(self) -> Result<()> {
        self.file.commit().with_context(|| failure(&self.path))
    }
}

fn failure(path: &Path) -> String {
    format!("{}: cannot write it", path.display())
}

/// A `.npy` file that is written a block of rows at a time.
pub struct ArrayOutput<T> {
    output: Output,
    per_row: usize,
    block: Vec<T>,
}

impl<T: AutoSerialize + bytemuck::Pod> ArrayOutput<T> {
    pub fn new(mut output: Output, shape: &[usize]) -> Result<Self> {
        let mut header = Vec::new();
        let lengths: Vec<u64> = shape.iter().map(|&length| length as u64).collect();
        npyz::WriteOptions::new_header_only()
            .dtype(T::default_dtype())
            .shape(&lengths)
            .writer(&mut header)
            .write_header_only()?;
        output.write(&header)?;
        Ok(Self { output, per_row: shape[1..].iter().product(), block: Vec::new() })
    }

    pub fn row_bytes(&self) -> usize {
        self.per_row * size_of::<T>()
    }

    /// Room for the next rows.
    pub fn block(&mut self, rows: usize) -> Result<&mut [T]> {
        super::make_room(&mut self.block, rows * self.per_row).with_context(|| failure(&self.output.path))?;
        Ok(&mut self.block)
    }

    pub fn write_block(&mut self) -> Result<()> {
        self.output.write(bytemuck::cast_slice(&self.block))
    }

    pub fn into_output(self) -> Output {
        self.output
    }
}
