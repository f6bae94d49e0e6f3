//! What some tests need and a machine may lack.
//!
//! A Rust test cannot say at run time that it was skipped. So such a test has its need in its name,
//! `cargo xtask test` leaves it out where that is not met, and it fails if it is run all the same.

use std::env;
use std::path::PathBuf;
use std::process::Command;

use crate::{install, root, toolchain::on_path};

const DATA_VARIABLE: &str = "MEMORY_INTROSPECT_TEST_DATA";

/// Something that a test needs.
pub struct Need {
    /// The test's name has `needs_` and this.
    pub name: &'static str,
    /// How to meet it.
    pub remedy: &'static str,
    find: fn() -> Option<PathBuf>,
}

/// Chromium or Chrome.
pub const BROWSER: Need = Need {
    name: "browser",
    remedy: "install Chromium",
    find: || {
        ["chromium", "google-chrome", "chromium-browser"]
            .into_iter()
            .find_map(on_path)
    },
};
/// The program.
pub const VALGRIND: Need = Need {
    name: "valgrind",
    remedy: "install Valgrind",
    find: || on_path("valgrind"),
};
/// `npm`, with Node.js.
pub const NODE: Need = Need {
    name: "node",
    remedy: "install Node.js and npm",
    find: || on_path("node").and(on_path("npm")),
};
/// The program.
pub const GO: Need = Need {
    name: "go",
    remedy: "install Go",
    find: || on_path("go"),
};
/// A program that installs from conda-forge.
pub const CONDA: Need = Need {
    name: "conda",
    remedy: "install micromamba",
    find: install::conda,
};
/// The rights to make namespaces and mounts, and to change users. It finds `unshare`.
pub const ROOT: Need = Need {
    name: "root",
    remedy: "run as a root that may make namespaces",
    find: || {
        let flags =
            "--pid --net --mount --mount-proc --fork setpriv --reuid 1 --bounding-set -all true";
        let trial = Command::new("unshare").args(flags.split(' ')).output();
        on_path("unshare").filter(|_| trial.is_ok_and(|it| it.status.success()))
    },
};
/// As server GC does. It finds no file.
pub const TWO_CORES: Need = Need {
    name: "two_cores",
    remedy: "use a larger machine",
    find: || (std::thread::available_parallelism().ok()?.get() > 1).then(PathBuf::new),
};
/// The folder of other people's files and of large heaps, which is kept outside the checkout.
pub const SHARED_DATA: Need = Need {
    name: "shared_data",
    remedy: "set MEMORY_INTROSPECT_TEST_DATA",
    find: || {
        let folder =
            env::var_os(DATA_VARIABLE).map_or_else(|| root().join("../shared/data"), PathBuf::from);
        folder.is_dir().then_some(folder)
    },
};

/// Every need.
pub const ALL: [Need; 8] = [
    BROWSER,
    VALGRIND,
    NODE,
    GO,
    CONDA,
    ROOT,
    TWO_CORES,
    SHARED_DATA,
];

impl Need {
    /// Whether this machine has it.
    pub fn is_met(&self) -> bool {
        (self.find)().is_some()
    }

    /// What the names of its tests hold.
    pub fn mark(&self) -> String {
        format!("needs_{}", self.name)
    }

    /// The program or folder, for the calling test.
    #[track_caller]
    pub fn require(&self) -> PathBuf {
        let (thread, mark) = (std::thread::current(), self.mark());
        let test = thread.name().unwrap_or_default();
        assert!(test.contains(&mark), "add {mark} to the name of {test}");
        let remedy = self.remedy;
        (self.find)()
            .unwrap_or_else(|| panic!("{remedy}, or let `cargo xtask test` skip this test"))
    }
}
