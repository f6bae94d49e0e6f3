//! The processes that can be reached.

use serde::Serialize;

use super::{
    Report,
    text::{Align, Table},
};
use crate::ipc::ListedProcess;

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
