//! The labelled rows that a model is fitted on.

use std::collections::BTreeMap;

use super::MemberInfo;
use super::batch::check_mask;
use crate::error::{Result, ensure, error};
use crate::geometry::Kind;
use crate::matrix::Matrix;
use crate::{limits, memory};

/// One member's outputs on the fit rows.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Member<'a> {
    /// What the outputs are. The model remembers it.
    pub kind: Kind,
    /// A row per fit row.
    pub values: Matrix<'a>,
    /// A name for the model to keep.
    pub name: Option<&'a str>,
}

impl<'a> Member<'a> {
    /// A member without a name.
    pub fn new(kind: Kind, values: Matrix<'a>) -> Self {
        Self { kind, values, name: None }
    }

    /// Gives it a name.
    #[must_use]
    pub fn named(self, name: &'a str) -> Self {
        Self { name: Some(name), ..self }
    }

    fn shape(&self) -> String {
        format!("{} x {}", self.values.rows(), self.values.columns())
    }
}

/// Members' outputs with their labels. Rows that the members were not trained on give the best model.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FitData<'a> {
    /// The members, which may differ in kind, width and element type.
    pub members: &'a [Member<'a>],
    /// A class per row, counted from 0.
    pub labels: &'a [i32],
    /// A mask of rows × members, where 0 means absent. An absent cell may hold anything.
    pub present: Option<&'a [u8]>,
    /// The number of classes, for when no member has a column per class. Without it that is the largest
    /// label plus one, and every class must occur.
    pub classes: Option<usize>,
    /// A name per class for the model to keep, or none.
    pub class_names: Vec<String>,
    /// Any text for the model to keep.
    pub metadata: BTreeMap<String, String>,
}

impl<'a> FitData<'a> {
    /// Members and labels, with nothing else set.
    pub fn new(members: &'a [Member<'a>], labels: &'a [i32]) -> Self {
        Self {
            members,
            labels,
            present: None,
            classes: None,
            class_names: Vec::new(),
            metadata: BTreeMap::new(),
        }
    }

    pub(crate) fn is_present(&self, row: usize, member: usize) -> bool {
        self.present.is_none_or(|mask| mask[row * self.members.len() + member] != 0)
    }

    pub(crate) fn class_shares(&self, class_counts: &[usize]) -> Vec<f32> {
        class_counts.iter().map(|&count| (count as f64 / self.labels.len() as f64) as f32).collect()
    }

    /// The members as a model describes them. One with a weight of `None` is unused.
    pub(crate) fn describe(&self, weights: &[Option<f64>]) -> Vec<MemberInfo> {
        let describe = |(member, weight): (&Member, &Option<f64>)| MemberInfo {
            name: member.name.map(str::to_owned),
            kind: member.kind,
            columns: member.values.columns(),
            weight: weight.unwrap_or(0.0),
            used: weight.is_some(),
        };
        self.members.iter().zip(weights).map(describe).collect()
    }

    /// Checks every shape and label, and returns the number of fit rows in each class.
    pub(crate) fn check(&self) -> Result<Vec<usize>> {
        ensure!(!self.members.is_empty(), ShapeMismatch, "a fit needs at least one member");
        limits::check(self.members.len(), limits::MAX_MEMBERS, "members")?;
        let (first, rows) = (&self.members[0], self.members[0].values.rows());
        if let Some(odd) = self.members.iter().position(|member| member.values.rows() != rows) {
            let (own, first) = (self.members[odd].shape(), first.shape());
            let error =
                error!(ShapeMismatch, "its shape is {own}, but member 0 is {first}; their rows must agree");
            return Err(error.in_member(odd));
        }
        limits::check(rows, limits::MAX_FIT_ROWS, "rows")?;
        ensure!(rows > 0, ShapeMismatch, "there are no rows to fit on");
        check_mask(self.present, rows, self.members.len())?;

        let (stated, reason) = self.stated_classes()?.unzip();
        let most_classes = stated.unwrap_or(limits::MAX_CLASSES);
        limits::check(most_classes, limits::MAX_CLASSES, "classes")?;
        check_labels(self.labels, rows, most_classes).map_err(|error| match error.row() {
            Some(row) if self.labels[row] >= 0 => {
                error.since(reason.as_deref().unwrap_or("that is the limit"))
            }
            _ => error,
        })?;
        let classes =
            stated.unwrap_or_else(|| self.labels.iter().max().map_or(0, |&label| label as usize + 1));
        ensure!(classes >= 2, InvalidData, "there is only one class, and a fit needs two or more");
        let names = self.class_names.len();
        ensure!(
            names == 0 || names == classes,
            ShapeMismatch,
            "there are {names} class names for {classes} classes"
        );

        let mut counts = memory::zeroed::<usize>(classes)?;
        self.labels.iter().for_each(|&label| counts[label as usize] += 1);
        if let (None, Some(missing)) = (stated, counts.iter().position(|&count| count == 0)) {
            let row = self.labels.iter().position(|&label| label as usize == classes - 1).unwrap_or(0);
            let advice = "labels count from 0, or else state the number of classes";
            return Err(error!(
                InvalidData,
                "the label is {}, but class {missing} never occurs; {advice}",
                classes - 1
            )
            .in_row(row));
        }
        Ok(counts)
    }

    /// The number of classes that the members' widths and the option agree on, if any of them gives one, and
    /// who gave it.
    fn stated_classes(&self) -> Result<Option<(usize, String)>> {
        let mut stated =
            self.classes.map(|classes| (classes, format!("the number of classes is stated as {classes}")));
        for (index, member) in
            self.members.iter().enumerate().filter(|(_, member)| member.kind.scores_classes())
        {
            let classes = member.kind.point_columns(member.values.columns());
            let (expected, source) = stated.get_or_insert_with(|| {
                (classes, format!("member {index} is {} and scores {classes} classes", member.shape()))
            });
            if classes != *expected {
                return Err(error!(
                    ShapeMismatch,
                    "it is {} and scores {classes} classes, but {source}",
                    member.shape()
                )
                .in_member(index));
            }
        }
        Ok(stated)
    }
}

pub(crate) fn check_labels(labels: &[i32], rows: usize, classes: usize) -> Result<()> {
    ensure!(labels.len() == rows, ShapeMismatch, "there are {} labels for {rows} rows", labels.len());
    let is_wrong = |&label: &i32| usize::try_from(label).map_or(true, |label| label >= classes);
    let Some(row) = labels.iter().position(is_wrong) else { return Ok(()) };
    let rule = match labels[row] {
        ..0 => "count from 0".to_owned(),
        _ => format!("run from 0 to {}", classes.saturating_sub(1)),
    };
    Err(error!(InvalidData, "the label is {}, but labels {rule}", labels[row]).in_row(row))
}
