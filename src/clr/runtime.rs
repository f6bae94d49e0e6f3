//! An open dump: its memory, its heap's layout, and answers from the DAC.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::UNIX_EPOCH,
};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use serde::de::DeserializeOwned;

use super::{
    Memory,
    core_file::CoreFile,
    helper::Helper,
    installs::{self, Install},
    model::{Field, Generation, Layout, Query, Segment, TypeInfo},
};
use crate::{
    cancel::Cancel,
    error::{Error, ErrorKind, Result, Warning},
    heap::Origin,
};

/// A Mini dump has a few pages of the heap, for the objects that its threads point to.
const LEAST_HEAP_SHARE: f64 = 0.9;

pub(crate) struct Runtime {
    core: CoreFile,
    path: PathBuf,
    install: Install,
    /// Started again after it has failed.
    helper: Mutex<Option<Helper>>,
    pub layout: Layout,
    types: Mutex<FxHashMap<u64, Option<Arc<TypeInfo>>>>,
}

impl Runtime {
    pub fn open(path: &Path, runtime_dir: Option<&Path>, cancel: &Cancel) -> Result<Self> {
        let open = || {
            let core = CoreFile::open(path)?;
            let mut runtime = Self {
                install: installs::find(&core, runtime_dir)?,
                core,
                path: path.to_owned(),
                helper: Mutex::default(),
                layout: Layout::default(),
                types: Mutex::default(),
            };
            runtime.layout = runtime.ask(&Query::Layout, cancel)?;
            Ok(runtime)
        };
        open().map_err(|error: Error| error.in_file(path))
    }

    pub fn memory(&self) -> &dyn Memory {
        &self.core
    }

    /// As `memory`, and from the mapped files where the dump leaves them out.
    pub fn read_image(&self, address: u64, buffer: &mut [u8]) -> usize {
        match self.core.read_some(address, buffer) {
            0 => self
                .core
                .read_mapped_file(address, buffer, &self.install.folder),
            count => count,
        }
    }

    pub fn ask<T: DeserializeOwned>(&self, query: &Query, cancel: &Cancel) -> Result<T> {
        let mut slot = self.helper.lock();
        let mut helper = slot
            .take()
            .map_or_else(|| Helper::start(&self.path, &self.install.folder), Ok)?;
        let answer = helper.ask(query, cancel)?;
        *slot = Some(helper);
        answer.map_err(Error::malformed)
    }

    /// `None` for what is not a MethodTable.
    pub fn types(
        &self,
        method_tables: &[u64],
        cancel: &Cancel,
    ) -> Result<Vec<Option<Arc<TypeInfo>>>> {
        let mut known = self.types.lock();
        let new: Vec<u64> = method_tables
            .iter()
            .copied()
            .filter(|table| !known.contains_key(table))
            .collect();
        if !new.is_empty() {
            let answers: Vec<Option<TypeInfo>> = self.ask(&Query::Types(new.clone()), cancel)?;
            known.extend(
                new.into_iter()
                    .zip(answers.into_iter().map(|info| info.map(Arc::new))),
            );
        }
        Ok(method_tables
            .iter()
            .map(|table| known.get(table).cloned().flatten())
            .collect())
    }

    pub fn fields(&self, method_tables: Vec<u64>, cancel: &Cancel) -> Result<Vec<Vec<Field>>> {
        self.ask(&Query::Fields(method_tables), cancel)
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
            .map(|segment| self.core.present(segment.start, segment.end) as f64)
            .sum();
        if present > size * LEAST_HEAP_SHARE {
            return Ok(());
        }
        let message = "The dump holds no heap, as Mini and Triage dumps do not. Capture one with \
            `dotnet-introspect dump collect --type Heap`.";
        Err(Error::new(ErrorKind::NoHeap, message))
    }

    pub fn warnings(&self) -> Vec<Warning> {
        let message = "The dump was taken inside a garbage collection, while objects were moving. \
            Figures from its heap may be incomplete or wrong: capture it again.";
        self.layout
            .is_inside_gc
            .then(|| Warning::new("insideGc", message))
            .into_iter()
            .collect()
    }

    pub fn origin(&self) -> Origin {
        let written = self.path.metadata().and_then(|file| file.modified()).ok();
        Origin {
            pid: self.core.pid,
            runtime_version: self.install.version.clone(),
            unix_ms: written
                .and_then(|time| Some(time.duration_since(UNIX_EPOCH).ok()?.as_millis() as i64)),
            warnings: self.warnings(),
            ..Origin::default()
        }
    }
}
