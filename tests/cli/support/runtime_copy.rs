//! A private install of one runtime, which a test may change.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use harness::FixtureBuilder;
use tempfile::TempDir;

use crate::{dumps::collect::names_in, support::namespaces::wrap};

pub struct RuntimeCopy {
    pub root: TempDir,
    pub framework: PathBuf,
    major: u32,
}

impl RuntimeCopy {
    pub fn new(major: u32) -> Self {
        const FRAMEWORK: &str = "shared/Microsoft.NETCore.App";
        let (root, host) = (tempfile::tempdir().unwrap(), harness::dotnet_path());
        let versions = names_in(&host.with_file_name(FRAMEWORK));
        let prefix = format!("{major}.");
        let version = versions.iter().find(|name| name.starts_with(&prefix));
        let framework = Path::new(FRAMEWORK).join(version.unwrap());
        // Copies, since the host resolves links and would find the originals.
        let mut copy = Command::new("cp");
        copy.current_dir(host.parent().unwrap());
        copy.args(["-RL", "--parents", "dotnet", "host"]);
        harness::run(copy.arg(&framework).arg(root.path()));
        let framework = root.path().join(framework);
        Self {
            root,
            framework,
            major,
        }
    }

    /// Passes it off as another version.
    pub fn renamed(self, major: u32) -> Self {
        let framework = self.framework.with_file_name(format!("{major}.0.0"));
        fs::rename(&self.framework, &framework).unwrap();
        Self {
            framework,
            major,
            ..self
        }
    }

    pub fn command(&self, fixture: FixtureBuilder) -> Command {
        let host = Command::new(self.root.path().join("dotnet"));
        wrap(host, &fixture.runtime(self.major).command())
    }
}
