//! One tool call at work, on a thread of its own: its jobs and its files.

use std::{
    cell::RefCell,
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU32, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

use memory_introspect::ErrorKind;
use serde_json::{Value, json};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};

use super::{
    Mcp,
    cache::{Cache, FileVersion, Form},
};
use crate::{
    failure::{Failure, Outcome},
    jobs::{self, Finished, POLL_INTERVAL},
    output_path,
    replies::{Cached, Graph, Warning},
};

const CALLS_AT_ONCE: u32 = 4;
/// An estimate for a helper process, or for the tables of a summary or a trace.
const SMALL_FORM_BYTES: u64 = 32 << 20;

/// What lasts from call to call.
pub struct Shared {
    flags: Mcp,
    folder: PathBuf,
    cache: Cache<Finished>,
    turns: Arc<Semaphore>,
    captures: AtomicU32,
    is_closing: AtomicBool,
}

impl Shared {
    pub fn new(flags: Mcp, folder: PathBuf) -> Self {
        Self {
            cache: Cache::new(u64::from(flags.cache_mb) << 20),
            flags,
            folder,
            turns: Arc::new(Semaphore::new(CALLS_AT_ONCE as usize)),
            captures: AtomicU32::new(1),
            is_closing: AtomicBool::new(false),
        }
    }

    pub async fn turn(&self) -> Option<OwnedSemaphorePermit> {
        self.turns.clone().acquire_owned().await.ok()
    }

    /// Cancels the calls and waits for them, so that no session outlives the server.
    pub async fn close(&self) {
        self.is_closing.store(true, Ordering::SeqCst);
        let _all = self.turns.acquire_many(CALLS_AT_ONCE).await;
        self.turns.close();
        self.cache.forget(|_| true);
    }
}

pub struct Call<'a> {
    shared: &'a Shared,
    is_cancelled: &'a dyn Fn() -> bool,
    progress: watch::Sender<String>,
    warnings: RefCell<Vec<Warning>>,
}

pub fn cancelled() -> Failure {
    Failure::new(ErrorKind::Cancelled, "The call was cancelled.")
}

impl<'a> Call<'a> {
    pub fn new(
        shared: &'a Shared,
        is_cancelled: &'a dyn Fn() -> bool,
        progress: watch::Sender<String>,
    ) -> Self {
        Self {
            shared,
            is_cancelled,
            progress,
            warnings: RefCell::default(),
        }
    }

    pub fn into_warnings(self) -> Vec<Warning> {
        self.warnings.into_inner()
    }

    fn should_stop(&self) -> bool {
        (self.is_cancelled)() || self.shared.is_closing.load(Ordering::SeqCst)
    }

    pub fn run(&self, request: Value, inputs: &[&Finished]) -> Outcome<Finished> {
        if self.should_stop() {
            return Err(cancelled());
        }
        jobs::run(&request, inputs, |poll| {
            if !poll.is_last {
                self.progress.send_replace(poll.report.progress.line());
            }
            let mut known = self.warnings.borrow_mut();
            // Those of a job that fails are about a result that there is not.
            for warning in poll
                .report
                .warnings
                .iter()
                .filter(|_| !poll.report.result.is_null())
            {
                if !known.contains(warning) {
                    known.push(warning.clone());
                }
            }
            Ok(!self.should_stop())
        })
    }

    pub fn wait(&self, time: Duration) -> Outcome {
        let started = Instant::now();
        while let Some(left) = time.checked_sub(started.elapsed()) {
            if self.should_stop() {
                return Err(cancelled());
            }
            (self.progress).send_replace(format!("waiting, {} s left", left.as_secs()));
            thread::sleep(POLL_INTERVAL);
        }
        Ok(())
    }

    /// A new file in the output folder. A tool's caller never chooses where it writes.
    pub fn new_file(&self, pid: u32, extension: &str) -> Outcome<String> {
        loop {
            let number = self.shared.captures.fetch_add(1, Ordering::SeqCst);
            let name = format!("{}_{pid}_{number}.{extension}", output_path::timestamp());
            let path = self.shared.folder.join(name);
            if !path.exists() {
                output_path::check_writable(&path)?;
                return output_path::as_text(&path).map(str::to_owned);
            }
        }
    }

    pub fn require_right_to_values(&self) -> Outcome {
        if !self.shared.flags.allow_dump {
            return Err(Failure::new(
                ErrorKind::PermissionDenied,
                "This server may not dump a live process. Ask the user to start it with \
                 `dotnet-introspect mcp --allow-dump`, or use a dump that exists.",
            ));
        }
        Ok(())
    }

    pub fn write_dump(&self, pid: u32) -> Outcome<Finished> {
        self.require_right_to_values()?;
        let path = self.new_file(pid, "dmp")?;
        let request = json!({ "request": "collectDump", "pid": pid, "type": "heap", "path": path });
        self.run(request, &[])
    }

    fn read(&self, request: &str, path: &str) -> Outcome<Finished> {
        let folder = &self.shared.flags.runtime_dir;
        let request = json!({ "request": request, "path": path, "runtimeDir": folder });
        self.run(request, &[])
    }

    /// With all that analyses keep beside it, so that its size is known.
    pub fn graph(&self, path: &str) -> Outcome<Arc<Finished>> {
        self.shared.cache.get_or_load(path, Form::Graph, || {
            let graph = self.read("loadGraph", path)?;
            let sizes = self.run(json!({ "request": "retainedSizes" }), &[&graph])?;
            let bytes = graph.read::<Graph>()?.native_bytes + sizes.read::<Cached>()?.cached_bytes;
            Ok((graph, bytes))
        })
    }

    /// What a comparison needs of an earlier capture.
    pub fn summary(&self, path: &str) -> Outcome<Arc<Finished>> {
        let cache = &self.shared.cache;
        cache.get_or_load(path, Form::Summary, || {
            let graph = match cache.get(&FileVersion::of(path)?, Form::Graph) {
                Some(graph) => graph,
                None => Arc::new(self.read("loadGraph", path)?),
            };
            let summary = self.run(json!({ "request": "summarizeGraph" }), &[&graph])?;
            Ok((summary, SMALL_FORM_BYTES))
        })
    }

    pub fn trace(&self, path: &str) -> Outcome<Arc<Finished>> {
        self.shared.cache.get_or_load(path, Form::Trace, || {
            let trace = self.run(json!({ "request": "loadTrace", "path": path }), &[])?;
            Ok((trace, SMALL_FORM_BYTES))
        })
    }

    pub fn open_dump(&self, path: &str) -> Outcome<Finished> {
        self.read("openDump", path)
    }

    /// Runs `request` on the dump at `path`.
    pub fn in_dump(&self, path: &str, request: Value) -> Outcome<Finished> {
        let load = || Ok((self.open_dump(path)?, SMALL_FORM_BYTES));
        let dump = self.shared.cache.get_or_load(path, Form::Dump, load)?;
        self.run(request, &[&dump]).inspect_err(|failure| {
            // Its helper process may have ended.
            if failure.kind != ErrorKind::InvalidArgument {
                self.shared.cache.forget(|held| Arc::ptr_eq(held, &dump));
            }
        })
    }
}
