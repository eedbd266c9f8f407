//! Run-time dispatch, and the sixteen-lane vector that every kernel is written in.
//!
//! A [`Vector`] is one register on AVX-512, two on AVX2 and four on SSE2 and NEON, so packed data has one
//! layout everywhere. Whatever runs under [`dispatch!`] must be `#[inline(always)]`, closures included:
//! code that is not inlined is compiled for the baseline.

pub(crate) mod grid;
pub(crate) mod math;
pub(crate) mod pack;

use std::ffi::CStr;

pub(crate) use fearless_simd::Level;
pub(crate) use fearless_simd::prelude::*;

use crate::error::{Result, error};

pub(crate) const LANES: usize = 16;

pub(crate) type Vector<S> = fearless_simd::f32x16<S>;
pub(crate) type Mask<S> = fearless_simd::mask32x16<S>;

/// One vector in memory: a cache line.
#[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
pub(crate) struct Line(pub [f32; LANES]);

impl Line {
    pub const LANE_NUMBERS: Self =
        Self([0., 1., 2., 3., 4., 5., 6., 7., 8., 9., 10., 11., 12., 13., 14., 15.]);

    pub const fn splat(value: f32) -> Self {
        Self([value; LANES])
    }

    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S) -> Vector<S> {
        Vector::load_array_ref(simd, &self.0)
    }

    #[inline(always)]
    pub fn store<S: Simd>(&mut self, vector: Vector<S>) {
        vector.store_array(&mut self.0);
    }
}

#[inline(always)]
pub(crate) fn splat<S: Simd>(simd: S, value: f32) -> Vector<S> {
    Vector::splat(simd, value)
}

/// The lines that hold `values` values.
#[inline(always)]
pub(crate) const fn lines_for(values: usize) -> usize {
    values.div_ceil(LANES)
}

#[inline(always)]
pub(crate) fn floats(lines: &[Line]) -> &[f32] {
    bytemuck::cast_slice(lines)
}

#[inline(always)]
pub(crate) fn floats_mut(lines: &mut [Line]) -> &mut [f32] {
    bytemuck::cast_slice_mut(lines)
}

/// An instruction set that the kernels are compiled for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum InstructionSet {
    /// What every CPU of the architecture has: SSE2 on x86-64, NEON on AArch64.
    Baseline,
    /// AVX2 with FMA.
    Avx2,
    /// AVX-512 as in Ice Lake, Zen 4 and later.
    Avx512,
}

impl InstructionSet {
    /// The instruction sets that this CPU has, lowest first.
    pub fn available() -> impl Iterator<Item = Self> {
        [Self::Baseline, Self::Avx2, Self::Avx512].into_iter().filter(|set| set.best_level().0 == *set)
    }

    /// The name that the `ARCMIX_SIMD` environment variable takes.
    pub fn name(self) -> &'static str {
        self.c_name().to_str().expect("the names are ASCII")
    }

    pub(crate) fn c_name(self) -> &'static CStr {
        match self {
            Self::Baseline if cfg!(target_arch = "x86_64") => c"sse2",
            Self::Baseline if cfg!(target_arch = "aarch64") => c"neon",
            Self::Baseline => c"baseline",
            Self::Avx2 => c"avx2",
            Self::Avx512 => c"avx512",
        }
    }

    /// The cap that `ARCMIX_SIMD` sets, or the highest instruction set if it is unset or empty.
    pub(crate) fn environment_cap() -> Result<Self> {
        let name = std::env::var_os("ARCMIX_SIMD").unwrap_or_default();
        match name.to_string_lossy().to_ascii_lowercase().as_str() {
            "baseline" | "sse2" | "neon" => Ok(Self::Baseline),
            "avx2" => Ok(Self::Avx2),
            "avx512" | "" => Ok(Self::Avx512),
            _ => Err(error!(Environment, "ARCMIX_SIMD is {name:?}, not one of sse2, neon, avx2 and avx512")),
        }
    }

    /// The best that the CPU has, up to `self`.
    pub(crate) fn best_level(self) -> (Self, Level) {
        #[cfg(target_arch = "x86_64")]
        {
            let detected = Level::new();
            if let (Self::Avx512, Some(token)) = (self, detected.as_avx512()) {
                return (Self::Avx512, token.level());
            }
            if let (Self::Avx2 | Self::Avx512, Some(token)) = (self, detected.as_avx2()) {
                return (Self::Avx2, token.level());
            }
        }
        (Self::Baseline, Level::baseline())
    }
}

/// Compiles `$body` once per instruction set and runs the one for `$level`.
///
/// `fearless_simd::dispatch!` would add an SSE4.2 copy of every kernel, which gains them nothing.
#[cfg(target_arch = "x86_64")]
macro_rules! dispatch {
    ($level:expr, $simd:ident => $body:expr) => {{
        let level: $crate::simd::Level = $level;
        if let Some($simd) = level.as_avx512() {
            fearless_simd::Simd::vectorize(
                $simd,
                #[inline(always)]
                || $body,
            )
        } else if let Some($simd) = level.as_avx2() {
            fearless_simd::Simd::vectorize(
                $simd,
                #[inline(always)]
                || $body,
            )
        } else {
            let $simd = level.as_sse2().expect("every x86-64 CPU has SSE2");
            fearless_simd::Simd::vectorize(
                $simd,
                #[inline(always)]
                || $body,
            )
        }
    }};
}

#[cfg(target_arch = "x86_64")]
pub(crate) use dispatch;
#[cfg(not(target_arch = "x86_64"))]
pub(crate) use fearless_simd::dispatch;
