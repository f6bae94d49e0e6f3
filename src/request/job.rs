//! A request at work on a thread of its own.

use std::{
    fmt,
    panic::{self, AssertUnwindSafe},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use once_cell::sync::OnceCell;
use parking_lot::Mutex;
use serde::Serialize;
use serde_json::{Map, Value, value::RawValue};

use super::{Output, Request, columns};
use crate::{
    context::{Context, Progress},
    error::{Error, Result, Warning},
};

/// A running request, and afterwards its result. Dropping it cancels it, and does not wait.
///
/// ```
/// use memory_introspect::Job;
///
/// let job = Job::start(r#"{"request": "listProcesses"}"#, &[]);
/// job.wait()?;
/// println!("{}", job.text());
/// # Ok::<(), memory_introspect::Error>(())
/// ```
pub struct Job {
    context: Arc<Context>,
    /// The thread holds it only while it stores the output, so a dropped job frees it at once.
    output: Arc<OnceCell<Arc<Output>>>,
    thread: Mutex<Option<JoinHandle<()>>>,
    /// The thread has only its exit left. A job that was cancelled can answer before that.
    is_done: Arc<AtomicBool>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct JobReport<'a> {
    state: &'static str,
    progress: Progress,
    #[serde(skip_serializing_if = "Option::is_none")]
    pause_ms: Option<f64>,
    warnings: &'a [Warning],
    #[serde(skip_serializing_if = "Option::is_none")]
    result: Option<&'a RawValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'a Error>,
}

impl Job {
    /// Starts the JSON `request`. `inputs` are jobs that have succeeded, such as the graph to save.
    ///
    /// A request that is not valid gives a job that fails with [`crate::ErrorKind::InvalidArgument`].
    pub fn start(request: &str, inputs: &[&Job]) -> Self {
        Self::start_with(request, Map::new(), inputs)
    }

    /// `fixed` holds the options that an export takes as arguments.
    pub(crate) fn start_with(request: &str, fixed: Map<String, Value>, inputs: &[&Job]) -> Self {
        let job = Self {
            context: Arc::default(),
            output: Arc::default(),
            thread: Mutex::default(),
            is_done: Arc::default(),
        };
        if let Err(error) = job.spawn(request, fixed, inputs) {
            job.context.settle(Err(error));
        }
        job
    }

    fn spawn(&self, request: &str, fixed: Map<String, Value>, inputs: &[&Job]) -> Result<()> {
        let mut options: Map<String, Value> = serde_json::from_str(request).map_err(|error| {
            Error::invalid_argument(format!("The request is not a JSON object: {error}."))
        })?;
        for (name, value) in fixed {
            if options.insert(name.clone(), value).is_some() {
                let message = format!("{name} is an argument of this function, not an option.");
                return Err(Error::invalid_argument(message));
            }
        }
        let inputs: Option<Vec<_>> = inputs.iter().map(|job| job.output().cloned()).collect();
        let inputs = inputs.ok_or_else(|| {
            Error::invalid_argument("An input job has not succeeded. Wait for it first.")
        })?;
        let (context, slot) = (self.context.clone(), Arc::downgrade(&self.output));
        let is_done = self.is_done.clone();
        let work = move || {
            let run = || super::run(Request::new(options, &inputs, &context));
            let finished = panic::catch_unwind(AssertUnwindSafe(run)).unwrap_or_else(|panic| {
                let text = panic.downcast_ref::<String>().map(String::as_str);
                let text = text.or_else(|| panic.downcast_ref::<&str>().copied());
                Err(Error::internal(text.unwrap_or("a panic")))
            });
            // The owner may free the inputs, and look for their memory, as soon as it wakes.
            drop(inputs);
            is_done.store(true, Ordering::SeqCst);
            context.settle(finished.map(|output| {
                if let Some(slot) = slot.upgrade() {
                    slot.get_or_init(|| Arc::new(output));
                }
            }));
        };
        let spawned = thread::Builder::new().name("mi-job".to_owned()).spawn(work);
        *self.thread.lock() = Some(spawned.map_err(Error::no_thread)?);
        Ok(())
    }

    /// The thread is gone too, so that the caller may exit or count on its room.
    fn wait_until(&self, deadline: Option<Instant>) -> Option<Result<()>> {
        let verdict = self.context.wait(deadline)?;
        if self.is_done.load(Ordering::SeqCst)
            && let Some(thread) = self.thread.lock().take()
        {
            let _ = thread.join();
        }
        Some(verdict)
    }

    fn output(&self) -> Option<&Arc<Output>> {
        self.context.wait(Some(Instant::now()))?.ok()?;
        self.output.get()
    }

    /// Blocks until the job has ended.
    pub fn wait(&self) -> Result<(), Error> {
        self.wait_until(None).unwrap_or(Ok(()))
    }

    /// Like [`wait`](Self::wait), but `None` if the job still runs after `timeout`.
    pub fn wait_timeout(&self, timeout: Duration) -> Option<Result<(), Error>> {
        self.wait_until(Instant::now().checked_add(timeout))
    }

    /// Asks the job to end soon. It may still succeed.
    pub fn cancel(&self) {
        self.context.cancel.raise();
    }

    /// The job's state, progress and warnings as JSON, with its result or error once it has ended.
    pub fn report(&self) -> String {
        let status = self.context.status();
        let (state, output, error) = match &status.verdict {
            None => ("running", None, None),
            Some(Ok(())) => ("succeeded", self.output.get(), None),
            Some(Err(error)) => ("failed", None, Some(error)),
        };
        let report = JobReport {
            state,
            progress: status.progress,
            pause_ms: status.pause.map(|pause| pause.as_micros() as f64 / 1e3),
            warnings: &status.warnings,
            result: output.map(|output| &*output.json),
            error,
        };
        serde_json::to_string(&report).unwrap_or_default()
    }

    /// The result for a terminal. Empty until the job succeeds, and where it has no such form.
    pub fn text(&self) -> &str {
        self.output().map_or("", |output| &output.text)
    }

    /// Copies a column of the result from byte `offset` on, and returns how many bytes it copied.
    ///
    /// The column `live` can be read while the job runs. Each read frees what lies before `offset`.
    pub fn read(&self, column: &str, offset: u64, buffer: &mut [u8]) -> Result<usize, Error> {
        if column == "live" {
            return self.context.read_live(offset, buffer);
        }
        let copied =
            (self.output()).and_then(|output| columns::read(output, column, offset, buffer));
        copied.ok_or_else(|| Error::invalid_argument(format!("The job has no column {column:?}.")))
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        self.context.abandon();
        self.cancel();
    }
}

impl fmt::Debug for Job {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verdict = self.context.status().verdict;
        formatter.debug_tuple("Job").field(&verdict).finish()
    }
}
