//! What Windows tells of processes, memory and disks, in place of `/proc`.

use std::{
    io,
    os::windows::{
        ffi::OsStrExt,
        io::{AsRawHandle, FromRawHandle, OwnedHandle},
    },
    path::Path,
    ptr, slice,
};

use windows_sys::{
    Wdk::System::Threading::{NtQueryInformationProcess, ProcessCommandLineInformation},
    Win32::{
        Foundation::{FILETIME, HANDLE, INVALID_HANDLE_VALUE, UNICODE_STRING, WAIT_TIMEOUT},
        Storage::FileSystem::GetDiskFreeSpaceExW,
        System::{
            Diagnostics::ToolHelp::{
                CreateToolhelp32Snapshot, PROCESSENTRY32W, Process32FirstW, Process32NextW,
                TH32CS_SNAPPROCESS,
            },
            JobObjects::{
                JOB_OBJECT_LIMIT_JOB_MEMORY, JOB_OBJECT_LIMIT_PROCESS_MEMORY,
                JOBOBJECT_EXTENDED_LIMIT_INFORMATION, JOBOBJECTINFOCLASS,
                JobObjectBasicProcessIdList, JobObjectExtendedLimitInformation,
                QueryInformationJobObject,
            },
            ProcessStatus::{K32GetProcessMemoryInfo, PROCESS_MEMORY_COUNTERS},
            SystemInformation::{GlobalMemoryStatusEx, MEMORYSTATUSEX},
            Threading::{
                GetProcessTimes, OpenProcess, PROCESS_NAME_WIN32,
                PROCESS_QUERY_LIMITED_INFORMATION, PROCESS_SYNCHRONIZE, QueryFullProcessImageNameW,
                WaitForSingleObject,
            },
        },
    },
    core::BOOL,
};

use crate::os::memory::Container;

/// The most characters in a path or a command line.
const LONGEST_TEXT: usize = 1 << 15;
const MOST_PROCESSES_IN_A_JOB: usize = 4096;

/// # Safety
/// `handle` is what a call that opens one has just returned.
pub(in crate::os) unsafe fn owned(handle: HANDLE) -> Option<OwnedHandle> {
    let is_open = !handle.is_null() && handle != INVALID_HANDLE_VALUE;
    // SAFETY: it is open, and nothing else closes it.
    is_open.then(|| unsafe { OwnedHandle::from_raw_handle(handle) })
}

pub(in crate::os) fn open_process(pid: u32) -> Option<OwnedHandle> {
    let access = PROCESS_QUERY_LIMITED_INFORMATION | PROCESS_SYNCHRONIZE;
    // SAFETY: the handle is new.
    unsafe { owned(OpenProcess(access, 0, pid)) }
}

/// A process that has ended does not count, although others may still hold it open.
pub(crate) fn is_alive(pid: u32) -> bool {
    match open_process(pid) {
        // SAFETY: the handle is open.
        Some(process) => unsafe { WaitForSingleObject(process.as_raw_handle(), 0) == WAIT_TIMEOUT },
        None => io::Error::last_os_error().kind() == io::ErrorKind::PermissionDenied,
    }
}

fn memory_counters(pid: u32) -> Option<PROCESS_MEMORY_COUNTERS> {
    let (process, mut counters) = (open_process(pid)?, PROCESS_MEMORY_COUNTERS::default());
    let size = size_of_val(&counters) as u32;
    // SAFETY: the handle is open, and `counters` has `size` bytes.
    let succeeded =
        unsafe { K32GetProcessMemoryInfo(process.as_raw_handle(), &mut counters, size) };
    (succeeded != 0).then_some(counters)
}

pub(crate) fn resident_bytes(pid: u32) -> Option<u64> {
    memory_counters(pid).map(|it| it.WorkingSetSize as u64)
}

/// What the working set has beyond the process's private commit counts as files.
pub(crate) fn resident_and_file_bytes(pid: u32) -> Option<(u64, u64)> {
    let counters = memory_counters(pid)?;
    let (resident, private) = (counters.WorkingSetSize, counters.PagefileUsage);
    Some((resident as u64, resident.saturating_sub(private) as u64))
}

/// The CPU time of `parent`'s running children of that `name`, in units of 100 ns.
pub(crate) fn child_cpu_ticks(parent: u32, name: &str) -> u64 {
    let wanted = Vec::from_iter(name.encode_utf16().chain(".exe\0".encode_utf16()));
    let (mut ticks, mut entry) = (0, PROCESSENTRY32W::default());
    entry.dwSize = size_of_val(&entry) as u32;
    // SAFETY: the snapshot's handle is new, and `entry` states its own size.
    unsafe {
        let Some(all) = owned(CreateToolhelp32Snapshot(TH32CS_SNAPPROCESS, 0)) else {
            return 0;
        };
        let mut found = Process32FirstW(all.as_raw_handle(), &mut entry);
        while found != 0 {
            if entry.th32ParentProcessID == parent && entry.szExeFile.starts_with(&wanted) {
                let child = open_process(entry.th32ProcessID);
                ticks += child
                    .and_then(|it| used_ticks(it.as_raw_handle(), GetProcessTimes))
                    .unwrap_or(0);
            }
            found = Process32NextW(all.as_raw_handle(), &mut entry);
        }
    }
    ticks
}

type Time = *mut FILETIME;
pub(in crate::os) type ReadTimes =
    unsafe extern "system" fn(HANDLE, Time, Time, Time, Time) -> BOOL;

/// Of a process or a thread, in units of 100 ns.
pub(in crate::os) fn used_ticks(handle: HANDLE, read_times: ReadTimes) -> Option<u64> {
    let [mut start, mut end, mut kernel, mut user] = [FILETIME::default(); 4];
    // SAFETY: the four times are valid to write. A bad handle is an error code.
    let succeeded =
        unsafe { read_times(handle, &mut start, &mut end, &mut kernel, &mut user) } != 0;
    let ticks =
        |time: FILETIME| u64::from(time.dwHighDateTime) << 32 | u64::from(time.dwLowDateTime);
    succeeded.then(|| ticks(kernel) + ticks(user))
}

/// The limits of a job are on committed memory. Only its own processes can read them.
pub(in crate::os) fn job_limits(pid: u32) -> Option<Vec<Container>> {
    /// A `JOBOBJECT_BASIC_PROCESS_ID_LIST`, with room for its list.
    #[repr(C)]
    struct Members {
        assigned: u32,
        listed: u32,
        ids: [usize; MOST_PROCESSES_IN_A_JOB],
    }

    // SAFETY: each class fills its type, and both are made of integers.
    let (limits, members) = unsafe {
        (
            job_fact::<JOBOBJECT_EXTENDED_LIMIT_INFORMATION>(JobObjectExtendedLimitInformation)?,
            job_fact::<Members>(JobObjectBasicProcessIdList)?,
        )
    };
    let own = [pid as usize];
    let members = members.ids.get(..members.listed as usize)?;
    let committed = |&id: &usize| Some(memory_counters(id as u32)?.PagefileUsage as u64);
    let limit = |flag: u32, bytes: usize, ids: &[usize]| {
        (limits.BasicLimitInformation.LimitFlags & flag != 0).then(|| Container {
            limit: bytes as u64,
            used: ids.iter().filter_map(committed).sum(),
        })
    };
    members.contains(&own[0]).then(|| {
        let both = [
            limit(JOB_OBJECT_LIMIT_JOB_MEMORY, limits.JobMemoryLimit, members),
            limit(
                JOB_OBJECT_LIMIT_PROCESS_MEMORY,
                limits.ProcessMemoryLimit,
                &own,
            ),
        ];
        both.into_iter()
            .flatten()
            .filter(|it| it.limit > 0)
            .collect()
    })
}

/// Of this process's innermost job.
///
/// # Safety
/// `T` is the C struct that `class` fills, and zeroes are valid for it.
unsafe fn job_fact<T>(class: JOBOBJECTINFOCLASS) -> Option<T> {
    // SAFETY: `fact` has the size that is given, and the job and the length may be null.
    unsafe {
        let (mut fact, size) = (std::mem::zeroed::<T>(), size_of::<T>() as u32);
        let buffer = (&raw mut fact).cast();
        let succeeded =
            QueryInformationJobObject(ptr::null_mut(), class, buffer, size, ptr::null_mut());
        (succeeded != 0).then_some(fact)
    }
}

/// Only the program, where the system does not give the command line.
pub(crate) fn arguments(pid: u32) -> Option<Vec<String>> {
    let process = open_process(pid)?;
    match command_line(&process) {
        Some(line) => Some(words_of(&line)),
        None => Some(vec![program(&process)?]),
    }
}

fn command_line(process: &OwnedHandle) -> Option<String> {
    let mut buffer = vec![0_u64; (size_of::<UNICODE_STRING>() + 2 * LONGEST_TEXT) / 8];
    let (size, buffer) = (size_of_val(&buffer[..]) as u32, buffer.as_mut_ptr());
    let (process, class) = (process.as_raw_handle(), ProcessCommandLineInformation);
    // SAFETY: `buffer` has `size` bytes. On success it starts with a counted string, whose
    // characters follow in the same buffer.
    unsafe {
        let status = NtQueryInformationProcess(process, class, buffer.cast(), size, &mut 0);
        let text = buffer.cast::<UNICODE_STRING>().read();
        (status >= 0 && text.Length > 0).then(|| {
            String::from_utf16_lossy(slice::from_raw_parts(text.Buffer, text.Length as usize / 2))
        })
    }
}

/// Enough to find the program and its app. An escaped quote is not told from a real one.
fn words_of(line: &str) -> Vec<String> {
    let mut is_quoted = false;
    let words = line.split(|character| {
        is_quoted ^= character == '"';
        character == ' ' && !is_quoted
    });
    let words = words.filter(|word| !word.is_empty());
    words.map(|word| word.replace('"', "")).collect()
}

fn program(process: &OwnedHandle) -> Option<String> {
    let (mut path, mut length) = (vec![0; LONGEST_TEXT], LONGEST_TEXT as u32);
    let (process, buffer) = (process.as_raw_handle(), path.as_mut_ptr());
    // SAFETY: the handle is open, and `buffer` has room for `length` characters.
    let succeeded =
        unsafe { QueryFullProcessImageNameW(process, PROCESS_NAME_WIN32, buffer, &mut length) };
    (succeeded != 0).then(|| String::from_utf16_lossy(&path[..length as usize]))
}

/// An allocation fails at the commit limit, even with physical memory free.
pub(in crate::os) fn available_bytes() -> Option<u64> {
    let mut status = MEMORYSTATUSEX {
        dwLength: size_of::<MEMORYSTATUSEX>() as u32,
        ..Default::default()
    };
    // SAFETY: `status` states its own size.
    let succeeded = unsafe { GlobalMemoryStatusEx(&mut status) } != 0;
    succeeded.then(|| status.ullAvailPhys.min(status.ullAvailPageFile))
}

pub(in crate::os) fn free_bytes(folder: &Path) -> Option<u64> {
    // A network share's name must end in a separator.
    let folder: Vec<u16> = (folder.join("").as_os_str().encode_wide().chain([0])).collect();
    let (mut free, unwanted) = (0, ptr::null_mut());
    // SAFETY: the path ends in a NUL, `free` is valid to write, and the rest may be null.
    let succeeded = unsafe { GetDiskFreeSpaceExW(folder.as_ptr(), &mut free, unwanted, unwanted) };
    (succeeded != 0).then_some(free)
}

#[cfg(test)]
mod tests {
    #[test]
    fn quotes_keep_a_path_with_spaces_whole() {
        let words = super::words_of(r#""C:\Program Files\dotnet.exe"  "My App.dll" -v"#);
        assert_eq!(words, [r"C:\Program Files\dotnet.exe", "My App.dll", "-v"]);
    }
}
