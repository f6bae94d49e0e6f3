//! `completions SHELL`.

use clap::{Args, CommandFactory};
use clap_complete::Shell;
use serde_json::json;

use crate::{Cli, console::Console, failure::Outcome};

#[derive(Args)]
#[command(
    after_help = "For bash, add this to ~/.bashrc: source <(dotnet-introspect completions bash)"
)]
pub struct Completions {
    /// The shell to write the script for
    shell: Shell,
}

impl Completions {
    pub fn run(self, console: &Console) -> Outcome {
        let mut script = Vec::new();
        let name = env!("CARGO_BIN_NAME");
        clap_complete::generate(self.shell, &mut Cli::command(), name, &mut script);
        // The generator spells our name's hyphen in two ways for bash, and then no subcommand matches.
        let script = String::from_utf8_lossy(&script)
            .replace("dotnet__subcmd__introspect", "dotnet__introspect");
        console.print(json!({ "script": script }), &script)
    }
}
