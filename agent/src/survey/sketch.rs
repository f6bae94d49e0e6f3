//! The tree that a survey keeps in place of a graph. Each object is counted in one node, of its own
//! type: that of all objects which were first reached from the same node, through the same field.
//!
//! A large program has more such paths than there is room for. So as the tree fills, common types
//! get no more nodes, and their objects are counted as lying somewhere below a container's items.
//! What then proves heavy gets a node after all.

use super::{Fault, object::Object};
use crate::list::List;

/// One for each type, and as many again.
pub const MOST_NODES: usize = 1 << 17;
/// Past these, only types get nodes.
const MOST_PATHS: usize = MOST_NODES / 2;
/// For paths that nothing marks out. An ASP.NET app has about 7,000. As many again may be far.
const ORDINARY_PATHS: usize = 1 << 14;
const MOST_LINKS: usize = 1 << 17;
const SLOTS: usize = 2 * MOST_NODES;
const RECENT_STEPS: usize = 1 << 12;
/// From here on, objects share a node only with those of about their size: 256 references.
pub const LARGE_BYTES: u64 = 2048;
/// From a trie's node through its dictionary and that one's array to the next, and one to spare.
const RECURSION_STEPS: usize = 4;
/// A far node sheds the path of one object for each such part of the heap that it gains.
const HEAVY_DIVISOR: u64 = 4096;

/// How an object was reached from its node's parent: a place, and above it a class of size.
pub enum Step {}

impl Step {
    pub const PLACE: u32 = (1 << Self::SIZE_SHIFT) - 1;
    const SIZE_SHIFT: u32 = 26;
    /// Of an array, or one of many roots alike. Other places below a root are the collector's labels.
    pub const ELEMENT: u32 = 0;
    /// From an object to what keeps its type loaded.
    pub const LOADER: u32 = Self::PLACE - 2;
    /// From a weak table's key to its value.
    pub const DEPENDENT: u32 = Self::PLACE - 1;
    /// By some way that was not kept.
    pub const FAR: u32 = Self::PLACE;

    /// The place of a field is its offset in words.
    #[inline(always)]
    pub(super) fn field(offset: u64) -> u32 {
        (offset / 8).min(Self::LOADER as u64 - 1) as u32
    }

    #[inline(always)]
    fn sized(place: u32, object: &Object) -> u32 {
        match object.size < LARGE_BYTES {
            true => place,
            false => place | object.size.ilog2() << Self::SIZE_SHIFT,
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Node {
    pub method_table: u64,
    /// Of its first object, and of its last.
    pub address: u64,
    pub last_address: u64,
    pub count: u64,
    pub bytes: u64,
    /// To objects of this type from its parent's elements, whoever marked them. Links are apart.
    pub references: u64,
    /// An earlier node, one of `ROOTS`, or `NONE` for the node that each type has.
    pub parent: u32,
    pub step: u32,
    /// The nearest node at or above it whose objects are a container's items, or roots.
    items: u32,
    /// In a type's node: how many paths the type has.
    paths: u16,
    flags: u16,
}

impl Node {
    pub const NONE: u32 = u32::MAX;
    /// This and those after it stand for kinds of root.
    pub const ROOTS: u32 = u32::MAX - 64;
    /// Some object of its type is a weak table's key.
    pub(super) const KEY: u16 = 1;
    /// It is the second of its type within a few steps, and takes in the third.
    const REPEAT: u16 = 2;
    /// Its parent is of its type, so it takes in the rest of their chain, and nothing else.
    const LINK: u16 = 4;

    #[inline(always)]
    pub(super) fn is(&self, flag: u16) -> bool {
        self.flags & flag != 0
    }

    #[inline(always)]
    fn take_in(&mut self, address: u64, object: &Object) {
        if self.count == 0 {
            self.address = address;
        }
        self.last_address = address;
        self.count += 1;
        self.bytes += object.size;
    }

    #[inline(always)]
    fn key(&self) -> Key {
        Key {
            method_table: self.method_table,
            parent: self.parent,
            step: self.step,
        }
    }
}

/// A reference from a root or from a node's first object, to an object that was marked before.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Link {
    pub address: u64,
    pub method_table: u64,
    pub parent: u32,
    pub step: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Key {
    method_table: u64,
    parent: u32,
    step: u32,
}

impl Key {
    fn far(parent: u32, method_table: u64) -> Self {
        Self {
            method_table,
            parent,
            step: Step::FAR,
        }
    }

    #[inline(always)]
    fn hash(self) -> usize {
        let way = u64::from(self.parent) << 32 | u64::from(self.step);
        let mixed = (self.method_table ^ way.rotate_left(7)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        (mixed >> 40) as usize
    }
}

pub struct Sketch {
    pub nodes: List<Node>,
    pub links: List<Link>,
    /// A hash table of nodes plus one.
    slots: List<u32>,
    /// Also of the steps that lead to another's node.
    recent: List<(Key, u32)>,
    ordinary: usize,
    far: usize,
    /// A power of two.
    heavy_bytes: u64,
}

impl Sketch {
    pub fn new(heap_bytes: u64) -> Result<Self, Fault> {
        // SAFETY: both are made of integers.
        let (slots, recent) = unsafe { (List::zeroed(SLOTS)?, List::zeroed(RECENT_STEPS)?) };
        Ok(Self {
            nodes: List::new(MOST_NODES)?,
            links: List::new(MOST_LINKS)?,
            slots,
            recent,
            ordinary: 0,
            far: 0,
            heavy_bytes: (heap_bytes / HEAVY_DIVISOR)
                .max(LARGE_BYTES)
                .next_power_of_two(),
        })
    }

    /// Before any object is counted.
    pub fn note_key(&mut self, method_table: u64) -> Result<(), Fault> {
        let of_type = self.node_of_type(method_table)?;
        self.nodes[of_type as usize].flags |= Node::KEY;
        Ok(())
    }

    /// Gives the node that it is counted in.
    #[inline(always)]
    pub fn count_object(
        &mut self,
        parent: u32,
        place: u32,
        address: u64,
        object: &Object,
    ) -> Result<u32, Fault> {
        let key = Key {
            method_table: object.method_table,
            parent,
            step: Step::sized(place, object),
        };
        let mut index = self.node_for(key)?;
        let node = &self.nodes[index as usize];
        let is_heavy = node.step == Step::FAR
            && (node.bytes ^ (node.bytes + object.size)) >= self.heavy_bytes
            && parent != Node::NONE;
        // The runtime's tables are told apart, as they order the statics.
        let is_table = parent >= Node::ROOTS && object.is_array() && object.has_pointers();
        if is_heavy {
            index = self.choose(key, true)?;
            self.recent[key.hash() % RECENT_STEPS] = (key, index);
        } else if is_table && node.count > 0 && self.is_within_quota(key.method_table)? {
            self.ordinary += 1;
            index = self.add(key, Node::NONE, 0)?;
        }
        let node = &mut self.nodes[index as usize];
        node.take_in(address, object);
        node.references += u64::from(node.parent == parent);
        Ok(index)
    }

    /// For an object that lies somewhere `below` a node.
    pub fn count_far(&mut self, below: u32, address: u64, object: &Object) -> Result<u32, Fault> {
        let items = (self.nodes.get(below as usize)).map_or(Node::NONE, |it| it.items);
        let index = self.far_node(items, object.method_table)?;
        self.nodes[index as usize].take_in(address, object);
        Ok(index)
    }

    /// The nearest node that is at or above both, or `NONE`.
    pub fn above_both(&self, mut one: u32, mut other: u32) -> u32 {
        while one != other {
            // A parent comes before its children.
            let Some(later) = self.nodes.get(one.max(other) as usize) else {
                return Node::NONE;
            };
            (one, other) = (one.min(other), later.parent);
        }
        one
    }

    /// To an object that is counted elsewhere.
    #[inline(always)]
    pub fn count_reference(
        &mut self,
        parent: u32,
        place: u32,
        object: &Object,
    ) -> Result<(), Fault> {
        let index = self.node_for(Key {
            method_table: object.method_table,
            parent,
            step: Step::sized(place, object),
        })?;
        let node = &mut self.nodes[index as usize];
        node.references += u64::from(node.parent == parent);
        Ok(())
    }

    #[inline(always)]
    fn node_for(&mut self, key: Key) -> Result<u32, Fault> {
        let slot = key.hash() % RECENT_STEPS;
        if self.recent[slot].0 != key {
            self.recent[slot] = (key, self.choose(key, false)?);
        }
        Ok(self.recent[slot].1)
    }

    #[inline(never)]
    fn choose(&mut self, key: Key, is_heavy: bool) -> Result<u32, Fault> {
        if key.parent == Node::NONE {
            return self.node_of_type(key.method_table);
        }
        if let Ok(found) = self.find(key) {
            return Ok(found);
        }
        let above = self.nodes.get(key.parent as usize).copied();
        let is_large = |step: u32| step > Step::PLACE;
        // An array's elements keep a node below it, which counts its references.
        let is_item = above.is_none() || key.step & Step::PLACE == Step::ELEMENT;
        let is_link = above.is_some_and(|it| it.method_table == key.method_table);
        let (twin, takes_in) = (
            self.twin_above(key),
            if is_link { Node::LINK } else { Node::REPEAT },
        );
        if let Some((index, twin)) = twin
            && (twin.is(takes_in) || twin.step == Step::FAR)
            && !is_item
            && !is_heavy
        {
            return Ok(index);
        }
        let of_type = self.node_of_type(key.method_table)?;
        let is_marked_out = is_heavy
            || is_large(key.step)
            || key.step == Step::LOADER
            || self.nodes[of_type as usize].paths == 0
            || above.is_none_or(|it| is_item && is_large(it.step));
        let is_ordinary = !is_marked_out
            && (is_link && self.ordinary < ORDINARY_PATHS
                || self.is_within_quota(key.method_table)?);
        let items = above.map_or(Node::NONE, |it| it.items);
        if !(is_marked_out || is_ordinary) || self.nodes.len() >= MOST_PATHS {
            return self.far_node(items, key.method_table);
        }
        self.ordinary += usize::from(is_ordinary);
        let paths = &mut self.nodes[of_type as usize].paths;
        *paths = paths.saturating_add(1);
        let items = if is_item || is_link {
            Node::NONE
        } else {
            items
        };
        self.add(key, items, twin.map_or(0, |_| takes_in))
    }

    /// Any number of paths at first, 256 when half of the room is gone, and in the end none.
    fn is_within_quota(&mut self, method_table: u64) -> Result<bool, Fault> {
        let of_type = self.node_of_type(method_table)?;
        let room = ORDINARY_PATHS.saturating_sub(self.ordinary);
        let quota = 1u32 << (16 * room / ORDINARY_PATHS);
        Ok(u32::from(self.nodes[of_type as usize].paths) < quota
            && room > 0
            && self.nodes.len() < MOST_PATHS)
    }

    /// The nearest node of the same type and class of size.
    fn twin_above(&self, key: Key) -> Option<(u32, Node)> {
        let node = |index: u32| Some((index, *self.nodes.get(index as usize)?));
        let above = core::iter::successors(node(key.parent), |it| node(it.1.parent));
        above.take(RECURSION_STEPS).find(|(_, it)| {
            it.method_table == key.method_table && (it.step ^ key.step) & !Step::PLACE == 0
        })
    }

    /// Below `items` or, with no room left, below the nearest items above those that have one.
    fn far_node(&mut self, mut items: u32, method_table: u64) -> Result<u32, Fault> {
        while let Some(&Node { parent, .. }) = self.nodes.get(items as usize) {
            let key = Key::far(items, method_table);
            if let Ok(found) = self.find(key) {
                return Ok(found);
            }
            if self.far < ORDINARY_PATHS && self.nodes.len() < MOST_PATHS {
                self.far += 1;
                return self.add(key, items, 0);
            }
            items = (self.nodes.get(parent as usize)).map_or(Node::NONE, |it| it.items);
        }
        self.node_of_type(method_table)
    }

    fn node_of_type(&mut self, method_table: u64) -> Result<u32, Fault> {
        let key = Key::far(Node::NONE, method_table);
        self.find(key).or_else(|_| self.add(key, Node::NONE, 0))
    }

    /// The error is the free slot that it would have.
    fn find(&self, key: Key) -> Result<u32, usize> {
        let mut slot = key.hash() % SLOTS;
        while let Some(index) = self.slots[slot].checked_sub(1) {
            if self.nodes[index as usize].key() == key {
                return Ok(index);
            }
            slot = (slot + 1) % SLOTS;
        }
        Err(slot)
    }

    /// With `NONE` for `items`, its own objects are the items.
    fn add(&mut self, key: Key, items: u32, flags: u16) -> Result<u32, Fault> {
        let of_type = self.find(Key::far(Node::NONE, key.method_table));
        let index = self.nodes.len() as u32;
        let node = Node {
            method_table: key.method_table,
            parent: key.parent,
            step: key.step,
            items: if items == Node::NONE { index } else { items },
            flags: flags | of_type.map_or(0, |it| self.nodes[it as usize].flags),
            ..Node::default()
        };
        if !self.nodes.push(node) {
            return Err(Fault::TooManyTypes);
        }
        if let Err(slot) = self.find(key) {
            self.slots[slot] = index + 1;
        }
        Ok(index)
    }
}
