//! The choice between a heap walk and a snapshot.

use clap::ValueEnum;
use memory_introspect::ErrorKind;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::failure::Failure;

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(inline)]
pub enum HeapCapture {
    Walk,
    Snapshot,
    #[default]
    Auto,
}

impl HeapCapture {
    /// For a caller that has its own way to go on when a snapshot has failed.
    pub fn may_fall_back(self, failure: &Failure) -> bool {
        use ErrorKind::{Inconsistent, Io, OverBudget, Timeout, Unsupported};
        self == Self::Auto
            && matches!(
                failure.kind,
                Unsupported | OverBudget | Inconsistent | Timeout | Io
            )
    }

    pub fn require_strings(self) -> Result<(), Failure> {
        match self {
            Self::Walk => Err(Failure::usage(
                "A heap walk has no strings. Choose snapshot or auto, or name a dump.",
            )),
            _ => Ok(()),
        }
    }
}
