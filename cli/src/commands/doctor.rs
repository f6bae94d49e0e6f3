//! `doctor`

use clap::Args;
use serde_json::json;

use crate::{console::Console, failure::Outcome, replies::Checkup};

#[derive(Args)]
#[group(required = true, multiple = false)]
pub struct Doctor {
    /// The process, by id
    #[arg(short, long, value_name = "PID", value_parser = clap::value_parser!(i32).range(1..))]
    process_id: Option<i32>,
    /// The process, by name
    #[arg(short, long)]
    name: Option<String>,
}

impl Doctor {
    pub fn run(self, console: &Console) -> Outcome {
        let request =
            json!({ "request": "checkProcess", "pid": self.process_id, "processName": self.name });
        let checked = console.run(&request, &[])?;
        if !checked.read::<Checkup>()?.can_capture {
            console.mark_failed();
        }
        console.show(checked)
    }
}
