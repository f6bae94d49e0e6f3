//! Asking a runtime who it is.

use serde::Serialize;

use super::{
    Endpoint, Guid,
    message::{Command, Opcode},
};
use crate::error::{ErrorKind, Result};

/// What an older runtime does not say is empty.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ProcessInfo {
    /// In the process's own namespace.
    pub pid: u64,
    pub cookie: Guid,
    pub command_line: String,
    pub operating_system: String,
    pub architecture: String,
    /// From .NET 6 on, like the version.
    pub entry_assembly: String,
    pub runtime_version: String,
    /// From .NET 8 on, and only from `describe`.
    pub runtime_identifier: String,
}

/// The forms of the command, newest first, and how many strings each is answered with.
const FORMS: [(Opcode, usize); 3] = [
    (Opcode::ProcessInfo3, 6),
    (Opcode::ProcessInfo2, 5),
    (Opcode::ProcessInfo, 3),
];

impl ProcessInfo {
    /// What a capture needs, which can do without any of it.
    pub async fn ask(endpoint: &Endpoint) -> Result<Self> {
        match Self::ask_in(&FORMS[1..], endpoint).await {
            Err(error) if error.kind() == ErrorKind::Unsupported => Ok(Self::default()),
            answer => answer,
        }
    }

    /// All that the runtime can say.
    pub async fn describe(endpoint: &Endpoint) -> Result<Self> {
        Self::ask_in(&FORMS, endpoint).await
    }

    async fn ask_in(mut forms: &[(Opcode, usize)], endpoint: &Endpoint) -> Result<Self> {
        let (reply, (opcode, strings)) = loop {
            let (reply, _) = endpoint.exchange(&Command::new(forms[0].0)).await?;
            if !reply.is_unknown_command() || forms.len() == 1 {
                break (reply, forms[0]);
            }
            forms = &forms[1..];
        };
        let mut reply = reply.accepted("describe its process")?;
        if opcode == Opcode::ProcessInfo3 {
            let _version = reply.u32()?;
        }
        let mut info = Self {
            pid: reply.u64()?,
            cookie: Guid(reply.array()?),
            ..Self::default()
        };
        let fields = [
            &mut info.command_line,
            &mut info.operating_system,
            &mut info.architecture,
            &mut info.entry_assembly,
            &mut info.runtime_version,
            &mut info.runtime_identifier,
        ];
        for field in fields.into_iter().take(strings) {
            *field = reply.string()?;
        }
        Ok(info)
    }

    /// 0 when the runtime does not say.
    pub fn major_version(&self) -> u32 {
        let major = self.runtime_version.split('.').next();
        major.and_then(|major| major.parse().ok()).unwrap_or(0)
    }

    /// The app joins the command line just before its `Main` runs. False also where that tells
    /// nothing: on Windows, and in a host that runs no `Main`.
    pub fn has_surely_started(&self) -> bool {
        let names_app = [".dll", ".exe"].map(|ending| self.command_line.contains(ending));
        self.operating_system != "Windows" && names_app.contains(&true)
    }
}
