//! Candidates: the containers of the last capture that have grown through the series.

use std::cmp::Reverse;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    Container, Family, Form, Holders, Place, Row, RowId, Rows,
    containers::{NO_FAMILY, PlacedRow},
    summary::LISTED_CONTAINERS,
};

/// This much growth counts even in a few objects.
pub(crate) const LARGE_GROWTH_BYTES: u64 = 256 << 10;
/// A cache that is full still wavers. An interval must bring this part of the average gain.
const LEVELLING_DIVISOR: u64 = 20;
/// Where owners multiply, each new one fills up as a leak would. One counts only if no more than
/// this many, itself included, are over half its size.
const CROWD: u64 = 4;

#[derive(Clone, Debug)]
pub(crate) struct Candidate {
    pub row: RowId,
    /// Of the largest container, if it stands for a whole row.
    pub place: Place,
    /// It is all the containers of its row, which grow together: shards, or a dictionary's lists.
    pub is_whole_row: bool,
    /// Its row has about as many containers as at first.
    pub has_constant_owners: bool,
    /// Its like have gained next to nothing beside it.
    pub grows_alone: bool,
    /// It gains references to objects that it already has, so only its storage grows.
    pub is_repeating: bool,
    /// An array that kept its length, and whose slots are all the room that it has.
    pub has_fixed_room: bool,
    /// Its items in each capture.
    pub series: Vec<u64>,
    pub(super) fingerprint: Vec<u32>,
}

impl Candidate {
    pub fn items(&self) -> u64 {
        self.series[self.series.len() - 1]
    }

    /// In one capture, all of its items.
    pub fn gain(&self) -> u64 {
        match self.series[..] {
            [first, .., last] => last - first,
            _ => self.items(),
        }
    }

    /// As a dictionary's keys, values and buckets are.
    pub fn is_one_holder_with(&self, other: &Self) -> bool {
        !self.fingerprint.is_empty() && self.fingerprint == other.fingerprint
    }

    pub(super) fn new_share(&self) -> f64 {
        self.gain() as f64 / self.items().max(1) as f64
    }
}

fn is_about_as_many(now: u64, at_first: u64) -> bool {
    now <= at_first + at_first / 10 + 1
}

/// One item an interval is enough, as it may be a large one. Bytes decide later.
pub(crate) fn is_steady(series: &[u64]) -> bool {
    let intervals = series.len() as u64 - 1;
    let gain = series[intervals as usize].saturating_sub(series[0]);
    let least = gain.div_ceil(intervals * LEVELLING_DIVISOR).max(1);
    series.windows(2).all(|pair| pair[1] >= pair[0] + least)
}

/// Capacity doubles, so it stands still in most intervals. A buffer that appears and then stays as
/// it is has been allocated, and has not grown.
fn has_doubled(series: &[u64]) -> bool {
    let (first, last) = (series[0], series[series.len() - 1]);
    let has_grown_since = |&earliest: &u64| earliest < last;
    series.is_sorted()
        && last >= first + LARGE_GROWTH_BYTES
        && (series.len() == 2
            || series
                .iter()
                .find(|&&size| size > 0)
                .is_some_and(has_grown_since))
}

/// For each listed container of `now`, the one of `then` that it was: the one held most alike, and
/// among equals one of the same size, or else of the same rank.
fn match_up<'r>(now: &Row, then: &'r Row) -> Vec<Option<&'r Container>> {
    let mut pairs = Vec::new();
    for (rank, one) in now.largest.iter().enumerate() {
        for (earlier_rank, other) in then.largest.iter().enumerate() {
            let steps = one.fingerprint.iter().zip(&other.fingerprint);
            let likeness = match one.fingerprint == other.fingerprint {
                true => usize::MAX,
                false => steps.take_while(|(one, other)| one == other).count(),
            };
            // Within 2%.
            let has_changed = one.items.abs_diff(other.items) * 50 > one.items;
            pairs.push((Reverse(likeness), has_changed, rank, earlier_rank));
        }
    }
    pairs.sort_unstable();
    let (mut matches, mut is_taken) = (vec![None; now.largest.len()], [false; LISTED_CONTAINERS]);
    for (_, _, rank, earlier_rank) in pairs {
        if matches[rank].is_none() && !std::mem::replace(&mut is_taken[earlier_rank], true) {
            matches[rank] = Some(&then.largest[earlier_rank]);
        }
    }
    matches
}

impl Holders<'_> {
    /// Without `earlier` captures, every listed container is one.
    pub(super) fn candidates(&self, earlier: &[&Rows]) -> Vec<Candidate> {
        let mut found = Vec::new();
        for (id, placed) in &self.rows {
            match earlier {
                [] => found.extend(all_of(*id, placed)),
                _ => found.extend(self.grown_in(*id, placed, earlier)),
            }
        }
        without_repeats(found)
    }

    fn grown_in(&self, id: RowId, placed: &PlacedRow, earlier: &[&Rows]) -> Vec<Candidate> {
        let (now, absent, key) = (&placed.row, Row::default(), self.key_of(id));
        let rows: Vec<&Row> = earlier
            .iter()
            .map(|it| it.rows.get(&key).unwrap_or(&absent))
            .collect();
        let row_gain = now.items.saturating_sub(rows[0].items);
        if row_gain == 0 || now.largest.is_empty() {
            return Vec::new();
        }
        let has_constant_owners = match rows[0].containers {
            0 => now.containers == 1,
            at_first => is_about_as_many(now.containers, at_first),
        } && self.can_compare_owners(id, now, earlier[0]);
        let candidate = |rank: usize, series: Vec<u64>| {
            let grows = if id.form == Form::Buffer {
                has_doubled
            } else {
                is_steady
            };
            let (place, gain) = (placed.places[rank], series.last()?.checked_sub(series[0])?);
            if !grows(&series) || row_gain * 2 < gain {
                return None;
            }
            // A move is no growth: the heap too must have gained half as much.
            let is_new = self.heap_gain(id, place, earlier[0]) * 2 >= gain;
            (is_new || self.repeats_items(id, place)).then(|| Candidate {
                has_constant_owners,
                grows_alone: gain * 10 >= row_gain * 9,
                is_repeating: !is_new,
                series,
                ..single(id, place, &now.largest[rank])
            })
        };

        let matches: Vec<_> = rows.iter().map(|then| match_up(now, then)).collect();
        let mut found = Vec::new();
        for (rank, container) in now.largest.iter().enumerate() {
            let past = matches.iter().map(|matched| matched[rank]);
            let series = past.clone().map(|then| then.map_or(0, |it| it.items));
            let series = Vec::from_iter(series.chain([container.items]));
            if has_constant_owners || stands_out(now, &series) {
                let kept_length = past
                    .clone()
                    .all(|then| then.is_some_and(|it| it.storage_bytes == container.storage_bytes));
                let series = series
                    .iter()
                    .map(|items| items.saturating_mul(container.alike))
                    .collect();
                found.extend(candidate(rank, series).map(|grown| Candidate {
                    has_fixed_room: id.form == Form::Array && kept_length && !container.has_buckets,
                    ..grown
                }));
            }
        }
        let explained: u64 = found.iter().map(Candidate::gain).sum();
        let can_be_whole = matches!(id.form, Form::Array | Form::Chain) && now.containers > 1;
        // Shards may grow in turns, as a thread moves between processors. Alone, one would seem to slow down.
        let is_shared = are_shards(now) && !found.iter().any(|it| it.grows_alone);
        if can_be_whole && has_constant_owners && (explained * 2 < row_gain || is_shared) {
            let totals = rows.iter().map(|row| row.items).chain([now.items]);
            if let Some(whole) = candidate(0, totals.collect()) {
                return vec![Candidate {
                    is_whole_row: true,
                    ..whole
                }];
            }
        }
        found
    }

    /// A survey only estimates how many containers a row has. Against a graph's count, more than a few
    /// are believed to be constant only if the whole heap has about as many of their owners as at first.
    fn can_compare_owners(&self, id: RowId, now: &Row, first: &Rows) -> bool {
        let has_no_more =
            |owner: &Family<'_>| is_about_as_many(owner.total.count, first.total_of(owner).count);
        first.are_surveyed == self.graph.origin.is_survey
            || now.containers <= CROWD
            || id.owner != NO_FAMILY && has_no_more(&self.families[id.owner])
    }

    /// What the whole heap has gained of such items.
    fn heap_gain(&self, id: RowId, place: Place, first: &Rows) -> u64 {
        let gain = |family| {
            let family = &self.families[family];
            family.total.saturating_sub(first.total_of(family))
        };
        match (id.form, id.item) {
            (Form::Buffer, _) => gain(id.storage).bytes,
            (_, NO_FAMILY) => {
                let mut counts = FxHashMap::<_, u64>::default();
                for &item in self.graph.references(place.node) {
                    *counts.entry(self.families.id(item)).or_default() +=
                        self.graph.references_to(item);
                }
                counts
                    .into_iter()
                    .map(|(family, count)| count.min(gain(family).count))
                    .sum()
            }
            (_, item) => gain(item).count,
        }
    }

    /// As the invocation list does that one handler is added to again and again.
    fn repeats_items(&self, id: RowId, place: Place) -> bool {
        const SAMPLE: usize = 1024;
        const FEW_OBJECTS: u64 = 16;
        let targets = self.graph.references(place.node).iter().rev();
        let latest = targets
            .filter(|&&item| self.families.id(item) == id.item)
            .take(SAMPLE);
        let distinct: FxHashSet<_> = latest.clone().collect();
        let objects: u64 = distinct.iter().map(|&&it| self.graph.objects_in(it)).sum();
        let references: u64 = latest.map(|&it| self.graph.references_to(it)).sum();
        // A survey cannot tell the same objects from many that another holder reached first.
        let is_known = !self.graph.origin.is_survey || (1..=FEW_OBJECTS).contains(&objects);
        id.form == Form::Array && objects * 2 < references && is_known
    }
}

fn single(row: RowId, place: Place, container: &Container) -> Candidate {
    Candidate {
        row,
        place,
        is_whole_row: false,
        has_constant_owners: true,
        grows_alone: true,
        is_repeating: false,
        has_fixed_room: false,
        series: vec![container.items * container.alike],
        fingerprint: container.fingerprint.clone(),
    }
}

fn all_of(id: RowId, placed: &PlacedRow) -> impl Iterator<Item = Candidate> {
    let listed = placed.row.largest.iter().zip(&placed.places);
    let several = listed.filter(|(container, _)| container.items > 1);
    several.map(move |(container, &place)| single(id, place, container))
}

/// Whether nearly all of a row's items are in containers that are held as its largest is.
fn are_shards(row: &Row) -> bool {
    let alike = (row.largest.iter()).filter(|it| it.fingerprint == row.largest[0].fingerprint);
    alike.map(|it| it.items * it.alike).sum::<u64>() * 10 >= row.items * 9
}

/// One that is new must be alone of its size, and needs a third capture.
fn stands_out(row: &Row, series: &[u64]) -> bool {
    let items = series[series.len() - 1];
    let peers = row
        .largest
        .iter()
        .filter(|other| other.items * 2 > items)
        .map(|other| other.alike)
        .sum::<u64>();
    match series {
        [0, _] => false,
        [0, ..] => peers == 1,
        _ => peers <= CROWD,
    }
}

/// An array is in the row of each of its owners, and its items are counted both by family and all
/// together. The longest history is the true one, and counts by family say more.
fn without_repeats(mut found: Vec<Candidate>) -> Vec<Candidate> {
    let same = |it: &Candidate| (it.row.form, it.place.node, it.is_whole_row, it.row.item);
    found.sort_by_key(|it| {
        (
            same(it),
            Reverse(it.series[0]),
            !it.has_constant_owners,
            it.row,
        )
    });
    found.dedup_by_key(|it| same(it));
    let holder = |it: &Candidate| (it.row.form, it.place.node, it.is_whole_row);
    let mut by_family = FxHashMap::<_, (usize, u64)>::default();
    for candidate in found.iter().filter(|it| it.row.item != NO_FAMILY) {
        let (families, gain) = by_family.entry(holder(candidate)).or_default();
        (*families, *gain) = (*families + 1, *gain + candidate.gain());
    }
    // More families than a key and a value are a mixture, and so is what a tenth is missing from.
    let is_mixture = |it: &Candidate| {
        let (families, gain) = by_family.get(&holder(it)).copied().unwrap_or_default();
        families > 2 || gain * 10 < it.gain() * 9
    };
    found.retain(|it| it.row.item != NO_FAMILY || is_mixture(it));
    found
}
