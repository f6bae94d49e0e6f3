//! Leads a survey: tells the copy where its heap and its roots are, and reads back the sketch.

mod sketch;
mod surveyor;

use agent::survey::{Ask, MARK_BYTES, MOST_ROWS, Node, Row, Step};
use rustc_hash::FxHashMap;

use self::sketch::{Labels, Sketch};
pub(crate) use self::surveyor::Surveyor;
use super::{
    Runtime, Walker,
    finalizable::Dead,
    graph::{loader_of, require_sound},
    roots::{self, Found},
    stacks, visit_handles,
};
use crate::{
    column::Column,
    context::{Context, Phase},
    dac::model::{Generation, Handle, Segment},
    error::{Error, ErrorKind, Result, Warning, WarningKind},
    heap::{Graph, Located, RootKind},
    image::Window,
    work::Work,
};

struct Survey<'a> {
    runtime: &'a Runtime,
    surveyor: &'a Surveyor<'a>,
    work: Work<'a>,
    /// For each segment.
    first_bits: Vec<u64>,
    /// Roots that are yet to be sent.
    starts: Vec<Row>,
}

/// `heap_is_read` is called once the copy has given the heap up. Also gives the nodes of the `tracked` objects.
pub(crate) fn survey(
    runtime: &Runtime,
    (surveyor, mut tracked): (&Surveyor<'_>, Located<u64>),
    heap_is_read: impl FnOnce(),
    (work, context): (Work<'_>, &Context),
) -> Result<(Graph, Located<u32>)> {
    require_sound(runtime)?;
    context.enter(Phase::Walking);
    let mut survey = Survey {
        runtime,
        surveyor,
        work,
        first_bits: Vec::new(),
        starts: Vec::new(),
    };
    survey.forget_free_space()?;
    let (mut labels, mut statics) = (Labels::new(work.budget), Column::new(work.budget));
    roots::statics(runtime, work, |address, kind, name| {
        statics.push(labels.root(address, kind, name)?)
    })?;
    let stacks = stacks::read(runtime, work)?;
    survey.begin()?;
    tracked.sort_unstable_by_key(|it| it.1);
    surveyor.ask(Ask::Sampled, tracked.iter().map(|it| [it.1, 0, 0]))?;
    survey.reach_frozen_objects()?;
    // All at once, so that each static's object is met under its name.
    surveyor.ask(Ask::Reach, statics.iter().copied())?;
    survey.spread()?;
    roots::others(runtime, work, |found| match found {
        Found::Root(address, kind) => survey.root(address, kind),
        // A frozen key never dies.
        Found::Dependent(key @ 1.., value) if runtime.segment_of(key).is_none() => {
            survey.root(value, RootKind::DependentHandle)
        }
        Found::Dependent(..) => Ok(()),
    })?;
    survey.spread()?;
    survey.reach_from_stacks(&stacks.pointers)?;
    survey.reach_loaders()?;

    let answer = surveyor.ask(Ask::Spread, [])?;
    let mut marks = Window::new(runtime.memory());
    let dead = Dead::count(runtime, work, |address| {
        let bit = survey.bit_of(address);
        let word = bit.and_then(|bit| marks.u64(answer.marks.wrapping_add(bit / 64 * 8)));
        (bit.zip(word)).is_some_and(|(bit, word)| word >> (bit % 64) & 1 != 0)
    })?;
    let sketch = Sketch::read(runtime, &answer, work)?;
    survey.forget_heap()?;
    heap_is_read();

    context.enter(Phase::Resolving);
    let (mut graph, nodes) = sketch.into_graph(&labels, runtime, work)?;
    graph.origin.unfinalized = dead.named(runtime, work)?;
    graph.origin.warnings.extend(stacks.warning);
    graph.origin.warnings.push(survey_warning());
    let nodes = (tracked.iter().zip(nodes)).filter_map(|(it, node)| Some((it.0, node?)));
    Ok((graph, nodes.collect()))
}

fn survey_warning() -> Warning {
    Warning::new(
        WarningKind::Surveyed,
        "This is a survey. Its totals by type are exact, but an object counts only for the holder \
         that reached it first, so another may hold it too.",
    )
}

fn page_bytes() -> u64 {
    // SAFETY: the call only reads a setting.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as u64 }
}

impl Survey<'_> {
    fn segments(&self) -> &[Segment] {
        &self.runtime.layout.segments
    }

    /// That is where the app makes its next objects.
    fn forget_free_space(&self) -> Result<()> {
        let (segments, page) = (self.segments(), page_bytes());
        let is_collected = |it: &Segment| it.generation != Generation::Frozen;
        let after = |(index, segment): (usize, &Segment)| {
            let end = match segments.get(index + 1) {
                // Regions all lie in one range, which holds nothing else.
                Some(next) if self.runtime.layout.has_regions && is_collected(next) => next.start,
                next => (next.map_or(u64::MAX, |it| it.start)).min(segment.committed_end),
            };
            // An object's header comes before it.
            let (start, end) = (segment.end.div_ceil(page), end.saturating_sub(8) / page);
            (start < end).then(|| [start * page, (end - start) * page, 0])
        };
        let collected = segments.iter().enumerate().filter(|it| is_collected(it.1));
        (self.surveyor.ask(Ask::Forget, collected.filter_map(after))).map(drop)
    }

    fn forget_heap(&self) -> Result<()> {
        let collected = (self.segments().iter()).filter(|it| it.generation != Generation::Frozen);
        let pages = collected.map(|segment| {
            let start = segment.start - segment.start % page_bytes();
            [start, segment.end - start, 0]
        });
        self.surveyor.ask(Ask::Forget, pages).map(drop)
    }

    fn begin(&mut self) -> Result<()> {
        let (runtime, mut bits) = (self.runtime, 0u64);
        for segment in &runtime.layout.segments {
            self.first_bits.push(bits);
            bits = bits.saturating_add((segment.end - segment.start).div_ceil(MARK_BYTES));
        }
        let mut dependent = Column::<[u64; 2]>::new(self.work.budget);
        visit_handles(runtime, self.work.cancel, |handle| {
            match handle.kind == Handle::DEPENDENT && handle.secondary != 0 {
                true => dependent.push([handle.object, handle.secondary]),
                false => Ok(()),
            }
        })?;
        dependent.sort_unstable();
        let counts = [self.segments().len() as u64, dependent.len() as u64, bits];
        self.surveyor.ask(Ask::Begin, [counts])?;
        let segments = self.segments().iter().zip(&self.first_bits);
        let segments = segments.map(|(it, &bit)| [it.start, it.end - it.start, bit]);
        self.surveyor.ask(Ask::Segments, segments)?;
        let pairs = dependent.iter().map(|&[key, value]| [key, value, 0]);
        self.surveyor.ask(Ask::DependentHandles, pairs).map(drop)
    }

    fn bit_of(&self, address: u64) -> Option<u64> {
        let after = self.segments().partition_point(|it| it.start <= address);
        let index = after.checked_sub(1)?;
        let segment = Some(&self.segments()[index]).filter(|it| address < it.end)?;
        Some(self.first_bits[index] + (address - segment.start) / MARK_BYTES)
    }

    fn start(&mut self, row: Row) -> Result<()> {
        self.starts.push(row);
        match self.starts.len() {
            MOST_ROWS => self.spread(),
            _ => Ok(()),
        }
    }

    fn root(&mut self, address: u64, kind: RootKind) -> Result<()> {
        self.start([address, sketch::parent_for(kind), Step::ELEMENT.into()])
    }

    fn spread(&mut self) -> Result<()> {
        self.surveyor.ask(Ask::Reach, self.starts.drain(..))?;
        self.surveyor.ask(Ask::Spread, []).map(drop)
    }

    /// Visits the address and the size of each object, in order.
    fn walk(
        &mut self,
        is_wanted: impl Fn(&Segment) -> bool,
        mut visit: impl FnMut(&mut Self, u64, u64) -> Result<()>,
    ) -> Result<()> {
        let (runtime, cancel) = (self.runtime, self.work.cancel);
        let mut walker = Walker::new(runtime);
        for segment in runtime.layout.segments.iter().filter(|it| is_wanted(it)) {
            walker.walk(segment, cancel, |_, object| {
                match object.method_table == runtime.layout.free_type {
                    true => Ok(()),
                    false => visit(self, object.address, object.size),
                }
            })?;
        }
        if walker.warning().is_some() {
            let message = "Part of its heap could not be read as objects.";
            return Err(Error::new(ErrorKind::Inconsistent, message));
        }
        self.spread()
    }

    /// First, since nothing that refers to them keeps them alive.
    fn reach_frozen_objects(&mut self) -> Result<()> {
        self.walk(
            |segment| segment.generation == Generation::Frozen,
            |survey, address, _| survey.start([address, Node::NONE.into(), Step::FAR.into()]),
        )
    }

    /// A pointer may be to a field or an element, so its object is found by a walk of its segment.
    fn reach_from_stacks(&mut self, highest_first: &[u64]) -> Result<()> {
        let has_pointer = |segment: &Segment| {
            let below = highest_first.partition_point(|&it| it >= segment.end);
            (highest_first.get(below)).is_some_and(|&it| it >= segment.start)
        };
        let mut pointers = highest_first.iter().rev().peekable();
        self.walk(has_pointer, |survey, address, size| {
            let mut is_held = false;
            while let Some(&pointer) = pointers.next_if(|&&it| it < address + size) {
                is_held |= pointer >= address;
            }
            match is_held {
                true => survey.root(address, RootKind::Stack),
                false => Ok(()),
            }
        })
    }

    /// An object of a collectible type keeps that type's loader alive, and so perhaps more such objects.
    fn reach_loaders(&mut self) -> Result<()> {
        let (mut loaders, mut done) = (FxHashMap::default(), Vec::new());
        loop {
            let answer = self.surveyor.ask(Ask::Spread, [])?;
            let nodes = Sketch::nodes(self.runtime, &answer, self.work)?;
            done.resize(nodes.len(), false);
            let mut starts = Vec::new();
            for (index, node) in nodes.iter().map(sketch::node).enumerate() {
                if node.count == 0 || std::mem::replace(&mut done[index], true) {
                    continue;
                }
                let loader = match loaders.get(&node.method_table) {
                    Some(&known) => known,
                    None => loader_of(self.runtime, node.method_table, self.work)?,
                };
                loaders.insert(node.method_table, loader);
                starts.extend((loader != 0).then_some([loader, index as u64, Step::LOADER.into()]));
            }
            if starts.is_empty() {
                return Ok(());
            }
            self.surveyor.ask(Ask::Reach, starts)?;
        }
    }
}
