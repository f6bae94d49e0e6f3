//! Questions about a graph.

mod totals;

pub(crate) use totals::{Total, totals_by_type};
