//! Paths as a tree of steps, from a root through one class after another.
//!
//! Folding keeps it small and readable: a collection's storage is part of the collection's step,
//! and a list or any other repeating shape goes back to the step where it began.

use std::num::NonZero;

use rustc_hash::FxHashMap;

use super::{Class, Classes};
use crate::{
    analysis::Total,
    budget::{Budget, Charge},
    error::Result,
    heap::{FieldId, Graph, Root, RootKind, type_name},
    limits,
};

/// What a step costs here, and in the tables that analyses keep by step.
const STEP_BYTES: u64 = 400;
const RECENT_MOVES: usize = 1024;

pub(crate) type PathId = u32;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Label {
    Root(RootKind, Option<String>),
    /// For objects that the source lists as live without saying what holds them.
    Unrooted,
    /// In the tree of what retains what: objects that several holders keep alive.
    Shared,
    Class(u32),
}

pub(crate) struct Step {
    /// A root step is its own parent. Any other comes after its parent.
    pub parent: PathId,
    pub label: Label,
    /// The field of its parent's objects that holds these, where the source knows it.
    field: Option<String>,
    depth: u32,
    /// Its bytes include those of the storage that is folded into it.
    pub total: Total,
    /// Its objects hold more of their class through an `object[]`, as the delegate of an event does.
    pub is_multicast: bool,
    /// Its objects hold more of their class directly.
    is_list: bool,
}

/// Where an object of some class, found from some step, belongs.
#[derive(Clone, Copy, Default)]
struct Move {
    to: PathId,
    is_counted: bool,
}

/// The field that an object was found in: its holder's type, and its number there.
pub(super) type Via = Option<(u32, NonZero<FieldId>)>;

/// A step, a class or a type, and a field.
type MoveKey = (PathId, u32, Via);

pub(crate) struct PathTree {
    pub steps: Vec<Step>,
    roots: FxHashMap<Label, PathId>,
    moves: FxHashMap<MoveKey, Move>,
    recent_moves: Vec<Option<(MoveKey, Move)>>,
    charge: Charge,
}

impl PathTree {
    pub(super) fn new(budget: &Budget) -> Self {
        Self {
            steps: Vec::new(),
            roots: FxHashMap::default(),
            moves: FxHashMap::default(),
            recent_moves: vec![None; RECENT_MOVES],
            charge: budget.charge(),
        }
    }

    pub(super) fn root(&mut self, label: Label) -> Result<PathId> {
        if let Some(&known) = self.roots.get(&label) {
            return Ok(known);
        }
        let added = self.add_step(None, label.clone())?;
        self.steps[added as usize].total.count = 1;
        self.roots.insert(label, added);
        Ok(added)
    }

    fn add_step(&mut self, parent: Option<PathId>, label: Label) -> Result<PathId> {
        self.charge.grow(STEP_BYTES)?;
        let id = self.steps.len() as PathId;
        self.steps.push(Step {
            parent: parent.unwrap_or(id),
            label,
            field: None,
            depth: parent.map_or(0, |parent| self[parent].depth + 1),
            total: Total::default(),
            is_multicast: false,
            is_list: false,
        });
        Ok(id)
    }

    /// Counts `node`, which an object of step `from` holds, and returns its own step.
    #[inline(always)]
    pub(super) fn place(
        &mut self,
        (from, via): (PathId, Via),
        node: u32,
        graph: &Graph,
        classes: &Classes,
    ) -> Result<PathId> {
        let shape = graph.shape(node);
        let key = (from, shape.type_index, via);
        let field = via.map_or(0, |via| usize::from(via.1.get()));
        let slot = (from as usize * 31 + shape.type_index as usize + field * 257) % RECENT_MOVES;
        let found = match self.recent_moves[slot] {
            Some((recent, found)) if recent == key => found,
            _ => {
                let found = self.find_move(
                    (from, classes.index_of_type(shape.type_index), via),
                    graph,
                    classes,
                )?;
                self.recent_moves[slot] = Some((key, found));
                found
            }
        };
        self.steps[found.to as usize].total += Total {
            count: shape.scaled(found.is_counted.into()),
            bytes: shape.scaled(shape.size),
        };
        Ok(found.to)
    }

    #[cold]
    fn find_move(
        &mut self,
        (from, class, via): MoveKey,
        graph: &Graph,
        classes: &Classes,
    ) -> Result<Move> {
        // A collection's fields are as much its own business as its storage.
        let via = via.filter(|_| {
            self.class(from, classes)
                .is_some_and(|holder| !holder.is_collection)
        });
        if let Some(&known) = self.moves.get(&(from, class, via)) {
            return Ok(known);
        }
        let is_storage = self
            .class(from, classes)
            .is_some_and(|holder| holder.stores_in(&classes[class]));
        let is_full =
            self[from].depth >= limits::PATH_DEPTH || self.steps.len() >= limits::PATH_STEPS;
        let (to, is_counted) = match self.fold(from, class, classes) {
            _ if is_storage => (from, false),
            Some(earlier) => (earlier, true),
            None if is_full && self[from].depth > 0 => (from, false),
            None => {
                let added = self.add_step(Some(from), Label::Class(class))?;
                let field = via.and_then(|(holder, field)| {
                    graph.types[holder as usize]
                        .fields
                        .get(usize::from(field.get()) - 1)
                });
                self.steps[added as usize].field = field.filter(|name| !name.is_empty()).cloned();
                (added, true)
            }
        };
        self.charge.grow_for::<(MoveKey, Move)>(0)?;
        self.moves
            .insert((from, class, via), Move { to, is_counted });
        Ok(Move { to, is_counted })
    }

    /// The earlier step that this move repeats.
    fn fold(&mut self, from: PathId, class: u32, classes: &Classes) -> Option<PathId> {
        let (label, above) = (Label::Class(class), self[from].parent);
        if self[from].label == label {
            self.steps[from as usize].is_list = true;
            return Some(from);
        }
        if self[above].label == label
            && self
                .class(from, classes)
                .is_some_and(Class::is_object_array)
        {
            self.steps[above as usize].is_multicast = true;
            return Some(above);
        }
        // A linked list that is entered at a node is met again through the list's header.
        if self[above].label == label && self[above].is_list {
            return Some(above);
        }
        let repeats = |&step: &PathId| {
            self[step].label == label && self[self[step].parent].label == self[from].label
        };
        self.upwards(from).find(repeats)
    }

    /// From `path` itself to its root.
    pub fn upwards(&self, path: PathId) -> impl Iterator<Item = PathId> {
        std::iter::successors(Some(path), |&step| {
            Some(self[step].parent).filter(|&above| above != step)
        })
    }

    pub fn root_of(&self, path: PathId) -> &Label {
        &self[self.upwards(path).last().unwrap_or(path)].label
    }

    pub fn class<'a>(&self, path: PathId, classes: &'a Classes) -> Option<&'a Class> {
        match self[path].label {
            Label::Class(class) => Some(&classes[class]),
            _ => None,
        }
    }

    /// The bytes of each step, with those of all the steps below it.
    pub fn bytes_below(&self) -> Vec<u64> {
        let mut bytes: Vec<u64> = self.steps.iter().map(|step| step.total.bytes).collect();
        for (id, step) in self.steps.iter().enumerate().rev() {
            if step.parent as usize != id {
                bytes[step.parent as usize] += bytes[id];
            }
        }
        bytes
    }

    pub fn children(&self) -> Vec<Vec<PathId>> {
        let mut children = vec![Vec::new(); self.steps.len()];
        for (id, step) in (0..)
            .zip(&self.steps)
            .filter(|(id, step)| step.parent != *id)
        {
            children[step.parent as usize].push(id);
        }
        children
    }

    pub fn name(&self, path: PathId, classes: &Classes) -> String {
        match &self[path].label {
            Label::Class(class) => classes[*class].display_name.clone(),
            Label::Unrooted => "unknown root".to_owned(),
            Label::Shared => "several holders".to_owned(),
            Label::Root(kind, None) => kind.words().to_owned(),
            Label::Root(kind, Some(name)) => {
                format!("{} {}", kind.words(), type_name::as_declared(name))
            }
        }
    }

    /// From the root down.
    pub fn names(&self, path: PathId, classes: &Classes) -> Vec<String> {
        let (mut names, mut field) = (Vec::new(), None);
        for step in self.upwards(path) {
            let name = self.name(step, classes);
            names.push(field.map_or(name.clone(), |field| format!("{name}.{field}")));
            field = self[step].field.as_ref();
        }
        names.reverse();
        names
    }
}

impl From<&Root> for Label {
    fn from(root: &Root) -> Self {
        Self::Root(root.kind, root.name.clone())
    }
}

impl std::ops::Index<PathId> for PathTree {
    type Output = Step;

    fn index(&self, path: PathId) -> &Step {
        &self.steps[path as usize]
    }
}
