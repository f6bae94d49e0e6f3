//! Finds the installed runtime that a dump was taken on.
//!
//! Another build's DAC gives wrong answers or crashes, and a path inside a dump is no reason to run
//! code. So only runtimes that are installed here, or that the user names, are candidates.

use std::{
    env,
    fs::{self, File},
    io::{Read, Seek, SeekFrom},
    path::{Path, PathBuf},
};

use object::{
    LittleEndian as LE, elf,
    read::elf::{FileHeader, NoteIterator, ProgramHeader},
};

use super::{Memory, core_file::CoreFile};
use crate::{
    error::{Error, ErrorKind, Result},
    os::process::{self, Process},
};

pub(crate) const RUNTIME_LIBRARY: &str = "libcoreclr.so";
pub(crate) const DAC_LIBRARY: &str = "libmscordaccore.so";
const FRAMEWORK: &str = "Microsoft.NETCore.App";
const USUAL_ROOTS: [&str; 4] = [
    "/usr/share/dotnet",
    "/usr/lib/dotnet",
    "/usr/lib64/dotnet",
    "/usr/local/share/dotnet",
];
/// A library's headers are at its start.
const HEAD_BYTES: usize = 4096;

/// The runtime that a process has loaded.
#[derive(Clone, Default)]
pub(crate) struct Install {
    /// The address of its library's first byte.
    #[cfg_attr(not(reads_dumps), expect(dead_code))]
    pub base: u64,
    /// Where that very build is, with its DAC.
    pub folder: PathBuf,
    /// Empty if nothing says.
    pub version: String,
}

impl Install {
    /// With the folder as the process names it. A single-file app has none.
    pub fn of_process(process: impl Process) -> Option<Self> {
        let library = process::mapping_of(process, RUNTIME_LIBRARY)?;
        let reached = || process::files::reach(process, &library.file);
        let version = version_by_path(&library.file).or_else(|| version_in(&reached()?));
        Some(Self {
            base: library.start,
            folder: library.file.parent()?.to_owned(),
            version: version.unwrap_or_default(),
        })
    }

    pub fn major_version(&self) -> u32 {
        let major = self.version.split('.').next();
        major.and_then(|major| major.parse().ok()).unwrap_or(0)
    }
}

/// A shared runtime's folder is named for its version.
fn version_by_path(library: &Path) -> Option<String> {
    let folder = library.parent()?;
    let name = folder.file_name()?.to_string_lossy();
    (folder.parent()?.ends_with(FRAMEWORK)).then(|| name.into_owned())
}

/// The file's version, as in `8.0.1525.16413`. Its first two parts are the runtime's.
fn version_in(library: &Path) -> Option<String> {
    const MARK: &[u8] = b"@(#)Version ";
    let bytes = fs::read(library).ok()?;
    let start = bytes.windows(MARK.len()).position(|it| it == MARK)? + MARK.len();
    let version = bytes[start..].iter().map(|&byte| char::from(byte));
    Some((version.take_while(|it| it.is_ascii_digit() || *it == '.')).collect())
}

pub(super) fn find(core: &CoreFile, named: Option<&Path>) -> Result<Install> {
    let Some((base, path)) = core.library(RUNTIME_LIBRARY) else {
        return Err(Error::new(
            ErrorKind::Unsupported,
            "The dump has no .NET runtime in it: it is of a native, NativeAOT or single-file program. Open it with gdb or lldb.",
        ));
    };
    let version = version_by_path(path);
    let wanted = build_id(|place, buffer| core.read_some(base.wrapping_add(place.in_memory), buffer)).ok_or_else(|| {
        Error::malformed("The dump does not say which build of the runtime it is from. Capture it with `dotnet-introspect dump collect`.")
    })?;
    let candidates = match named {
        Some(folder) => [vec![folder.to_owned()], versions_in(folder)].concat(),
        None => roots()
            .iter()
            .flat_map(|root| versions_in(root))
            .chain(runtime_dir_of(core.pid))
            .collect(),
    };
    let is_match = |folder: &PathBuf| {
        build_id_of_file(&folder.join(RUNTIME_LIBRARY)).as_ref() == Some(&wanted)
    };
    let folder = candidates.into_iter().find(is_match).ok_or_else(|| {
        let id: String = wanted.iter().map(|byte| format!("{byte:02x}")).collect();
        let place = named.map_or("installed here".into(), |folder| format!("in {}", folder.display()));
        let version = version.as_deref().unwrap_or("in a self-contained app");
        let message = format!(
            "The dump is from .NET {version} (build {id}), and that very build is not {place}. Copy the \
             folder with its {RUNTIME_LIBRARY} and {DAC_LIBRARY} from where the dump was taken, and name \
             it with --runtime-dir."
        );
        Error::new(ErrorKind::Unsupported, message)
    })?;
    let version = version.or_else(|| version_in(&folder.join(RUNTIME_LIBRARY)));
    Ok(Install {
        base,
        folder,
        version: version.unwrap_or_default(),
    })
}

fn roots() -> Vec<PathBuf> {
    let configured = ["DOTNET_ROOT", "DOTNET_ROOT_X64", "DOTNET_ROOT_ARM64"]
        .into_iter()
        .filter_map(env::var_os)
        .map(PathBuf::from);
    let search_path = env::var_os("PATH").unwrap_or_default();
    let hosts = env::split_paths(&search_path)
        .filter_map(|folder| folder.join("dotnet").canonicalize().ok());
    let on_path = hosts.filter_map(|host| Some(host.parent()?.to_owned()));
    let in_home = env::home_dir().map(|home| home.join(".dotnet"));
    let roots = configured
        .chain(on_path)
        .chain(in_home)
        .chain(USUAL_ROOTS.map(PathBuf::from));
    roots.filter(|root| root.is_absolute()).collect()
}

fn versions_in(root: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(root.join("shared").join(FRAMEWORK))
        .into_iter()
        .flatten();
    entries.flatten().map(|entry| entry.path()).collect()
}

/// Where some bytes of a library are.
#[derive(Default)]
struct Place {
    in_file: u64,
    in_memory: u64,
}

fn build_id_of_file(path: &Path) -> Option<Vec<u8>> {
    let mut file = File::open(path).ok()?;
    build_id(|place, buffer| {
        file.seek(SeekFrom::Start(place.in_file))
            .and_then(|_| file.read(buffer))
            .unwrap_or(0)
    })
}

fn build_id(mut read: impl FnMut(Place, &mut [u8]) -> usize) -> Option<Vec<u8>> {
    type Header = elf::FileHeader64<LE>;
    let mut head = [0; HEAD_BYTES];
    read(Place::default(), &mut head);
    let segments = Header::parse(&head[..])
        .ok()?
        .program_headers(LE, &head[..])
        .ok()?;
    for segment in segments
        .iter()
        .filter(|segment| segment.p_type(LE) == elf::PT_NOTE)
    {
        let mut bytes = vec![0; (segment.p_filesz(LE) as usize).min(HEAD_BYTES)];
        let (in_file, in_memory) = (segment.p_offset(LE), segment.p_vaddr(LE));
        read(Place { in_file, in_memory }, &mut bytes);
        let mut notes = NoteIterator::<Header>::new(LE, segment.p_align(LE), &bytes).ok()?;
        while let Ok(Some(note)) = notes.next() {
            if note.name() == elf::ELF_NOTE_GNU && note.n_type(LE) == elf::NT_GNU_BUILD_ID {
                return Some(note.desc().to_vec());
            }
        }
    }
    None
}

/// The runtime of the dumped process while it still runs, if no one but this user or root could have put it there.
#[cfg(target_os = "linux")]
fn runtime_dir_of(pid: u32) -> Option<PathBuf> {
    use std::os::unix::fs::MetadataExt;
    let folder = Install::of_process(pid)?.folder.canonicalize().ok()?;
    // SAFETY: the call takes nothing and cannot fail.
    let trusted = [0, unsafe { libc::geteuid() }];
    let is_trusted = |path: &Path| {
        path.metadata()
            .is_ok_and(|found| trusted.contains(&found.uid()))
    };
    folder
        .join(DAC_LIBRARY)
        .ancestors()
        .all(is_trusted)
        .then_some(folder)
}

#[cfg(not(target_os = "linux"))]
fn runtime_dir_of(_: u32) -> Option<PathBuf> {
    None
}
