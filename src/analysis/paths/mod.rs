//! Root paths. Objects that are held in the same way share one, so 48,000 of them are one line.

mod holders;
mod retained_tree;
mod search;
#[cfg(test)]
mod tests;
mod trail;
mod tree;

pub(crate) use holders::{Holder, holders};
pub(crate) use retained_tree::retained_tree;
pub(crate) use search::RootPaths;
pub(super) use search::unrooted_nodes;
pub(crate) use tree::{Folding, Label, PathId, PathTree, WEAK_TABLE};
