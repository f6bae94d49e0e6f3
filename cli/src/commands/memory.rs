//! `memory`

use clap::Args;
use serde_json::json;

use crate::{console::Console, failure::Outcome, target::Target};

#[derive(Args)]
pub struct Memory {
    #[command(flatten)]
    target: Target,
}

impl Memory {
    pub fn run(self, console: &Console) -> Outcome {
        let request = self.target.aim(json!({ "request": "measureMemory" }))?;
        console.show(console.run(&request, &[])?)
    }
}
