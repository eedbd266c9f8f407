//! Working memory that a thread keeps between calls.

use crate::error::Result;
use crate::memory;
use crate::simd::Line;

/// More buffers than any one task takes.
const BUFFERS: usize = 48;

pub(super) struct ScratchBuffers([Vec<Line>; BUFFERS]);

impl Default for ScratchBuffers {
    fn default() -> Self {
        Self([const { Vec::new() }; BUFFERS])
    }
}

impl ScratchBuffers {
    pub fn scratch(&mut self) -> Scratch<'_> {
        Scratch(&mut self.0)
    }
}

/// Lends buffers in turn. The n-th one taken only ever grows, so a task that takes its buffers in the same
/// order and at no larger sizes than before allocates nothing.
pub(crate) struct Scratch<'a>(&'a mut [Vec<Line>]);

impl<'a> Scratch<'a> {
    /// The next buffer, aligned to a cache line. It holds whatever its last user left.
    #[inline(always)]
    pub fn take<T: bytemuck::Pod>(&mut self, len: usize) -> Result<&'a mut [T]> {
        let buffer = self.0.split_off_first_mut().expect("no task takes more than `BUFFERS` buffers");
        let lines = len.saturating_mul(size_of::<T>()).div_ceil(size_of::<Line>());
        if buffer.len() < lines {
            regrow(buffer, lines)?;
        }
        Ok(bytemuck::cast_slice_mut(&mut bytemuck::cast_slice_mut::<_, u8>(buffer)[..len * size_of::<T>()]))
    }

    /// The remaining buffers, for a step that gives them back when it ends.
    pub fn reborrow(&mut self) -> Scratch<'_> {
        Scratch(self.0)
    }
}

#[cold]
fn regrow(buffer: &mut Vec<Line>, lines: usize) -> Result<()> {
    *buffer = Vec::new();
    *buffer = memory::zeroed(lines)?;
    Ok(())
}
