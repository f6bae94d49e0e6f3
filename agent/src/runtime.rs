//! The runtime's `ICorProfilerInfo12`. Ids and slots are those of `corprof.idl` in dotnet/runtime.

use core::{ffi::c_void, ptr};

use crate::Iid;

pub const OK: i32 = 0;
pub const MONITOR_MODULE_LOADS: usize = 0x4;
pub const MONITOR_SUSPENDS: usize = 0x10000;
/// `COR_PRF_HIGH_BASIC_GC`, which leaves background collections on.
pub const MONITOR_COLLECTIONS: usize = 0x10 << 32;

const INFO_12: Iid = Iid(0x27b24ccd_1cb1_47c5_96ee_98190dc30959);
const QUERY_INTERFACE: usize = 0;
const REQUEST_PROFILER_DETACH: usize = 58;
const SET_EVENT_MASK_2: usize = 82;
const EVENT_PIPE_START_SESSION: usize = 101;
const EVENT_PIPE_STOP_SESSION: usize = 103;
/// The least that the runtime heeds. For less it may wait five seconds, and every attach with it.
const DETACH_MILLISECONDS: usize = 300;
const INFORMATIONAL: usize = 4;

static SAMPLER: [u16; 36] = {
    let (name, mut units, mut index) = (b"Microsoft-DotNETCore-SampleProfiler", [0; _], 0);
    while index < name.len() {
        units[index] = name[index] as u16;
        index += 1;
    }
    units
};

/// Valid until the detach. Errors are HRESULTs.
#[derive(Clone, Copy)]
pub struct Runtime(pub usize);

impl Runtime {
    /// # Safety
    /// `unknown` is the runtime's `IUnknown`.
    pub unsafe fn of(unknown: *mut c_void) -> Result<Self, i32> {
        let (iid, mut info) = (INFO_12.bytes(), 0usize);
        let arguments = [iid.as_ptr() as usize, &raw mut info as usize, 0, 0];
        // SAFETY: the method takes an id and a result.
        unsafe { Self(unknown as usize).call(QUERY_INTERFACE, arguments)? };
        Ok(Self(info))
    }

    pub fn monitor(self, events: usize) -> Result<(), i32> {
        // SAFETY: the method takes the two halves of a mask.
        unsafe { self.call(SET_EVENT_MASK_2, [events & 0xFFFF_FFFF, events >> 32, 0, 0]) }
    }

    /// The sampler suspends the runtime each millisecond, for a reason that is neither a GC's nor a
    /// profiler's. `SuspendRuntime` would hang .NET 6 and 8 beside a profiler that calls it too.
    pub fn start_sampler(self) -> Result<u64, i32> {
        // A name, keywords, a level and a filter.
        let provider = [SAMPLER.as_ptr() as usize, 0, INFORMATIONAL, 0];
        let mut session = 0u64;
        let arguments = [1, provider.as_ptr() as usize, 0, &raw mut session as usize];
        // SAFETY: the method takes a count, so many providers, whether to run down, and a result.
        unsafe { self.call(EVENT_PIPE_START_SESSION, arguments)? };
        Ok(session)
    }

    pub fn stop_sampler(self, session: u64) {
        // SAFETY: the method takes a session. It fails only once the runtime has stopped them all.
        let _ = unsafe { self.call(EVENT_PIPE_STOP_SESSION, [session as usize, 0, 0, 0]) };
    }

    pub fn detach(self) -> Result<(), i32> {
        // SAFETY: the method takes a time.
        unsafe { self.call(REQUEST_PROFILER_DETACH, [DETACH_MILLISECONDS, 0, 0, 0]) }
    }

    /// # Safety
    /// The method in `slot` takes these words, or the first of them.
    unsafe fn call(self, slot: usize, [a, b, c, d]: [usize; 4]) -> Result<(), i32> {
        type Method = unsafe extern "C" fn(usize, usize, usize, usize, usize) -> i32;
        let interface = ptr::with_exposed_provenance::<*const Method>(self.0);
        // SAFETY: an interface starts with a pointer to its methods, and spare arguments do no harm.
        match unsafe { (*(*interface).add(slot))(self.0, a, b, c, d) } {
            OK => Ok(()),
            failure => Err(failure),
        }
    }
}
