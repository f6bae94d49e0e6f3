//! Whether this process can copy itself, and what reading the copy needs to know of it.

use std::{
    env,
    ffi::CString,
    fs,
    path::{Path, PathBuf},
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use super::{profiler, unavailable};
use crate::{
    cancel::Cancel,
    capture::{HeapOptions, Peer, block_on, heap::SNAPSHOT_RUNTIMES},
    clr::{self, DAC_LIBRARY, HelperProgram, RUNTIME_LIBRARY},
    context::Context,
    error::{ErrorKind, Result},
    heap::Origin,
    ipc::{ProcessInfo, Target},
};

pub(super) struct Host {
    pub runtime_dir: PathBuf,
    pub runtime_base: u64,
    pub helper: HelperProgram,
    info: ProcessInfo,
}

impl Host {
    /// Leaves the library attached to the runtime as a profiler.
    pub fn examine(options: &HeapOptions, context: &Context) -> Result<Self> {
        let pid = std::process::id();
        if !matches!(options.target, Target::Pid(target) if target == pid) {
            return Err(unavailable("a process can only copy itself, named by id."));
        }
        if cfg!(target_env = "musl") {
            return Err(unavailable("it has not been tested with musl."));
        }
        // The runtime itself heeds this only for profilers that load at its start.
        let variables = ["DOTNET", "COMPlus"].map(|it| format!("{it}_EnableDiagnostics_Profiler"));
        if let Some(name) = (variables.iter()).find(|name| env::var(name).is_ok_and(|it| it == "0"))
        {
            return Err(unavailable(format_args!(
                "{name}=0 forbids the profiler that it needs."
            )));
        }
        if fs::read_link("/proc/self").ok() != Some(pid.to_string().into()) {
            return Err(unavailable("/proc is not of this PID namespace."));
        }
        let maps = fs::read("/proc/self/maps").unwrap_or_default();
        let maps = String::from_utf8_lossy(&maps);
        let libraries = libraries(&maps);
        let (runtime_base, runtime_dir) = (libraries.iter())
            .find(|(_, path)| path.ends_with(RUNTIME_LIBRARY))
            .and_then(|(base, path)| Some((*base, path.parent()?.to_owned())))
            .filter(|(_, folder)| folder.join(DAC_LIBRARY).is_file())
            .ok_or_else(|| {
                unavailable(format_args!(
                    "it needs {DAC_LIBRARY} beside the loaded {RUNTIME_LIBRARY}. A self-contained \
                     single file has neither, and an update may have replaced them."
                ))
            })?;
        let library = clr::library_path().unwrap_or_default();
        // The runtime has one flag for all profilers' suspensions. When two overlap, the second
        // cannot be ended.
        let ours = library.canonicalize().unwrap_or_default();
        if let Some((_, other)) =
            (libraries.iter()).find(|(_, path)| *path != ours && is_profiler(path))
        {
            return Err(unavailable(format_args!(
                "another profiler is loaded ({}), and two that suspend the runtime can hang it.",
                other.display()
            )));
        }
        Ok(Self {
            runtime_dir,
            runtime_base,
            helper: HelperProgram::find().map_err(unavailable)?,
            info: block_on(async {
                tokio::select! {
                    () = context.cancel.raised() => Err(Cancel::error()),
                    attached = attach(options, &library) => attached,
                }
            })?,
        })
    }

    pub fn origin(&self, pause: Duration) -> Origin {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).ok();
        Origin {
            pid: std::process::id(),
            process_name: self.info.entry_assembly.clone(),
            runtime_version: self.info.runtime_version.clone(),
            unix_ms: now.map(|now| now.as_millis() as i64),
            pause: Some(pause),
            ..Origin::default()
        }
    }
}

async fn attach(options: &HeapOptions, library: &Path) -> Result<ProcessInfo> {
    let peer = Peer {
        endpoint: options.target.locate()?,
        timeout: options.timeout,
    };
    let info = peer.within_timeout("connecting", ProcessInfo::ask(&peer.endpoint));
    let info = info.await?;
    if !SNAPSHOT_RUNTIMES.contains(&info.major_version()) {
        return Err(unavailable(format_args!(
            "it has been tested on .NET 6, 8, 9 and 10, and this is {}.",
            info.runtime_version
        )));
    }
    if !profiler::is_attached() {
        let path = library.to_string_lossy();
        let attach =
            (peer.endpoint).attach_profiler(peer.timeout, profiler::class_id(), &path, &[]);
        match peer.within_timeout("attaching", attach).await {
            // An earlier job may have been cancelled while it attached.
            _ if profiler::is_attached() => {}
            Err(error) if error.kind() == ErrorKind::Timeout => return Err(error),
            refused => {
                let why = refused.map_or_else(|error| error.to_string(), |()| String::new());
                return Err(unavailable(format_args!(
                    "the runtime did not let its profiler attach. {why}"
                )));
            }
        }
    }
    Ok(info)
}

/// The first address of each shared library that is still on disk.
fn libraries(maps: &str) -> Vec<(u64, &Path)> {
    let library = |line| {
        let (start, rest) = str::split_once(line, '-')?;
        let path = &rest[rest.find('/')?..];
        let is_library = path.ends_with(".so") || path.contains(".so.");
        is_library.then_some((u64::from_str_radix(start, 16).ok()?, Path::new(path)))
    };
    let mut found: Vec<_> = maps.lines().filter_map(library).collect();
    found.dedup_by_key(|(_, path)| *path);
    found
}

/// The runtime finds every profiler through this one export.
fn is_profiler(library: &Path) -> bool {
    let Ok(path) = CString::new(library.as_os_str().as_encoded_bytes()) else {
        return false;
    };
    // SAFETY: both names end in a NUL. With `RTLD_NOLOAD` nothing is loaded, so no code runs, and
    // closing only gives back the reference that opening took.
    unsafe {
        let handle = libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        if handle.is_null() {
            return false;
        }
        let export = libc::dlsym(handle, c"DllGetClassObject".as_ptr());
        libc::dlclose(handle);
        !export.is_null()
    }
}
