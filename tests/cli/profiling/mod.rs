//! CPU profiles, event traces and counters.

mod counters;
pub mod cpu;
mod exports;
mod reports;
pub mod timer;
mod traces;
