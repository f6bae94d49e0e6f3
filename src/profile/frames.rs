//! Every call stack of a trace, as a tree: a stack is its leaf frame, which knows its caller.

use rustc_hash::FxHashMap;

use super::{
    Method, labels,
    method::tell_apart,
    symbols::{Position, Symbols},
};
use crate::{
    budget::{Budget, Charge},
    events::loader::Module,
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
    pub const ENDED_THREADS: Self = Self(6);
    pub const UNSAMPLED: Self = Self(7);

    pub fn of_thread(name: &str) -> Self {
        let label = labels::of_thread(name);
        Self::from_index(LABELS.iter().position(|it| *it == label).unwrap_or(0))
    }

    pub fn index(self) -> usize {
        self.0 as usize
    }

    pub fn from_index(index: usize) -> Self {
        Self(index as u32)
    }
}

/// The names of the ids above.
const LABELS: [&str; 8] = [
    labels::NO_STACK,
    labels::TRUNCATED,
    labels::OVERFLOW,
    labels::GC_THREADS,
    labels::JIT_THREADS,
    labels::NATIVE_THREADS,
    labels::ENDED_THREADS,
    labels::UNSAMPLED,
];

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
        let root = match event.stack.len() {
            DEEPEST_STACK.. => StackId::TRUNCATED,
            _ => StackId::EMPTY,
        };
        let stack = self.add_under(root, event.stack, event.timestamp);
        if let id @ 1..CACHED_STACK_IDS = event.stack_id as usize {
            let length = self.by_event_id.len().max(id + 1);
            self.by_event_id.resize(length, StackId::EMPTY);
            self.by_event_id[id] = stack;
        }
        stack
    }

    /// For a stack that is not the runtime's, and so is not cut.
    pub fn add_whole(&mut self, addresses: &[u64], time: i64) -> StackId {
        self.add_under(StackId::EMPTY, addresses, time)
    }

    fn add_under(&mut self, mut stack: StackId, addresses: &[u64], time: i64) -> StackId {
        for &address in addresses.iter().rev() {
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
                first_seen: time,
            });
            self.callees.insert((stack, address), added);
            stack = added;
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
        Some(&symbols.find(frame.address, frame.first_seen)?.code.name)
    }

    pub fn resolve(self, symbols: Symbols) -> Frames {
        let mut methods: Vec<Method> = LABELS.map(Method::label).into();
        let mut class_lengths = vec![0; LABELS.len()];
        let mut indices = FxHashMap::from_iter((LABELS.iter().map(|&it| (it, ""))).zip(0..));
        let resolve = |(index, frame): (usize, &Frame)| {
            let found = symbols.find(frame.address, frame.first_seen);
            let (name, class_bytes, module) = match (LABELS.get(index), found) {
                (Some(label), _) => (*label, 0, ""),
                (_, Some(it)) => (&*it.code.name, it.code.class_bytes, symbols.assembly(it)),
                (_, None) => (labels::UNKNOWN, 0, ""),
            };
            let method = *indices.entry((name, module)).or_insert_with(|| {
                methods.push(Method::new(name, class_bytes, module));
                class_lengths.push(class_bytes);
                methods.len() as u32 - 1
            });
            let addresses = [frame.address, frame.address.saturating_sub(1)];
            Named {
                caller: frame.caller,
                method,
                positions: addresses.map(|address| found?.position(address)),
            }
        };
        let frames = self.frames.iter().enumerate().map(resolve).collect();
        tell_apart(&mut methods, &class_lengths);
        Frames {
            frames,
            methods,
            modules: symbols.modules,
            _charge: self.charge,
        }
    }
}

struct Named {
    caller: StackId,
    method: u32,
    /// Of its address, and of the call before that.
    positions: [Option<Position>; 2],
}

/// The tree, with its addresses named.
pub(crate) struct Frames {
    frames: Vec<Named>,
    pub methods: Vec<Method>,
    pub(super) modules: FxHashMap<u64, Module>,
    _charge: Charge,
}

impl Frames {
    fn outwards(&self, stack: StackId) -> impl Iterator<Item = &Named> {
        let caller = |frame: &&Named| {
            (frame.caller != StackId::EMPTY).then(|| &self.frames[frame.caller.index()])
        };
        std::iter::successors(Some(&self.frames[stack.index()]), caller)
    }

    /// Indices into `methods`, from the leaf to the root.
    pub fn path(&self, stack: StackId) -> impl Iterator<Item = u32> {
        self.outwards(stack).map(|frame| frame.method)
    }

    /// Those methods that have one. Unless it was interrupted, the leaf too is at a return address.
    pub(super) fn positions(
        &self,
        stack: StackId,
        was_interrupted: bool,
    ) -> impl Iterator<Item = (u32, Position)> {
        self.outwards(stack)
            .enumerate()
            .filter_map(move |(depth, frame)| {
                let has_called = depth > 0 || !was_interrupted;
                Some((frame.method, frame.positions[usize::from(has_called)]?))
            })
    }

    pub fn leaf(&self, stack: StackId) -> &Method {
        &self.methods[self.frames[stack.index()].method as usize]
    }

    /// The innermost name that is known, and whether that is the leaf's own.
    pub(super) fn nearest_name(&self, stack: StackId) -> (&str, bool) {
        let names = self.path(stack).map(|it| &*self.methods[it as usize].name);
        let named = names.enumerate().find(|it| it.1 != labels::UNKNOWN);
        named.map_or((labels::UNKNOWN, true), |(depth, name)| (name, depth == 0))
    }
}
