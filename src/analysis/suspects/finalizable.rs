//! Garbage that only its finalizer releases. A snapshot forces no GC, so what such garbage keeps
//! elsewhere looks alive; and what it owns natively is in no graph.

use super::{Described, Scene, Standing, Suspect, standing::Shown};
use crate::{
    analysis::{Cause, Class, Summary, bits::Bits, naming},
    error::Result,
    figures::grouped,
    heap::{RootKind, Unfinalized, type_name},
};

/// A dead `ThreadLocal`'s values stay in each thread's slots.
const LINKED_SLOT: &str = "System.Threading.ThreadLocal+LinkedSlot";
const THREAD_LOCAL: &str = "System.Threading.ThreadLocal";
/// A dead `Timer` stays in its queue until its holder is finalized.
const QUEUED_TIMER: &str = "System.Threading.TimerQueueTimer";
const TIMER_HOLDER: &str = "System.Threading.TimerHolder";

/// Any collection finds a few.
const LEAST_UNDISPOSED: u64 = 100;
/// Parts of the names of what is left to its finalizer by design.
const HARMLESS: &[&str] = &[
    "WeakReference",
    "Thread",
    "TimerHolder",
    "FinalizationHelper",
    "Gen2GcCallback",
    "Container",
    "Scout",
    "DynamicResolver",
];

/// The types of which at least so many objects wait for a finalizer that `Dispose` would have spared.
pub(crate) fn undisposed(summary: &Summary, least: u64) -> impl Iterator<Item = &Unfinalized> {
    summary.unfinalized.iter().filter(move |it| {
        let class = Class::named(&it.type_name);
        it.count >= least
            && !(class.is_base && HARMLESS.iter().any(|part| class.base_name().contains(part)))
    })
}

impl Scene<'_> {
    /// Whether most of the items are kept only for owners that are dead.
    pub(super) fn awaits_finalizers(&self, shown: &Shown<'_>) -> Result<bool> {
        let (holders, Some(item)) = (self.holders, self.item_class(shown)) else {
            return Ok(false);
        };
        let are_most_dead = |owner: &str| {
            let unfinalized = self.latest.unfinalized.iter();
            let dead = unfinalized.filter(|it| Class::named(&it.type_name).is(owner));
            dead.map(|it| it.count).sum::<u64>() * 2 > shown.leader.gain()
        };
        if item.is(QUEUED_TIMER) {
            // A timer that was made without a holder runs on, so the dead holders are counted.
            return Ok(are_most_dead(TIMER_HOLDER));
        }
        if !item.is(LINKED_SLOT) {
            return Ok(false);
        }
        if holders.graph.origin.is_survey {
            return Ok(are_most_dead(THREAD_LOCAL));
        }
        // A ThreadLocal refers to the head of the chain of its slots.
        let mut owned = Bits::none(holders.graph, self.work)?;
        let is_owner = holders
            .families
            .table(|family| family.class.is(THREAD_LOCAL));
        let entry = |node: u32| holders.chains.of(node).map_or(node, |chain| chain.entry);
        let is_queued = |node| holders.graph.has_root(RootKind::FinalizerQueue, node);
        let owners = (0..holders.graph.node_count())
            .filter(|&it| is_owner[holders.families.id(it) as usize]);
        for node in owners.filter(|&owner| !is_queued(owner)) {
            holders
                .graph
                .references(node)
                .iter()
                .for_each(|&head| _ = owned.insert(entry(head)));
        }
        let slots = self.measured.members.items(shown.index, holders);
        let (dead, all) = slots.fold((0, 0), |(dead, all), slot| {
            (dead + u64::from(!owned.has(entry(slot))), all + 1)
        });
        Ok(dead * 2 > all)
    }

    /// The type of which most objects waited for their finalizer, if many did in every capture.
    pub(super) fn finalizable_note(&self, found: &[Described]) -> Option<Described> {
        if found
            .iter()
            .any(|it| it.suspect.cause == Some(Cause::Finalizer))
        {
            return None;
        }
        let is_in = |summary: &Summary, name: &str| {
            undisposed(summary, LEAST_UNDISPOSED).any(|it| it.type_name == name)
        };
        let most = undisposed(self.latest, LEAST_UNDISPOSED).find(|it| {
            self.earlier
                .iter()
                .all(|summary| is_in(summary, &it.type_name))
        })?;
        let path = vec![
            "finalizer queue".to_owned(),
            type_name::display(&most.type_name),
        ];
        let suspect = Suspect {
            id: naming::id(self.holders, None, &Class::named(&most.type_name)),
            standing: Standing::Finalizable,
            type_name: most.type_name.clone(),
            count: most.count,
            retained_bytes: most.bytes,
            outline: path.clone(),
            path,
            other_holders: Vec::new(),
            cause: None,
            details: vec![format!(
                "{} of these were left to their finalizers. What they own natively stays until \
                 a GC finds them and their finalizers run: dispose them, or what holds them.",
                grouped(most.count)
            )],
            series: Vec::new(),
            gap_bytes: 0,
            sites: None,
        };
        Some(Described {
            suspect,
            other_ids: Vec::new(),
            objects: Vec::new(),
        })
    }
}
