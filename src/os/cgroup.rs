//! Finds the folders of a process's cgroup and its ancestors, in version 1 or 2.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use super::process::{self, Process};

/// Names a folder of cgroup files to read in place of the process's own.
const CGROUP_VARIABLE: &str = "MEMORY_INTROSPECT_CGROUP";
const MOUNT: &str = "/sys/fs/cgroup";

pub(super) struct Cgroup(PathBuf);

impl Cgroup {
    /// Those that may limit the process through `controller`.
    pub fn all_of(process: impl Process, controller: &str) -> Vec<Self> {
        if let Some(folder) = env::var_os(CGROUP_VARIABLE) {
            return vec![Self(folder.into())];
        }
        let their_mount =
            |mount: &Path| process::files::reach(process, mount).filter(|it| it != mount);
        let (theirs, own) = (membership(process), membership(std::process::id()));
        let found = folders(controller, &theirs, &own, &their_mount);
        found.into_iter().map(Self).collect()
    }

    #[cfg(test)]
    pub fn at(folder: &Path) -> Self {
        Self(folder.into())
    }

    pub fn text(&self, file: &str) -> Option<String> {
        fs::read_to_string(self.0.join(file)).ok()
    }

    /// `None` also for `max`.
    pub fn number(&self, file: &str) -> Option<u64> {
        self.text(file)?.trim().parse().ok()
    }
}

fn membership(process: impl Process) -> String {
    process::proc_text(process, "cgroup").unwrap_or_default()
}

/// Whether what we take counts against that process's limits.
pub(crate) fn is_shared_with(pid: u32) -> bool {
    membership(pid) == membership(std::process::id())
}

/// Inside a container the listed path may not exist, but the mount's root is then the container.
/// That root says nothing of a process in another container, which is read in `their_mount`.
fn folders(
    controller: &str,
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
            "" => PathBuf::from(MOUNT),
            _ if controllers.split(',').any(|it| it == controller) => {
                Path::new(MOUNT).join(controller)
            }
            _ => continue,
        };
        let path = Path::new(path.trim_start_matches('/'));
        let is_ours = own_membership.lines().any(|own| own == line);
        if is_ours || (!path.starts_with("..") && mount.join(path).exists()) {
            folders.extend(path.ancestors().map(|ancestor| mount.join(ancestor)));
        } else {
            folders.extend(their_mount(&mount));
        }
    }
    folders
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_process_in_another_container_is_never_given_our_limit() {
        for (theirs, ours) in [
            ("0::/../app", "0::/"),
            ("4:memory:/pod/app", "4:memory:/pod/us"),
        ] {
            assert!(folders("memory", theirs, ours, &|_| None).is_empty());
            let found = folders("memory", theirs, ours, &|_| Some("/theirs".into()));
            assert_eq!(found, [Path::new("/theirs")]);
        }
    }

    #[test]
    fn every_ancestor_of_the_memory_cgroup_is_looked_at() {
        let membership = "5:cpu:/x\n4:memory:/pod/app\n0::/\n";
        let found = folders("memory", membership, membership, &|_| None);
        let expected = ["memory/pod/app", "memory/pod", "memory", ""];
        assert_eq!(found, expected.map(|tail| Path::new(MOUNT).join(tail)));
    }
}
