//! The processes that can be reached, and the checks of one.

use serde::Serialize;

use super::{
    Report,
    text::{Align, Table, printable},
};
use crate::{
    capture::{Checkup, Status},
    ipc::ListedProcess,
};

#[derive(Serialize)]
pub(crate) struct ProcessList {
    pub processes: Vec<ListedProcess>,
}

impl Report for ProcessList {
    fn text(&self) -> String {
        if self.processes.is_empty() {
            return "No .NET process is running that this user can see.\n".to_owned();
        }
        let mut table = Table::new(&[
            ("PID", Align::Right),
            ("Name", Align::Left),
            ("Command line", Align::Left),
        ]);
        for process in &self.processes {
            table.row(&[
                &process.pid.to_string(),
                &process.name,
                &process.command_line,
            ]);
        }
        table.render()
    }
}

impl Report for Checkup {
    fn text(&self) -> String {
        let mut text = String::new();
        for check in &self.checks {
            let status = match check.status {
                Status::Passed => "passed",
                Status::Note => "note",
                Status::Failed => "FAILED",
                Status::Skipped => "skipped",
            };
            let remedy = check.remedy.unwrap_or_default();
            let line = format!(
                "{status:<7}  {:<11}  {} {remedy}",
                check.name, check.message
            );
            text += &printable(line.trim_end());
            text.push('\n');
        }
        let verdict = if self.can_capture { "can" } else { "cannot" };
        text + &format!("\nProcess {} {verdict} be captured.\n", self.pid)
    }
}
