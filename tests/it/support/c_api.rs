//! The C ABI, called from Rust. The benchmarks use this file too.
//!
//! Each `SAFETY` below is the same: the pointers come from live handles and from slices of the stated sizes.
#![allow(unsafe_code, dead_code, reason = "the tests and the benchmarks each use a part")]

use std::ffi::CStr;
use std::ptr::{null, null_mut};

use arcmix::ffi::*;
use arcmix::{Kind, Method};

use super::data::{Set, Values};

/// A status and its message.
pub type Outcome<T> = Result<T, (arcmix_status, String)>;

pub struct Handle<T>(pub *mut T, unsafe extern "C" fn(*mut T));

impl<T> Drop for Handle<T> {
    fn drop(&mut self) {
        // SAFETY: see the top of the file.
        unsafe { self.1(self.0) }
    }
}

pub type Model = Handle<arcmix_model>;
pub type Points = Handle<arcmix_points>;

/// A zeroed struct with its size set, as C would start one.
macro_rules! sized {
    ($name:ident { $($field:ident $(: $value:expr)?),* $(,)? }) => {
        // SAFETY: these structs hold only numbers and nullable pointers.
        $name { struct_size: size_of::<$name>(), $($field $(: $value)?,)* ..unsafe { std::mem::zeroed() } }
    };
}

/// Makes a call whose first argument is the context, and returns its outcome.
macro_rules! call {
    ($c:expr, $function:ident($($argument:expr),*)) => {{
        let context = $c.context();
        // SAFETY: see the top of the file.
        #[allow(clippy::macro_metavars_in_unsafe)]
        $c.outcome(unsafe { $function(context, $($argument),*) })
    }};
}

#[allow(unused_imports, reason = "the tests and the benchmarks each use a part")]
pub(crate) use {call, sized};

pub fn dense<T>(values: &[T], element: arcmix_element, columns: usize) -> arcmix_matrix {
    arcmix_matrix_dense(values.as_ptr().cast(), element, values.len() / columns, columns)
}

pub fn matrices(set: &Set) -> Vec<arcmix_matrix> {
    set.members.iter().map(|member| dense(&member.values, ARCMIX_F32, member.columns)).collect()
}

fn kind_code(kind: Kind) -> arcmix_kind {
    [Kind::Probs, Kind::Logits, Kind::Features, Kind::Raw].iter().position(|known| *known == kind).unwrap()
        as arcmix_kind
}

/// What every ensemble model can say of some rows.
pub struct Answers {
    pub probabilities: Vec<f32>,
    pub labels: Vec<i32>,
    pub novelty: Vec<f32>,
    /// Empty unless bad rows were to be flagged.
    pub statuses: Vec<arcmix_row_status>,
}

/// A context.
pub struct C(Handle<arcmix_context>);

impl C {
    pub fn new(threads: usize) -> Self {
        let (options, mut context) = (sized!(arcmix_context_options { threads }), null_mut());
        // SAFETY: see the top of the file.
        assert_eq!(unsafe { arcmix_context_create(&options, &mut context) }, ARCMIX_OK);
        Self(Handle(context, arcmix_context_free))
    }

    pub fn context(&self) -> *mut arcmix_context {
        self.0.0
    }

    #[inline]
    pub fn outcome(&self, status: arcmix_status) -> Outcome<()> {
        // SAFETY: see the top of the file.
        let message =
            || unsafe { CStr::from_ptr(arcmix_context_error(self.context())) }.to_str().unwrap().to_owned();
        if status == ARCMIX_OK { Ok(()) } else { Err((status, message())) }
    }

    pub fn fit(&self, method: Method, set: &Set) -> Outcome<Model> {
        let kinds: Vec<Kind> = set.members.iter().map(|member| member.kind).collect();
        self.fit_matrices(method, &kinds, &matrices(set), &set.labels)
    }

    pub fn fit_matrices(
        &self,
        method: Method,
        kinds: &[Kind],
        matrices: &[arcmix_matrix],
        labels: &[i32],
    ) -> Outcome<Model> {
        let member = |(&kind, &values)| arcmix_member {
            values,
            name: null(),
            kind: kind_code(kind),
            reserved: [0; 3],
        };
        let members: Vec<arcmix_member> = kinds.iter().zip(matrices).map(member).collect();
        let data = sized!(arcmix_fit_data {
            members: members.as_ptr(),
            member_count: members.len(),
            labels: labels.as_ptr(),
            label_count: labels.len(),
        });
        let method =
            [Method::Auto, Method::Gaussian, Method::Kde].iter().position(|known| *known == method).unwrap()
                as arcmix_method;
        let (options, mut model) = (sized!(arcmix_fit_options { method }), null_mut());
        call!(self, arcmix_fit(&data, &options, &mut model)).map(|()| Handle(model, arcmix_model_free))
    }

    /// Empty buffers are not asked for.
    #[inline]
    pub fn predict_into(
        &self,
        model: &Model,
        rows: usize,
        members: &[arcmix_matrix],
        probabilities: &mut [f32],
        log_densities: &mut [f32],
    ) -> Outcome<()> {
        let batch = sized!(arcmix_batch { rows, members: members.as_ptr(), member_count: members.len() });
        let outputs = sized!(arcmix_outputs {
            probabilities: probabilities.as_mut_ptr(),
            probabilities_capacity: probabilities.len(),
            log_densities: if log_densities.is_empty() { null_mut() } else { log_densities.as_mut_ptr() },
            log_densities_capacity: log_densities.len(),
        });
        call!(self, arcmix_predict(model.0, &batch, &outputs))
    }

    pub fn predict(&self, model: &Model, set: &Set, classes: usize) -> Outcome<Vec<f32>> {
        let mut probabilities = vec![f32::NAN; set.rows() * classes];
        self.predict_into(model, set.rows(), &matrices(set), &mut probabilities, &mut [])
            .map(|()| probabilities)
    }

    pub fn answer(
        &self,
        model: &Model,
        rows: usize,
        members: &[arcmix_matrix],
        flags_rows: bool,
    ) -> Outcome<Answers> {
        let mut answers = Answers {
            probabilities: vec![f32::NAN; rows * self.describe(model).classes],
            labels: vec![-1; rows],
            novelty: vec![f32::NAN; rows],
            statuses: vec![u8::MAX; if flags_rows { rows } else { 0 }],
        };
        let batch = sized!(arcmix_batch { rows, members: members.as_ptr(), member_count: members.len() });
        let outputs = sized!(arcmix_outputs {
            probabilities: answers.probabilities.as_mut_ptr(),
            probabilities_capacity: answers.probabilities.len(),
            labels: answers.labels.as_mut_ptr(),
            labels_capacity: rows,
            novelty: answers.novelty.as_mut_ptr(),
            novelty_capacity: rows,
            row_status: if flags_rows { answers.statuses.as_mut_ptr() } else { null_mut() },
            row_status_capacity: answers.statuses.len(),
        });
        call!(self, arcmix_predict(model.0, &batch, &outputs)).map(|()| answers)
    }

    pub fn describe(&self, model: &Model) -> arcmix_model_info {
        let mut info = sized!(arcmix_model_info {});
        call!(self, arcmix_model_describe(model.0, &mut info)).unwrap();
        info
    }

    pub fn load(&self, bytes: &[u8]) -> Outcome<Model> {
        let mut model = null_mut();
        call!(self, arcmix_model_from_bytes(bytes.as_ptr().cast(), bytes.len(), &mut model))
            .map(|()| Handle(model, arcmix_model_free))
    }

    pub fn save(&self, model: &Model) -> Vec<u8> {
        let mut size = 0;
        call!(self, arcmix_model_to_bytes(model.0, null_mut(), 0, &mut size)).unwrap();
        let mut bytes = vec![0u8; size];
        call!(self, arcmix_model_to_bytes(model.0, bytes.as_mut_ptr().cast(), size, null_mut())).unwrap();
        bytes
    }

    pub fn embed(&self, member: &Values) -> Points {
        let (matrix, mut points) = (dense(&member.values, ARCMIX_F32, member.columns), null_mut());
        call!(self, arcmix_points_embed(kind_code(member.kind), &matrix, &mut points)).unwrap();
        Handle(points, arcmix_points_free)
    }

    pub fn unit_vectors(&self, values: &[f32], columns: usize) -> Points {
        let (matrix, mut points) = (dense(values, ARCMIX_F32, columns), null_mut());
        call!(self, arcmix_points_from_unit_vectors(ARCMIX_SPHERE, &matrix, &mut points)).unwrap();
        Handle(points, arcmix_points_free)
    }

    pub fn weight_loss(
        &self,
        log_densities: &[f32],
        labels: &[i32],
        members: usize,
        classes: usize,
    ) -> Handle<arcmix_weight_loss> {
        assert_eq!(log_densities.len(), labels.len() * members * classes);
        let mut loss = null_mut();
        call!(
            self,
            arcmix_weight_loss_create(
                log_densities.as_ptr(),
                labels.as_ptr(),
                labels.len(),
                members,
                classes,
                &mut loss
            )
        )
        .unwrap();
        Handle(loss, arcmix_weight_loss_free)
    }
}
