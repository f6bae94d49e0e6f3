//! `dump analyze`

use std::{
    io::{self, IsTerminal, Write},
    path::PathBuf,
};

use clap::Args;
use serde_json::json;

use crate::{
    console::{Console, Finished},
    failure::Outcome,
    heap_source::Budget,
};

#[derive(Args)]
pub struct Analyze {
    /// A Heap or Full dump
    file: PathBuf,
    /// A command to run, in place of the prompt. `help` lists them
    #[arg(short, long = "command", value_name = "COMMAND")]
    commands: Vec<String>,
    #[command(flatten)]
    budget: Budget,
}

fn is_exit(line: &str) -> bool {
    ["exit", "quit", "q"]
        .iter()
        .any(|word| line.trim().eq_ignore_ascii_case(word))
}

impl Analyze {
    pub fn run(self, console: &Console) -> Outcome {
        let dump = self.budget.open_dump(&self.file, console)?;
        if !self.commands.is_empty() {
            let mut lines = self.commands.iter().take_while(|line| !is_exit(line));
            return lines.try_for_each(|line| self.execute(line, &dump, console));
        }
        let is_person = io::stdin().is_terminal();
        let read_line = || {
            if is_person {
                let _ = write!(io::stderr(), "> ");
            }
            io::stdin().lines().next()?.ok()
        };
        for line in std::iter::from_fn(read_line).take_while(|line| !is_exit(line)) {
            console.forget_interrupt();
            match line.trim() {
                "" => {}
                line => match self.execute(line, &dump, console) {
                    // A person tries again, and a script must not carry on as if all were well.
                    Err(failure) if is_person => {
                        console.note(&format!("error: {}", failure.message))
                    }
                    outcome => outcome?,
                },
            }
        }
        Ok(())
    }

    fn execute(&self, line: &str, dump: &Finished, console: &Console) -> Outcome {
        let plain = line.trim_end().strip_suffix(" --json");
        let as_json = plain.is_some() || console.prints_json();
        let request = json!({ "request": "analyzeDump", "command": plain.unwrap_or(line), "textOnly": !as_json });
        let finished = self.budget.run(request, &[dump], console)?;
        console.show_as(finished, as_json)
    }
}
