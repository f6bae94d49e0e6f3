//! A process's view of the file system, which in a container is not ours.

use std::{
    fs::{self, Metadata},
    path::{Component, Path, PathBuf},
};

use super::{Process, proc_text};
use crate::limits::SYMBOLIC_LINKS;

/// Our path to the file that the process calls `path`, if there is such a file: `path` itself where
/// that is the same file, and else a way through the process's root.
pub(crate) fn reach(process: impl Process, path: &Path) -> Option<PathBuf> {
    let Some(root) = process.proc_path("root").filter(|root| root.exists()) else {
        return path.exists().then(|| path.to_owned());
    };
    let absolute = match path.is_absolute() {
        true => path.to_owned(),
        false => fs::read_link(process.proc_path("cwd")?).ok()?.join(path),
    };
    let theirs = resolve_in(&root, absolute.clone())?;
    Some(if is_same(&theirs, &absolute) {
        absolute
    } else {
        theirs
    })
}

pub(crate) fn metadata(pid: u32, path: &Path) -> Option<Metadata> {
    reach(pid, path)?.metadata().ok()
}

/// The kernel would follow an absolute link under `root` from our own root.
fn resolve_in(root: &Path, mut rest: PathBuf) -> Option<PathBuf> {
    let (mut resolved, mut links) = (root.to_owned(), 0);
    loop {
        let mut components = rest.components();
        let Some(component) = components.next() else {
            return Some(resolved);
        };
        let mut after = components.as_path().to_owned();
        match component {
            Component::RootDir => resolved = root.to_owned(),
            Component::ParentDir if resolved != root => _ = resolved.pop(),
            Component::Normal(name) => {
                resolved.push(name);
                if resolved.symlink_metadata().ok()?.is_symlink() {
                    after = fs::read_link(&resolved).ok()?.join(after);
                    resolved.pop();
                    links += 1;
                }
            }
            _ => {}
        }
        rest = (links <= SYMBOLIC_LINKS).then_some(after)?;
    }
}

#[cfg(unix)]
fn is_same(one: &Path, other: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    let identity = |path: &Path| path.metadata().ok().map(|file| (file.dev(), file.ino()));
    identity(one).is_some_and(|one| Some(one) == identity(other))
}

#[cfg(not(unix))]
fn is_same(one: &Path, other: &Path) -> bool {
    one == other
}

/// A line of `mountinfo`.
struct Mount<'a> {
    device: &'a str,
    point: PathBuf,
    #[cfg_attr(not(can_fork), expect(dead_code))]
    options: &'a str,
}

impl<'a> Mount<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let mut fields = line.split(' ');
        Some(Self {
            device: fields.nth(2)?,
            point: fields.nth(1)?.replace("\\040", " ").into(),
            options: fields.next()?,
        })
    }
}

/// The process's path to our `folder`: the same one, or one in a volume that it mounts elsewhere.
pub(crate) fn their_name_for(pid: u32, folder: &Path) -> Option<PathBuf> {
    let leads_there = |path: &PathBuf| reach(pid, path).is_some_and(|ours| is_same(&ours, folder));
    Some(folder.to_owned()).filter(leads_there).or_else(|| {
        let mounts = proc_text(pid, "mountinfo")?;
        // Looking at a mount of another device could wait on a dead file server.
        let device = device_of(folder)?;
        let mut of_device = mounts
            .lines()
            .filter_map(Mount::parse)
            .filter(|it| it.device == device);
        of_device.find_map(|Mount { point, .. }| {
            let mut tails = folder.ancestors().flat_map(|top| folder.strip_prefix(top));
            tails.find_map(|tail| Some(point.join(tail)).filter(leads_there))
        })
    })
}

/// As `mountinfo` spells it.
#[cfg(target_os = "linux")]
fn device_of(path: &Path) -> Option<String> {
    let device = std::os::unix::fs::MetadataExt::dev(&path.metadata().ok()?);
    Some(format!("{}:{}", libc::major(device), libc::minor(device)))
}

#[cfg(not(target_os = "linux"))]
fn device_of(_: &Path) -> Option<String> {
    None
}

/// Whether the mount of what the process calls `path` has that option. Anyone may read this.
#[cfg(can_fork)]
pub(crate) fn is_mounted(pid: u32, path: &Path, option: &str) -> bool {
    let mounts = proc_text(pid, "mountinfo").unwrap_or_default();
    let above = mounts
        .lines()
        .filter_map(Mount::parse)
        .filter(|it| path.starts_with(&it.point));
    let deepest = above.max_by_key(|it| it.point.as_os_str().len());
    deepest.is_some_and(|mount| mount.options.split(',').any(|it| it == option))
}

/// Why the process could not create a file in its `folder`, going by the mount and the mode.
#[cfg(target_os = "linux")]
pub(crate) fn why_unwritable(pid: u32, folder: &Path) -> Option<&'static str> {
    use std::{
        ffi::CString,
        mem::MaybeUninit,
        os::unix::{ffi::OsStringExt, fs::MetadataExt},
    };
    const MAY_OVERRIDE_MODES: u64 = 1 << 1;
    const WRITE_AND_ENTER: u32 = 0o3;

    let Some(found) = metadata(pid, folder).filter(Metadata::is_dir) else {
        return Some("does not exist");
    };
    // Through its root even for a folder that we share, since its mount may differ from ours.
    let mounted = resolve_in(&pid.proc_path("root")?, folder.to_owned())?;
    let mounted = CString::new(mounted.into_os_string().into_vec()).ok()?;
    let mut facts = MaybeUninit::<libc::statvfs>::uninit();
    // SAFETY: the path ends in a NUL, and `facts` is read only if the call has filled it.
    let is_read_only = unsafe {
        libc::statvfs(mounted.as_ptr(), facts.as_mut_ptr()) == 0
            && facts.assume_init().f_flag & libc::ST_RDONLY != 0
    };
    if is_read_only {
        return Some("is read-only");
    }
    let status = proc_text(pid, "status")?;
    let rights = status
        .lines()
        .find_map(|line| line.strip_prefix("CapEff:"))?;
    let rights = u64::from_str_radix(rights.trim(), 16).ok()?;
    let is_among = |key, id| super::status_numbers(pid, key).contains(&id);
    let shift = match () {
        () if is_among("Uid:", found.uid()) => 6,
        () if is_among("Gid:", found.gid()) || is_among("Groups:", found.gid()) => 3,
        () => 0,
    };
    let is_allowed = (found.mode() >> shift) & WRITE_AND_ENTER == WRITE_AND_ENTER;
    (!is_allowed && rights & MAY_OVERRIDE_MODES == 0).then_some("is closed to its user")
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn why_unwritable(_: u32, _: &Path) -> Option<&'static str> {
    None
}

#[cfg(all(test, unix))]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn links_are_followed_inside_the_root_and_never_out_of_it() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path();
        fs::create_dir_all(root.join("run/app")).unwrap();
        for (link, to) in [
            ("var", "/run"),
            ("up", "../../run"),
            ("out", "/etc"),
            ("loop", "loop"),
        ] {
            symlink(to, root.join(link)).unwrap();
        }
        let resolve = |path: &str| resolve_in(root, path.into());
        for path in ["/var/app", "/up/./app/", "/../var/app/../app"] {
            assert_eq!(resolve(path), Some(root.join("run/app")), "{path}");
        }
        assert_eq!([resolve("/out"), resolve("/loop")], [None, None]);
    }
}
