//! Commands in namespaces of their own, where this machine allows them.

use std::{
    io::{self, Write},
    path::Path,
    process::Command,
};

/// `inner`, with the same arguments and environment, at the end of `outer`.
pub fn wrap(mut outer: Command, inner: &Command) -> Command {
    for (name, value) in inner.get_envs() {
        match value {
            Some(value) => outer.env(name, value),
            None => outer.env_remove(name),
        };
    }
    outer.args(inner.get_args());
    outer
}

/// `inner`, under `unshare` with `flags`, after a `script` that has `paths` as its arguments.
pub fn unshared(flags: &str, inner: &Command, script: &str, paths: &[&Path]) -> Command {
    let script = format!(r#"{script} && shift {} && exec "$@""#, paths.len());
    let mut outer = Command::new("unshare");
    outer
        .args(flags.split(' '))
        .args(["sh", "-c", &script, "sh"]);
    outer.args(paths).arg(inner.get_program());
    wrap(outer, inner)
}

pub fn after_mounting(inner: &Command, script: &str, paths: &[&Path]) -> Command {
    unshared("-m", inner, script, paths)
}

/// `inner`, in a mount namespace of its own where `folder` is a tmpfs with `options`.
pub fn over_tmpfs(inner: &Command, folder: &Path, options: &str) -> Command {
    let script = format!(r#"mount -t tmpfs -o {options} tmpfs "$1""#);
    after_mounting(inner, &script, &[folder])
}

pub fn may_mount() -> bool {
    let folder = tempfile::tempdir().unwrap();
    is_allowed(over_tmpfs(&Command::new("true"), folder.path(), "ro"))
}

/// Says that the calling test is skipped, if `trial` fails.
pub fn is_allowed(mut trial: Command) -> bool {
    let allowed = trial.output().is_ok_and(|output| output.status.success());
    if !allowed {
        let test = std::thread::current().name().unwrap().to_owned();
        // Unlike `eprintln!`, this gets past the capture of output.
        let _ = writeln!(io::stderr(), "SKIPPED {test}: {trial:?} is not allowed");
    }
    allowed
}
