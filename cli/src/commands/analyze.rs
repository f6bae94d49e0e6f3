//! `dump analyze`

use std::{
    io::{self, IsTerminal, Write},
    path::PathBuf,
};

use clap::Args;
use serde_json::{Value, json};

use crate::{
    console::Console,
    failure::{Failure, Outcome},
    figures::grouped,
    heap_source::Budget,
    input_path,
    jobs::Finished,
};

/// Of an answer on a terminal. Tables of totals have their largest rows last.
const FIRST_LINES: usize = 50;
const LAST_LINES: usize = 100;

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

fn without_its_middle(text: &str) -> String {
    let lines = || text.split_inclusive('\n');
    let hidden = lines().count().saturating_sub(FIRST_LINES + LAST_LINES);
    if hidden <= FIRST_LINES {
        return text.to_owned();
    }
    let count = grouped(hidden as u64);
    let gap =
        format!("... {count} lines are left out. End the command with --whole to see them.\n");
    let start = lines().take(FIRST_LINES).chain([&*gap]);
    start.chain(lines().skip(FIRST_LINES + hidden)).collect()
}

impl Analyze {
    pub fn run(self, console: &Console) -> Outcome {
        if input_path::is_standard_input(&self.file) && self.commands.is_empty() {
            return Err(Failure::usage(
                "The dump takes the standard input, so give the commands with -c.",
            ));
        }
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
        let ending = |flag| line.trim_end().strip_suffix(flag);
        let (plain, uncut) = (ending(" --json"), ending(" --whole"));
        let as_json = plain.is_some() || console.is_json();
        let command = plain.or(uncut).unwrap_or(line);
        let request = json!({ "request": "analyzeDump", "command": command, "textOnly": !as_json });
        let finished = self.budget.run(request, &[dump], console)?;
        if as_json || uncut.is_some() || !console.is_read_by_a_person() {
            return console.show_as(finished, as_json);
        }
        console.print(Value::Null, &without_its_middle(finished.job.text()))
    }
}
