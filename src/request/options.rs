//! A request's options and inputs. Handlers take what they know, and what is left is an error.

use std::{any::Any, path::PathBuf, sync::Arc, time::Duration};

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::output::Output;
use crate::{
    analysis::Heap,
    budget::{Budget, MB},
    context::Context,
    error::{Error, Result},
    heap::Graph,
    ipc::{Port, Startup, Target},
    os::memory,
};

pub(super) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
/// Longer is for ever, and adding this to a clock cannot overflow.
const LONGEST_TIME: Duration = Duration::from_secs(10 * 365 * 24 * 60 * 60);
const DEFAULT_BUFFER_MB: u32 = 1024;

pub(super) struct Request<'a> {
    options: Map<String, Value>,
    known: Vec<&'static str>,
    inputs: &'a [Arc<Output>],
    context: &'a Arc<Context>,
    timeout: Option<Duration>,
    /// What the graphs among the inputs take. `None` with no input.
    held_bytes: Option<u64>,
}

fn missing(name: &str) -> Error {
    Error::invalid_argument(format!("Option {name} is required."))
}

impl<'a> Request<'a> {
    pub fn new(
        options: Map<String, Value>,
        inputs: &'a [Arc<Output>],
        context: &'a Arc<Context>,
    ) -> Self {
        let heaps = inputs.iter().filter_map(|input| input.data::<Heap>());
        Self {
            held_bytes: (!inputs.is_empty()).then(|| heaps.map(Heap::held_bytes).sum()),
            options,
            known: Vec::new(),
            inputs,
            context,
            timeout: None,
        }
    }

    /// `null` counts as absent.
    pub fn optional<T: DeserializeOwned>(&mut self, name: &'static str) -> Result<Option<T>> {
        self.known.push(name);
        let value = self.options.shift_remove(name).unwrap_or_default();
        serde_json::from_value(value)
            .map_err(|error| Error::invalid_argument(format!("Option {name}: {error}.")))
    }

    pub fn required<T: DeserializeOwned>(&mut self, name: &'static str) -> Result<T> {
        self.optional(name)?.ok_or_else(|| missing(name))
    }

    pub fn flag(&mut self, name: &'static str) -> Result<bool> {
        Ok(self.optional(name)?.unwrap_or(false))
    }

    pub fn positive<T>(&mut self, name: &'static str) -> Result<Option<T>>
    where
        T: DeserializeOwned + Default + PartialEq,
    {
        match self.optional(name)? {
            Some(zero) if zero == T::default() => Err(Error::invalid_argument(format!(
                "Option {name} must be more than 0."
            ))),
            value => Ok(value),
        }
    }

    pub fn milliseconds(&mut self, name: &'static str) -> Result<Option<Duration>> {
        let time = self.positive(name)?.map(Duration::from_millis);
        Ok(time.map(|time| time.min(LONGEST_TIME)))
    }

    pub fn optional_path(&mut self, name: &'static str) -> Result<Option<PathBuf>> {
        match self.optional::<PathBuf>(name)? {
            Some(path) if path.as_os_str().is_empty() => {
                Err(Error::invalid_argument(format!("Option {name} is empty.")))
            }
            path => Ok(path),
        }
    }

    pub fn path(&mut self, name: &'static str) -> Result<PathBuf> {
        self.optional_path(name)?.ok_or_else(|| missing(name))
    }

    pub fn target(&mut self) -> Result<Target> {
        let target = self.named_target()?;
        Ok(match self.optional("resumeRuntime")? {
            None => target,
            Some(true) => Target::Starting(target.into(), Startup::Resume),
            Some(false) => Target::Starting(target.into(), Startup::Leave),
        })
    }

    /// `mi_collect_graph` and its like always pass a process id. Beside a port, it only chooses
    /// among the runtimes that connect to it.
    fn named_target(&mut self) -> Result<Target> {
        let pid: Option<i32> = self.optional("pid")?;
        let name = self.optional("processName")?;
        let port = self.optional::<String>("diagnosticPort")?;
        match (port.filter(|port| !port.is_empty()), name, pid) {
            (Some(port), None, _) => {
                let pid = pid.filter(|&pid| pid > 0).map(|pid| pid as u32);
                Port::parse(&port, pid, self.timeout()?, self.context.clone()).map(Target::Port)
            }
            (None, Some(name), None) => Ok(Target::Name(name)),
            (None, None, Some(pid @ 1..)) => Ok(Target::Pid(pid as u32)),
            (None, None, Some(pid)) => Err(Error::invalid_argument(format!(
                "{pid} is not a process id."
            ))),
            _ => Err(Error::invalid_argument(
                "Name the target with one of pid, processName and diagnosticPort.",
            )),
        }
    }

    pub fn timeout(&mut self) -> Result<Duration> {
        let timeout = match self.timeout {
            Some(taken) => taken,
            None => self.milliseconds("timeoutMs")?.unwrap_or(DEFAULT_TIMEOUT),
        };
        Ok(*self.timeout.insert(timeout))
    }

    pub fn buffer_mb(&mut self) -> Result<u32> {
        Ok(self.positive("bufferMb")?.unwrap_or(DEFAULT_BUFFER_MB))
    }

    pub fn budget_bytes(&mut self) -> Result<Option<u64>> {
        let megabytes = self.positive::<u64>("budgetMb")?;
        Ok(megabytes.map(|megabytes| megabytes.saturating_mul(MB)))
    }

    /// For work that involves no other process.
    pub fn budget(&mut self) -> Result<Budget> {
        let mut limit = self.budget_bytes()?;
        if let Some(held) = self.held_bytes
            && self.flag("budgetCoversInputs")?
        {
            limit = limit.map(|limit| limit.saturating_sub(held).max(MB));
        }
        Ok(Budget::new(
            limit.unwrap_or_else(|| memory::default_budget(None)),
        ))
    }

    /// The next input. Its warnings also hold for whatever is made from it.
    pub fn input(&mut self) -> Option<&'a Output> {
        let (first, rest) = self.inputs.split_first()?;
        self.inputs = rest;
        self.context.warn_all(first.warnings.iter().cloned());
        Some(first)
    }

    /// The data of the next input, which must be `kind` of job.
    pub fn input_of<T: Any>(&mut self, kind: &str) -> Result<&'a T> {
        let missing =
            || Error::invalid_argument(format!("The request needs {kind} job as its input."));
        self.input().and_then(Output::data).ok_or_else(missing)
    }

    pub fn has_inputs(&self) -> bool {
        !self.inputs.is_empty()
    }

    pub fn graph(&mut self) -> Result<&'a Graph> {
        Ok(&self.heap()?.graph)
    }

    pub fn heap(&mut self) -> Result<&'a Heap> {
        let heap = self.heap_or_survey()?;
        match heap.graph.origin.is_survey {
            true => Err(super::graph::no_objects()),
            false => Ok(heap),
        }
    }

    pub fn heap_or_survey(&mut self) -> Result<&'a Heap> {
        self.input_of("a graph")
    }

    /// Ends the reading of options. Only this gives a handler the context that it works in.
    pub fn begin(self) -> Result<&'a Context> {
        if let Some(unknown) = self.options.keys().next() {
            return Err(Error::invalid_argument(format!(
                "There is no option named {unknown:?}. This request takes: {}.",
                self.known.join(", ")
            )));
        }
        if !self.inputs.is_empty() {
            return Err(Error::invalid_argument("The request has too many inputs."));
        }
        #[cfg(fuzzing)]
        super::fuzzing::stop_unless_scripted()?;
        Ok(self.context)
    }
}
