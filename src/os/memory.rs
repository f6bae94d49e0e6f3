//! How much more memory may be taken before the container or the machine runs out.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use super::process;
#[cfg(not(target_os = "linux"))]
use super::system::available_bytes;

/// Names a folder of cgroup files to read in place of the process's own.
const CGROUP_VARIABLE: &str = "MEMORY_INTROSPECT_CGROUP";
/// Assumed where the system does not say what is free.
const ASSUMED_AVAILABLE: u64 = 4 << 30;

/// A cgroup's memory limit, and what counts against it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Container {
    pub limit: u64,
    /// Without the file cache that the kernel drops before it kills.
    pub used: u64,
}

impl Container {
    pub fn headroom(&self) -> u64 {
        self.limit.saturating_sub(self.used)
    }
}

/// Half of what is left to this process and, since it holds the event buffer, to the target.
pub(crate) fn default_budget(target: Option<u32>) -> u64 {
    let processes = [Some(std::process::id()), target].into_iter().flatten();
    let headrooms = processes
        .filter_map(container)
        .map(|found| found.headroom());
    headrooms.fold(available(), u64::min) / 2
}

/// What process `pid` may still take, under its container's limit and on the machine.
pub(crate) fn headroom(pid: u32) -> u64 {
    let limited = container(pid).map_or(u64::MAX, |found| found.headroom());
    limited.min(available())
}

fn available() -> u64 {
    available_bytes().unwrap_or(ASSUMED_AVAILABLE)
}

#[cfg(target_os = "linux")]
fn available_bytes() -> Option<u64> {
    let meminfo = fs::read_to_string("/proc/meminfo").ok()?;
    figure(&meminfo, "MemAvailable:").map(|kb| kb << 10)
}

/// The tightest limit over the process's cgroup and its ancestors.
pub(crate) fn container(pid: u32) -> Option<Container> {
    let folders = match env::var_os(CGROUP_VARIABLE) {
        Some(folder) => vec![PathBuf::from(folder)],
        None => {
            let membership = process::proc_text(pid, "cgroup")?;
            let own = process::proc_text(std::process::id(), "cgroup").unwrap_or_default();
            cgroup_folders(&membership, &own, &|mount| {
                let theirs = process::files::reach(pid, mount)?;
                (theirs != mount).then_some(theirs)
            })
        }
    };
    let limits = folders
        .iter()
        .filter_map(|folder| read_container(folder, pid));
    limits.min_by_key(Container::headroom)
}

/// Inside a container the listed path may not exist, but the mount's root is then the container.
/// That root says nothing of a process in another container, which is read in `their_mount`.
fn cgroup_folders(
    membership: &str,
    own_membership: &str,
    their_mount: &dyn Fn(&Path) -> Option<PathBuf>,
) -> Vec<PathBuf> {
    let mut folders = Vec::new();
    for line in membership.lines() {
        let mut parts = line.splitn(3, ':').skip(1);
        let (Some(controllers), Some(path)) = (parts.next(), parts.next()) else {
            continue;
        };
        let mount = match controllers {
            "" => "/sys/fs/cgroup",
            _ if controllers.split(',').any(|name| name == "memory") => "/sys/fs/cgroup/memory",
            _ => continue,
        };
        let (mount, path) = (Path::new(mount), Path::new(path.trim_start_matches('/')));
        let is_ours = own_membership.lines().any(|own| own == line);
        if is_ours || (!path.starts_with("..") && mount.join(path).exists()) {
            folders.extend(path.ancestors().map(|ancestor| mount.join(ancestor)));
        } else {
            folders.extend(their_mount(mount));
        }
    }
    folders
}

fn read_container(folder: &Path, pid: u32) -> Option<Container> {
    let text = |name: &str| fs::read_to_string(folder.join(name)).ok();
    let number = |name: &str| text(name)?.trim().parse::<u64>().ok();
    let versions = [
        ["memory.max", "memory.current", "inactive_file"],
        [
            "memory.limit_in_bytes",
            "memory.usage_in_bytes",
            "total_inactive_file",
        ],
    ];
    versions.into_iter().find_map(|[limit, usage, cache]| {
        // Version 2 spells "no limit" as `max`, and version 1 as a number near 2^63.
        let limit = number(limit).filter(|&limit| limit < 1 << 62)?;
        let cache = text("memory.stat").and_then(|stat| figure(&stat, cache));
        // A stand-in folder may hold only a limit.
        let used = number(usage).or_else(|| process::resident_bytes(pid));
        let used = used.unwrap_or(0);
        let used = used.saturating_sub(cache.unwrap_or(0));
        Some(Container { limit, used })
    })
}

/// The number after `key`, in the kernel's one-figure-a-line files.
pub(crate) fn figure(text: &str, key: &str) -> Option<u64> {
    text.lines().find_map(|line| {
        let mut words = line.split_whitespace();
        (words.next()? == key).then(|| words.next()?.parse().ok())?
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn container_of(files: &[(&str, &str)]) -> Option<Container> {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in files {
            fs::write(folder.path().join(name), text).unwrap();
        }
        read_container(folder.path(), std::process::id())
    }

    #[test]
    fn both_cgroup_versions_give_headroom_without_the_file_cache() {
        let v2 = container_of(&[
            ("memory.max", "1000\n"),
            ("memory.current", "700\n"),
            ("memory.stat", "anon 5\ninactive_file 100\n"),
        ]);
        let v1 = container_of(&[
            ("memory.limit_in_bytes", "1000\n"),
            ("memory.usage_in_bytes", "700\n"),
            ("memory.stat", "inactive_file 1\ntotal_inactive_file 100\n"),
        ]);
        assert_eq!([v1.unwrap().headroom(), v2.unwrap().headroom()], [400; 2]);
    }

    #[test]
    fn an_unlimited_cgroup_is_no_container() {
        assert_eq!(container_of(&[("memory.max", "max\n")]), None);
        let v1 = [("memory.limit_in_bytes", "9223372036854771712\n")];
        assert_eq!(container_of(&v1), None);
    }

    #[test]
    fn a_process_in_another_container_is_never_given_our_limit() {
        for (theirs, ours) in [
            ("0::/../app", "0::/"),
            ("4:memory:/pod/app", "4:memory:/pod/us"),
        ] {
            assert!(cgroup_folders(theirs, ours, &|_| None).is_empty());
            let found = cgroup_folders(theirs, ours, &|_| Some("/theirs".into()));
            assert_eq!(found, [Path::new("/theirs")]);
        }
    }

    #[test]
    fn every_ancestor_of_the_memory_cgroup_is_looked_at() {
        let membership = "5:cpu:/x\n4:memory:/pod/app\n0::/\n";
        let folders = cgroup_folders(membership, membership, &|_| None);
        let expected = ["memory/pod/app", "memory/pod", "memory", ""];
        assert_eq!(
            folders,
            expected.map(|tail| Path::new("/sys/fs/cgroup").join(tail))
        );
    }
}
