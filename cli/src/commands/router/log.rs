//! What the router says on stderr while it runs.

use std::io::{self, Write};

use clap::ValueEnum;

use crate::console::printable;

#[derive(Clone, Copy, PartialEq, PartialOrd, ValueEnum)]
pub enum Level {
    #[value(aliases = ["none", "critical"])]
    Error,
    Warning,
    Info,
    #[value(alias = "trace")]
    Debug,
}

impl Level {
    pub fn warn(self, line: &str) {
        self.write(Self::Warning, &format!("warning: {line}"));
    }

    pub fn info(self, line: &str) {
        self.write(Self::Info, line);
    }

    pub fn debug(self, line: &str) {
        self.write(Self::Debug, line);
    }

    fn write(self, level: Self, line: &str) {
        if level <= self {
            let _ = writeln!(io::stderr(), "{}", printable(line));
        }
    }
}
