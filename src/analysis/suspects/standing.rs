//! Which holders are worth showing, and which of those are probably no leak.

use serde::Serialize;

use super::{Holding, Scene, piles::Pile};
use crate::{
    analysis::{
        Class,
        holders::{Above, Candidate, Form, LARGE_GROWTH_BYTES, NO_FAMILY, Rooting, RowId, Way},
        naming::Items,
    },
    error::Result,
    heap::{Root, RootKind},
};

/// In one capture, a suspect holds a fifth of the heap.
const SHARE_DIVISOR: u64 = 5;
/// An idle program has this much, and some part of it is bound to be the largest.
const LEAST_HELD_BYTES: u64 = 2 << 20;
/// A step in capacity is weak evidence, and needs this part of all growth. Roslyn's weak table
/// gained 393 KB beside a leak of 150 MB.
const BUFFER_DIVISOR: u64 = 20;
/// A collection that grows evenly doubles once or twice in an interval. Capacities may be primes.
const DOUBLING_FACTOR: u64 = 5;
const COMPARED_LEADERS: usize = 4;
/// A pool's own parts, from its partitions down to a slot.
const POOL_STEPS: usize = 6;
const POOLS: &[&str] = &[
    "ArrayPool",
    "MemoryPool",
    "ObjectPool",
    "ThreadLocalArray",
    "RecyclableMemoryStreamManager",
];

const RUNTIME_INDEXES: &[&str] = &[
    "System.Runtime.CompilerServices.GCHeapHash",
    "System.Threading.ThreadLocal+IdManager",
];

/// The runtime's cache of virtual methods. It doubles up to a limit, as does that of casts.
const METHOD_CACHE: &str = "System.Runtime.CompilerServices.GenericCache";
const CAST_CACHE_BITS: u32 = 12;

/// Less growth than this, from the first capture to the last, is a program's normal unrest.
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Standing {
    Leak,
    /// It grows to the largest load that it has met.
    Pool,
    /// It has a fixed number of slots.
    Filling,
    Slowing,
    /// A buffer that grew in one leap.
    Resized,
    /// Garbage that its finalizers have not yet released.
    Finalizable,
}

pub(super) struct Shown<'a> {
    pub holding: &'a Holding,
    /// The candidate that names it, and that one's index.
    pub leader: &'a Candidate,
    pub index: usize,
    pub way: Way<'a>,
    pub standing: Standing,
    pub pile: Option<Pile>,
    pub held_bytes: u64,
    pub gained_bytes: u64,
    pub gap_bytes: u64,
}

/// Pools and caches that are nearly full waver in every program.
fn is_worth_a_note(shown: &Shown<'_>) -> bool {
    let is_large = shown.gained_bytes >= LARGE_GROWTH_BYTES;
    match shown.standing {
        Standing::Leak | Standing::Slowing => true,
        Standing::Filling => is_large || shown.leader.gain() * 10 >= shown.leader.items(),
        _ => is_large,
    }
}

impl<'a> Scene<'a> {
    /// The one that gained most is first. Also gives all that were large enough to be judged.
    pub(super) fn worth_showing(&self) -> Result<(Vec<Shown<'a>>, Vec<&'a Holding>)> {
        let (mut all, mut judged) = (Vec::new(), Vec::new());
        for holding in &self.measured.groups {
            let pile = self.pile(holding);
            let index = pile
                .and_then(|pile| pile.leader)
                .unwrap_or_else(|| self.leader(holding));
            let leader = &self.measured.members.candidates[index];
            let mut shown = Shown {
                holding,
                leader,
                index,
                way: self.holders.whole_way(leader.place),
                standing: Standing::Leak,
                pile,
                held_bytes: holding.1.iter().map(|share| share.held.bytes).sum(),
                gained_bytes: holding.1.iter().map(|share| share.gained_bytes).sum(),
                gap_bytes: self.gap_bytes(&holding.0)?,
            };
            if !self.is_large_enough(&shown) {
                continue;
            }
            judged.push(holding);
            if !self.is_runtimes_own(&shown) && !self.is_of_the_rig(&shown.way) {
                shown.standing = self.standing(&shown)?;
                all.extend(Some(shown).filter(is_worth_a_note));
            }
        }
        all.sort_by_key(|shown| std::cmp::Reverse(shown.gained_bytes));
        let follows: Vec<bool> = (0..all.len()).map(|it| self.follows(it, &all)).collect();
        let leading = all.into_iter().zip(follows).filter(|it| !it.1);
        Ok((leading.map(|it| it.0).collect(), judged))
    }

    /// Among equals, the one that leads most directly to a class of the program's.
    fn leader(&self, holding: &Holding) -> usize {
        let equals = &holding.0.members[..holding.0.leaders.min(COMPARED_LEADERS)];
        let depth =
            |&index: &usize| Items::of(index, (self.holders, self.measured), holding).own_level();
        match equals {
            [only] => *only,
            _ => equals
                .iter()
                .copied()
                .min_by_key(|it| depth(it).unwrap_or(usize::MAX))
                .unwrap_or(0),
        }
    }

    fn is_large_enough(&self, shown: &Shown<'_>) -> bool {
        let (gained, whole) = (shown.gained_bytes, self.measured.gained_bytes());
        let is_large = |bytes: u64| bytes >= LARGE_GROWTH_BYTES.max(self.options.thresholds.bytes);
        let has_many = shown.leader.gain() >= self.options.thresholds.objects;
        let has_regions = self.holders.regions.is_some();
        match shown.leader.row.form {
            _ if shown.pile.is_some() => true,
            _ if self.earlier.is_empty() => {
                shown.held_bytes + shown.gap_bytes >= (whole / SHARE_DIVISOR).max(LEAST_HELD_BYTES)
            }
            // Regions tell better the pace of what has few items, or grows here and there.
            Form::Buffer if has_regions => false,
            _ if has_regions && !(has_many && shown.leader.grows_alone) => false,
            // References to the same few objects cost only their slots, which may have been spare.
            Form::Array if has_regions && shown.leader.is_repeating => true,
            Form::Buffer => is_large(gained) && gained * BUFFER_DIVISOR >= whole,
            // Statics and the literals in the tables appear as more code runs for the first time.
            Form::Roots(Rooting::Root(RootKind::Static)) => is_large(gained),
            Form::Roots(Rooting::Table) if self.item_class(shown).is_some_and(|it| it.is_data) => {
                is_large(gained)
            }
            _ => {
                is_large(gained + shown.gap_bytes)
                    || has_many && gained >= self.options.thresholds.bytes
            }
        }
    }

    pub(super) fn item_class(&self, shown: &Shown<'_>) -> Option<&'a Class> {
        let item = shown.leader.row.item;
        (item != NO_FAMILY).then(|| self.holders.families[item].class)
    }

    fn classes_above(&self, way: &Way<'_>) -> impl Iterator<Item = &'a Class> {
        way.steps
            .iter()
            .map(|step| self.holders.families.of(step.node).class)
    }

    /// The runtime's records of its types, its code and its `ThreadLocal`s.
    fn is_runtimes_own(&self, shown: &Shown<'_>) -> bool {
        let is_type = |class: &Class| class.is("System.RuntimeType");
        let is_in_table = shown.leader.row.form == Form::Roots(Rooting::Table);
        shown.pile.is_none()
            && (is_in_table && self.item_class(shown).is_some_and(is_type)
                || self.is_in_runtimes_index(&shown.way))
    }

    pub(super) fn is_in_runtimes_index(&self, way: &Way<'_>) -> bool {
        let is_index = |class: &Class| RUNTIME_INDEXES.iter().any(|name| class.is(name));
        self.classes_above(way).take(POOL_STEPS).any(is_index)
            || matches!(way.top, Above::Root(root) if self.is_runtimes_cache(root))
    }

    fn is_runtimes_cache(&self, root: &Root) -> bool {
        let (graph, class) = (self.holders.graph, self.holders.class_of(root.node));
        match root.portable_name() {
            // A walk does not name a static's class, and a program may have an `s_table` too. The
            // cache of casts has 2^n entries of three words, and as much as two more before them.
            Some("s_table") if class.name == "System.Int32[]" => {
                let entry = if graph.origin.is_32_bit { 12 } else { 24 };
                (0..=CAST_CACHE_BITS).any(|n| graph.shape(root.node).size == entry * ((1 << n) + 2))
            }
            Some("s_virtualFunctionPointerCache") => class.name.starts_with(METHOD_CACHE),
            _ => false,
        }
    }

    /// A memory guard leaves out what it and the test framework keep. Both also hold the test's own
    /// objects, but through a class of the test's or a delegate.
    pub(super) fn is_of_the_rig(&self, way: &Way<'_>) -> bool {
        let is_rig = |class: &Class| class.is_ours || class.is_of_test_framework();
        let decides = |class: &&Class| {
            is_rig(class)
                || class.is_library()
                || class.is_own_closure()
                || class.is_action_or_func()
        };
        // Not by family: a closure of the test's may have the name of one of theirs.
        let mut classes = way.steps.iter().map(|it| self.holders.class_of(it.node));
        self.holders.regions.is_some() && classes.find(decides).is_some_and(is_rig)
    }

    /// A weak reference to each item of a larger suspect is no second leak, and nor is what the
    /// runtime keeps for each thread, assembly or context of a pile.
    fn follows(&self, index: usize, all: &[Shown<'_>]) -> bool {
        let (shown, gain) = (&all[index], all[index].leader.gain());
        let is_weak = self
            .item_class(shown)
            .is_some_and(|class| class.is("System.WeakReference"));
        // Within 5%.
        let keeps_step = |other: &Shown<'_>| other.leader.gain().abs_diff(gain) * 20 <= gain;
        is_weak && all[..index].iter().any(keeps_step)
            || all
                .iter()
                .filter_map(|other| other.pile)
                .any(|pile| self.is_bookkeeping(shown, pile))
    }

    fn standing(&self, shown: &Shown<'_>) -> Result<Standing> {
        // An array of many families fills as a whole.
        let mut members = shown
            .holding
            .0
            .members
            .iter()
            .map(|&it| &self.measured.members.candidates[it]);
        let is_whole = |it: &&Candidate| {
            it.row
                == RowId {
                    item: NO_FAMILY,
                    ..shown.leader.row
                }
                && it.place.node == shown.leader.place.node
        };
        let leader = members.find(is_whole).unwrap_or(shown.leader);
        let gains: Vec<u64> = leader
            .series
            .windows(2)
            .map(|pair| pair[1] - pair[0])
            .collect();
        // Whether the last gain is at most so many quarters of the earlier mean.
        let has_slowed_to = |quarters: u64| match &gains[..] {
            [earlier @ .., last] => {
                !earlier.is_empty()
                    && last * 4 * earlier.len() as u64 <= quarters * earlier.iter().sum::<u64>()
            }
            [] => false,
        };
        // A library's own collection may not yet have had to replace its array. It shows a limit by
        // slowing as its slots collide (the compiler server's cache, to 0.65), or by taking twice its
        // first items, for which a list would have had no room.
        let is_filling = leader.has_fixed_room
            && self.classes_above(&shown.way).nth(1).is_none_or(|owner| {
                owner.is_library() && (has_slowed_to(3) || leader.items() > 2 * leader.series[0])
            });
        Ok(if shown.pile.is_some() {
            if has_slowed_to(1) {
                Standing::Slowing
            } else {
                Standing::Leak
            }
        } else if self.is_in_pool(&shown.way) {
            Standing::Pool
        } else if self.awaits_finalizers(shown)? {
            Standing::Finalizable
        } else if leader.row.form == Form::Buffer {
            self.standing_of_buffer(shown, &gains)
        } else if is_filling {
            Standing::Filling
        } else if has_slowed_to(1) {
            // A web shop's bounded cache was at 0.08 and at 0.2.
            Standing::Slowing
        } else {
            Standing::Leak
        })
    }

    /// One step in several intervals is growth only for what doubles as it fills.
    fn standing_of_buffer(&self, shown: &Shown<'_>, gains: &[u64]) -> Standing {
        let (steps, series) = (
            gains.iter().filter(|&&gain| gain > 0).count(),
            &shown.leader.series,
        );
        let doubles = self
            .classes_above(&shown.way)
            .nth(1)
            .is_some_and(|owner| owner.is_base);
        let is_doubling = doubles && shown.leader.items() <= series[0] * DOUBLING_FACTOR;
        if steps == 1 && gains.len() > 1 && !is_doubling {
            Standing::Resized
        } else {
            Standing::Leak
        }
    }

    /// What grows inside a pooled object of a library's or the program's is that object's business.
    pub(super) fn is_in_pool(&self, way: &Way<'_>) -> bool {
        let is_pool = |class: &Class| {
            let name = class.base_name();
            !class.is_own
                && !name.ends_with("Block")
                && POOLS.iter().any(|pool| name.contains(pool))
        };
        let mut near = self.classes_above(way).take(POOL_STEPS);
        near.find(|class| is_pool(class) || class.is_library())
            .is_some_and(is_pool)
    }
}
