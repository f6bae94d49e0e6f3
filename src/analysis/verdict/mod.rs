//! One verdict on a process's memory, for every caller. Callers gather the evidence, and the verdict
//! tells them what would help next.

mod evidence;
mod findings;
mod readings;
mod ruling;
mod series;
mod stuck;
#[cfg(test)]
mod tests;

use serde::Serialize;

pub(crate) use self::{
    evidence::{Duplicate, Duplicates, Evidence, Finalizer, LargeObjects},
    stuck::{Awaits, Crash, Waiter},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Verdict {
    Cause,
    NoLeak,
    OutsideGcHeap,
    CouldNotTell,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Growth {
    Confirmed,
    /// It grew, but too briefly or too unevenly to be sure that it goes on.
    Unconfirmed,
    Steady,
    NotMeasured,
}

/// A suspect's pattern, a note's kind, or something that no holder shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Kind {
    Holder,
    DuplicateStrings,
    LohFragmentation,
    FrequentGen2,
    NativeMemory,
    Crash,
    Deadlock,
    StuckAwaits,
    #[serde(untagged)]
    Pattern(super::Pattern),
    #[serde(untagged)]
    Note(super::suspects::Standing),
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Finding {
    pub kind: Kind,
    pub growth: Growth,
    pub message: String,
    pub bytes: Option<u64>,
    pub count: Option<u64>,
    /// Where objects are to blame.
    pub path: Vec<String>,
    pub outline: Vec<String>,
    pub advice: Option<String>,
    #[serde(rename = "allocationSites")]
    pub sites: Vec<super::suspects::Site>,
}

/// What would make the verdict surer.
#[derive(Clone, Copy, Debug, Serialize)]
pub(crate) struct Needs {
    pub capture: bool,
    /// A last reading, now that the captures have collected the garbage.
    pub reading: bool,
    /// What a dump would do.
    pub dump: Option<&'static str>,
}

#[derive(Debug, Serialize)]
pub(crate) struct Conclusion {
    pub verdict: Verdict,
    /// The kind of the first finding, if the verdict rests on it.
    pub cause: Option<Kind>,
    pub message: String,
    pub findings: Vec<Finding>,
    pub next: Vec<String>,
    pub needs: Needs,
}
