//! Paths as a tree of steps, from a root through one class after another.
//!
//! Folding keeps it small and readable: a collection's storage is part of the collection's step,
//! and a list or any other shape that repeats whole goes back to the step where it began. Nothing
//! else is left out without a mark.

use rustc_hash::FxHashMap;

use crate::{
    analysis::{Class, Classes, Total},
    budget::{Budget, Charge},
    error::Result,
    heap::{FieldId, Graph, Root, RootKind, type_name},
    limits,
};

/// What a step costs here, and in the tables that analyses keep by step.
const STEP_BYTES: u64 = 400;
const RECENT_MOVES: usize = 1024;
/// How often a path may come back to steps that it has taken. A syntax tree's come back in every
/// order, and would give each object a path of its own.
const RETURNS: u8 = 2;
/// In a move, in place of a class.
const GAP: u32 = u32::MAX;

/// After a weak table's key, where a field would stand.
pub(crate) const WEAK_TABLE: &str = " (weak table)";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Folding {
    Whole,
    /// As release 0.1.0 folded, which can drop objects from a path. Its ids depend on that.
    Released,
}

pub(crate) type PathId = u32;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Label {
    Root(RootKind, Option<String>),
    /// For objects that the source lists as live without saying what holds them.
    Unrooted,
    /// In the tree of what retains what: objects that several holders keep alive.
    Shared,
    /// Steps that are left out.
    Gap,
    Class(u32),
}

impl Label {
    /// For any but a class.
    pub fn words(&self) -> String {
        match self {
            Self::Class(_) | Self::Gap => "(more)".to_owned(),
            Self::Unrooted => "unknown root".to_owned(),
            Self::Shared => "several holders".to_owned(),
            Self::Root(kind, None) => kind.words().to_owned(),
            Self::Root(kind, Some(name)) => {
                format!("{} {}", kind.words(), type_name::as_declared(name))
            }
        }
    }
}

pub(crate) struct Step {
    /// A root step is its own parent. Any other comes after its parent.
    pub parent: PathId,
    pub label: Label,
    /// How its parent's objects hold these, as it is written after their class.
    via: String,
    depth: u32,
    /// How often the path has come back to earlier steps, and whether this step repeats one.
    returns: (u8, bool),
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

/// How an object is held.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Via {
    Unknown,
    /// Its holder's type, and the field's number there.
    Field(u32, FieldId),
    WeakTable,
}

/// A step, a class or a type, and a field.
type MoveKey = (PathId, u32, Via);

pub(crate) struct PathTree {
    pub steps: Vec<Step>,
    folding: Folding,
    roots: FxHashMap<Label, PathId>,
    moves: FxHashMap<MoveKey, Move>,
    recent_moves: Vec<Option<(MoveKey, Move)>>,
    charge: Charge,
}

impl PathTree {
    pub(super) fn new(folding: Folding, budget: &Budget) -> Self {
        Self {
            steps: Vec::new(),
            folding,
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
            via: String::new(),
            returns: parent.map_or((0, false), |parent| (self[parent].returns.0, false)),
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
        let field = match via {
            Via::Field(_, field) => usize::from(field),
            _ => 0,
        };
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
        let Total { count, bytes } = shape.into();
        let count = count * u64::from(found.is_counted);
        self.steps[found.to as usize].total += Total { count, bytes };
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
        let holder = self.class(from, classes);
        let via = match via {
            Via::Field(..) if holder.is_none_or(|holder| holder.is_collection) => Via::Unknown,
            Via::WeakTable if self.folding == Folding::Released => Via::Unknown,
            _ => via,
        };
        if let Some(&known) = self.moves.get(&(from, class, via)) {
            return Ok(known);
        }
        let is_weak = via == Via::WeakTable;
        let is_storage = !is_weak && holder.is_some_and(|holder| holder.stores_in(&classes[class]));
        let folded = (!is_weak)
            .then(|| self.fold(from, class, classes))
            .flatten();
        let (repeated, returns) = (self.repeated(from, class).last(), self[from].returns);
        let returns = (
            returns.0 + u8::from(repeated.is_some() && !returns.1),
            repeated.is_some(),
        );
        let is_deep = self[from].depth >= limits::PATH_DEPTH;
        let is_full =
            self.steps.len() >= limits::PATH_STEPS || is_deep && self.folding == Folding::Released;
        let (to, is_counted) = match folded {
            _ if is_storage => (from, false),
            Some(earlier) => (earlier, true),
            None if is_full && self[from].depth > 0 => (from, false),
            None if is_deep || returns.0 > RETURNS => {
                let gap = self.gap_above(from, repeated)?;
                (
                    self.find_move((gap, class, Via::Unknown), graph, classes)?
                        .to,
                    true,
                )
            }
            None => {
                let added = self.add_step(Some(from), Label::Class(class))?;
                let step = &mut self.steps[added as usize];
                (step.returns, step.via) = (returns, via.words(graph));
                (added, true)
            }
        };
        self.charge.grow_for::<(MoveKey, Move)>(0)?;
        self.moves
            .insert((from, class, via), Move { to, is_counted });
        Ok(Move { to, is_counted })
    }

    /// The earlier step that this move repeats, with all the steps between.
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
        if self.folding == Folding::Released {
            let is_same_list = self[above].label == label && self[above].is_list;
            return is_same_list
                .then_some(above)
                .or(self.repeated(from, class).next());
        }
        self.repeated(from, class).find(|&earlier| {
            let between = self.upwards(from).take_while(|&step| step != earlier);
            let mut before = self.upwards(earlier).skip(1);
            between.into_iter().all(|step| {
                before
                    .next()
                    .is_some_and(|it| self[it].label == self[step].label)
            })
        })
    }

    /// The earlier steps that went from the class of `from` to `class`, the nearest first.
    fn repeated(&self, from: PathId, class: u32) -> impl Iterator<Item = PathId> {
        self.upwards(from).filter(move |&step| {
            self[step].label == Label::Class(class)
                && self[self[step].parent].label == self[from].label
        })
    }

    /// The gap that a path goes on from when it has grown too long. A path has one at most.
    fn gap_above(&mut self, from: PathId, repeated: Option<PathId>) -> Result<PathId> {
        if let Some(gap) = self
            .upwards(from)
            .find(|&step| self[step].label == Label::Gap)
        {
            return Ok(gap);
        }
        let halfway = self
            .upwards(from)
            .find(|&step| self[step].depth <= limits::PATH_DEPTH / 2);
        let start = repeated
            .map(|step| self[step].parent)
            .filter(|&it| Some(it) < halfway)
            .or(halfway);
        let key = (start.unwrap_or(from), GAP, Via::Unknown);
        if let Some(known) = self.moves.get(&key) {
            return Ok(known.to);
        }
        let to = self.add_step(Some(key.0), Label::Gap)?;
        self.steps[to as usize].returns.0 = RETURNS;
        self.moves.insert(
            key,
            Move {
                to,
                is_counted: false,
            },
        );
        Ok(to)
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

    pub fn name(&self, path: PathId, classes: &Classes) -> String {
        match &self[path].label {
            Label::Class(class) => classes[*class].display_name.clone(),
            other => other.words(),
        }
    }

    /// From the root down.
    pub fn names(&self, path: PathId, classes: &Classes) -> Vec<String> {
        let (mut names, mut via) = (Vec::new(), "");
        for step in self.upwards(path) {
            names.push(self.name(step, classes) + via);
            via = &self[step].via;
        }
        names.reverse();
        names
    }
}

impl Via {
    fn words(self, graph: &Graph) -> String {
        match self {
            Self::Unknown => String::new(),
            Self::WeakTable => WEAK_TABLE.to_owned(),
            Self::Field(holder, field) => {
                let name = graph.types[holder as usize]
                    .fields
                    .get(usize::from(field) - 1);
                name.filter(|name| !name.is_empty())
                    .map_or(String::new(), |name| format!(".{name}"))
            }
        }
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
