//! What macOS tells of processes and memory, in place of `/proc`.

use std::{
    ffi::{CStr, c_int},
    io,
    mem::MaybeUninit,
    ptr,
};

/// # Safety
/// `T` is the C struct that `flavour` fills.
pub(in crate::os) unsafe fn process_fact<T>(pid: u32, flavour: c_int, argument: u64) -> Option<T> {
    let (mut fact, size) = (MaybeUninit::<T>::uninit(), size_of::<T>() as c_int);
    let pid = c_int::try_from(pid).ok()?;
    // SAFETY: `fact` has `size` bytes, and is read only if the call has filled them all.
    unsafe {
        let filled = libc::proc_pidinfo(pid, flavour, argument, fact.as_mut_ptr().cast(), size);
        (filled == size).then(|| fact.assume_init())
    }
}

pub(in crate::os) fn task_facts(pid: u32) -> Option<libc::proc_taskinfo> {
    // SAFETY: the flavour fills this type.
    unsafe { process_fact(pid, libc::PROC_PIDTASKINFO, 0) }
}

fn bsd_facts(pid: u32) -> Option<libc::proc_bsdinfo> {
    // SAFETY: the flavour fills this type.
    unsafe { process_fact(pid, libc::PROC_PIDTBSDINFO, 0) }
}

/// A process that has ended but is not yet reaped does not count: the call does not find it.
pub(crate) fn is_alive(pid: u32) -> bool {
    (1..=c_int::MAX as u32).contains(&pid)
        && (bsd_facts(pid).is_some()
            || io::Error::last_os_error().raw_os_error() == Some(libc::EPERM))
}

/// When it started, in seconds since 1970. The runtime puts this in its socket's name.
pub(crate) fn start_ticks(pid: u32) -> Option<u64> {
    bsd_facts(pid).map(|facts| facts.pbi_start_tvsec)
}

pub(crate) fn resident_bytes(pid: u32) -> Option<u64> {
    task_facts(pid).map(|task| task.pti_resident_size)
}

/// The CPU time of `parent`'s running children of that `name`, in the system's own ticks.
pub(crate) fn child_cpu_ticks(parent: u32, name: &str) -> u64 {
    let mut children = [0 as libc::pid_t; 1024];
    let (buffer, size) = (
        children.as_mut_ptr().cast(),
        size_of_val(&children) as c_int,
    );
    // SAFETY: `buffer` has `size` bytes.
    unsafe { libc::proc_listchildpids(parent as libc::pid_t, buffer, size) };
    let is_named = |facts: libc::proc_bsdinfo| {
        let own = facts.pbi_comm.map(|letter| letter as u8);
        CStr::from_bytes_until_nul(&own).is_ok_and(|own| own.to_bytes() == name.as_bytes())
    };
    let children = children
        .into_iter()
        .take_while(|&pid| pid > 0)
        .map(|pid| pid as u32);
    let tasks = children
        .filter(|&pid| bsd_facts(pid).is_some_and(is_named))
        .filter_map(task_facts);
    tasks
        .map(|task| task.pti_total_user + task.pti_total_system)
        .sum()
}

/// What is resident beyond the process's footprint counts as files.
pub(crate) fn resident_and_file_bytes(pid: u32) -> Option<(u64, u64)> {
    let (pid, mut usage) = (
        c_int::try_from(pid).ok()?,
        MaybeUninit::<libc::rusage_info_v0>::uninit(),
    );
    // SAFETY: the flavour fills this type, which is read only if the call succeeds.
    let usage = unsafe {
        let code = libc::proc_pid_rusage(pid, libc::RUSAGE_INFO_V0, usage.as_mut_ptr().cast());
        (code == 0).then(|| usage.assume_init())?
    };
    let resident = usage.ri_resident_size;
    Some((resident, resident.saturating_sub(usage.ri_phys_footprint)))
}

pub(crate) fn arguments(pid: u32) -> Option<Vec<String>> {
    let mut length = u32::from_ne_bytes(setting(c"kern.argmax")?) as usize;
    let mut bytes = vec![0_u8; length];
    let mut name = [libc::CTL_KERN, libc::KERN_PROCARGS2, pid.try_into().ok()?];
    let (name, buffer) = (name.as_mut_ptr(), bytes.as_mut_ptr().cast());
    // SAFETY: the name has three parts, and `buffer` has `length` bytes.
    if unsafe { libc::sysctl(name, 3, buffer, &mut length, ptr::null_mut(), 0) } != 0 {
        return None;
    }
    // Their count, the program's path, NULs to pad it, the arguments, and then the environment.
    let (count, texts) = bytes.get(..length)?.split_first_chunk()?;
    let words = texts.split(|&byte| byte == 0).skip(1);
    let words = words.skip_while(|word| word.is_empty());
    let words = words.take(u32::from_ne_bytes(*count) as usize);
    Some(words.map(|it| String::from_utf8_lossy(it).into()).collect())
}

/// By the percentage that the system's own memory pressure goes by.
pub(in crate::os) fn available_bytes() -> Option<u64> {
    let percent = u32::from_ne_bytes(setting(c"kern.memorystatus_level")?);
    let total = u64::from_ne_bytes(setting(c"hw.memsize")?);
    (percent > 0).then_some(total / 100 * u64::from(percent))
}

fn setting<const SIZE: usize>(name: &CStr) -> Option<[u8; SIZE]> {
    let (mut value, mut length) = ([0; SIZE], SIZE);
    let buffer = value.as_mut_ptr().cast();
    // SAFETY: the name ends in a NUL, and `buffer` has `length` bytes.
    let code =
        unsafe { libc::sysctlbyname(name.as_ptr(), buffer, &mut length, ptr::null_mut(), 0) };
    (code == 0 && length == SIZE).then_some(value)
}
