//! Turns a runtime's "unspecified failure" into its cause and a fix.

use std::path::Path;

use crate::{
    error::{Error, ErrorKind, Result},
    image::{Install, RUNTIME_LIBRARY},
    ipc::{Endpoint, Obstacle},
    os::process::files,
};

/// `words` are createdump's, where the runtime passed them on.
pub(super) fn explain(endpoint: &Endpoint, folder: &Path, words: &str) -> Error {
    let lines = words.lines().map(str::trim).filter(|line| !line.is_empty());
    let said = match lines.collect::<Vec<_>>().join(" ") {
        words if words.is_empty() => "It gave no reason, but may have printed one".to_owned(),
        words => format!("It said: {}", words.trim_end_matches('.')),
    };
    let (kind, advice) = advice(words, folder);
    let message = format!("The runtime of {endpoint} could not write the dump. {said}. {advice}");
    Error::new(kind, message)
}

fn advice(words: &str, folder: &Path) -> (ErrorKind, String) {
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| words.contains(phrase));
    let folder = folder.display();
    let write = format!("The process writes the file itself: check that it may write to {folder}");
    let trace = "its container allows ptrace (the SYS_PTRACE capability)";
    if says(&["launching createdump"]) {
        let advice = "Check that createdump is in the runtime's folder, and run chmod +x on it. \
                      If the diagnostics port is now gone, restart the process.";
        (ErrorKind::PermissionDenied, advice.to_owned())
    } else if says(&["No space left", "quota exceeded"]) {
        let advice = format!("Free some space in {folder}, or choose another folder.");
        (ErrorKind::Io, advice)
    } else if says(&["output file"]) {
        let kind = match says(&["Permission denied", "Read-only"]) {
            true => ErrorKind::PermissionDenied,
            false => ErrorKind::Io,
        };
        (kind, format!("{write}."))
    } else if says(&["ptrace"]) {
        let advice = format!("Check that no debugger is attached, and that {trace}.");
        (ErrorKind::PermissionDenied, advice)
    } else {
        (
            ErrorKind::Io,
            format!("{write}, that its createdump is executable, and that {trace}."),
        )
    }
}

/// Packaging often loses createdump, or its mode. This is looked at first, since a runtime that
/// fails to launch it loses its diagnostics port (.NET 10) or leaves a fork running (.NET 6).
///
/// `None` where the runtime's folder cannot be seen.
pub(in crate::capture) fn check_createdump(pid: u32) -> Option<Result<(), Obstacle>> {
    let folder = Install::of_process(pid)?.folder;
    files::reach(pid, &folder.join(RUNTIME_LIBRARY))?;
    let tool = folder.join("createdump");
    let (kind, fault, remedy) = match files::metadata(pid, &tool) {
        None => (
            ErrorKind::Unsupported,
            "it is missing",
            "Copy it from the same version of the runtime.",
        ),
        #[cfg(unix)]
        Some(found) if std::os::unix::fs::MetadataExt::mode(&found) & 0o111 == 0 => (
            ErrorKind::PermissionDenied,
            "Permission denied, as it is not executable",
            "Run chmod +x on it.",
        ),
        Some(_) => return Some(Ok(())),
    };
    let tool = tool.display();
    let problem = format!("Process {pid} cannot launch {tool}, which writes its dumps: {fault}.");
    Some(Err(Obstacle::new(kind, problem, remedy)))
}
