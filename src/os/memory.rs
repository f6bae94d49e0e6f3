//! How much more memory may be taken before the container or the machine runs out.

#[cfg(not(target_os = "linux"))]
use super::system::available_bytes;
use super::{
    cgroup::Cgroup,
    process::{self, Process, status_bytes},
};

/// Assumed where the system does not say what is free.
const ASSUMED_AVAILABLE: u64 = 4 << 30;
/// Version 1 spells "no limit" as a number near 2^63.
const NO_LIMIT: u64 = 1 << 62;

/// A cgroup's or a job's memory limit, and what counts against it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Container {
    pub limit: u64,
    /// Without the caches that the kernel drops before it kills.
    pub used: u64,
}

impl Container {
    pub fn headroom(&self) -> u64 {
        self.limit.saturating_sub(self.used)
    }
}

/// Half of what is left to this process and, since it holds the event buffer, to the target.
pub(crate) fn default_budget(target: Option<u32>) -> u64 {
    let own = headroom(std::process::id());
    own.min(target.map_or(u64::MAX, headroom)) / 2
}

/// What the process may still take: in its container, under `ulimit`, and on the machine.
pub(crate) fn headroom(process: impl Process) -> u64 {
    let under = |limit, used| {
        let limit = process::soft_limit(process, limit)?;
        Some(limit.saturating_sub(status_bytes(process, used)?))
    };
    let limits = [
        container(process).map(|found| found.headroom()),
        under("Max address space", "VmSize:"),
        under("Max data size", "VmData:"),
    ];
    let available = available_bytes().unwrap_or(ASSUMED_AVAILABLE);
    limits.into_iter().flatten().fold(available, u64::min)
}

#[cfg(target_os = "linux")]
fn available_bytes() -> Option<u64> {
    let meminfo = std::fs::read_to_string("/proc/meminfo").ok()?;
    figure(&meminfo, "MemAvailable:").map(|kb| kb << 10)
}

/// The tightest limit over the process's cgroup and its ancestors, or on Windows that of its job.
pub(crate) fn container(process: impl Process) -> Option<Container> {
    let cgroups = Cgroup::all_of(process, "memory");
    let limits = cgroups.iter().filter_map(|it| read_container(it, process));
    #[cfg(windows)]
    let limits =
        limits.chain((process.id().and_then(super::system::job_limits)).unwrap_or_default());
    limits.min_by_key(Container::headroom)
}

fn read_container(cgroup: &Cgroup, process: impl Process) -> Option<Container> {
    let stat = cgroup.text("memory.stat").unwrap_or_default();
    let limits = [
        cgroup.number("memory.max"),
        // Past this one the kernel all but stops the process.
        cgroup.number("memory.high"),
        cgroup.number("memory.limit_in_bytes"),
        // An ancestor's, which a container cannot see for itself.
        figure(&stat, "hierarchical_memory_limit"),
    ];
    let limit = limits
        .into_iter()
        .flatten()
        .min()
        .filter(|&it| it < NO_LIMIT)?;
    let sum = |keys: &[&str]| {
        keys.iter()
            .filter_map(|key| figure(&stat, key))
            .sum::<u64>()
    };
    let (usage, cache, dirty) = match cgroup.number("memory.usage_in_bytes") {
        Some(usage) => (
            Some(usage),
            sum(&["total_inactive_file", "total_active_file"]),
            sum(&["total_dirty", "total_writeback"]),
        ),
        None => (
            cgroup.number("memory.current"),
            sum(&["inactive_file", "active_file", "slab_reclaimable"]),
            sum(&["file_dirty", "file_writeback"]),
        ),
    };
    // A stand-in folder may hold only a limit.
    let usage = usage
        .or_else(|| status_bytes(process, "VmRSS:"))
        .unwrap_or(0);
    let used = usage.saturating_sub(cache.saturating_sub(dirty));
    Some(Container { limit, used })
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

    const UNLIMITED: &str = "9223372036854771712\n";

    fn headroom_of(files: &[(&str, &str)]) -> Option<u64> {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in files {
            std::fs::write(folder.path().join(name), text).unwrap();
        }
        read_container(&Cgroup::at(folder.path()), std::process::id()).map(|it| it.headroom())
    }

    #[test]
    fn clean_file_cache_is_headroom_in_both_cgroup_versions() {
        let v2 = headroom_of(&[
            ("memory.max", "1000\n"),
            ("memory.current", "990\n"),
            (
                "memory.stat",
                "file 750\nshmem 50\ninactive_file 100\nactive_file 600\nfile_dirty 30\n",
            ),
        ]);
        let v1 = headroom_of(&[
            ("memory.limit_in_bytes", "1000\n"),
            ("memory.usage_in_bytes", "990\n"),
            (
                "memory.stat",
                "active_file 1\ntotal_inactive_file 100\ntotal_active_file 600\ntotal_writeback 30\n",
            ),
        ]);
        assert_eq!([v1, v2], [Some(680); 2]);
    }

    #[test]
    fn an_ancestors_limit_and_memory_high_are_limits() {
        let fargate = headroom_of(&[
            ("memory.limit_in_bytes", UNLIMITED),
            ("memory.usage_in_bytes", "700\n"),
            ("memory.stat", "hierarchical_memory_limit 1000\n"),
        ]);
        assert_eq!(fargate, Some(300));
        for max in ["max\n", "2000\n"] {
            let files = [
                ("memory.max", max),
                ("memory.high", "1000\n"),
                ("memory.current", "700\n"),
            ];
            assert_eq!(headroom_of(&files), Some(300));
        }
    }

    #[test]
    fn an_unlimited_cgroup_is_no_container() {
        assert_eq!(
            headroom_of(&[("memory.max", "max\n"), ("memory.high", "max\n")]),
            None
        );
        let stat = format!("hierarchical_memory_limit {UNLIMITED}");
        let v1 = [("memory.limit_in_bytes", UNLIMITED), ("memory.stat", &stat)];
        assert_eq!(headroom_of(&v1), None);
    }
}
