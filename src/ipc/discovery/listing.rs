//! The .NET processes, and the one that has a given name.

use std::{env::consts::EXE_SUFFIX, path::Path};

use serde::Serialize;

use super::{has_runtime, ports};
use crate::{
    error::{Error, ErrorKind, Result},
    os::process,
};

/// Keeps the message readable where a hundred workers share a name.
const MOST_CANDIDATES: usize = 20;
const CANDIDATE_CHARACTERS: usize = 200;

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ListedProcess {
    pub pid: u32,
    pub name: String,
    pub command_line: String,
}

/// The running processes that have a diagnostics port, by id. It connects to none of them.
pub(crate) fn list_processes() -> Vec<ListedProcess> {
    let mut pids = ports::owners();
    pids.sort_unstable();
    pids.dedup();
    pids.into_iter().map(describe).collect()
}

fn describe(pid: u32) -> ListedProcess {
    let arguments = process::arguments(pid).unwrap_or_default();
    ListedProcess {
        pid,
        name: program_name(&arguments),
        command_line: arguments.join(" "),
    }
}

/// The app's name, also where the `dotnet` host runs it.
fn program_name(arguments: &[String]) -> String {
    let file_name = |path: &str| {
        let name = Path::new(path).file_name().unwrap_or_default();
        let name = name.to_string_lossy();
        name.strip_suffix(EXE_SUFFIX).unwrap_or(&name).to_owned()
    };
    let program = file_name(arguments.first().map_or("", String::as_str));
    let app = arguments.iter().find_map(|path| path.strip_suffix(".dll"));
    match app {
        Some(app) if program == "dotnet" => file_name(app),
        _ => program,
    }
}

fn processes_named(name: &str, spell: fn(&str) -> String) -> Vec<ListedProcess> {
    let name = spell(name);
    let is_named = |process: &ListedProcess| {
        let program = spell(process.command_line.split(' ').next().unwrap_or_default());
        !name.is_empty() && (spell(&process.name) == name || Path::new(&program).ends_with(&name))
    };
    let mut matches = list_processes();
    matches.retain(is_named);
    if matches.is_empty() {
        // One without a port is still the one meant, and its error will say what is wrong.
        let named = process::all().into_iter().map(describe).filter(is_named);
        matches.extend(named.filter(|process| has_runtime(process.pid)));
    }
    matches
}

pub(crate) fn only_process_named(name: &str) -> Result<u32> {
    let mut matches = processes_named(name, str::to_owned);
    if matches.is_empty() {
        matches = processes_named(name, str::to_lowercase);
    }
    match matches.as_slice() {
        [only] => Ok(only.pid),
        [] => Err(Error::new(
            ErrorKind::ProcessNotFound,
            format!("No .NET process is named {name}. `dotnet-introspect ps` lists them."),
        )),
        several => {
            let count = several.len();
            let mut message =
                format!("{count} .NET processes are named {name}. Choose one by its id:");
            for found in several.iter().take(MOST_CANDIDATES) {
                // The end tells them apart: the start is the same host and app.
                let line = &found.command_line;
                let cut = line.char_indices().rev().nth(CANDIDATE_CHARACTERS);
                let (dots, shown) = cut.map_or(("", &line[..]), |(at, _)| ("...", &line[at..]));
                message += &format!(" {} ({dots}{shown}),", found.pid);
            }
            message.pop();
            message += if count > MOST_CANDIDATES {
                ", and more."
            } else {
                "."
            };
            Err(Error::invalid_argument(message))
        }
    }
}
