//! What a model says about itself: the JSON in its file.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::boost::Boosting;
use crate::data::{FitData, MemberInfo};
use crate::ensemble::{Descent, Method};
use crate::error::{Result, ensure};
use crate::limits;
use crate::metrics::Estimate;

/// The format of the model files that this release writes. It reads this one and all before it.
pub const FORMAT_VERSION: u32 = 1;

/// What a model holds, apart from its parameters.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Description {
    /// The format of the model's file.
    pub format_version: u32,
    /// How it answers.
    pub method: Method,
    /// The number of classes.
    pub classes: usize,
    /// A name per class, or none.
    pub class_names: Vec<String>,
    /// The members, in the order that predict takes them.
    pub members: Vec<MemberInfo>,
    /// The number of rows that it was fitted on.
    pub fit_rows: usize,
    /// What the fit expects of it.
    pub estimate: Option<Estimate>,
    /// For a mixture, how the descent on its weights went.
    pub descent: Option<Descent>,
    /// For a boosted model, what it is made of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub boosting: Option<Boosting>,
    /// The caller's own text.
    pub metadata: BTreeMap<String, String>,
}

impl Description {
    /// All that is known before a fit, so that text which cannot be stored is refused before the work is done.
    pub(super) fn before_fit(method: Method, data: &FitData, classes: usize) -> Result<Self> {
        let description = Self {
            format_version: FORMAT_VERSION,
            method,
            classes,
            class_names: data.class_names.clone(),
            members: data.describe(&vec![None; data.members.len()]),
            fit_rows: data.labels.len(),
            estimate: None,
            descent: None,
            boosting: None,
            metadata: data.metadata.clone(),
        };
        description.check_text_size()?;
        ensure!(
            !description.has_nul(),
            InvalidArgument,
            "a name or the metadata holds a NUL character, which C cannot read"
        );
        Ok(description)
    }

    fn texts(&self) -> impl Iterator<Item = &String> {
        let names = self.members.iter().filter_map(|member| member.name.as_ref()).chain(&self.class_names);
        names.chain(self.metadata.iter().flat_map(|(key, value)| [key, value]))
    }

    fn check_text_size(&self) -> Result<()> {
        let bytes = self.texts().map(|text| text.len() + 1).sum();
        limits::check(bytes, limits::MAX_TEXT_BYTES, "bytes of names and metadata")
    }

    fn has_nul(&self) -> bool {
        self.texts().any(|text| text.contains('\0'))
    }

    /// Checks a description from a file: a right checksum does not make it a sensible one.
    pub(super) fn check(&self) -> Result<()> {
        limits::check(self.members.len(), limits::MAX_MEMBERS, "members")?;
        limits::check(self.classes, limits::MAX_CLASSES, "classes")?;
        self.check_text_size()?;
        ensure!(self.format_version >= 1, ModelDamaged, "the model's format version is 0");
        let is_boosted = self.method == Method::Boost;
        ensure!(self.boosting.is_none() || is_boosted, ModelDamaged, "only a boosted model has rounds");
        ensure!(self.classes >= 2, ModelDamaged, "the model has fewer than two classes");
        ensure!(self.members.iter().any(|member| member.used), ModelDamaged, "the model uses no member");
        let names_fit = [0, self.classes].contains(&self.class_names.len()) && !self.has_nul();
        ensure!(names_fit, ModelDamaged, "the model's names are malformed");
        for (index, &MemberInfo { kind, columns, weight, .. }) in self.members.iter().enumerate() {
            limits::check(columns, limits::MAX_COLUMNS, "columns")?;
            let fits = columns > 0 && (!kind.scores_classes() || kind.point_columns(columns) == self.classes);
            ensure!(
                fits && (0.0..=1.0).contains(&weight),
                ModelDamaged,
                "the model's member {index} has an impossible width or weight"
            );
        }
        Ok(())
    }
}
