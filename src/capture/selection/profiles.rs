//! Named sets of providers.

use crate::{
    capture::{runtime_provider, sampling_providers},
    error::{Error, Result},
    events::{
        keyword::{EXCEPTION, GC, JIT, LOADER},
        level::{INFORMATIONAL, VERBOSE},
    },
    ipc::Provider,
};

pub(super) const DEFAULT: [&str; 2] = ["cpu-sampling", "dotnet-common"];

/// The mask that dotnet-trace documents for the profile of the same name.
const COMMON_KEYWORDS: u64 = 0x10_0003_801D;
const GC_HANDLE: u64 = 0x2;

pub(crate) struct Profile {
    pub name: &'static str,
    pub description: &'static str,
    pub(super) providers: fn() -> Vec<Provider>,
    pub(super) needs_rundown: bool,
}

pub(crate) const PROFILES: [Profile; 7] = [
    Profile {
        name: "cpu-sampling",
        description: "Stack samples and each thread's CPU time",
        providers: sampling_providers,
        needs_rundown: true,
    },
    Profile {
        name: "dotnet-sampled-thread-time",
        description: "The same as cpu-sampling",
        providers: sampling_providers,
        needs_rundown: true,
    },
    Profile {
        name: "dotnet-common",
        description: "Collections, loading, compilation, exceptions and threads",
        providers: || vec![runtime_provider(COMMON_KEYWORDS, INFORMATIONAL)],
        needs_rundown: true,
    },
    Profile {
        name: "gc-collect",
        description: "Collections alone, at the least cost",
        providers: || {
            let private = Provider {
                name: "Microsoft-Windows-DotNETRuntimePrivate".to_owned(),
                ..runtime_provider(GC, INFORMATIONAL)
            };
            vec![runtime_provider(GC, INFORMATIONAL), private]
        },
        needs_rundown: false,
    },
    Profile {
        name: "allocations",
        description: "Collections and allocation samples",
        providers: || vec![runtime_provider(GC | JIT | LOADER, VERBOSE)],
        needs_rundown: true,
    },
    Profile {
        name: "gc-verbose",
        description: "Collections, allocation samples, GC handles and exceptions",
        providers: || vec![runtime_provider(GC | GC_HANDLE | EXCEPTION, VERBOSE)],
        needs_rundown: true,
    },
    Profile {
        name: "database",
        description: "SqlClient and Entity Framework Core commands, with their text",
        providers: database,
        needs_rundown: true,
    },
];

pub(super) fn named(name: &str) -> Result<&'static Profile> {
    let found = PROFILES
        .iter()
        .find(|it| it.name.eq_ignore_ascii_case(name));
    found.ok_or_else(|| {
        let names = PROFILES.map(|profile| profile.name).join(", ");
        Error::invalid_argument(format!(
            "There is no profile named {name:?}. The profiles are: {names}."
        ))
    })
}

/// Leaves out the connection string, which can hold a password.
fn database() -> Vec<Provider> {
    const FLOW_ACTIVITY_IDS: u64 = 0x80;
    const MESSAGES_AND_EVENTS: u64 = 0x3;
    const SQL: &str = "SqlClientDiagnosticListener";
    const EF: &str = "Microsoft.EntityFrameworkCore";
    const FIELDS: &str = "-ConnectionId;Command.CommandText;Command.CommandType;\
        Command.CommandTimeout;Command.Connection.Database;Command.Connection.DataSource";
    let mut specs = String::new();
    for client in ["System.Data.SqlClient", "Microsoft.Data.SqlClient"] {
        specs += &format!("{SQL}/{client}.WriteCommandBefore@Activity1Start:{FIELDS}\n");
        specs += &format!("{SQL}/{client}.WriteCommandAfter@Activity1Stop:-ConnectionId\n");
    }
    specs += &format!("{EF}/{EF}.Database.Command.CommandExecuting@Activity2Start:{FIELDS}\n");
    specs += &format!("{EF}/{EF}.Database.Command.CommandExecuted@Activity2Stop:-ConnectionId");
    vec![
        Provider {
            name: "System.Threading.Tasks.TplEventSource".to_owned(),
            ..runtime_provider(FLOW_ACTIVITY_IDS, INFORMATIONAL)
        },
        Provider {
            name: "Microsoft-Diagnostics-DiagnosticSource".to_owned(),
            keywords: MESSAGES_AND_EVENTS,
            level: VERBOSE,
            arguments: format!("FilterAndPayloadSpecs=\"{specs}\""),
        },
    ]
}
