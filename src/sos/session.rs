//! A dump that is open, and what its commands share.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use once_cell::sync::OnceCell;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::hex;
use crate::{
    budget::Budget,
    clr::{self, Object, Runtime, Walker},
    context::Context,
    dac::{
        model::{Enum, Field, Method, Segment, Thread, TypeInfo},
        protocol::Query,
    },
    error::{Error, Result},
    heap::{Graph, type_name},
    image::Source,
    work::Work,
};

pub(crate) struct Dump {
    pub runtime: Runtime,
    graph: OnceCell<Graph>,
    /// The index of the managed thread that crashed, and its signal.
    pub(super) crash: Option<(usize, &'static str)>,
    /// An index into the runtime's threads.
    pub(super) chosen_thread: AtomicUsize,
    /// By MethodTable, what has been asked for so far.
    pub(super) fields: Mutex<FxHashMap<u64, Arc<[Field]>>>,
    pub(super) enums: Mutex<FxHashMap<u64, Enum>>,
}

impl Dump {
    pub fn new(runtime: Runtime) -> Self {
        let crash = match &runtime.image.source {
            Source::Dump(core) => core.crash,
            Source::Copy(_) => None,
        };
        let mut threads = runtime.layout.threads.iter();
        let crash =
            crash.and_then(|(id, signal)| Some((threads.position(|it| it.os_id == id)?, signal)));
        Self {
            runtime,
            graph: OnceCell::new(),
            crash,
            chosen_thread: AtomicUsize::new(crash.map_or(0, |it| it.0)),
            fields: Mutex::default(),
            enums: Mutex::default(),
        }
    }
}

/// One command's view of a dump.
pub(crate) struct Session<'a> {
    pub dump: &'a Dump,
    pub budget: &'a Budget,
    pub context: &'a Context,
    /// A list of millions is made in only the form that is wanted.
    pub wants_json: bool,
    /// In place of the dump's chosen thread, for callers that share a dump.
    pub thread: Option<usize>,
}

impl<'a> Session<'a> {
    pub(super) fn runtime(&self) -> &'a Runtime {
        &self.dump.runtime
    }

    pub(super) fn chosen_thread(&self) -> usize {
        (self.thread).unwrap_or_else(|| self.dump.chosen_thread.load(Ordering::Relaxed))
    }

    pub fn on_thread(&self, thread: Option<usize>) -> Result<Self> {
        thread.map(|index| self.thread_at(index)).transpose()?;
        Ok(Self { thread, ..*self })
    }

    pub(super) fn thread_at(&self, index: usize) -> Result<&'a Thread> {
        self.runtime().layout.threads.get(index).ok_or_else(|| {
            Error::invalid_argument(format!(
                "There is no thread {index}. `clrthreads` lists them under DBG."
            ))
        })
    }

    pub(super) fn work(&self) -> Work<'a> {
        Work {
            budget: self.budget,
            cancel: &self.context.cancel,
        }
    }

    pub(super) fn list<Q: Query>(&self, query: Q) -> Result<Vec<Q::Row>> {
        self.runtime().list(query, self.work())
    }

    /// `None` too for a generated method whose name a Heap dump lacks, as the DAC crashes on that.
    pub(super) fn method(&self, query: impl Query<Row = Method>) -> Result<Option<Method>> {
        let found = self.runtime().try_list(query, self.work())?;
        Ok(found.unwrap_or_default().pop())
    }

    pub(super) fn graph(&self) -> Result<&'a Graph> {
        let graph = self
            .dump
            .graph
            .get_or_try_init(|| clr::live_graph(self.runtime(), self.budget, self.context))?;
        self.context.warn_all(graph.origin.warnings.iter().cloned());
        Ok(graph)
    }

    /// Visits every object of the heap, in address order.
    #[inline]
    pub(super) fn walk(
        &self,
        mut visit: impl FnMut(&mut Walker<'_>, &Segment, Object) -> Result<()>,
    ) -> Result<Walker<'a>> {
        self.runtime().require_heap()?;
        let mut walker = Walker::new(self.runtime());
        for segment in &self.runtime().layout.segments {
            walker.walk(segment, &self.context.cancel, |walker, object| {
                visit(walker, segment, object)
            })?;
        }
        self.context.warn_all(walker.warning());
        Ok(walker)
    }

    /// Only a walk can tell the start of an object from bytes that look like one.
    pub(super) fn object_at(&self, address: u64) -> Result<Object> {
        let runtime = self.runtime();
        runtime.require_heap()?;
        let (mut walker, mut around) = (Walker::new(runtime), None);
        if let Some(segment) = runtime.segment_of(address) {
            walker.walk(segment, &self.context.cancel, |_, object| {
                if (object.address..object.address + object.size).contains(&address) {
                    around = Some(object);
                }
                Ok(())
            })?;
        }
        let problem = match around.filter(|object| object.method_table != runtime.layout.free_type)
        {
            Some(object) if object.address == address => return Ok(object),
            Some(object) => format!(
                "it is inside the {} at {}",
                self.name(object.method_table)?,
                hex(object.address)
            ),
            None if runtime.segment_of(address).is_some() => "it is in free space".to_owned(),
            None => "it is outside the GC heap".to_owned(),
        };
        Err(Error::invalid_argument(format!(
            "{} is not an object: {problem}. `dumpheap -type NAME` lists addresses.",
            hex(address)
        )))
    }

    pub(super) fn type_info(&self, method_table: u64) -> Result<Arc<TypeInfo>> {
        let found = self
            .runtime()
            .types(&[method_table], self.work())?
            .pop()
            .flatten();
        found.ok_or_else(|| {
            Error::invalid_argument(format!(
                "{} is not a MethodTable. `dumpheap -stat` lists them.",
                hex(method_table)
            ))
        })
    }

    pub(super) fn names(&self, method_tables: &[u64]) -> Result<Vec<String>> {
        let types = self.runtime().types(method_tables, self.work())?;
        let name = |(&method_table, info): (&u64, Option<Arc<TypeInfo>>)| match info {
            _ if method_table == self.runtime().layout.free_type => "Free".to_owned(),
            Some(info) => full_name(&info.name),
            None => type_name::unnamed(method_table),
        };
        Ok(method_tables.iter().zip(types).map(name).collect())
    }

    pub(super) fn name(&self, method_table: u64) -> Result<String> {
        Ok(self.names(&[method_table])?.concat())
    }
}

/// A graph's spelling turns the compiler's `<>c` into `[]c`.
pub(super) fn full_name(name: &str) -> String {
    name.replace("+[]", "+<>")
}
