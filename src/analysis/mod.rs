//! Questions about a graph: what is big, what holds it, and what grows.

mod bits;
mod classes;
mod diff;
mod dominators;
mod freed;
mod heap;
mod holders;
mod lookup;
mod naming;
pub(crate) mod paths;
mod retained;
mod summary;
pub(crate) mod suspects;
#[cfg(test)]
pub(crate) mod test_heap;
mod totals;
mod used_sizes;
pub(crate) mod verdict;

pub(crate) use classes::{Class, Classes};
pub(crate) use diff::{TypeChange, diff};
pub(crate) use freed::freed_with;
pub(crate) use heap::Heap;
pub(crate) use lookup::types_named;
pub(crate) use naming::{Cause, Pattern};
pub(crate) use retained::Retained;
pub(crate) use summary::{Summary, series_warnings};
pub(crate) use totals::{Total, totals_by_type};
pub(crate) use used_sizes::{Collection, cut_to_used_sizes};

pub(crate) use crate::work::Work;
