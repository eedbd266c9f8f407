//! The members named on a command line.

use std::collections::HashSet;
use std::ops::Range;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail, ensure};
use arcmix::{Batch, Description, Matrix, Quantization, limits};

use crate::numpy::{self, Array, Block};
use crate::terminal::Progress;

/// The input and output that one block of rows may take.
const BLOCK_BYTES: usize = 8 << 20;

#[derive(clap::Args)]
#[group(id = "member_files")]
pub struct Arguments {
    /// One .npy of (members, rows, columns), one (rows, columns) .npy per member, or an .npz of those.
    ///
    /// In predict and eval, the word `none` stands for a member that is unused or absent.
    #[arg(required = true, value_name = "MEMBERS")]
    members: Vec<PathBuf>,
    /// A mask of (rows, members), where 0 or False means that the member is absent from the row.
    #[arg(long, value_name = "MASK.npy")]
    present: Option<PathBuf>,
    /// For int8 and uint8 members: a stored q stands for (q - zero point) × scale.
    #[arg(long, default_value_t = 1.0)]
    scale: f32,
    /// For int8 and uint8 members: the integer that stands for 0.
    #[arg(long, default_value_t = 0, allow_negative_numbers = true)]
    zero_point: i32,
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
        Members::new(arrays, mask, Quantization { scale: self.scale, zero_point: self.zero_point })
    }
}

/// Where one member is: which array, and which of its members.
type Slot = Option<(usize, usize)>;

pub struct Members {
    arrays: Vec<Array>,
    slots: Vec<Slot>,
    mask: Option<Array>,
    quantization: Quantization,
    pub rows: usize,
}

/// Some rows of every member, in memory.
#[derive(Default)]
pub struct Loaded {
    blocks: Vec<Block>,
    pub present: Option<Vec<u8>>,
}

const TRANSPOSE: &str = "if its order is (rows, members, classes), save array.transpose(1, 0, 2)";

impl Members {
    /// `None` stands for an absent member.
    pub fn new(given: Vec<Option<Array>>, mask: Option<Array>, quantization: Quantization) -> Result<Self> {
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
            slots.extend((0..members).map(|member| Some((arrays.len(), member))));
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
        Ok(Self { arrays, slots, mask, quantization, rows })
    }

    pub fn count(&self) -> usize {
        self.slots.len()
    }

    /// A member is named after its file or entry, unless it shares that with others.
    pub fn name(&self, member: usize) -> Option<&str> {
        self.slots[member]
            .map(|(array, _)| &self.arrays[array])
            .filter(|array| array.shape.len() < 3)
            .map(|array| array.name.as_str())
    }

    /// Advice for a lone array whose first two axes look swapped.
    fn swap_advice(&self, looks_swapped: impl Fn(usize, usize) -> bool) -> String {
        match (&self.arrays[..], &self.arrays[0].shape[..]) {
            ([_], &[first, second, _]) if looks_swapped(first, second) => format!("; {TRANSPOSE}"),
            ([_], &[first, second]) if looks_swapped(second, first) => {
                "; if its rows are binary members' scores, save array[:, :, None]".into()
            }
            _ => String::new(),
        }
    }

    pub fn check_labels(&self, labels: &Array) -> Result<()> {
        let ([_, count, _], first) = (labels.dimensions()?, &self.arrays[0]);
        let advice = self.swap_advice(|rows, _| rows == count);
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

    /// Puts the members in the model's order. They go by position, unless their names are distinct and a
    /// known one stands in another position; then all must match by name.
    pub fn match_to(&mut self, model: &Description) -> Result<()> {
        let fitted = model.members.len();
        let (first, advice) = (&self.arrays[0], self.swap_advice(|_, members| members == fitted));
        ensure!(
            self.count() == fitted,
            "{}: {} members were given, this file's shape being {:?}, but the model was fitted on {fitted} with {} columns in the first{advice}",
            first.origin,
            self.count(),
            first.shape,
            model.members[0].columns
        );
        let given: Vec<_> = (0..fitted).map(|member| self.name(member)).collect();
        let known: Vec<_> = model.members.iter().map(|member| member.name.as_deref()).collect();
        let are_distinct = |names: &[Option<&str>]| {
            names.iter().flatten().collect::<HashSet<_>>().len() == names.iter().flatten().count()
        };
        let is_misplaced = |(name, here): (&Option<&str>, &Option<&str>)| {
            name.is_some() && name != here && known.contains(name)
        };
        if !(are_distinct(&given) && are_distinct(&known) && given.iter().zip(&known).any(is_misplaced)) {
            return Ok(());
        }
        let all_match = given
            .iter()
            .zip(&self.slots)
            .all(|(name, slot)| slot.is_none() || (name.is_some() && known.contains(name)));
        let list = |names: &[Option<&str>]| {
            names.iter().map(|name| name.unwrap_or("-")).collect::<Vec<_>>().join(", ")
        };
        ensure!(
            all_match,
            "the members given are ({}), but the model's are ({}); give them in that order or by those names",
            list(&given),
            list(&known)
        );
        ensure!(
            self.mask.is_none(),
            "the members given are ({}), but the model's are ({}); with --present, give them in that order",
            list(&given),
            list(&known)
        );
        let slot_of = |name: &Option<&str>| {
            given
                .iter()
                .position(|given| given.is_some() && given == name)
                .and_then(|member| self.slots[member])
        };
        self.slots = known.iter().map(slot_of).collect();
        Ok(())
    }

    /// Reads `rows` of the members that are `wanted`. The others hold anything.
    pub fn load(
        &self,
        rows: Range<usize>,
        wanted: impl Fn(usize) -> bool,
        loaded: &mut Loaded,
    ) -> Result<()> {
        let needed: HashSet<_> = self
            .slots
            .iter()
            .enumerate()
            .filter(|(member, _)| wanted(*member))
            .filter_map(|(_, slot)| *slot)
            .collect();
        loaded.blocks.resize_with(self.arrays.len(), Block::default);
        for (index, (array, block)) in self.arrays.iter().zip(&mut loaded.blocks).enumerate() {
            array.read(rows.clone(), |member| needed.contains(&(index, member)), block)?;
        }
        let Some(mask) = &self.mask else { return Ok(()) };
        let cells = mask.numbers(rows.clone())?;
        if let Some(cell) = cells.iter().position(|&value| value != 0.0 && value != 1.0) {
            bail!(
                "{}: row {}: the mask holds {}, not 0 or 1",
                mask.origin,
                rows.start + cell / self.count(),
                cells[cell]
            );
        }
        loaded.present = Some(cells.iter().map(|&value| value as u8).collect());
        Ok(())
    }

    pub fn matrices<'a>(&self, loaded: &'a Loaded) -> Result<Vec<Option<Matrix<'a>>>> {
        let view = |(array, member): (usize, usize)| loaded.blocks[array].matrix(member, self.quantization);
        self.slots.iter().map(|slot| slot.map(view).transpose()).collect()
    }

    /// Passes the rows to `consume` a block at a time, so that memory does not grow with them. Members that
    /// are not `wanted` are not read.
    pub fn stream(
        &self,
        output_row_bytes: usize,
        wanted: impl Fn(usize) -> bool,
        mut consume: impl FnMut(Range<usize>, &Batch) -> Result<()>,
    ) -> Result<()> {
        let input_row_bytes = |array: &Array| {
            array.dimensions().map_or(0, |[members, _, columns]| members * columns * array.element_bytes())
        };
        let row_bytes = self.arrays.iter().map(input_row_bytes).sum::<usize>() + output_row_bytes;
        // Very wide rows still get a block that several threads can share.
        let block_rows = (BLOCK_BYTES / row_bytes).max(384.min(8 * BLOCK_BYTES / row_bytes)).max(1);
        let (mut loaded, progress) = (Loaded::default(), Progress::new());
        for first in (0..self.rows.max(1)).step_by(block_rows) {
            let rows = first..self.rows.min(first + block_rows);
            progress.show("rows", first as f64 / self.rows.max(1) as f64);
            self.load(rows.clone(), &wanted, &mut loaded)?;
            let matrices = self.matrices(&loaded)?;
            let batch = Batch::new(rows.len(), &matrices);
            let consumed =
                consume(rows, &loaded.present.as_deref().map_or(batch, |mask| batch.present(mask)));
            consumed.map_err(|error| {
                error
                    .downcast::<arcmix::Error>()
                    .map_or_else(|other| other, |error| self.locate(error.offset_row(first)))
            })?;
        }
        Ok(())
    }

    /// Puts the file of the member at fault in front of a library error.
    pub fn locate(&self, error: arcmix::Error) -> anyhow::Error {
        let Some((array, _)) = error.member().and_then(|member| self.slots[member]) else {
            return error.into();
        };
        let array = &self.arrays[array];
        let advice = match error.to_string().ends_with("as logits") {
            true if array.element_bytes() == 1 && self.quantization == Quantization::IDENTITY => {
                "; if they are quantised, give --scale"
            }
            true => " (fit --input logits)",
            false => "",
        };
        anyhow!("{}: {error}{advice}", array.origin)
    }
}
