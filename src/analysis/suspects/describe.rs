//! Puts a holder's figures and names together.

use super::{Scene, Standing, Suspect, standing::Shown};
use crate::analysis::{
    Cause, Class, Total,
    holders::{Above, Candidate, Form, LOADER_ALLOCATOR, Place, Rooting, Step, Way},
    naming::{self, Items, Path},
};

const SHOWN_HOLDERS: usize = 3;

/// A suspect, and what else an ignore list may know it by.
pub(super) struct Described {
    pub suspect: Suspect,
    /// The ids that it would have under its other holders, which may lead in another run.
    pub other_ids: Vec<String>,
    /// Those from which the first release may have made its id, if any id is to be ignored.
    pub objects: Vec<u32>,
}

impl<'a> Scene<'a> {
    pub(super) fn describe(&self, shown: &Shown<'a>) -> Described {
        let (holders, leader, group) = (self.holders, shown.leader, &shown.holding.0);
        let class = |node: u32| holders.class_of(node);
        let has_contexts = shown
            .pile
            .is_some_and(|pile| pile.cause == Cause::LoadContexts);
        let contexts = has_contexts
            .then(|| self.contexts_below(shown.index, &shown.holding.1))
            .flatten();
        let mut items = match contexts {
            Some((items, _)) => items,
            None => Items::of(shown.index, (holders, self.measured), shown.holding),
        };
        if shown.pile.is_some_and(|pile| pile.leader.is_some()) {
            items.name_themselves();
        }
        let (named, count, path) = match leader.row.form {
            Form::Buffer => {
                // A buffer says little without its owner, unless that is only another array.
                let owner = shown
                    .way
                    .steps
                    .get(1)
                    .filter(|owner| !class(owner.node).is_data);
                let node = owner.map_or(leader.place.node, |owner| owner.node);
                let place = owner.map_or(leader.place, |_| Place { node, owner: None });
                (
                    class(node),
                    1,
                    Path::new(holders, &holders.whole_way(place), &[]),
                )
            }
            _ => (
                items.named_class(),
                match shown.pile {
                    Some(pile) if items.named_class().is(LOADER_ALLOCATOR) => pile.count,
                    _ => items.count(leader, &shown.holding.1),
                },
                self.path(leader, &items),
            ),
        };
        // The roots of a pile hold it together, and are no second holder.
        let others = group.holders.iter().filter(|&&index| {
            let is_other = index != shown.index
                && !leader.is_one_holder_with(&self.measured.members.candidates[index]);
            is_other && shown.pile.is_none_or(|pile| pile.leader.is_none())
        });
        let (mut other_holders, mut other_ids) = (Vec::new(), Vec::new());
        for &index in others.take(SHOWN_HOLDERS) {
            let items = Items::of(index, (holders, self.measured), shown.holding);
            let other = &self.measured.members.candidates[index];
            other_holders.push(self.path(other, &items).outline());
            other_ids.push(self.id(other, items.named_class()));
        }
        let cause = match shown.pile {
            Some(pile) => Some(pile.cause),
            None => Cause::of_holder(holders, leader, (&shown.way, &items)),
        };
        let suspect = Suspect {
            id: self.id(leader, named),
            standing: shown.standing,
            type_name: named.name.clone(),
            count,
            retained_bytes: shown.held_bytes,
            path: path.names(),
            outline: path.outline(),
            other_holders,
            cause: cause.filter(|_| matches!(shown.standing, Standing::Leak | Standing::Slowing)),
            details: self.details(shown, &items, cause),
            series: series(shown, count),
            gap_bytes: shown.gap_bytes,
            sites: self.sites(group),
        };
        let objects = if self.options.ignored_ids.is_empty() {
            Vec::new()
        } else {
            self.released_objects(shown)
        };
        Described {
            suspect,
            other_ids,
            objects,
        }
    }

    fn id(&self, candidate: &Candidate, named: &Class) -> String {
        let has_way = !matches!(candidate.row.form, Form::Roots(_));
        let way = has_way.then(|| self.holders.whole_way(candidate.place));
        naming::id(self.holders, way.as_ref(), named)
    }

    fn path(&self, candidate: &Candidate, items: &Items<'_>) -> Path<'a> {
        let (holders, below) = (self.holders, items.way_down());
        let way = match candidate.row.form {
            Form::Roots(rooting) => self.way_from_root(
                rooting,
                below.first().copied().unwrap_or(candidate.place.node),
            ),
            _ => holders.whole_way(candidate.place),
        };
        let path = Path::new(holders, &way, &below);
        if below.is_empty() {
            path.ending_in_any_object()
        } else {
            path
        }
    }

    /// The forest may know a shorter way to the object, but these roots are what multiplies.
    fn way_from_root(&self, rooting: Rooting, node: u32) -> Way<'a> {
        let (graph, step) = (self.holders.graph, |node| Step { node, below: None });
        let root = graph.roots.iter().find(|root| match rooting {
            Rooting::Root(kind) => root.kind == kind && root.node == node,
            Rooting::Table => {
                self.holders.roots.is_table(root.node)
                    && graph.references(root.node).contains(&node)
            }
        });
        let table = root
            .filter(|root| root.node != node)
            .map(|root| step(root.node));
        Way {
            steps: std::iter::once(step(node)).chain(table).collect(),
            top: root.map_or(Above::Unrooted, Above::Root),
        }
    }
}

fn series(shown: &Shown<'_>, count: u64) -> Vec<Total> {
    let (leader, first) = (shown.leader, shown.leader.series[0]);
    let part = |amount: u64, of: u64, whole: u64| {
        (u128::from(amount) * u128::from(of) / u128::from(whole.max(1))) as u64
    };
    let total = |&items: &u64| Total {
        count: match leader.row.form {
            Form::Buffer => count,
            // But for a head or an end mark, each item is one of the named objects.
            _ if count.abs_diff(leader.items()) <= 1 => {
                count.saturating_sub(leader.items() - items)
            }
            _ => count - part(count, leader.items() - items, leader.items()),
        },
        bytes: shown.held_bytes - shown.gained_bytes
            + part(shown.gained_bytes, items - first, leader.gain()),
    };
    leader
        .series
        .iter()
        .map(total)
        .filter(|_| leader.series.len() > 1)
        .collect()
}
