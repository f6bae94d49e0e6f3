//! Every call stack of a trace, as a tree: a stack is its leaf frame, which knows its caller.

use rustc_hash::FxHashMap;

use super::symbols::Symbols;
use crate::{
    budget::{Budget, Charge},
    limits::CACHED_STACK_IDS,
    nettrace::Event,
};

/// The runtime keeps only this many frames from the leaf's end.
const DEEPEST_STACK: usize = 100;
/// What one frame costs here, in the tallies that are kept for it, and in the reports.
const FRAME_BYTES: u64 = 400;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct StackId(u32);

impl StackId {
    pub const EMPTY: Self = Self(0);
    const TRUNCATED: Self = Self(1);
    const OVERFLOW: Self = Self(2);
    pub const GC_THREADS: Self = Self(3);
    pub const JIT_THREADS: Self = Self(4);
    pub const NATIVE_THREADS: Self = Self(5);
    pub const ENDED_THREADS: Self = Self(6);

    pub fn index(self) -> usize {
        self.0 as usize
    }

    pub fn from_index(index: usize) -> Self {
        Self(index as u32)
    }
}

/// The names of the ids above.
const LABELS: [&str; 7] = [
    "[no stack]",
    "[truncated stack]",
    "[stacks past the memory budget]",
    "[GC threads]",
    "[JIT threads]",
    "[native threads]",
    "[threads that ended]",
];
const UNKNOWN: &str = "[unknown method]";

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Method {
    pub name: String,
    /// The assembly's simple name. Empty for a label.
    pub module: String,
}

impl Method {
    pub fn label(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            module: String::new(),
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Frame {
    caller: StackId,
    address: u64,
    /// Code is freed and its place used again, so an address has a meaning only at a time.
    first_seen: i64,
}

pub(super) struct FrameTree {
    frames: Vec<Frame>,
    callees: FxHashMap<(StackId, u64), StackId>,
    by_event_id: Vec<StackId>,
    charge: Charge,
    pub overflowed: bool,
}

impl FrameTree {
    pub fn new(budget: &Budget) -> Self {
        Self {
            frames: vec![Frame::default(); LABELS.len()],
            callees: FxHashMap::default(),
            by_event_id: Vec::new(),
            charge: budget.charge(),
            overflowed: false,
        }
    }

    #[inline]
    pub fn stack_of(&mut self, event: &Event<'_>) -> StackId {
        match self.by_event_id.get(event.stack_id as usize) {
            Some(&known) if known != StackId::EMPTY => known,
            _ => self.add(event),
        }
    }

    fn add(&mut self, event: &Event<'_>) -> StackId {
        let is_cut = event.stack.len() >= DEEPEST_STACK;
        let mut stack = if is_cut {
            StackId::TRUNCATED
        } else {
            StackId::EMPTY
        };
        for &address in event.stack.iter().rev() {
            if let Some(&callee) = self.callees.get(&(stack, address)) {
                stack = callee;
                continue;
            }
            if self.frames.len() >= i32::MAX as usize || self.charge.grow(FRAME_BYTES).is_err() {
                (stack, self.overflowed) = (StackId::OVERFLOW, true);
                break;
            }
            let added = StackId::from_index(self.frames.len());
            self.frames.push(Frame {
                caller: stack,
                address,
                first_seen: event.timestamp,
            });
            self.callees.insert((stack, address), added);
            stack = added;
        }
        if let id @ 1..CACHED_STACK_IDS = event.stack_id as usize {
            let length = self.by_event_id.len().max(id + 1);
            self.by_event_id.resize(length, StackId::EMPTY);
            self.by_event_id[id] = stack;
        }
        stack
    }

    pub fn sequence_point(&mut self) {
        self.by_event_id.clear();
    }

    pub fn leaf_address(&self, stack: StackId) -> u64 {
        self.frames[stack.index()].address
    }

    pub fn leaf_name<'a>(&self, stack: StackId, symbols: &'a Symbols) -> Option<&'a str> {
        let frame = &self.frames[stack.index()];
        Some(symbols.find(frame.address, frame.first_seen)?.0)
    }

    pub fn resolve(self, symbols: &Symbols) -> Frames {
        let mut methods: Vec<Method> = LABELS.map(Method::label).into();
        let mut indices = FxHashMap::default();
        let resolve = |(index, frame): (usize, &Frame)| {
            if index < LABELS.len() {
                return (StackId::EMPTY, index as u32);
            }
            let found = symbols.find(frame.address, frame.first_seen);
            let (name, module) = found.unwrap_or((UNKNOWN, ""));
            let method = *indices.entry((name, module)).or_insert_with(|| {
                let (name, module) = (name.to_owned(), module.to_owned());
                methods.push(Method { name, module });
                methods.len() as u32 - 1
            });
            (frame.caller, method)
        };
        let frames = self.frames.iter().enumerate().map(resolve).collect();
        Frames {
            frames,
            methods,
            _charge: self.charge,
        }
    }
}

/// The tree, with its addresses named.
pub(crate) struct Frames {
    /// Each frame's caller and method.
    frames: Vec<(StackId, u32)>,
    pub methods: Vec<Method>,
    _charge: Charge,
}

impl Frames {
    /// Indices into `methods`, from the leaf to the root.
    pub fn path(&self, stack: StackId) -> impl Iterator<Item = u32> {
        let caller = |stack: &StackId| {
            Some(self.frames[stack.index()].0).filter(|&caller| caller != StackId::EMPTY)
        };
        std::iter::successors(Some(stack), caller).map(|stack| self.frames[stack.index()].1)
    }

    pub fn leaf(&self, stack: StackId) -> &Method {
        &self.methods[self.frames[stack.index()].1 as usize]
    }

    pub fn leaf_is_unknown(&self, stack: StackId) -> bool {
        self.leaf(stack).name == UNKNOWN
    }
}
