//! An open dump or frozen copy: its memory, its heap's layout, and answers from the DAC.

#[cfg(any(test, fuzzing))]
mod stand_in;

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
    image::Image,
    installs,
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
    image: Image,
    /// These two are empty for a copy, whose helper cannot be started again.
    path: PathBuf,
    runtime_dir: PathBuf,
    origin: Origin,
    /// Started again after it has failed.
    helper: Mutex<Option<Helper>>,
    pub layout: Layout,
    types: Mutex<FxHashMap<u64, Option<Arc<TypeInfo>>>>,
}

impl Runtime {
    pub fn open(path: &Path, runtime_dir: Option<&Path>, cancel: &Cancel) -> Result<Self> {
        let open = || {
            let core = CoreFile::open(path)?;
            let install = installs::find(&core, runtime_dir)?;
            let written = path.metadata().and_then(|file| file.modified()).ok();
            let origin = Origin {
                pid: core.pid,
                runtime_version: install.version,
                unix_ms: written.and_then(|time| {
                    Some(time.duration_since(UNIX_EPOCH).ok()?.as_millis() as i64)
                }),
                ..Origin::default()
            };
            let helper = Helper::start(path, &install.folder, cancel)?;
            Ok(Self {
                path: path.to_owned(),
                runtime_dir: install.folder,
                ..Self::new(Image::Dump(core), helper, origin, cancel)?
            })
        };
        open().map_err(|error: Error| error.in_file(path))
    }

    #[cfg(linux_x64)]
    pub fn of_copy(
        memory: std::fs::File,
        helper: Helper,
        origin: Origin,
        cancel: &Cancel,
    ) -> Result<Self> {
        Self::new(Image::Copy(memory), helper, origin, cancel)
    }

    fn new(image: Image, helper: Helper, origin: Origin, cancel: &Cancel) -> Result<Self> {
        let mut runtime = Self {
            image,
            path: PathBuf::new(),
            runtime_dir: PathBuf::new(),
            origin,
            helper: Mutex::new(Some(helper)),
            layout: Layout::default(),
            types: Mutex::default(),
        };
        runtime.layout = runtime.ask(&Query::Layout, cancel)?;
        if runtime.layout.is_inside_gc {
            let message = "The dump was taken inside a garbage collection, while objects were \
                moving. Figures from its heap may be incomplete or wrong: capture it again.";
            (runtime.origin.warnings).push(Warning::new("insideGc", message));
        }
        Ok(runtime)
    }

    pub fn memory(&self) -> &dyn Memory {
        &self.image
    }

    pub fn written_bytes(&self) -> Option<u64> {
        match &self.image {
            Image::Dump(core) => Some(core.written_bytes()),
            #[cfg(linux_x64)]
            Image::Copy(_) => None,
        }
    }

    /// A copy can be taken again, so no fault in one is put up with.
    pub fn is_copy(&self) -> bool {
        self.image.is_copy()
    }

    /// As `memory`, and from the mapped files where the dump leaves them out.
    pub fn read_image(&self, address: u64, buffer: &mut [u8]) -> usize {
        self.image
            .read_with_files(address, buffer, &self.runtime_dir)
    }

    pub fn ask<T: DeserializeOwned>(&self, query: &Query, cancel: &Cancel) -> Result<T> {
        #[cfg(any(test, fuzzing))]
        if let Some(answer) = self.stand_in_answer(query) {
            return serde_json::from_value(answer).map_err(Error::internal);
        }
        let mut slot = self.helper.lock();
        let mut helper = slot
            .take()
            .map_or_else(|| Helper::start(&self.path, &self.runtime_dir, cancel), Ok)?;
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
            .map(|segment| self.image.present(segment.start, segment.end) as f64)
            .sum();
        if present > size * LEAST_HEAP_SHARE {
            return Ok(());
        }
        let message = "The dump holds no heap, as Mini and Triage dumps do not. Capture one with \
            `dotnet-introspect dump collect --type Heap`.";
        Err(Error::new(ErrorKind::NoHeap, message))
    }

    pub fn origin(&self) -> &Origin {
        &self.origin
    }
}
