//! What a job leaves behind when it succeeds.

use std::any::Any;

use serde::Serialize;
use serde_json::value::RawValue;

use crate::{
    context::Context,
    error::{Error, Result, Warning},
    report::Report,
};

pub(super) struct Output {
    pub json: Box<RawValue>,
    pub text: String,
    /// The warnings that stay true of the data, wherever it is used.
    pub warnings: Vec<Warning>,
    data: Option<Box<dyn Any + Send + Sync>>,
}

impl Output {
    pub fn json(result: &impl Serialize) -> Result<Self> {
        Ok(Self {
            json: serde_json::value::to_raw_value(result).map_err(Error::internal)?,
            text: String::new(),
            warnings: Vec::new(),
            data: None,
        })
    }

    pub fn report(report: &impl Report) -> Result<Self> {
        Ok(Self {
            text: report.text(),
            ..Self::json(report)?
        })
    }

    /// Keeps `data` for the requests that take this job as an input.
    pub fn holding(
        mut self,
        data: impl Any + Send + Sync,
        warnings: Vec<Warning>,
        context: &Context,
    ) -> Self {
        context.warn_all(warnings.iter().cloned());
        self.data = Some(Box::new(data));
        self.warnings = warnings;
        self
    }

    pub fn data<T: Any>(&self) -> Option<&T> {
        self.data.as_ref()?.downcast_ref()
    }
}
