//! The way from a container up to its anchor, along references that exist.

use super::{Above, Holders, families::hash};
use crate::limits;

/// From this size on, what two members refer to is taken for their chain's head.
const HEADED_CHAIN: u64 = 8;
/// The steps that are kept to know a container again. Those further up say little about it.
const REMEMBERED_STEPS: usize = 10;

/// A chain may have millions of links. Past these, the way is taken to be from its entry.
const RETRACED_LINKS: usize = 256;

/// An object, and the one that it refers to on the way down. A chain is one step, so `below` may be
/// another member of the next step's chain.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Step {
    pub node: u32,
    pub below: Option<u32>,
}

pub(crate) struct Way<'a> {
    /// From the bottom up, never empty.
    pub steps: Vec<Step>,
    /// What the last step hangs on. An object, if the way was cut short.
    pub top: Above<'a>,
}

/// Where a container is: its array or its entry, and the object that it is filed under.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Place {
    pub node: u32,
    /// `None` for whatever the forest has above it.
    pub owner: Option<u32>,
}

impl<'a> Holders<'a> {
    pub fn whole_way(&self, place: Place) -> Way<'a> {
        self.way(place, limits::PATH_DEPTH as usize)
    }

    pub fn way_to(&self, node: u32) -> Way<'a> {
        self.whole_way(Place { node, owner: None })
    }

    pub fn way(&self, place: Place, most_steps: usize) -> Way<'a> {
        let mut steps = vec![Step {
            node: place.node,
            below: None,
        }];
        let (mut node, mut owner) = (place.node, place.owner);
        let is_array = self.families.of(node).class.is_data;
        loop {
            let chain = self.chains.of(node);
            // A container is all of its chain. Further up, one member has to lead to it.
            let own_way = (steps.len() > 2 || steps.len() == 2 && !is_array)
                .then(|| self.way_into_chain(node));
            let entry = chain.map_or(node, |chain| own_way.flatten().unwrap_or(chain.entry));
            let is_new = |head: &Step| steps.iter().all(|step| step.node != head.node);
            let has_head = (self.chains.index(node))
                .is_some_and(|it| self.chains.objects_in(it) >= HEADED_CHAIN);
            let step = match (owner.take(), self.forest.above(entry)) {
                (Some(owner), _) => Step {
                    node: owner,
                    below: Some(node),
                },
                (_, Above::Object(parent)) => (has_head.then(|| self.head(entry)).flatten())
                    .filter(is_new)
                    .unwrap_or(Step {
                        node: parent,
                        below: Some(entry),
                    }),
                (_, top) => return Way { steps, top },
            };
            if steps.len() >= most_steps {
                return Way {
                    steps,
                    top: Above::Object(step.node),
                };
            }
            steps.push(step);
            node = step.node;
        }
    }

    /// The member at which the forest came into this one's chain, if that is near.
    fn way_into_chain(&self, member: u32) -> Option<u32> {
        let chain = self.chains.index(member)?;
        let above = |&node: &u32| {
            self.forest
                .parent(node)
                .filter(|&it| self.chains.index(it) == Some(chain))
        };
        std::iter::successors(Some(member), above)
            .take(RETRACED_LINKS)
            .find(|node| above(node).is_none())
    }

    /// The object that a chain's members refer back to, as a `LinkedList`'s do. It owns the chain,
    /// wherever the search came in.
    fn head(&self, entry: u32) -> Option<Step> {
        let (graph, chain) = (self.graph, self.chains.index(entry));
        let member_in = |node: u32| {
            let mut targets = graph.references(node).iter().copied();
            targets.find(|&target| target != node && self.chains.index(target) == chain)
        };
        let neighbour = graph.references(member_in(entry)?);
        let shared = graph.references(entry).iter().copied().filter(|&target| {
            neighbour.contains(&target)
                && self.families.id(target) != self.families.id(entry)
                && !self.families.of(target).class.is_data
        });
        shared
            .filter_map(|node| {
                Some(Step {
                    node,
                    below: Some(member_in(node)?),
                })
            })
            .next()
    }

    /// Which of how many fields of one type the step takes, from 1, if it has several. A walk has no
    /// field names, but lists references in the same order as a snapshot.
    pub fn twin_field(&self, step: Step) -> Option<(usize, usize)> {
        let below = step
            .below
            .filter(|_| !self.families.of(step.node).class.is_data)?;
        let targets = self.graph.references(step.node).iter();
        let twins = targets.filter(|&&target| self.families.id(target) == self.families.id(below));
        let (place, count) = (
            twins.clone().position(|&target| target == below)?,
            twins.count(),
        );
        (count > 1).then_some((place + 1, count))
    }

    /// What a later capture knows this container by, the nearest step first. A collection's arrays
    /// all have the same.
    pub(super) fn fingerprint(&self, place: Place) -> Vec<u32> {
        let way = self.way(place, REMEMBERED_STEPS);
        let key = |node: u32| self.families.of(node).key;
        let steps = way.steps[1..].iter().map(|&step| {
            let held = step
                .below
                .filter(|_| !self.families.of(step.node).class.is_base);
            let field = self.twin_field(step).map_or(1, |twin| twin.0);
            hash((key(step.node), held.map(key), field))
        });
        let anchor = match way.top {
            Above::Root(root) => Some(hash((
                root.portable_name(),
                self.roots.twin_number(root),
                key(root.node),
            ))),
            _ => None,
        };
        steps
            .chain(anchor)
            .map(|hash| (hash >> 32) as u32)
            .collect()
    }
}
