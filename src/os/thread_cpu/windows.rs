//! Thread clocks on Windows.
//!
//! A thread's times move only at the timer's tick, 64 times a second, and miss a burst between two
//! ticks. Its cycle count is exact, so the times serve only where no cycles are counted.

use std::{
    os::windows::io::{AsRawHandle, OwnedHandle},
    ptr, slice,
    sync::LazyLock,
    time::Duration,
};

use windows_sys::{
    Win32::{
        Foundation::{HANDLE, LocalFree},
        System::{
            Diagnostics::ToolHelp::{
                CreateToolhelp32Snapshot, TH32CS_SNAPTHREAD, THREADENTRY32, Thread32First,
                Thread32Next,
            },
            LibraryLoader::{GetModuleHandleW, GetProcAddress},
            Performance::QueryPerformanceCounter,
            Threading::{
                GetCurrentThread, GetProcessTimes, GetThreadTimes, OpenThread,
                THREAD_QUERY_LIMITED_INFORMATION,
            },
            WindowsProgramming::{QueryProcessCycleTime, QueryThreadCycleTime},
        },
    },
    core::{BOOL, HRESULT, PWSTR, s, w},
};

use crate::os::system::{ReadTimes, open_process, owned, used_ticks};

type ReadCycles = unsafe extern "system" fn(HANDLE, *mut u64) -> BOOL;
type ReadName = unsafe extern "system" fn(HANDLE, *mut PWSTR) -> HRESULT;

static NS_PER_CYCLE: LazyLock<Option<f64>> = LazyLock::new(measure_cycle);

pub(super) type ThreadId = u32;

pub(super) struct Process {
    pid: u32,
    handle: OwnedHandle,
}

impl Process {
    pub fn open(pid: u32) -> Option<Self> {
        let handle = open_process(pid)?;
        let process = Self { pid, handle };
        let mut clocks = (process.thread_ids().into_iter()).filter_map(|id| process.clock(id));
        clocks.next()?.read_ns()?;
        Some(process)
    }

    pub fn thread_ids(&self) -> Vec<ThreadId> {
        let mut ids = Vec::new();
        let mut entry = THREADENTRY32 {
            dwSize: size_of::<THREADENTRY32>() as u32,
            ..Default::default()
        };
        // SAFETY: the snapshot's handle is new, and `entry` states its own size.
        unsafe {
            let Some(all) = owned(CreateToolhelp32Snapshot(TH32CS_SNAPTHREAD, 0)) else {
                return ids;
            };
            let mut found = Thread32First(all.as_raw_handle(), &mut entry);
            while found != 0 {
                if entry.th32OwnerProcessID == self.pid {
                    ids.push(entry.th32ThreadID);
                }
                found = Thread32Next(all.as_raw_handle(), &mut entry);
            }
        }
        ids
    }

    pub fn clock(&self, thread: ThreadId) -> Option<Clock> {
        // SAFETY: the handle is new.
        unsafe { owned(OpenThread(THREAD_QUERY_LIMITED_INFORMATION, 0, thread)) }.map(Clock)
    }

    pub fn identity(&self, thread: ThreadId) -> (u32, String) {
        let name = self.clock(thread).and_then(|clock| name_of(&clock.0));
        (thread, name.unwrap_or_default())
    }

    pub fn cpu_ns(&self) -> Option<u64> {
        let process = self.handle.as_raw_handle();
        used_ns(process, QueryProcessCycleTime, GetProcessTimes)
    }
}

pub(super) struct Clock(OwnedHandle);

impl Clock {
    /// The system does not tell.
    pub fn waited_ns(&self) -> u64 {
        0
    }

    pub fn read_ns(&mut self) -> Option<u64> {
        used_ns(self.0.as_raw_handle(), QueryThreadCycleTime, GetThreadTimes)
    }
}

fn used_ns(handle: HANDLE, read_cycles: ReadCycles, read_times: ReadTimes) -> Option<u64> {
    if let Some(ns_per_cycle) = *NS_PER_CYCLE {
        let mut cycles = 0;
        // SAFETY: `cycles` is valid to write. A bad handle is an error code.
        let succeeded = unsafe { read_cycles(handle, &mut cycles) } != 0;
        return succeeded.then_some((cycles as f64 * ns_per_cycle) as u64);
    }
    Some(used_ticks(handle, read_times)? * 100)
}

/// The cycles are those of the time-stamp counter, whose rate is fixed, but which no call tells.
#[cfg(target_arch = "x86_64")]
fn measure_cycle() -> Option<f64> {
    use std::{arch::x86_64::_rdtsc, time::Instant};
    // SAFETY: the count is valid to write.
    if unsafe { QueryThreadCycleTime(GetCurrentThread(), &mut 0) } == 0 {
        return None;
    }
    // The tightest of a few tries is one that the scheduler did not interrupt.
    let both_clocks = || {
        // SAFETY: every x64 processor has the instruction.
        let tries = (0..5).map(|_| unsafe { (_rdtsc(), Instant::now(), _rdtsc()) });
        tries.min_by_key(|(before, _, after)| after.wrapping_sub(*before))
    };
    let (first_cycle, start, _) = both_clocks()?;
    std::thread::sleep(Duration::from_millis(5));
    let (last_cycle, end, _) = both_clocks()?;
    let cycles = last_cycle.checked_sub(first_cycle).filter(|&it| it > 0)?;
    Some((end - start).as_nanos() as f64 / cycles as f64)
}

#[cfg(not(target_arch = "x86_64"))]
fn measure_cycle() -> Option<f64> {
    None
}

fn name_of(thread: &OwnedHandle) -> Option<String> {
    // SAFETY: the function has the type `ReadName`. On success it gives a text that ends in a NUL,
    // which is ours to free.
    unsafe {
        // Windows Server 2016 does not have it in kernel32, where an import would look.
        let library = GetModuleHandleW(w!("kernelbase.dll"));
        let found = GetProcAddress(library, s!("GetThreadDescription"))?;
        let read_name =
            std::mem::transmute::<unsafe extern "system" fn() -> isize, ReadName>(found);
        let mut text = ptr::null_mut();
        if read_name(thread.as_raw_handle(), &mut text) < 0 || text.is_null() {
            return None;
        }
        let length = (0..).take_while(|&at| *text.add(at) != 0).count();
        let name = String::from_utf16_lossy(slice::from_raw_parts(text, length));
        LocalFree(text.cast());
        Some(name)
    }
}

pub(crate) fn own_cpu_time() -> Duration {
    // SAFETY: the call takes nothing and cannot fail.
    let thread = unsafe { GetCurrentThread() };
    Duration::from_nanos(used_ns(thread, QueryThreadCycleTime, GetThreadTimes).unwrap_or(0))
}

/// The clock that the runtime stamps its events with.
pub(crate) fn event_ticks() -> i64 {
    let mut ticks = 0;
    // SAFETY: `ticks` is valid to write.
    unsafe { QueryPerformanceCounter(&mut ticks) };
    ticks
}
