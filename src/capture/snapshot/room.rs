//! What a frozen copy may take, and whether that is enough for a graph. It is settled before the pause.

use std::time::Duration;

use crate::{
    budget::{Budget, Charge, MB},
    capture::heap::{HeapOptions, Reading},
    error::{Error, ErrorKind, Result},
    os::{
        memory,
        process::{self, View},
    },
};

/// Of a reserve, what stands for the helper until that runs and can be measured.
const SNAPSHOT_HELPER_BYTES: u64 = 24 * MB;
/// The same, with the copy's own tables, since both come faster than a copy can be ended.
/// Of the helper's 11 MB, 8 are the DAC's hash table and its copy of CoreLib's metadata.
const SURVEY_START_BYTES: u64 = 15 * MB;
/// A survey of ten million objects needs the heap for well under a second.
const LONGEST_HOLD: Duration = Duration::from_secs(2);

/// What a snapshot sets aside before it forks: for the helper, the page tables, and what the helper
/// can take and the app can rewrite between two looks at them.
fn snapshot_reserve(resident_bytes: u64) -> u64 {
    SNAPSHOT_HELPER_BYTES + 8 * MB + resident_bytes / 16
}

/// Less, since the collections that rewrite most have to wait.
fn survey_reserve(resident_bytes: u64) -> u64 {
    SURVEY_START_BYTES + MB + resident_bytes / 256
}

/// What a copy leaves free in its container, for what is taken before it can be ended.
fn margin(headroom: u64) -> u64 {
    4 * MB + headroom / 16
}

fn usual_budget(headroom: u64, is_for_survey: bool) -> u64 {
    match is_for_survey {
        true => headroom.saturating_sub(margin(headroom).max(headroom / 8)),
        false => headroom / 2,
    }
}

/// Whether the usual budgets cover the reserve of a snapshot, and that of a survey.
pub fn what_fits(pid: u32) -> [bool; 2] {
    let (resident_bytes, headroom) = (
        process::resident_bytes(pid).unwrap_or(0),
        memory::headroom(pid),
    );
    [
        snapshot_reserve(resident_bytes) <= usual_budget(headroom, false),
        survey_reserve(resident_bytes) <= usual_budget(headroom, true),
    ]
}

pub(super) struct Room {
    pub is_for_survey: bool,
    /// For the graph, and for what the copy and its helper take in the target. They are one unless the
    /// two processes are under different limits.
    pub budget: Budget,
    pub in_target: Budget,
    reserve: Charge,
    resident_bytes: u64,
    /// What must stay free under the target's limit, if it has one.
    margin: Option<u64>,
}

impl Room {
    pub fn for_reading(reading: Reading, options: &HeapOptions, target: &View) -> Result<Self> {
        let resident_bytes = process::resident_bytes(target).unwrap_or(0);
        let new = |is_for_survey: bool, reserve_bytes: u64| {
            let (budget, in_target) = budgets(options, target, is_for_survey);
            let mut reserve = in_target.charge();
            reserve.grow(reserve_bytes)?;
            Ok(Self {
                is_for_survey,
                budget,
                in_target,
                reserve,
                resident_bytes,
                margin: memory::container(target).map(|it| margin(it.headroom())),
            })
        };
        // A graph and its analysis take up to 50 bytes an object, and an object at least 24.
        let graph_bytes = process::status_bytes(target, "RssAnon:").unwrap_or(0) * 2;
        let fits = |room: &Self| room.budget.limit() - room.budget.used() >= graph_bytes;
        let for_survey = || new(true, survey_reserve(resident_bytes));
        match reading {
            Reading::Graph => new(false, snapshot_reserve(resident_bytes)),
            Reading::Survey => for_survey(),
            Reading::WhicheverFits => {
                let for_graph = new(false, snapshot_reserve(resident_bytes));
                for_graph.ok().filter(fits).map_or_else(for_survey, Ok)
            }
        }
    }

    /// The budget was set before the fork, and the app has gone on taking memory since.
    pub fn require_margin(&self, target: &View) -> Result<()> {
        let is_short = |margin| memory::container(target).filter(|it| it.headroom() < margin);
        let Some(container) = self.margin.and_then(is_short) else {
            return Ok(());
        };
        let message = format!(
            "The copy was ended, as its container had only {} MB left of {} MB. Capture earlier, or \
             raise the limit.",
            container.headroom() / MB,
            container.limit / MB
        );
        Err(Error::new(ErrorKind::OverBudget, message))
    }

    /// What the copy and its helper may take, and how long a collection may be held for them.
    pub fn allowance_and_hold(&mut self) -> (u64, Duration) {
        self.reserve.shrink(match self.is_for_survey {
            true => SURVEY_START_BYTES,
            false => SNAPSHOT_HELPER_BYTES,
        });
        let allowance = self.in_target.limit() - self.in_target.used();
        // With room for every page twice, no collection has to wait.
        match self.is_for_survey && allowance < self.resident_bytes + SNAPSHOT_HELPER_BYTES {
            true => (allowance, LONGEST_HOLD),
            false => (allowance, Duration::ZERO),
        }
    }
}

fn budgets(options: &HeapOptions, target: &View, is_for_survey: bool) -> (Budget, Budget) {
    // A container may kill all of its processes together, so no budget reaches past its limit.
    let within = |headroom: u64| {
        let usual = usual_budget(headroom, is_for_survey);
        Budget::new(options.budget_bytes.unwrap_or(usual).min(headroom))
    };
    let own = std::process::id();
    let (ours, theirs) = (memory::headroom(own), memory::headroom(target));
    if memory::container(own).map(|it| it.limit) != memory::container(target).map(|it| it.limit) {
        return (within(ours), within(theirs));
    }
    let both = within(ours.min(theirs));
    (both.clone(), both)
}
