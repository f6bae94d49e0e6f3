//! What the targets in `fuzz/` run. Only `cargo fuzz` builds it: see `docs/limits.md`.
//!
//! Any error but `internal` is a fair answer to bad input. A panic is a finding.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod files;
mod replies;

use std::{
    cell::Cell,
    fs,
    path::{Path, PathBuf},
    sync::{Arc, LazyLock},
};

use serde_json::{Map, Value, json};

pub use self::{
    files::{core, gcdump, nettrace},
    replies::replies,
};
use super::{Output, Request};
use crate::{
    cancel::Cancel,
    context::Context,
    error::{ErrorKind, Result},
};

/// Far below the fuzzer's cap on memory, so that only what is not charged can reach that.
const BUDGET_MB: u64 = 64;

/// A graph and a trace, for the requests that take one.
static STORED: LazyLock<[Arc<Output>; 2]> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored");
    [
        ("loadGraph", "graph-v1-fields.gcdump"),
        ("loadTrace", "cpu-v1.nettrace"),
    ]
    .map(|(request, file)| load(request, &folder.join(file)).expect(file))
});

thread_local! {
    static IS_SCRIPTED: Cell<bool> = const { Cell::new(false) };
}

/// Ends a request where its work would begin, unless this module wrote it.
pub(super) fn stop_unless_scripted() -> Result<()> {
    IS_SCRIPTED.get().then_some(()).ok_or_else(Cancel::error)
}

/// A request's JSON, up to the end of its options. It reaches no process, port or file.
pub fn request(bytes: &[u8]) {
    let Ok(options) = serde_json::from_slice::<Map<String, Value>>(bytes) else {
        return;
    };
    for inputs in [&[], &STORED[..1], &STORED[1..], &STORED[..]] {
        let output = handle(options.clone(), inputs);
        assert!(output.is_none(), "a handler did its work without `begin`");
    }
}

fn handle(options: Map<String, Value>, inputs: &[Arc<Output>]) -> Option<Arc<Output>> {
    let context = Arc::<Context>::default();
    fair(super::run(Request::new(options, inputs, &context))).map(Arc::new)
}

/// Runs one of this module's own requests to its end.
fn run(request: Value, inputs: &[&Arc<Output>]) -> Option<Arc<Output>> {
    let inputs: Vec<_> = inputs.iter().copied().cloned().collect();
    IS_SCRIPTED.set(true);
    let output = handle(serde_json::from_value(request).unwrap(), &inputs);
    IS_SCRIPTED.set(false);
    output
}

fn load(request: &str, path: &Path) -> Option<Arc<Output>> {
    let request = json!({ "request": request, "path": path, "budgetMb": BUDGET_MB });
    run(request, &[])
}

fn fair<T>(result: Result<T>) -> Option<T> {
    let result = result.inspect_err(|error| {
        assert_ne!(error.kind(), ErrorKind::Internal, "{error}");
        // A misspelt script would otherwise fuzz nothing, and say nothing.
        let is_misspelt = ["There is no option", "There is no request", "Option "]
            .iter()
            .any(|start| error.to_string().starts_with(start));
        assert!(!(IS_SCRIPTED.get() && is_misspelt), "{error}");
    });
    result.ok()
}

/// A path in this process's own folder, with nothing at it.
fn scratch(name: &str) -> PathBuf {
    static FOLDER: LazyLock<tempfile::TempDir> = LazyLock::new(|| tempfile::tempdir().unwrap());
    let path = FOLDER.path().join(name);
    let _ = fs::remove_file(&path);
    path
}
