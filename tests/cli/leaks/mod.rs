//! From captures to the holder, its line and a verdict.

mod allocation_sites;
pub mod gallery;
mod investigate;
mod reports;
mod retained;
mod series;
