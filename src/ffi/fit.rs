//! Fitting.

use std::ffi::{CString, c_char, c_void};

use super::context::{arcmix_context, call};
use super::matrix::{KINDS, arcmix_kind, arcmix_matrix};
use super::model::arcmix_model;
use super::pointers::{array, choice, create, growable, optional_array, read_options, read_struct, text};
use super::status::arcmix_status;
use crate::context::ProgressCallback;
use crate::data::{FitData, Member};
use crate::ensemble::{FitOptions, Method};
use crate::error::{Result, ensure};
use crate::geometry::MeanEstimator;
use crate::limits;
use crate::model::Model;

/// How a model answers.
pub type arcmix_method = i32;

/// The default: it judges the members jointly and learns how far to trust each. The most accurate. The model
/// holds its used members' outputs on up to 1,000 fit rows.
pub const ARCMIX_METHOD_AUTO: arcmix_method = 0;
/// The paper's mixture of one Gaussian per member and class. The smallest and fastest model.
pub const ARCMIX_METHOD_GAUSSIAN: arcmix_method = 1;
/// The paper's mixture of kernel density estimates. The model holds every fit row of its used members.
pub const ARCMIX_METHOD_KDE: arcmix_method = 2;
/// A boosted classifier, which `arcmix_boost` fits.
pub const ARCMIX_METHOD_BOOST: arcmix_method = 3;

pub(super) const METHODS: &[(arcmix_method, Method)] = &[
    (ARCMIX_METHOD_AUTO, Method::Auto),
    (ARCMIX_METHOD_GAUSSIAN, Method::Gaussian),
    (ARCMIX_METHOD_KDE, Method::Kde),
    (ARCMIX_METHOD_BOOST, Method::Boost),
];

/// How a Frechet mean is found.
pub type arcmix_mean_estimator = i32;

/// Iterated until it converges. The order of the rows does not matter.
pub const ARCMIX_MEAN_CONVERGED: arcmix_mean_estimator = 0;
/// The paper's estimator: one pass, moving 1/k of the way to the k-th row. It depends on their order.
pub const ARCMIX_MEAN_INCREMENTAL: arcmix_mean_estimator = 1;

pub(super) const MEAN_ESTIMATORS: &[(arcmix_mean_estimator, MeanEstimator)] = &[
    (ARCMIX_MEAN_CONVERGED, MeanEstimator::Converged),
    (ARCMIX_MEAN_INCREMENTAL, MeanEstimator::Incremental),
];

/// One member's outputs on the fit rows.
#[repr(C)]
pub struct arcmix_member {
    /// A row per fit row.
    pub values: arcmix_matrix,
    /// A name for the model to keep, or NULL.
    pub name: *const c_char,
    /// What the outputs are. The model remembers it.
    pub kind: arcmix_kind,
    /// Must be zero.
    pub reserved: [u32; 3],
}

/// A key and its value, both UTF-8.
#[repr(C)]
pub struct arcmix_metadata {
    /// The key. No two may be the same.
    pub key: *const c_char,
    /// The value.
    pub value: *const c_char,
}

/// Members' outputs with their labels. Rows that the members were not trained on give the best model.
#[repr(C)]
pub struct arcmix_fit_data {
    /// `sizeof(arcmix_fit_data)`.
    pub struct_size: usize,
    /// The members, which may differ in kind, width and element type.
    pub members: *const arcmix_member,
    /// The length of `members`.
    pub member_count: usize,
    /// A class per row, counted from 0.
    pub labels: *const i32,
    /// The length of `labels`.
    pub label_count: usize,
    /// NULL, or a mask of rows x members where 0 means absent. An absent cell may hold anything.
    pub present: *const u8,
    /// The length of `present`.
    pub present_count: usize,
    /// The number of classes, for when no member has a column per class. With 0 that is the largest label
    /// plus one, and every class must occur.
    pub classes: usize,
    /// NULL, or a name per class for the model to keep.
    pub class_names: *const *const c_char,
    /// The length of `class_names`.
    pub class_name_count: usize,
    /// NULL, or any text for the model to keep.
    pub metadata: *const arcmix_metadata,
    /// The length of `metadata`.
    pub metadata_count: usize,
}

/// Hears the name of a fit's stage, and how much of that stage is done, from 0 to 1. It runs on the thread
/// that called the fit. Returning non-zero cancels the fit. It must not throw, or call arcmix with the
/// same context.
pub type arcmix_progress =
    Option<unsafe extern "C" fn(user_data: *mut c_void, stage: *const c_char, fraction: f64) -> i32>;

/// Options for `arcmix_fit`. Zero is the default of each, and the defaults need no tuning.
#[repr(C)]
pub struct arcmix_fit_options {
    /// `sizeof(arcmix_fit_options)`.
    pub struct_size: usize,
    /// The method.
    pub method: arcmix_method,
    /// For the mixtures: how each class's mean is found.
    pub mean_estimator: arcmix_mean_estimator,
    /// Use at most this many members, so that the rest need not be run; 0 for no budget.
    pub max_members: usize,
    /// Seeds the sampling of rows. The same data and seed give the same model.
    pub seed: u64,
    /// NULL, or a callback for long fits.
    pub progress: arcmix_progress,
    /// Passed to `progress`.
    pub progress_data: *mut c_void,
    /// For the mixtures: non-zero gives every class the same prior, not its share of the fit rows.
    pub equal_priors: i32,
    /// For the mixtures: the most steps of the descent on the weights; 0 for 10,000.
    pub max_steps: u32,
    /// For the mixtures: a fixed step for that descent; 0 for a line search.
    pub fixed_step: f64,
}

growable!(arcmix_fit_data, arcmix_fit_options);

impl arcmix_member {
    unsafe fn view<'a>(&self) -> Result<Member<'a>> {
        ensure!(self.reserved == [0; 3], InvalidArgument, "its reserved fields are not zero");
        // SAFETY: the ABI's pointer contract.
        unsafe {
            let name = (!self.name.is_null()).then(|| text("name", self.name)).transpose()?;
            Ok(Member { kind: choice("kind", self.kind, KINDS)?, values: self.values.view()?, name })
        }
    }
}

/// Translates the data and the progress callback of any kind of fit, and gives C the model that `fit` makes.
///
/// # Safety
/// The ABI's pointer contract.
pub(super) unsafe fn fit_model(
    data: *const arcmix_fit_data,
    (progress, progress_data): (arcmix_progress, *mut c_void),
    fit: impl FnOnce(&FitData, Option<&mut ProgressCallback>) -> Result<Model>,
) -> Result<arcmix_model> {
    // SAFETY: the caller's condition.
    unsafe {
        let given = read_struct("data", data)?;
        limits::check(given.member_count, limits::MAX_MEMBERS, "members")?;
        limits::check(given.class_name_count, limits::MAX_CLASSES, "class names")?;
        limits::check(given.metadata_count, limits::MAX_TEXT_BYTES, "metadata entries")?;
        let members = array("data.members", given.members, given.member_count)?.iter().enumerate();
        let members = members.map(|(index, member)| member.view().map_err(|error| error.in_member(index)));
        let members = members.collect::<Result<Vec<_>>>()?;
        let mut data = FitData::new(&members, array("data.labels", given.labels, given.label_count)?);
        data.present = optional_array("data.present", given.present, given.present_count)?;
        data.classes = (given.classes > 0).then_some(given.classes);
        for &name in array("data.class_names", given.class_names, given.class_name_count)? {
            data.class_names.push(text("a class name", name)?.to_owned());
        }
        for entry in array("data.metadata", given.metadata, given.metadata_count)? {
            let (key, value) = (text("a metadata key", entry.key)?, text("a metadata value", entry.value)?);
            ensure!(
                data.metadata.insert(key.to_owned(), value.to_owned()).is_none(),
                InvalidArgument,
                "the metadata key {key:?} is given twice"
            );
        }
        let mut report = progress.map(|callback| {
            move |stage: &str, fraction| {
                callback(progress_data, CString::new(stage).unwrap_or_default().as_ptr(), fraction) == 0
            }
        });
        fit(&data, report.as_mut().map(|report| report as &mut ProgressCallback)).map(arcmix_model::new)
    }
}

/// Fits a model that combines the members; free it with `arcmix_model_free`. It borrows nothing from `data`.
/// `options` may be NULL. On failure `*model` is NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn arcmix_fit(
    context: *mut arcmix_context,
    data: *const arcmix_fit_data,
    options: *const arcmix_fit_options,
    model: *mut *mut arcmix_model,
) -> arcmix_status {
    // SAFETY: the ABI's pointer contract.
    unsafe {
        call(context, |context| {
            create("model", model, || {
                let given = read_options("options", options)?;
                let options = FitOptions {
                    method: choice("options.method", given.method, METHODS)?,
                    max_members: (given.max_members > 0).then_some(given.max_members),
                    seed: given.seed,
                    equal_priors: given.equal_priors != 0,
                    mean_estimator: choice("options.mean_estimator", given.mean_estimator, MEAN_ESTIMATORS)?,
                    fixed_step: (given.fixed_step != 0.0).then_some(given.fixed_step),
                    max_steps: (given.max_steps > 0).then_some(given.max_steps as usize),
                };
                let progress = (given.progress, given.progress_data);
                fit_model(data, progress, |data, progress| {
                    Model::fit(&mut context.inner, data, &options, progress)
                })
            })
        })
    }
}
