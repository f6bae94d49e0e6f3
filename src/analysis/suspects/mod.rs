//! Names what leaks: from one capture by its share of the heap, and from a series by its growth.
//!
//! `holders` finds and measures, and `naming` names. This decides which holders are worth showing,
//! and which of those are leaks.

mod describe;
mod details;
mod finalizable;
mod gaps;
mod ignoring;
mod piles;
#[cfg(test)]
mod properties;
mod remainder;
mod sites;
mod standing;
#[cfg(test)]
mod tests;
mod unexplained;

use std::cmp::Reverse;

use self::{describe::Described, ignoring::IgnoreList};
pub(super) use self::{
    finalizable::undisposed,
    piles::{ASSEMBLY, has_serializers},
};
pub(crate) use self::{
    gaps::LARGE_OBJECT_BYTES,
    sites::Site,
    standing::{Standing, Thresholds},
    unexplained::Unexplained,
};
use super::{
    Cause, Heap, Summary, Total, Work,
    holders::{Group, Holders, Measured, Share},
};
use crate::error::{Error, ErrorKind, Result, Warning};

#[derive(Clone, Debug)]
pub(crate) struct Suspect {
    pub id: String,
    pub standing: Standing,
    pub type_name: String,
    pub count: u64,
    /// Its items, what hangs on them alone, and its storage.
    pub retained_bytes: u64,
    pub path: Vec<String>,
    /// The path without the framework's plumbing far above the items.
    pub outline: Vec<String>,
    pub other_holders: Vec<Vec<String>>,
    pub cause: Option<Cause>,
    /// Sentences on what the path and the figures leave unsaid.
    pub details: Vec<String>,
    /// With several captures: its items in each, and the bytes that it held. Only the last capture
    /// is measured, so the earlier bytes follow from the counts.
    pub series: Vec<Total>,
    /// The free space that its pinned items keep, which is in no other figure.
    pub gap_bytes: u64,
    /// The heaviest first. `None` unless allocations were tracked.
    pub sites: Option<Vec<Site>>,
}

impl Suspect {
    pub fn growth(&self) -> Option<Total> {
        Some(self.series.last()?.saturating_sub(*self.series.first()?))
    }

    pub fn detail(&self) -> Option<String> {
        (!self.details.is_empty()).then(|| self.details.join(" "))
    }

    /// What it is ranked by.
    pub fn weight(&self) -> u64 {
        self.growth()
            .map_or(self.retained_bytes, |growth| growth.bytes)
    }
}

#[derive(Clone, Default)]
pub(crate) struct Options {
    pub thresholds: Thresholds,
    pub ignored_ids: Vec<String>,
}

#[derive(Debug, Default)]
pub(crate) struct Findings {
    /// The heaviest first.
    pub suspects: Vec<Suspect>,
    /// Holders that are large or grow, and are probably no leak.
    pub notes: Vec<Suspect>,
    pub ignored: Vec<Suspect>,
    /// The heap's size or, in a series, what all the types that grew have gained.
    pub whole_bytes: u64,
    pub unexplained: Option<Unexplained>,
    pub warning: Option<Warning>,
}

/// One search, and what each of its parts needs.
struct Scene<'a> {
    holders: &'a Holders<'a>,
    measured: &'a Measured,
    earlier: &'a [&'a Summary],
    latest: &'a Summary,
    options: &'a Options,
    work: Work<'a>,
}

/// A group, with what it has of each family.
type Holding = (Group, Vec<Share>);

/// `earlier` is oldest first. Also gives the summary of `heap`.
pub(crate) fn find(
    earlier: &[&Summary],
    heap: &Heap,
    options: &Options,
    work: Work<'_>,
) -> Result<(Findings, Summary)> {
    let mut holders = Holders::new(heap, work)?;
    let (latest, warning) = (
        Summary::of_holders(&holders),
        holders.weak_table_warning(work)?,
    );
    if !earlier.is_empty()
        && earlier
            .iter()
            .chain([&&latest])
            .any(|it| it.has_unnamed_types())
    {
        let message = "Growth cannot be told, because a capture has types with no name. Stop the \
            listener that holds the runtime's Type keyword, and capture again.";
        return Err(Error::new(ErrorKind::Inconsistent, message));
    }
    let rows: Vec<_> = earlier.iter().map(|summary| &summary.holders).collect();
    let measured = holders.measure(&rows, work)?;
    let scene = Scene {
        holders: &holders,
        measured: &measured,
        earlier,
        latest: &latest,
        options,
        work,
    };
    let (shown, judged) = scene.worth_showing()?;
    let mut described: Vec<_> = shown.iter().map(|shown| scene.describe(shown)).collect();
    described.extend(scene.remainder(&judged)?);
    described.sort_by_cached_key(|it| (Reverse(it.suspect.weight()), it.suspect.id.clone()));
    described.extend(scene.finalizable_note(&described));
    let holdings: Vec<_> = shown.iter().map(|shown| shown.holding).collect();
    let mut findings = Findings {
        whole_bytes: measured.gained_bytes(),
        unexplained: (!earlier.is_empty())
            .then(|| scene.unexplained(&holdings))
            .transpose()?,
        warning,
        ..Findings::default()
    };
    drop(shown);
    drop((measured, holders));

    let ignored = IgnoreList::new(&options.ignored_ids, &described, heap, work)?;
    for found in described {
        match found.suspect.standing {
            _ if ignored.has(&found) => findings.ignored.push(found.suspect),
            Standing::Leak => findings.suspects.push(found.suspect),
            _ => findings.notes.push(found.suspect),
        }
    }
    Ok((findings, latest))
}
