//! Commands in namespaces of their own.

use std::{os::unix::fs::MetadataExt, path::Path, process::Command};

pub const CONTAINER: &str = "--pid --net --mount --mount-proc --fork --kill-child";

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

/// `inner` as user 1000 of `group`, with no capabilities, under `unshare` with `flags`. It can reach
/// .NET and our builds, though they be in root's home.
pub fn as_user(flags: &str, group: u32, inner: &Command) -> Command {
    let mut user = Command::new("setpriv");
    user.args([
        "--reuid=1000",
        &format!("--regid={group}"),
        "--clear-groups",
    ]);
    user.arg("--pdeathsig=KILL").arg(inner.get_program());
    let needed = [harness::dotnet_root(), &harness::target_dir()];
    let is_closed = |it: &&Path| it.metadata().unwrap().mode() & 1 == 0;
    let mut closed = Vec::from_iter(
        needed
            .iter()
            .filter_map(|it| it.ancestors().filter(is_closed).last()),
    );
    closed.dedup();
    let cover = (3..closed.len() + 3).map(|it| format!(r#"mount -t tmpfs tmpfs "${it}" && "#));
    let script = format!(
        r#"exec 3<"$1" 4<"$2" && {}mkdir -p "$1" "$2" && mount -c --bind /proc/self/fd/3 "$1" &&
           mount -c --bind /proc/self/fd/4 "$2" && exec 3<&- 4<&- && cd /"#,
        cover.collect::<String>()
    );
    unshared(
        flags,
        &wrap(user, inner),
        &script,
        &[&needed[..], &closed].concat(),
    )
}
