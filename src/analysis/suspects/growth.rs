//! Suspects from several snapshots: the paths that grew in every interval.

use super::{Found, Scene, Suspect};
use crate::{
    analysis::{Summary, Total, paths::PathId},
    error::{Error, ErrorKind, Result},
};

/// This much growth counts even in a few objects.
const LARGE_GROWTH_BYTES: u64 = 256 << 10;
/// A cache that is filling up slows down. An interval must have this part of the average growth.
const LEVELLING_DIVISOR: u64 = 20;

/// Less growth than this, from the first snapshot to the last, is a program's normal unrest.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Thresholds {
    pub objects: u64,
    pub bytes: u64,
}

impl Default for Thresholds {
    fn default() -> Self {
        Self {
            objects: 20,
            bytes: 16 << 10,
        }
    }
}

fn steady_growth(figures: impl Iterator<Item = u64>) -> Option<u64> {
    let figures: Vec<u64> = figures.collect();
    let growth = figures.last()?.checked_sub(*figures.first()?)?;
    let least = (growth / (figures.len() as u64 - 1).max(1) / LEVELLING_DIVISOR).max(1);
    figures
        .windows(2)
        .all(|pair| pair[1] >= pair[0] + least)
        .then_some(growth)
}

pub(super) fn find(
    scene: &Scene<'_>,
    series: &[&Summary],
    thresholds: Thresholds,
) -> Result<Vec<Suspect>> {
    if series.iter().any(|summary| summary.has_unnamed_types()) {
        let message = "Growth cannot be told, because a snapshot has types with no name. Stop the \
            listener that holds the runtime's Type keyword, and capture again.";
        return Err(Error::new(ErrorKind::Inconsistent, message));
    }
    let figures = |signature: u64| {
        series
            .iter()
            .map(move |summary| summary.paths.get(&signature).copied().unwrap_or_default())
    };
    let of = |path: PathId| figures(scene.signatures[path as usize]);
    let more_objects = |path| steady_growth(of(path).map(|total| total.count)).unwrap_or(0);
    let more_bytes = |path| steady_growth(of(path).map(|total| total.bytes)).unwrap_or(0);
    // Steady or not.
    let change = |path| {
        let (first, last) = (of(path).next(), of(path).next_back());
        last.unwrap_or_default()
            .saturating_sub(first.unwrap_or_default())
    };
    let is_large = |bytes| bytes >= LARGE_GROWTH_BYTES.max(thresholds.bytes);
    let multiplies = |objects, bytes| {
        objects >= thresholds.objects && bytes >= thresholds.bytes || objects > 0 && is_large(bytes)
    };

    let (mut found, mut pending) = (Found::default(), scene.roots());
    while let Some(path) = pending.pop() {
        let (objects, bytes) = (more_objects(path), more_bytes(path));
        let children = &scene.children[path as usize];
        let Some(class) = scene.class(path) else {
            pending.extend(children);
            continue;
        };
        // A holder that has just appeared is not what accumulates below it.
        let is_outgrown = |&child: &PathId| {
            let passes_on = !class.is_own
                && more_bytes(child) >= bytes / 2
                && !scene.children[child as usize].is_empty();
            objects < thresholds.objects && (passes_on || more_objects(child) >= thresholds.objects)
        };
        if multiplies(objects, bytes)
            && !scene.is_static_table(path)
            && !children.iter().any(is_outgrown)
        {
            let is_heavy = |step| change(step).bytes >= thresholds.bytes;
            let funnels = scene.funnels(path, |step| change(step).count, is_heavy);
            let elsewhere: u64 = funnels.iter().map(|&funnel| change(funnel).bytes).sum();
            let bytes = bytes.saturating_sub(elsewhere);
            if multiplies(objects, bytes) {
                let matters = |below| {
                    more_objects(below) > 0
                        && (more_objects(below) >= objects / 5 || more_bytes(below) >= bytes / 5)
                        && !funnels.contains(&below)
                };
                found.many.extend(scene.own_types_below(path, matters));
            }
            pending.extend(funnels);
            continue;
        }
        // One buffer, or a collection of numbers, grows in size and not in count.
        let explained: u64 = children.iter().map(|&child| change(child).bytes).sum();
        if is_large(bytes) && explained < bytes / 2 && !is_blurred(scene, path, bytes) {
            let owner = scene.tree[path].parent;
            let has_owner = scene.class(owner).is_some() && !scene.is_static_table(owner);
            found.large.push(if class.is_data() && has_owner {
                owner
            } else {
                path
            });
        }
        pending.extend(children);
    }
    let with_series = |(signature, suspect)| Suspect {
        series: figures(signature).collect(),
        ..suspect
    };
    let suspects = scene.suspects(found).into_iter().map(with_series);
    Ok(suspects
        .filter(|suspect| !has_only_moved(suspect, series))
        .collect())
}

/// All tables of statics have one signature, so another one's contents may be what grew.
fn is_blurred(scene: &Scene<'_>, path: PathId, growth: u64) -> bool {
    scene.is_static_table(path) && scene.tree[path].total.bytes < growth / 2
}

/// In a single interval, objects that got another holder look like new ones.
fn has_only_moved(suspect: &Suspect, series: &[&Summary]) -> bool {
    let ([before, after], Some(growth)) = (series, suspect.growth()) else {
        return false;
    };
    let of_type = |summary: &Summary| -> Total {
        let named = summary
            .types
            .iter()
            .filter(|entry| entry.0.name == suspect.type_name);
        named.map(|entry| entry.1).sum()
    };
    of_type(after).saturating_sub(of_type(before)).count < growth.count.div_ceil(2)
}
