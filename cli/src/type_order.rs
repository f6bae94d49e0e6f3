//! The orders of a heap's types, as a flag and as a tool's argument.

use clap::ValueEnum;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, ValueEnum, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(inline)]
pub enum TypeOrder {
    Bytes,
    Count,
    Retained,
}
