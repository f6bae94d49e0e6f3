//! Writing dumps, and looking inside them.

pub mod analysis;
mod bad_files;
pub mod collect;
mod commands;
mod faults;
mod inside;
