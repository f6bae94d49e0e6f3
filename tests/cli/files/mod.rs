//! Files from other tools, and input that is bad or past a limit.

mod heaps;
mod limit_rows;
pub mod limits;
mod packed;
mod traces;
