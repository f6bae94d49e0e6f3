//! What a container's items are. They are often wrappers, such as delegates or a cache's entries, and
//! the name that helps is that of the class below them.

use std::{cmp::Reverse, collections::BTreeSet};

use rustc_hash::{FxHashMap, FxHashSet};

use crate::{
    analysis::{
        Class,
        holders::{Candidate, FamilyId, Form, Group, Holders, Measured, NO_FAMILY, Share},
    },
    heap::Graph,
};

/// Enough to meet each class that a third of the items have.
const SAMPLE: usize = 64;
/// A job that a linked token's callback captures is six below its `CallbackNode`.
const LEVELS: usize = 8;
/// Bounds on the search below large items, such as whole compilations.
const REFERENCES_READ: usize = 64;
const OBJECTS_OF_A_BRANCH: usize = 256;
const BRANCHES_OF_A_LEVEL: usize = 200;

/// From an array up through a collection's parts to its owner.
const COLLECTION_STEPS: usize = 5;

/// What only carries another object, beside collections, delegates and the generic types of the base
/// class library.
const CARRIERS: &[&str] = &[
    "Microsoft.Extensions.Caching.Memory.CacheEntry",
    "System.Object",
    "System.Runtime.Caching.MemoryCacheEntry",
    "System.Threading.CancellationTokenSource+CallbackNode",
    "System.Threading.ExecutionContext",
    "System.Threading.TimerQueueTimer",
];

/// Objects of one family, which the sampled items reach through the same families.
struct Branch {
    family: FamilyId,
    above: Option<usize>,
    level: usize,
    nodes: Vec<u32>,
}

pub(crate) struct Items<'a> {
    holders: &'a Holders<'a>,
    /// By level.
    branches: Vec<Branch>,
    came_from: FxHashMap<u32, u32>,
    sampled: u64,
    /// `None` for items of many classes.
    named: Option<usize>,
    /// The items are the delegates of an event.
    pub are_handlers: bool,
}

impl<'a> Items<'a> {
    /// Those of the candidate `index`, which is a member of the group.
    pub fn of(
        index: usize,
        (holders, measured): (&'a Holders<'a>, &Measured),
        (group, shares): &(Group, Vec<Share>),
    ) -> Self {
        Self::through(
            |node| measured.holds(group, node),
            index,
            (holders, measured),
            shares,
        )
    }

    /// Looks below the items only at the objects that `is_held` accepts.
    pub fn through(
        is_held: impl Fn(u32) -> bool,
        index: usize,
        (holders, measured): (&'a Holders<'a>, &Measured),
        shares: &[Share],
    ) -> Self {
        let candidate = &measured.members.candidates[index];
        let class = |node: u32| holders.families.of(node).class;
        let mut items = Self {
            holders,
            branches: Vec::new(),
            came_from: FxHashMap::default(),
            sampled: 0,
            named: None,
            are_handlers: candidate.row.form == Form::Array
                && candidate.row.owner == candidate.row.item
                && candidate.row.item != NO_FAMILY
                && class(candidate.place.node).is_object_array(),
        };
        let all = measured.members.items(index, holders);
        let all = all.filter(|&item| candidate.row.item != NO_FAMILY || is_held(item));
        let sample = match holders.graph.origin.is_survey {
            true => fullest(all, holders.graph),
            false => sample(all),
        };
        items.sampled = items.objects_in(&sample);
        items.descend(sample, is_held);
        let way = holders.way(candidate.place, COLLECTION_STEPS);
        let mut above = way.steps.iter().map(|step| class(step.node));
        let is_inner =
            |class: &Class| class.is_collection || class.is_collection_part || class.is_data;
        let is_in_collection = above.clone().take(2).any(|it| is_inner(it) && !it.is_data)
            && above
                .find(|&class| !is_inner(class))
                .is_none_or(|owner| owner.is_own);
        // In a mixture, the keys that all have say least.
        let is_telling =
            |&named: &usize| candidate.row.item != NO_FAMILY || !items.class(named).is_data;
        items.named = items.choose(shares, is_in_collection).filter(is_telling);
        items
    }

    fn descend(&mut self, sample: Vec<u32>, is_held: impl Fn(u32) -> bool) {
        let (holders, size) = (self.holders, self.sampled);
        let least = size.div_ceil(3).max(size.min(2));
        let mut seen: FxHashSet<u32> = sample.iter().copied().collect();
        self.add_branches(sample, None, least);
        let mut next = 0;
        while let Some(branch) = self.branches.get(next).filter(|it| it.level + 1 < LEVELS) {
            let mut below = Vec::new();
            for &node in &branch.nodes {
                for &target in holders.graph.references(node).iter().take(REFERENCES_READ) {
                    let is_other = holders.families.id(target) != branch.family;
                    if is_other
                        && is_held(target)
                        && !holders.graph.is_far(target)
                        && seen.insert(target)
                    {
                        self.came_from.insert(target, node);
                        below.push(target);
                    }
                }
            }
            if self.branches.len() < (branch.level + 1) * BRANCHES_OF_A_LEVEL {
                self.add_branches(below, Some(next), least);
            }
            next += 1;
        }
    }

    fn add_branches(&mut self, mut nodes: Vec<u32>, above: Option<usize>, least: u64) {
        let (families, graph) = (&self.holders.families, self.holders.graph);
        nodes.sort_by_key(|&node| (families.of(node).key, Reverse(graph.objects_in(node))));
        let level = above.map_or(0, |above| self.branches[above].level + 1);
        let alike = nodes.chunk_by(|&one, &other| families.id(one) == families.id(other));
        let common = Vec::from_iter(alike.filter(|nodes| self.objects_in(nodes) >= least));
        self.branches.extend(common.into_iter().map(|nodes| Branch {
            family: families.id(nodes[0]),
            above,
            level,
            nodes: nodes[..nodes.len().min(OBJECTS_OF_A_BRANCH)].to_vec(),
        }));
    }

    fn objects_in(&self, nodes: &[u32]) -> u64 {
        nodes
            .iter()
            .map(|&it| self.holders.graph.objects_in(it))
            .sum()
    }

    /// The program's own class, else the first that is no wrapper, else the first content. What the
    /// program put in a collection of its own is named as it is, so there only wrappers are looked through.
    fn choose(&self, shares: &[Share], is_in_collection: bool) -> Option<usize> {
        let is_wrapper = |index: usize| {
            self.are_handlers && self.branches[index].level == 0 || is_wrapper(self.class(index))
        };
        let rank = |index: usize| {
            let class = self.class(index);
            let mut above = self.upwards(index).skip(1);
            match is_wrapper(index) {
                _ if is_in_collection && !above.clone().all(is_wrapper) => None,
                false if class.is_own => Some(0),
                false if !self.is_leaf(index) => Some(1),
                false => Some(2),
                true if above.any(|it| self.class(it).is_collection || self.class(it).is_data) => {
                    None
                }
                true if class.is_collection || class.is_data && !class.is_collection_part => {
                    Some(2)
                }
                true => (self.branches[index].level == 0).then_some(3),
            }
        };
        let weights: FxHashMap<_, _> = shares.iter().map(|it| (it.family, it.held.bytes)).collect();
        let ranked = self
            .branches
            .iter()
            .enumerate()
            .filter_map(|(index, branch)| {
                // Among contents, a heavy value says more than a nearer key.
                let (rank, weight) = (rank(index)?, Reverse(weights.get(&branch.family)));
                Some((
                    rank,
                    if rank == 2 { 0 } else { branch.level },
                    weight,
                    index,
                ))
            });
        ranked.min().map(|best| best.3)
    }

    /// Such as a boxed number, which says no more than a string.
    fn is_leaf(&self, branch: usize) -> bool {
        self.branches[branch]
            .nodes
            .iter()
            .all(|&node| self.holders.graph.references(node).is_empty())
    }

    /// How far below the items the named class is, if it is the program's.
    pub fn own_level(&self) -> Option<usize> {
        self.named
            .filter(|&named| self.class(named).is_own)
            .map(|named| self.branches[named].level)
    }

    /// Names the nearest objects of this class, if most items have one. Returns those of the sample,
    /// and the size of the sample.
    pub fn name(&mut self, class: &str) -> Option<(&[u32], u64)> {
        let found = (0..self.branches.len()).find(|&it| self.class(it).is(class))?;
        self.named = Some(found);
        Some((&self.branches[found].nodes, self.sampled))
    }

    pub fn name_themselves(&mut self) {
        self.named = (!self.branches.is_empty()).then_some(0);
    }

    fn class(&self, branch: usize) -> &'a Class {
        self.holders.families[self.branches[branch].family].class
    }

    fn upwards(&self, branch: usize) -> impl Iterator<Item = usize> + Clone {
        std::iter::successors(Some(branch), |&index| self.branches[index].above)
    }

    /// Objects from an item down to one of the named class, each of which refers to the next.
    pub fn way_down(&self) -> Vec<u32> {
        let last = self.named.map(|named| self.branches[named].nodes[0]);
        let mut way: Vec<u32> =
            std::iter::successors(last, |it| self.came_from.get(it).copied()).collect();
        way.reverse();
        way
    }

    /// The named class, as this kind of capture spells it.
    pub fn named_class(&self) -> &'a Class {
        let class = |named: usize| {
            self.holders
                .heap
                .classes()
                .of_node(self.holders.graph, self.branches[named].nodes[0])
        };
        self.named.map_or(Class::any_object(), class)
    }

    /// The classes that most items have, down to this many levels below them.
    pub fn classes(&self, levels: usize) -> impl Iterator<Item = &'a Class> {
        let near =
            (0..self.branches.len()).take_while(move |&it| self.branches[it].level <= levels);
        near.map(|index| self.class(index))
    }

    /// Samples of the items, and of what a person might call the items.
    pub fn objects(&self) -> impl Iterator<Item = u32> {
        let on_the_way: Vec<usize> = self.named.iter().flat_map(|&it| self.upwards(it)).collect();
        let telling = self
            .branches
            .iter()
            .enumerate()
            .filter(move |(index, branch)| {
                branch.level == 0 || self.class(*index).is_own || on_the_way.contains(index)
            });
        telling.flat_map(|(_, branch)| branch.nodes.iter().copied())
    }

    /// The async methods that wait for the items, the innermost first. A state machine that is not
    /// the continuation of something may have ended, and be kept for its result.
    pub fn waiting_methods(&self) -> Vec<&'a str> {
        let mut methods = Vec::new();
        for (index, branch) in self.branches.iter().enumerate() {
            let is_continuation = branch.above.is_some_and(|above| {
                let awaited = self.class(above);
                let parts = ["Task", "Promise", "Async", "Action"];
                !awaited.is_library() && parts.iter().any(|part| awaited.base_name().contains(part))
            });
            let method = async_method(&self.class(index).name).filter(|_| is_continuation);
            methods.extend(method.filter(|method| !methods.contains(method)));
        }
        methods
    }

    /// How many objects of the named class the items are, or have.
    pub fn count(&self, candidate: &Candidate, shares: &[Share]) -> u64 {
        let Some(named) = self.named else {
            return candidate.items();
        };
        let (branch, class) = (&self.branches[named], self.class(named));
        if branch.level == 0 && candidate.row.item != NO_FAMILY {
            let top = u64::from(candidate.row.form == Form::Nest);
            return top + candidate.items() / self.references_of_an_entry(candidate);
        }
        let held = shares.iter().find(|share| share.family == branch.family);
        let held = held.map_or(0, |share| share.held.count);
        // Strings and the like are all over an item, and count once for each.
        match class.is_base {
            _ if class.is_data => candidate.items(),
            true => held.min(candidate.items()),
            false => held,
        }
    }

    /// 2 for the `Entry<string, string>[]` of a dictionary.
    fn references_of_an_entry(&self, candidate: &Candidate) -> u64 {
        let families = &self.holders.families;
        let (storage, item) = (
            families.of(candidate.place.node).class,
            families[candidate.row.item].class,
        );
        let pair = format!("<{0},{0}>[]", item.plain_name);
        1 + u64::from(storage.is_collection_part && storage.plain_name.ends_with(&pair))
    }
}

/// By hash, since every nth item would meet only one of two kinds that alternate.
fn sample(items: impl Iterator<Item = u32>) -> Vec<u32> {
    let (mut least, mut bound) = (BTreeSet::new(), u32::MAX);
    // Unlike a loop, this runs each part of a chained iterator by itself.
    items.for_each(|item| {
        let hash = item.wrapping_mul(0x9e37_79b1);
        if hash <= bound && least.insert((hash, item)) && least.len() > SAMPLE {
            bound = least.pop_last().map_or(bound, |dropped| dropped.0);
        }
    });
    least.into_iter().map(|sampled| sampled.1).collect()
}

/// A survey's nodes are few, and stand for very different numbers of items.
fn fullest(items: impl Iterator<Item = u32>, graph: &Graph) -> Vec<u32> {
    let mut items = Vec::from_iter(items);
    items.sort_unstable_by_key(|&item| (Reverse(graph.objects_in(item)), item));
    items.dedup();
    items.truncate(SAMPLE);
    items
}

fn is_wrapper(class: &Class) -> bool {
    let is_delegate = || {
        ["Handler", "Callback", "Delegate", "Action"]
            .iter()
            .any(|end| class.is_base && class.base_name().ends_with(end))
    };
    class.is_data
        || class.is_generated()
        || class.is_collection
        || class.is_collection_part
        || class.is_base && class.plain_name.contains('<')
        || is_delegate()
        || CARRIERS.iter().any(|name| class.is(name))
}

/// `FetchPrice`, for a box of `Shop.Prices+<FetchPrice>d__3`. The base class library's own methods
/// are only the way to the program's.
fn async_method(class_name: &str) -> Option<&str> {
    let (before, _) = class_name.split_once(">d")?;
    let (outer, method) = before
        .rsplit_once("+<")
        .or_else(|| Some(("", before.strip_prefix('<')?)))?;
    let is_base = outer.rsplit([',', '<']).next()?.starts_with("System.");
    // A lambda is `<<Outer>b__0>d`.
    let method = method.trim_start_matches('<').split('>').next()?;
    (!is_base && !method.is_empty()).then_some(method)
}
