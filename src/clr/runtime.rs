//! An open dump or frozen copy: its memory, its heap's layout, and answers from the DAC.

#[cfg(any(test, fuzzing))]
mod stand_in;

use std::{path::Path, sync::Arc, time::UNIX_EPOCH};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::probes;
use crate::{
    budget::Charge,
    dac::{
        Answered, Client,
        model::{Generation, Layout, Segment, TypeInfo},
        protocol::{BATCH, HeapLayout, Query, Types},
    },
    error::{Error, ErrorKind, Result, Warning, WarningKind},
    heap::Origin,
    image::{CoreFile, Image, Memory, Source},
    os::InputFile,
    work::Work,
};

/// A Mini dump has a few pages of the heap, for the objects that its threads point to.
const LEAST_HEAP_SHARE: f64 = 0.9;

pub(crate) struct Runtime {
    pub image: Image,
    pub origin: Origin,
    pub layout: Layout,
    dac: Dac,
    types: Mutex<KnownTypes>,
}

#[derive(Default)]
struct KnownTypes {
    by_method_table: FxHashMap<u64, Option<Arc<TypeInfo>>>,
    bytes: u64,
    /// To the budget of the job that last asked.
    charge: Option<Charge>,
}

enum Dac {
    InHelper(Client),
    #[cfg(any(test, fuzzing))]
    StandIn,
}

impl Runtime {
    pub fn open(input: InputFile<'_>, runtime_dir: Option<&Path>, work: Work<'_>) -> Result<Self> {
        let (path, core) = (input.path, CoreFile::open(input)?);
        let open = || {
            let image = Image::of_dump(core, runtime_dir)?;
            let written = path.metadata().and_then(|file| file.modified()).ok();
            let mut origin = Origin {
                unix_ms: written.and_then(|time| {
                    Some(time.duration_since(UNIX_EPOCH).ok()?.as_millis() as i64)
                }),
                ..Origin::default()
            };
            if let Source::Dump(core) = &image.source {
                (origin.pid, origin.runtime_version) = (core.pid, image.runtime.version.clone());
            }
            Self::new(image, Client::default(), origin, work)
        };
        open().map_err(|error: Error| error.in_file(path))
    }

    pub fn new(image: Image, client: Client, origin: Origin, work: Work<'_>) -> Result<Self> {
        let mut runtime = Self {
            image,
            origin,
            layout: Layout::default(),
            dac: Dac::InHelper(client),
            types: Mutex::default(),
        };
        runtime.layout = runtime.list(HeapLayout, work)?.pop().unwrap_or_default();
        if runtime.layout.is_inside_gc {
            let message = "The dump was taken inside a garbage collection, while objects were \
                moving. Figures from its heap may be incomplete or wrong: capture it again.";
            (runtime.origin.warnings).push(Warning::new(WarningKind::InsideGc, message));
        }
        let warning = probes::check(&runtime, work)?;
        runtime.origin.warnings.extend(warning);
        Ok(runtime)
    }

    pub fn memory(&self) -> &dyn Memory {
        &self.image
    }

    /// `visit` must not ask anything itself.
    pub fn try_ask<Q: Query>(
        &self,
        query: Q,
        work: Work<'_>,
        mut visit: impl FnMut(Q::Row) -> Result<()>,
    ) -> Result<Answered> {
        match &self.dac {
            Dac::InHelper(client) => client.ask(&self.image, query, work, &mut visit),
            #[cfg(any(test, fuzzing))]
            Dac::StandIn => match self.stand_in_rows(query)? {
                Some(rows) => rows.into_iter().try_for_each(visit).map(Ok),
                None => Ok(Err(self.image.fault("The stand-in crashed"))),
            },
        }
    }

    pub fn ask<Q: Query>(
        &self,
        query: Q,
        work: Work<'_>,
        visit: impl FnMut(Q::Row) -> Result<()>,
    ) -> Result<()> {
        self.try_ask(query, work, visit)?
    }

    /// For an answer that a limit keeps short. The inner error is as in [`Answered`].
    pub fn try_list<Q: Query>(&self, query: Q, work: Work<'_>) -> Result<Result<Vec<Q::Row>>> {
        let mut rows = Vec::new();
        let answered = self.try_ask(query, work, |row| {
            rows.push(row);
            Ok(())
        })?;
        Ok(answered.map(|()| rows))
    }

    pub fn list<Q: Query>(&self, query: Q, work: Work<'_>) -> Result<Vec<Q::Row>> {
        self.try_list(query, work)?
    }

    /// `None` for what is not a MethodTable.
    pub fn types(
        &self,
        method_tables: &[u64],
        work: Work<'_>,
    ) -> Result<Vec<Option<Arc<TypeInfo>>>> {
        let known = &mut *self.types.lock();
        let is_new = |method_table: &u64| !known.by_method_table.contains_key(method_table);
        let new: Vec<u64> = method_tables.iter().copied().filter(is_new).collect();
        for batch in new.chunks(BATCH) {
            for (&method_table, info) in batch.iter().zip(self.list(Types(batch.to_vec()), work)?) {
                let text = info
                    .as_ref()
                    .map_or(0, |it| it.name.len() + it.module_path.len());
                known.bytes += (2 * size_of::<TypeInfo>() + text) as u64;
                known
                    .by_method_table
                    .insert(method_table, info.map(Arc::new));
            }
            let charge = known.charge.get_or_insert_with(|| work.budget.charge());
            charge.set(work.budget, known.bytes)?;
        }
        let found = |method_table| known.by_method_table.get(method_table).cloned().flatten();
        Ok(method_tables.iter().map(found).collect())
    }

    pub fn segment_of(&self, address: u64) -> Option<&Segment> {
        let segments = &self.layout.segments;
        let before = &segments[..segments.partition_point(|segment| segment.start <= address)];
        before.last().filter(|segment| address < segment.end)
    }

    /// Fails for a dump that holds threads and modules only.
    pub fn require_heap(&self) -> Result<()> {
        let collected = self
            .layout
            .segments
            .iter()
            .filter(|segment| segment.generation != Generation::Frozen);
        let size: f64 = collected
            .clone()
            .map(|segment| (segment.end - segment.start) as f64)
            .sum();
        let present: f64 = collected
            .map(|segment| self.image.present(segment.start, segment.end) as f64)
            .sum();
        if present > size * LEAST_HEAP_SHARE {
            return Ok(());
        }
        let message = "The dump holds no heap, as Mini and Triage dumps do not. Capture one with \
            `dotnet-introspect dump collect --type Heap`.";
        Err(Error::new(ErrorKind::NoHeap, message))
    }
}
