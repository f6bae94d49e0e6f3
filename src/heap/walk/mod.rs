//! Picks one whole heap walk out of an event stream.
//!
//! A stream can hold several: each session that starts or stops meanwhile causes another, and a
//! young collection that overlaps the request walks too, dead objects included. One thread writes
//! all of a walk and then the end of its collection, which tells whether it was a full one.

mod assembly;
mod census;
mod pause;
#[cfg(test)]
mod tests;

use std::time::Duration;

use rustc_hash::{FxHashMap, FxHashSet};

pub(crate) use self::census::Census;
use self::{assembly::Assembly, census::Tally, pause::PauseFinder};
use super::{Graph, Located, type_name};
use crate::{
    budget::{Budget, Charge},
    cancel::Cancel,
    error::{Error, ErrorKind, Result},
    events::{
        gc::{GcEvent, OLDEST_GENERATION},
        heap::{Batch, HeapEvent, RootEdge, Type},
        loader::Module,
    },
    nettrace::{Event, Header, Sink},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum WalkState {
    Awaited,
    Arriving,
    Complete,
}

struct Walk {
    thread: u64,
    first_time: i64,
    last_time: i64,
    complete: bool,
    assembly: Assembly,
    /// Takes the objects in place of the graph.
    tally: Option<Tally>,
    tracked: Located<u64>,
}

pub(crate) struct WalkReader {
    budget: Budget,
    max_nodes: u64,
    keeps_graph: bool,
    only_counts: bool,
    header: Option<Header>,
    walk: Option<Walk>,
    /// Threads whose walk began while another thread's was being read.
    passed_over: FxHashSet<u64>,
    batches: u64,
    types: FxHashMap<u64, Type>,
    modules: FxHashMap<u64, String>,
    names_charge: Charge,
    names_failure: Option<Error>,
    pauses: PauseFinder,
    /// In order: the weak handles whose objects are wanted.
    pub tracked_handles: Vec<u64>,
}

impl WalkReader {
    pub fn new(budget: &Budget, max_nodes: Option<u64>) -> Self {
        Self {
            budget: budget.clone(),
            max_nodes: max_nodes.unwrap_or(u64::MAX),
            keeps_graph: true,
            only_counts: false,
            header: None,
            walk: None,
            passed_over: FxHashSet::default(),
            batches: 0,
            types: FxHashMap::default(),
            modules: FxHashMap::default(),
            names_charge: budget.charge(),
            names_failure: None,
            pauses: PauseFinder::default(),
            tracked_handles: Vec::new(),
        }
    }

    /// Frees the graph. From here on the walk is only followed to its end.
    pub fn discard(&mut self) {
        self.keeps_graph = false;
        if let Some(walk) = &mut self.walk {
            walk.assembly.fail(Cancel::error());
        }
    }

    pub fn budget(&self) -> &Budget {
        &self.budget
    }

    pub fn state(&self) -> WalkState {
        match &self.walk {
            None => WalkState::Awaited,
            Some(walk) if walk.complete => WalkState::Complete,
            Some(_) => WalkState::Arriving,
        }
    }

    /// How many parts of a walk have come, usable or not.
    pub fn batches(&self) -> u64 {
        self.batches
    }

    pub fn objects(&self) -> u64 {
        self.walk.as_ref().map_or(0, |walk| walk.assembly.objects)
    }

    pub fn pause(&self) -> Option<Duration> {
        let walk = self.walk.as_ref()?;
        let ticks = self.pauses.around(walk.first_time, walk.last_time);
        Duration::try_from_secs_f64(ticks as f64 / self.header?.ticks_per_second as f64).ok()
    }

    pub fn tracked(&self) -> Located<u64> {
        (self.walk.as_ref()).map_or(Vec::new(), |walk| walk.tracked.clone())
    }

    fn accept(&mut self, heap_event: HeapEvent<'_>, event: &Event<'_>) {
        let thread = event.capture_thread_id;
        self.batches += 1;
        if self.passed_over.contains(&thread) || self.state() == WalkState::Complete {
            return;
        }
        let walk = self.walk.get_or_insert_with(|| Walk {
            thread,
            first_time: event.timestamp,
            last_time: event.timestamp,
            complete: false,
            assembly: Assembly::new(&self.budget, self.max_nodes),
            tally: self.only_counts.then(|| Tally::new(&self.budget)),
            tracked: Vec::new(),
        });
        if walk.thread != thread {
            self.passed_over.insert(thread);
            return;
        }
        if !self.keeps_graph || self.only_counts {
            walk.assembly.fail(Cancel::error());
        }
        walk.last_time = event.timestamp;
        if let Some(tally) = &mut walk.tally {
            tally.add(&heap_event);
        }
        if let (HeapEvent::Roots(batch), handles @ [_, ..]) = (&heap_event, &*self.tracked_handles)
        {
            let is_tracked = |root: &RootEdge| {
                root.kind == RootEdge::KIND_HANDLE && handles.binary_search(&root.id).is_ok()
            };
            let roots = batch.clone().map_while(Result::ok).filter(is_tracked);
            walk.tracked
                .extend(roots.map(|root| (root.id, root.address)));
        }
        walk.assembly.add(heap_event);
    }

    fn end_collection(&mut self, generation: u32, event: &Event<'_>) {
        self.passed_over.remove(&event.capture_thread_id);
        let Some(walk) = &mut self.walk else { return };
        if walk.complete || walk.thread != event.capture_thread_id {
            return;
        }
        if generation < OLDEST_GENERATION || walk.assembly.has_gap || walk.assembly.objects == 0 {
            self.walk = None;
        } else {
            (walk.complete, walk.last_time) = (true, event.timestamp);
        }
    }

    fn learn_types(&mut self, batch: Batch<'_, Type>) -> Result<()> {
        for learnt in batch {
            let learnt = learnt?;
            // The id of an unloaded type can be used again after the walk.
            let is_settled =
                self.state() == WalkState::Complete && self.types.contains_key(&learnt.id);
            if !is_settled && self.afford_name(&learnt.name) {
                self.types.insert(learnt.id, learnt);
            }
        }
        Ok(())
    }

    pub fn learn_module(&mut self, id: u64, path: String) {
        if self.afford_name(&path) {
            self.modules.insert(id, path);
        }
    }

    /// Running out is reported at the end, when the size of the heap is known.
    fn afford_name(&mut self, name: &str) -> bool {
        if self.keeps_graph
            && let Err(error) = self.names_charge.grow_for::<Type>(name.len())
        {
            self.names_failure = Some(error);
            self.discard();
        }
        self.keeps_graph
    }

    /// The caller has checked that the stream lost no events.
    pub fn finish(mut self, cancel: &Cancel) -> Result<Graph> {
        let pause = self.pause();
        let Some(mut walk) = self.walk.take().filter(|walk| walk.complete) else {
            return Err(self.no_walk());
        };
        if let Some(error) = self.names_failure.take() {
            walk.assembly.fail(error);
        }
        let graph = walk.assembly.finish(|id| self.describe(id), cancel)?;
        let mut graph = graph.without_kept_assemblies(cancel)?;
        let origin = &mut graph.origin;
        origin.pause = pause;
        origin
            .warnings
            .extend(type_name::unnamed_warning(&graph.types));
        if let Some(header) = self.header {
            let ticks = walk.first_time.saturating_sub(header.sync_ticks) as f64;
            let elapsed_ms = ticks * 1e3 / header.ticks_per_second as f64;
            origin.unix_ms = Some(header.sync_unix_ms.saturating_add(elapsed_ms as i64));
            origin.pid = header.process_id;
            origin.is_32_bit = header.pointer_size == 4;
        }
        Ok(graph)
    }

    /// A type's name and module.
    fn describe(&self, id: u64) -> (String, String) {
        match self.types.get(&id).filter(|known| !known.name.is_empty()) {
            Some(known) => (
                type_name::from_runtime(&known.name),
                (self.modules.get(&known.module_id).cloned()).unwrap_or_default(),
            ),
            None => (type_name::unnamed(id), String::new()),
        }
    }

    fn no_walk(&self) -> Error {
        if self.batches > 0 {
            let message = "The heap walk was partial, or inside a young collection, and would \
                have given wrong counts. Capture again.";
            return Error::new(ErrorKind::Inconsistent, message);
        }
        let message = "There is no heap walk in the event stream. `dotnet-introspect gcdump \
            collect` captures one.";
        Error::new(ErrorKind::NoHeap, message)
    }
}

impl Sink for WalkReader {
    fn header(&mut self, header: &Header) {
        self.header = Some(*header);
    }

    fn event(&mut self, event: &Event<'_>) -> Result<()> {
        match HeapEvent::parse(event)? {
            Some(HeapEvent::Types(batch)) => self.learn_types(batch)?,
            Some(other) => self.accept(other, event),
            None => {}
        }
        match GcEvent::parse(event)? {
            Some(GcEvent::End { generation }) => self.end_collection(generation, event),
            Some(other) => {
                let is_over = self.state() == WalkState::Complete;
                self.pauses.note(other, event.timestamp, is_over);
            }
            None => {}
        }
        if let Some(module) = Module::parse(event)? {
            self.learn_module(module.id, module.path);
        }
        Ok(())
    }
}
