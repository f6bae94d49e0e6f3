//! Asking a runtime to write a dump of its process.

use serde::{Deserialize, Serialize};

use super::{
    Endpoint,
    message::{Command, Opcode},
};
use crate::error::Result;

const UNSPECIFIED_FAILURE: u32 = 0x8000_4005;

/// The numbers are the protocol's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum DumpType {
    #[default]
    Full = 4,
    Heap = 2,
    Mini = 1,
    Triage = 3,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct DumpConfig {
    pub dump_type: DumpType,
    pub logging: bool,
    pub verbose_logging: bool,
    pub crash_report: bool,
}

pub(crate) enum DumpReply {
    /// What the runtime believes. It does not look at the file.
    Written,
    /// With createdump's words, which are empty before .NET 7.
    Failed(String),
}

impl DumpConfig {
    /// Ends when the dump has. The runtime resolves `path` in its own file system.
    pub async fn write(&self, endpoint: &Endpoint, path: &str) -> Result<DumpReply> {
        let pattern = name_pattern(path, cfg!(windows));
        let logging = u32::from(self.logging || self.verbose_logging);
        let flags =
            logging | u32::from(self.verbose_logging) << 1 | u32::from(self.crash_report) << 2;
        let ask = async |opcode, flags| {
            let command = Command::new(opcode).string(&pattern);
            let command = command.u32(self.dump_type as u32).u32(flags);
            endpoint.exchange(&command).await.map(|(reply, _)| reply)
        };
        let mut reply = ask(Opcode::CreateCoreDump3, flags).await?;
        // .NET 6 knows the second form, and older runtimes only the first, which has one flag.
        for (opcode, flags) in [
            (Opcode::CreateCoreDump2, flags),
            (Opcode::CreateCoreDump, logging),
        ] {
            if reply.is_unknown_command() {
                reply = ask(opcode, flags).await?;
            }
        }
        match (reply.is_accepted(), reply.u32()?) {
            (true, 0) => Ok(DumpReply::Written),
            // .NET 6 refuses with the code for success.
            (_, 0 | UNSPECIFIED_FAILURE) => {
                Ok(DumpReply::Failed(reply.string().unwrap_or_default()))
            }
            (_, code) => Err(super::message::refusal("write a dump", code)),
        }
    }
}

/// createdump expands `%`. On Windows the runtime pastes the name into its command line as it is.
fn name_pattern(path: &str, is_for_windows: bool) -> String {
    let quote = if is_for_windows { "\"" } else { "" };
    format!("{quote}{}{quote}", path.replace('%', "%%"))
}

#[cfg(test)]
#[test]
fn a_path_reaches_createdump_as_one_plain_word() {
    assert_eq!(name_pattern(r"C:\My 100%\a", true), r#""C:\My 100%%\a""#);
    assert_eq!(name_pattern("/my 100%/a", false), "/my 100%%/a");
}
