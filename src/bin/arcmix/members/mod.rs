//! The members named on a command line.

mod matching;
mod reading;

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail, ensure};
use arcmix::{Kind, limits};

pub use self::reading::Loaded;
use crate::numpy::{self, Array};

const READING: &str = "Reading the members";

#[derive(clap::Args)]
#[group(id = "member_files")]
pub struct Arguments {
    /// One .npy of (members, rows, columns), one (rows, columns) .npy per member, or an .npz of those.
    ///
    /// In predict and eval, the word `none` stands for a member that is unused or absent.
    #[arg(required = true, value_name = "MEMBERS")]
    members: Vec<PathBuf>,
    /// A mask of (rows, members), where 0 or False means that the member is absent from the row.
    #[arg(long, value_name = "MASK.npy", help_heading = READING)]
    present: Option<PathBuf>,
    /// For int8 and uint8 members, a stored q stands for (q - zero point) × scale: one scale for all, or one each
    /// separated by commas [default: 1]
    #[arg(long, value_delimiter = ',', help_heading = READING)]
    scale: Vec<f32>,
    /// For int8 and uint8 members, the integer that stands for 0: one for all, or one each [default: 0]
    #[arg(long, value_delimiter = ',', allow_hyphen_values = true, help_heading = READING)]
    zero_point: Vec<i32>,
}

impl Arguments {
    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> + Clone {
        self.members.iter().chain(&self.present)
    }

    pub fn open(&self) -> Result<Members> {
        let mut arrays = Vec::new();
        for path in &self.members {
            match path.as_os_str() == "none" {
                true => arrays.push(None),
                false => arrays.extend(numpy::open(path)?.into_iter().map(Some)),
            }
        }
        let mask = self.present.as_deref().map(numpy::open_one).transpose()?;
        let mut members = Members::new(arrays, mask)?;
        check_list("--scale", &self.scale, members.count())?;
        check_list("--zero-point", &self.zero_point, members.count())?;
        ensure!(
            (self.scale.is_empty() && self.zero_point.is_empty())
                || members.arrays.iter().any(Array::is_quantised),
            "--scale and --zero-point are for int8 and uint8 members, and there is none"
        );
        for (member, slot) in members.slots.iter_mut().enumerate() {
            let (scale, zero_point) = (value_for(&self.scale, member), value_for(&self.zero_point, member));
            *slot = slot.map(|slot| Slot { scale, zero_point, ..slot });
        }
        Ok(members)
    }
}

/// Where one member is, and how its bytes are quantised.
#[derive(Clone, Copy)]
struct Slot {
    array: usize,
    /// Its place in that array.
    member: usize,
    scale: Option<f32>,
    zero_point: Option<i32>,
}

pub struct Members {
    arrays: Vec<Array>,
    /// `None` for an absent member.
    slots: Vec<Option<Slot>>,
    mask: Option<Array>,
    pub rows: usize,
}

const TRANSPOSE: &str = "if its order is (rows, members, classes), save array.transpose(1, 0, 2)";

impl Members {
    /// `None` stands for an absent member.
    pub fn new(given: Vec<Option<Array>>, mask: Option<Array>) -> Result<Self> {
        let (mut arrays, mut slots) = (Vec::<Array>::new(), Vec::new());
        for array in given {
            let Some(array) = array else {
                slots.push(None);
                continue;
            };
            let ([members, rows, columns], origin) = (array.dimensions()?, &array.origin);
            let (count, limit) = (slots.len().saturating_add(members), limits::MAX_MEMBERS);
            let advice = if array.shape.len() == 3 { format!("; {TRANSPOSE}") } else { String::new() };
            ensure!(count <= limit, "{origin}: {count} members is past the limit of {limit}{advice}");
            ensure!(
                columns <= limits::MAX_COLUMNS,
                "{origin}: {columns} columns is past the limit of {}",
                limits::MAX_COLUMNS
            );
            ensure!(
                members > 0 && columns > 0,
                "{origin}: its shape {:?} holds no member's outputs",
                array.shape
            );
            if let Some(first) =
                arrays.first().filter(|first| first.dimensions().is_ok_and(|[_, known, _]| known != rows))
            {
                bail!(
                    "{origin}: its shape is {:?}, but that of {} is {:?}; their rows must agree",
                    array.shape,
                    first.origin,
                    first.shape
                );
            }
            slots.extend(
                (0..members)
                    .map(|member| Some(Slot { array: arrays.len(), member, scale: None, zero_point: None })),
            );
            arrays.push(array);
        }
        let [_, rows, _] =
            arrays.first().context("every member is `none`; at least one must be a file")?.dimensions()?;
        if let Some(mask) = mask.as_ref().filter(|mask| mask.shape != [rows, slots.len()]) {
            bail!(
                "{}: its shape is {:?}, but a mask of (rows, members) is [{rows}, {}]",
                mask.origin,
                mask.shape,
                slots.len()
            );
        }
        Ok(Self { arrays, slots, mask, rows })
    }

    pub fn count(&self) -> usize {
        self.slots.len()
    }

    pub fn are_all_given(&self) -> bool {
        self.slots.iter().all(Option::is_some)
    }

    /// A member is named after its file or entry, unless it shares that with others.
    pub fn name(&self, member: usize) -> Option<&str> {
        self.array_of(member).filter(|array| array.shape.len() < 3 || array.shape[0] == 1)?.name.as_deref()
    }

    fn array_of(&self, member: usize) -> Option<&Array> {
        self.slots[member].map(|slot| &self.arrays[slot.array])
    }

    /// Advice for a lone array whose first two axes look swapped.
    fn swap_advice(&self, looks_swapped: impl Fn(usize, usize) -> bool) -> String {
        match (&self.arrays[..], &self.arrays[0].shape[..]) {
            ([_], &[first, second, _]) if looks_swapped(first, second) => format!("; {TRANSPOSE}"),
            ([_], &[first, second]) if looks_swapped(second, first) => {
                "; if its rows are classes, save array.T; if they are binary members' scores, array[:, :, None]".into()
            }
            _ => String::new(),
        }
    }

    pub fn check_labels(&self, labels: &Array) -> Result<()> {
        let ([_, count, _], first) = (labels.dimensions()?, &self.arrays[0]);
        let advice = match labels.shape[..] {
            [_, columns] if columns == self.rows => "; save labels.T".into(),
            _ => self.swap_advice(|rows, _| rows == count),
        };
        ensure!(
            count == self.rows,
            "{}: it has {count} labels, but {} has {} rows in its shape {:?}{advice}",
            labels.origin,
            first.origin,
            self.rows,
            first.shape
        );
        Ok(())
    }

    /// Refuses labels that were saved in an archive beside the members, where they would pass for a perfect one.
    pub fn check_none_is(&self, labels: &[i32]) -> Result<()> {
        for array in self.arrays.iter().filter(|array| array.is_entry_of_integers()) {
            let is_labels =
                !labels.is_empty() && crate::labels::read(array).is_ok_and(|values| values == labels);
            ensure!(!is_labels, "{}: it holds the labels; save the members without them", array.origin);
        }
        Ok(())
    }

    /// Refuses, before anything is read, members that cannot be of these kinds.
    pub fn check_kinds(&self, kind_of: impl Fn(usize) -> Kind) -> Result<()> {
        for (member, slot) in self.slots.iter().enumerate() {
            let Some(slot) = slot else { continue };
            let (array, kind, limit) = (&self.arrays[slot.array], kind_of(member), limits::MAX_CLASSES);
            let ([_, _, columns], origin) = (array.dimensions()?, &array.origin);
            ensure!(
                !kind.scores_classes() || columns <= limit,
                "{origin}: {columns} classes is past the limit of {limit}"
            );
            // A wrong scale shows in the sums of probabilities, but nothing would show it in logits.
            ensure!(
                !(kind == Kind::Logits && array.is_quantised() && slot.scale.is_none()),
                "{origin}: its logits are bytes, so give their --scale; it is 1 if they stand for themselves"
            );
        }
        Ok(())
    }

    /// Puts the file of the member at fault in front of a library error.
    pub fn locate(&self, error: arcmix::Error) -> anyhow::Error {
        let Some(slot) = error.member().and_then(|member| self.slots[member]) else { return error.into() };
        let array = &self.arrays[slot.array];
        let advice = match error.to_string().ends_with("as logits") {
            true if array.is_quantised() => "; if they are quantised, check --scale and --zero-point",
            true => " (fit --input logits)",
            false => "",
        };
        anyhow!("{}: {error}{advice}", array.origin)
    }
}

/// Checks that a list option has no value, one for all members, or one each.
pub fn check_list<T>(flag: &str, values: &[T], members: usize) -> Result<()> {
    let count = values.len();
    ensure!(
        [0, 1, members].contains(&count),
        "{flag} has {count} values for {members} members; give one, or one each"
    );
    Ok(())
}

/// One member's value in such a list.
pub fn value_for<T: Copy>(values: &[T], member: usize) -> Option<T> {
    values.get(member).or(values.first()).copied()
}
