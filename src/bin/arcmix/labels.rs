//! Labels, however NumPy saved them.

use anyhow::{Result, bail, ensure};

use crate::numpy::Array;

/// Reads whole numbers of any type, in one column or one-hot.
pub fn read(array: &Array) -> Result<Vec<i32>> {
    let origin = &array.origin;
    let shape_advice = || {
        format!(
            "{origin}: its shape is {:?}; labels are (rows,), (rows, 1) or one-hot (rows, classes)",
            array.shape
        )
    };
    ensure!(matches!(array.shape.len(), 1 | 2), shape_advice());
    let [_, rows, columns] = array.dimensions()?;
    ensure!((1..=arcmix::limits::MAX_CLASSES).contains(&columns), shape_advice());
    array.convert_rows(0..rows, 1, |values, label| {
        let is_one_hot = || values.iter().filter(|&&value| value != 0.0).eq([&1.0]);
        label[0] = match *values {
            [value] if f64::from(value as i32) == value => value as i32,
            [value] => bail!("the label is {value}; labels are whole numbers counted from 0"),
            _ if is_one_hot() => values.iter().take_while(|&&value| value == 0.0).count() as i32,
            _ => bail!("it is not one-hot, in the shape {:?}; save one class number per row", array.shape),
        };
        Ok(())
    })
}
