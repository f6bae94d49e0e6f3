//! The flags that name a process.

use clap::Args;
use serde_json::{Value, json};

use crate::failure::{Failure, Outcome};

#[derive(Args)]
#[group(multiple = false)]
pub struct Target {
    /// The process, by id
    #[arg(short, long, value_name = "PID", value_parser = clap::value_parser!(i32).range(1..))]
    process_id: Option<i32>,
    /// The process, by name
    #[arg(short, long)]
    name: Option<String>,
    /// The process, by a port: PATH,connect where it listens, or PATH,listen to wait for it. A bare
    /// PATH listens in `trace collect` and `counters`, and connects elsewhere
    #[arg(long, visible_alias = "dport", value_name = "PORT")]
    diagnostic_port: Option<String>,
}

impl Target {
    pub fn is_given(&self) -> bool {
        self.process_id.is_some() || self.name.is_some() || self.diagnostic_port.is_some()
    }

    pub fn port(&self) -> Option<&str> {
        self.diagnostic_port.as_deref()
    }

    /// `request`, aimed at this process.
    pub fn aim(&self, mut request: Value) -> Outcome<Value> {
        if !self.is_given() {
            return Err(Failure::usage(
                "Name the process with -p, -n or --diagnostic-port. `dotnet-introspect ps` lists them.",
            ));
        }
        request["pid"] = json!(self.process_id);
        request["processName"] = json!(self.name);
        request["diagnosticPort"] = json!(self.diagnostic_port);
        Ok(request)
    }

    /// A part for a default file name.
    pub fn label(&self) -> String {
        match (&self.process_id, &self.name) {
            (Some(pid), _) => pid.to_string(),
            (_, Some(name)) => name.replace(|c: char| !c.is_alphanumeric(), "_"),
            _ => "port".to_owned(),
        }
    }
}
