//! A model's plain parameters as named arrays: what each method writes to a file and reads back.

use std::borrow::Cow;

use safetensors::Dtype;

use crate::error::{Result, ensure, error};
use crate::memory;

#[cfg(target_endian = "big")]
compile_error!("model files are little-endian, and are read without swapping");

/// A type that a model file can hold.
pub(crate) trait Stored: bytemuck::Pod {
    const TYPE: Dtype;
    fn is_usable(self) -> bool {
        true
    }
}

impl Stored for f32 {
    const TYPE: Dtype = Dtype::F32;
    fn is_usable(self) -> bool {
        self.is_finite()
    }
}

impl Stored for f64 {
    const TYPE: Dtype = Dtype::F64;
    fn is_usable(self) -> bool {
        self.is_finite()
    }
}

impl Stored for u32 {
    const TYPE: Dtype = Dtype::U32;
}

pub(crate) struct Array<'a> {
    pub element: Dtype,
    pub shape: Vec<usize>,
    pub bytes: Cow<'a, [u8]>,
}

/// Arrays by name. When read from a file they borrow its bytes.
#[derive(Default)]
pub(crate) struct Parameters<'a>(pub std::collections::BTreeMap<String, Array<'a>>);

impl Parameters<'_> {
    pub fn put<T: Stored>(&mut self, name: impl Into<String>, shape: &[usize], values: &[T]) -> Result<()> {
        assert_eq!(shape.iter().product::<usize>(), values.len());
        let bytes = memory::copied(bytemuck::cast_slice(values))?.into();
        self.0.insert(name.into(), Array { element: T::TYPE, shape: shape.to_vec(), bytes });
        Ok(())
    }

    pub fn contains(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    fn array(&self, name: &str) -> Result<&Array<'_>> {
        self.0.get(name).ok_or_else(|| error!(ModelDamaged, "the model has no array {name:?}"))
    }

    /// The length of an array's first axis.
    pub fn rows(&self, name: &str) -> Result<usize> {
        Ok(self.array(name)?.shape.first().copied().unwrap_or(0))
    }

    /// The values of an array that must have this type and shape, and be finite.
    pub fn get<T: Stored>(&self, name: &str, shape: &[usize]) -> Result<Vec<T>> {
        self.get_where(name, shape, |_| true)
    }

    /// As [`Self::get`], where every value must also be `allowed`.
    pub fn get_where<T: Stored>(
        &self,
        name: &str,
        shape: &[usize],
        allowed: impl Fn(T) -> bool,
    ) -> Result<Vec<T>> {
        memory::copied(&self.view_where(name, shape, allowed)?)
    }

    /// As [`Self::get_where`], without a copy where the file's bytes are aligned.
    pub fn view_where<T: Stored>(
        &self,
        name: &str,
        shape: &[usize],
        allowed: impl Fn(T) -> bool,
    ) -> Result<Cow<'_, [T]>> {
        let array = self.array(name)?;
        ensure!(
            array.element == T::TYPE && array.shape == shape,
            ModelDamaged,
            "the model's array {name:?} is {} {:?}, not {} {shape:?}",
            array.element,
            array.shape,
            T::TYPE
        );
        let values: Cow<[T]> = match bytemuck::try_cast_slice(&array.bytes) {
            Ok(values) => Cow::Borrowed(values),
            Err(_) => {
                let cells = array.bytes.chunks_exact(size_of::<T>());
                memory::collect(cells.map(bytemuck::pod_read_unaligned))?.into()
            }
        };
        let in_range = values.iter().fold(true, |all, &value| all & value.is_usable() & allowed(value));
        ensure!(in_range, ModelDamaged, "the model's array {name:?} holds a value out of range");
        Ok(values)
    }
}
