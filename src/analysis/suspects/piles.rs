//! Threads, assemblies and load contexts that pile up. Their cost is native, so they count however
//! small their managed part is.

use super::{Holding, Scene, standing::Shown};
use crate::{
    analysis::{
        Cause,
        holders::{Form, Group, LOADER_ALLOCATOR, Rooting, Share, THREAD},
        naming::Items,
    },
    figures::grouped,
    heap::{RootKind, Type},
};

pub(crate) const ASSEMBLY: &str = "System.Reflection.RuntimeAssembly";
/// Each thread of the pool has one.
const POOL_THREAD: &str = "System.Threading.ThreadPoolWorkQueueThreadLocals";

/// A context takes a few collections to unload, so some are always on their way out.
const LEAST_CONTEXTS: u64 = 4;
/// More than a warm program starts or loads in every interval.
const LEAST_THREADS: u64 = 10;
const LEAST_ASSEMBLIES: u64 = 10;
/// The pool adds a few threads for each processor as its load rises.
const LEAST_POOL_THREADS: u64 = 50;

/// What the runtime keeps under handles for one thread, assembly or context, generously.
const BOOKKEEPING_BYTES: u64 = 2048;

#[derive(Clone, Copy, Debug)]
pub(super) struct Pile {
    pub cause: Cause,
    pub count: u64,
    pub gain: u64,
    /// The group's candidate whose items they are, if it has one.
    pub leader: Option<usize>,
}

/// An `XmlSerializer` leaves no object that says which assemblies are its own, only that it is used.
pub(crate) fn has_serializers<'t>(mut types: impl Iterator<Item = &'t Type>) -> bool {
    types.any(|entry| entry.name.starts_with("System.Xml.Serialization."))
}

impl<'a> Scene<'a> {
    pub(super) fn pile_detail(&self, shown: &Shown<'_>) -> Option<String> {
        let pile = shown.pile?;
        let (count, gain) = (grouped(pile.count), grouped(pile.gain));
        Some(match pile.cause {
            Cause::LoadContexts => format!("It keeps {count} collectible contexts from unloading."),
            Cause::Threads | Cause::PoolThreads => {
                let held = shown
                    .holding
                    .1
                    .iter()
                    .map(|it| (it.gained_bytes, self.holders.families[it.family].class));
                let own = held
                    .filter(|it| it.0 > 0 && it.1.is_own)
                    .max_by_key(|it| it.0);
                let work = own.map_or(String::new(), |(_, class)| {
                    format!(", with objects of {}", class.display_name)
                });
                format!(
                    "{gain} more threads are alive{work}. Their stacks are native, and not in these sizes."
                )
            }
            _ => format!(
                "{gain} more assemblies are loaded. Their cost is native, and not in these sizes."
            ),
        })
    }

    /// Whether these are the runtime's handles for the members of a pile. It has one to each context
    /// that is unloading, and that may be of the program's own class.
    pub(super) fn is_bookkeeping(&self, shown: &Shown<'_>, pile: Pile) -> bool {
        let (gain, (_, contexts)) = (shown.leader.gain(), self.in_heap(LOADER_ALLOCATOR));
        let is_base = |share: &Share| !self.holders.families[share.family].class.is_library();
        let are_contexts =
            pile.cause == Cause::LoadContexts && gain.abs_diff(contexts) * 10 <= contexts;
        shown.pile.is_none()
            && matches!(
                shown.leader.row.form,
                Form::Roots(Rooting::Table | Rooting::Root(RootKind::StrongHandle))
            )
            && (are_contexts
                || shown.gained_bytes <= pile.gain * BOOKKEEPING_BYTES
                    && shown.holding.1.iter().all(is_base))
    }

    /// The objects of a class in the whole heap, and how many of them are new.
    pub(super) fn in_heap(&self, class: &str) -> (u64, u64) {
        let mut families = self.holders.families.all.iter().zip(&self.measured.gained);
        let found = families.find(|(family, _)| family.class.is(class));
        found.map_or((0, 0), |(family, gained)| {
            (family.total.count, gained.count)
        })
    }

    /// The objects of a class that a group holds, and how many of them are new.
    fn held_and_new(&self, shares: &[Share], class: &str) -> (u64, u64) {
        let is_of_class = |share: &&Share| self.holders.families[share.family].class.is(class);
        let Some(share) = shares.iter().find(is_of_class) else {
            return (0, 0);
        };
        let new_part = share.gained_bytes as f64 / share.held.bytes.max(1) as f64;
        (
            share.held.count,
            (share.held.count as f64 * new_part).round() as u64,
        )
    }

    /// The candidate's items, named for the contexts that they keep from unloading, and how many of
    /// those there are for each item. Some short-lived cache often holds the latest ones too, so this
    /// does not ask what hangs on the items alone.
    pub(super) fn contexts_below(
        &self,
        index: usize,
        shares: &[Share],
    ) -> Option<(Items<'a>, f64)> {
        let mut items = Items::through(|_| true, index, (self.holders, self.measured), shares);
        let (loaders, sampled) = items.name(LOADER_ALLOCATOR)?;
        // The runtime roots the LoaderAllocator of a context until its Unload.
        let is_unloading =
            |&&loader: &&u32| !self.holders.graph.has_root(RootKind::StrongHandle, loader);
        let unloading = loaders.iter().filter(is_unloading);
        let unloading: u64 = unloading.map(|&it| self.holders.graph.objects_in(it)).sum();
        Some((items, unloading as f64 / sampled.max(1) as f64))
    }

    fn contexts(&self, (group, shares): &Holding) -> Option<Pile> {
        let (in_heap, new_in_heap) = self.in_heap(LOADER_ALLOCATOR);
        if new_in_heap < LEAST_CONTEXTS {
            return None;
        }
        let leader = &self.measured.members.candidates[group.members[0]];
        let each = self
            .contexts_below(group.members[0], shares)
            .map_or(0.0, |found| found.1);
        let (held, new) = self.held_and_new(shares, LOADER_ALLOCATOR);
        let at_least = |held: u64, items: u64| held.max((items as f64 * each).round() as u64);
        Some(Pile {
            cause: Cause::LoadContexts,
            count: at_least(held, leader.items()).min(in_heap),
            gain: at_least(new, leader.gain()).min(new_in_heap),
            leader: None,
        })
        .filter(|pile| {
            pile.gain >= LEAST_CONTEXTS && self.rooted(group, LOADER_ALLOCATOR).is_none()
        })
    }

    /// The group's candidate that is the roots to this class.
    fn rooted(&self, group: &Group, class: &str) -> Option<usize> {
        group.members.iter().copied().find(|&index| {
            let row = self.measured.members.candidates[index].row;
            matches!(row.form, Form::Roots(_)) && self.holders.families[row.item].class.is(class)
        })
    }

    pub(super) fn pile(&self, holding @ (group, shares): &Holding) -> Option<Pile> {
        let contexts = self.contexts(holding);
        if contexts.is_some() || self.earlier.is_empty() {
            return contexts;
        }
        let candidates = &self.measured.members.candidates;
        let threads = self
            .rooted(group, THREAD)
            .map_or(0, |index| candidates[index].gain());
        let (_, assemblies) = self.held_and_new(shares, ASSEMBLY);
        let (cause, class, gain) =
            if threads.saturating_sub(self.in_heap(POOL_THREAD).1) >= LEAST_THREADS {
                (Cause::Threads, THREAD, threads)
            } else if threads >= LEAST_POOL_THREADS {
                (Cause::PoolThreads, THREAD, threads)
            } else if assemblies < LEAST_ASSEMBLIES {
                return None;
            } else if has_serializers(self.holders.graph.types.iter()) {
                (Cause::Serializers, ASSEMBLY, assemblies)
            } else {
                (Cause::Assemblies, ASSEMBLY, assemblies)
            };
        // A list that keeps them is a better lead than their handles.
        let is_listed = !matches!(candidates[group.members[0]].row.form, Form::Roots(_));
        Some(Pile {
            cause,
            count: self.held_and_new(shares, class).0,
            gain,
            leader: self.rooted(group, class).filter(|_| !is_listed),
        })
    }
}
