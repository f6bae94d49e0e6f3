//! Commands in namespaces of their own.

use std::{path::Path, process::Command};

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
