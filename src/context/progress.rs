//! Progress reports from long fits.

use crate::error::{Result, ensure};

/// Called with the name of a fit's stage and how much of that stage is done, from 0 to 1. It always runs on
/// the thread that called the fit. Returning `false` cancels the fit.
pub type ProgressCallback<'a> = dyn FnMut(&str, f64) -> bool + 'a;

pub(crate) struct Progress<'a, 'b>(pub Option<&'a mut ProgressCallback<'b>>);

impl Progress<'_, '_> {
    pub fn report(&mut self, stage: &str, fraction: f64) -> Result<()> {
        let go_on = self.0.as_mut().is_none_or(|callback| callback(stage, fraction.clamp(0.0, 1.0)));
        ensure!(go_on, Cancelled, "the fit was cancelled by its progress callback");
        Ok(())
    }
}
