//! Labels, however NumPy saved them.

use anyhow::{Result, bail, ensure};

use crate::numpy::Array;

/// Cells decoded at a time.
const BLOCK_CELLS: usize = 1 << 18;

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
    let mut labels = Vec::new();
    ensure!(labels.try_reserve_exact(rows).is_ok(), "{origin}: its {rows} labels do not fit in memory");
    while labels.len() < rows {
        for values in
            array.numbers(labels.len()..rows.min(labels.len() + BLOCK_CELLS / columns))?.chunks_exact(columns)
        {
            let row = labels.len();
            let is_one_hot = || values.iter().filter(|&&value| value != 0.0).eq([&1.0]);
            labels.push(match *values {
                [value] if f64::from(value as i32) == value => value as i32,
                [value] => bail!("{origin}: row {row}: the label is {value}; labels are whole numbers counted from 0"),
                _ if is_one_hot() => values.iter().take_while(|&&value| value == 0.0).count() as i32,
                _ => bail!("{origin}: its shape is {:?}, but row {row} is not one-hot; save one class number per row", array.shape),
            });
        }
    }
    Ok(labels)
}
