//! Names for what detection found: the path to a holder, its items, the likely cause and an id.
//!
//! All knowledge of particular types is here and in `suspects`. A poor name never changes a figure.

mod ids;
mod items;
mod paths;
mod patterns;
mod released_ids;

pub(super) use ids::id;
pub(super) use items::Items;
pub(super) use paths::{Path, via};
pub(crate) use patterns::{Cause, Pattern};
pub(super) use released_ids::ReleasedIds;
