//! Answers, shaped for programs (JSON) and for people (text).

mod allocations;
mod counters;
pub(crate) mod export;
mod gc_pauses;
mod heap;
pub(crate) mod html;
mod leaks;
mod memory;
mod paths;
mod printable;
mod processes;
mod profile;
mod retained;
pub(crate) mod text;
mod trace_profiles;
mod verdict;
mod walk;

pub(crate) use allocations::AllocationReport;
pub(crate) use counters::CounterFile;
pub(crate) use gc_pauses::GcPauseReport;
pub(crate) use heap::{HeapReport, TypeListing, TypeRow};
pub(crate) use leaks::{LeakOptions, LeakReport};
pub(crate) use memory::MemoryReport;
pub(crate) use paths::PathsReport;
pub(crate) use processes::ProcessList;
pub(crate) use profile::{Grouping, ProfileReport, Ranking};
pub(crate) use retained::RetainedReport;
pub(crate) use trace_profiles::TraceProfileList;
pub(crate) use verdict::{Check, VerdictReport};
pub(crate) use walk::WalkReport;

/// An answer that has a form for people beside its JSON.
pub(crate) trait Report: serde::Serialize {
    fn text(&self) -> String;
}

fn likely(cause: crate::analysis::Cause) -> String {
    format!("Likely: {}", cause.advice())
}
