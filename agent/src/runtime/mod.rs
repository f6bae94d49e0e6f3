//! The runtime's `ICorProfilerInfo12` and `13`. Ids and slots are those of `corprof.idl` in dotnet/runtime.

mod code;

use core::{ffi::c_void, ptr};

pub use self::code::Metadata;
use crate::{Iid, lock::Lock};

pub const OK: i32 = 0;
pub const MONITOR_MODULE_LOADS: usize = 0x4;
pub const MONITOR_THREADS: usize = 0x200;
pub const MONITOR_SUSPENDS: usize = 0x10000;
pub const STACK_SNAPSHOTS: usize = 0x1000_0000;
/// `COR_PRF_HIGH_BASIC_GC`, which leaves background collections on.
pub const MONITOR_COLLECTIONS: usize = 0x10 << 32;
pub const MONITOR_EVENT_PIPE: usize = 0x80 << 32;

const INFO_12: Iid = Iid(0x27b24ccd_1cb1_47c5_96ee_98190dc30959);
const INFO_13: Iid = Iid(0x6e6c7ee2_0701_4ec2_9d29_2e8733b66934);
const QUERY_INTERFACE: usize = 0;
const DO_STACK_SNAPSHOT: usize = 36;
const REQUEST_PROFILER_DETACH: usize = 58;
const SET_EVENT_MASK_2: usize = 82;
const EVENT_PIPE_START_SESSION: usize = 101;
const EVENT_PIPE_STOP_SESSION: usize = 103;
const EVENT_PIPE_GET_PROVIDER_INFO: usize = 105;
const CREATE_HANDLE: usize = 108;
const DESTROY_HANDLE: usize = 109;
const WEAK_HANDLE: usize = 1;
/// The least that the runtime heeds. For less it may wait five seconds, and every attach with it.
const DETACH_MILLISECONDS: usize = 300;
const INFORMATIONAL: usize = 4;

static SAMPLER: [u16; 36] = utf16("Microsoft-DotNETCore-SampleProfiler");

/// Of ASCII, with NULs after it.
pub const fn utf16<const N: usize>(text: &str) -> [u16; N] {
    let (mut units, mut index) = ([0; N], 0);
    while index < text.len() {
        units[index] = text.as_bytes()[index] as u16;
        index += 1;
    }
    units
}

/// The runtime has one mask of events for them all.
#[derive(Clone, Copy)]
pub enum User {
    Snapshot,
    Tracker,
    Sampler,
}

static MASKS: Lock<[usize; 3]> = Lock::new([0; _]);

/// Calls a method of a COM interface. The error is an HRESULT.
///
/// # Safety
/// The method in `slot` takes these words, and after them only what may be 0.
unsafe fn call<const N: usize>(this: usize, slot: usize, given: [usize; N]) -> Result<(), i32> {
    type W = usize;
    type Method = unsafe extern "C" fn(W, W, W, W, W, W, W, W, W, W, W) -> i32;
    let [a, b, c, d, e, f, g, h, i, j] = core::array::from_fn(|it| *given.get(it).unwrap_or(&0));
    let interface = ptr::with_exposed_provenance::<*const Method>(this);
    // SAFETY: an interface starts with a pointer to its methods, and spare arguments do no harm.
    match unsafe { (*(*interface).add(slot))(this, a, b, c, d, e, f, g, h, i, j) } {
        OK.. => Ok(()),
        failure => Err(failure),
    }
}

/// An argument through which a method gives a result.
fn out<T: ?Sized>(place: &mut T) -> usize {
    ptr::from_mut(place).cast::<()>().expose_provenance()
}

/// Valid until the detach. Errors are HRESULTs.
#[derive(Clone, Copy)]
pub struct Runtime(pub usize);

impl Runtime {
    /// # Safety
    /// `unknown` is the runtime's `IUnknown`.
    pub unsafe fn of(unknown: *mut c_void) -> Result<Self, i32> {
        Self(unknown as usize).as_interface(&INFO_12)
    }

    /// From .NET 8 on.
    pub fn with_handles(self) -> Result<Self, i32> {
        self.as_interface(&INFO_13)
    }

    fn as_interface(self, iid: &Iid) -> Result<Self, i32> {
        let mut info = 0usize;
        // SAFETY: the method takes an id and a result.
        unsafe {
            call(
                self.0,
                QUERY_INTERFACE,
                [out(&mut iid.bytes()), out(&mut info)],
            )?
        };
        Ok(Self(info))
    }

    pub fn monitor(self, user: User, events: usize) -> Result<(), i32> {
        let mut masks = MASKS.lock();
        masks[user as usize] = events;
        let all = masks.iter().fold(0, |all, mask| all | mask);
        // SAFETY: the method takes the two halves of a mask.
        unsafe { call(self.0, SET_EVENT_MASK_2, [all & 0xFFFF_FFFF, all >> 32]) }
    }

    /// The sampler suspends the runtime each millisecond, for a reason that is neither a GC's nor a
    /// profiler's. `SuspendRuntime` would hang .NET 6 and 8 beside a profiler that calls it too.
    pub fn start_sampler(self) -> Result<u64, i32> {
        self.start_session(&SAMPLER, 0, INFORMATIONAL)
    }

    /// `provider` ends in a NUL.
    pub fn start_session(
        self,
        provider: &[u16],
        keywords: usize,
        level: usize,
    ) -> Result<u64, i32> {
        // The last is a filter.
        let (mut provider, mut session) = ([provider.as_ptr() as usize, keywords, level, 0], 0u64);
        let arguments = [1, out(&mut provider), 0, out(&mut session)];
        // SAFETY: the method takes a count, so many providers, whether to run down, and a result.
        unsafe { call(self.0, EVENT_PIPE_START_SESSION, arguments)? };
        Ok(session)
    }

    pub fn stop_session(self, session: u64) {
        // SAFETY: the method takes a session. It fails only once the runtime has stopped them all.
        let _ = unsafe { call(self.0, EVENT_PIPE_STOP_SESSION, [session as usize]) };
    }

    /// Of a provider whose event is being delivered. A longer name is an error.
    pub fn provider_name<const N: usize>(self, provider: usize) -> Result<[u16; N], i32> {
        let (mut name, mut length) = ([0; N], 0u32);
        let arguments = [provider, N, out(&mut length), out(&mut name)];
        // SAFETY: the method takes a provider, the room for its name, its length and its name.
        unsafe { call(self.0, EVENT_PIPE_GET_PROVIDER_INFO, arguments)? };
        Ok(name)
    }

    /// # Safety
    /// `callback` is a `StackSnapshotCallback` that takes `data`.
    pub unsafe fn walk_own_stack(self, callback: usize, data: usize) {
        // SAFETY: thread 0 is this one. A walk that the callback has ended counts as failed.
        let _ = unsafe { call(self.0, DO_STACK_SNAPSHOT, [0, callback, 0, data]) };
    }

    /// # Safety
    /// This came from [`Self::with_handles`], and an object is at `address`.
    pub unsafe fn create_weak_handle(self, address: usize) -> Result<usize, i32> {
        let mut handle = 0usize;
        // SAFETY: the method takes an object, a type of handle and a result.
        unsafe {
            call(
                self.0,
                CREATE_HANDLE,
                [address, WEAK_HANDLE, out(&mut handle)],
            )?
        };
        Ok(handle)
    }

    /// # Safety
    /// It came from [`Self::create_weak_handle`], and is not used again.
    pub unsafe fn destroy_handle(self, handle: usize) {
        // SAFETY: the method takes a handle.
        let _ = unsafe { call(self.0, DESTROY_HANDLE, [handle]) };
    }

    pub fn detach(self) -> Result<(), i32> {
        // SAFETY: the method takes a time.
        unsafe { call(self.0, REQUEST_PROFILER_DETACH, [DETACH_MILLISECONDS]) }
    }
}
