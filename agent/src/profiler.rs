//! The least profiler that the runtime accepts: the COM objects through which it calls the agent.
//!
//! Ids and slots are those of `corprof.idl` in dotnet/runtime.

use core::{ffi::c_void, ptr, slice};

use crate::{
    Iid, freeze, hold,
    protocol::{self, FORBIDDEN},
    runtime::{OK, Runtime},
    sampling, server, snapshot, sys, tracking,
};

pub const CLASS: Iid = Iid(0x6d1f0c52_8f3e_4b7a_9d64_2e5a7c90b1d3);
const CLASS_FACTORY: Iid = Iid(0x00000001_0000_0000_C000_000000000046);
/// `ICorProfilerCallback` 1 to 11.
const CALLBACKS: [Iid; 11] = [
    Iid(0x176FBED1_A55C_4796_98CA_A9DA0EF883E7),
    Iid(0x8A8CC829_CCF2_49FE_BBAE_0F022228071A),
    Iid(0x4FD2ED52_7731_4B8D_9469_03D2CC3086C5),
    Iid(0x7B63B2E3_107D_4D48_B2F6_F61E229470D2),
    Iid(0x8DFBA405_8C9F_45F8_BFFA_83B14CEF78B5),
    Iid(0xFC13DF4B_4448_4F4F_950C_BA8D19D00C36),
    Iid(0xF76A2DBA_1D52_4539_866C_2AA518F9EFC3),
    Iid(0x5BED9B15_C079_4D47_BFE2_215A140C07E0),
    Iid(0x27583EC3_C8F5_482F_8052_194B8CE4705A),
    Iid(0xCEC5B60E_C69C_495F_87F6_84D28EE16FFB),
    Iid(0x42350846_AAED_47F7_B128_FD0C98881CDE),
];

const NO_INTERFACE: i32 = 0x8000_4002_u32 as i32;
const NULL_POINTER: i32 = 0x8000_4003_u32 as i32;
const INVALID_ARGUMENT: i32 = 0x8007_0057_u32 as i32;

/// Slots of `IClassFactory`, and of `ICorProfilerCallback11`, whose last is the last of these.
const QUERY_INTERFACE: usize = 0;
const CREATE_INSTANCE: usize = 3;
const SHUTDOWN: usize = 4;
const MODULE_UNLOAD_STARTED: usize = 15;
const THREAD_ASSIGNED_TO_OS_THREAD: usize = 31;
const RUNTIME_SUSPEND_STARTED: usize = 42;
const RUNTIME_SUSPEND_FINISHED: usize = 43;
const RUNTIME_RESUME_STARTED: usize = 45;
const GARBAGE_COLLECTION_STARTED: usize = 73;
const INITIALIZE_FOR_ATTACH: usize = 80;
const PROFILER_ATTACH_COMPLETE: usize = 81;
const PROFILER_DETACH_SUCCEEDED: usize = 82;
const EVENT_PIPE_EVENT_DELIVERED: usize = 95;
const LOAD_AS_NOTIFICATION_ONLY: usize = 97;

type Methods = [*const (); LOAD_AS_NOTIFICATION_ONLY + 1];

/// A COM object with no state. One type serves the profiler and its factory.
#[repr(C)]
struct Object {
    methods: &'static Methods,
    interfaces: &'static [Iid],
}

// SAFETY: the pointers are to functions, and nothing is ever written.
unsafe impl Sync for Object {}

const fn methods(own: &[(usize, *const ())]) -> Methods {
    let (mut methods, mut index) = ([ignore as *const (); _], 0);
    methods[QUERY_INTERFACE] = query_interface as *const ();
    while index < own.len() {
        methods[own[index].0] = own[index].1;
        index += 1;
    }
    methods
}

static FACTORY: Object = Object {
    methods: &methods(&[(CREATE_INSTANCE, create_instance as *const ())]),
    interfaces: &[CLASS_FACTORY],
};

static PROFILER: Object = Object {
    methods: &methods(&[
        (SHUTDOWN, server::remove_socket as _),
        (MODULE_UNLOAD_STARTED, module_unload_started as _),
        (THREAD_ASSIGNED_TO_OS_THREAD, sampling::thread_assigned as _),
        (RUNTIME_SUSPEND_STARTED, freeze::suspend_started as _),
        (RUNTIME_SUSPEND_FINISHED, freeze::suspend_finished as _),
        (RUNTIME_RESUME_STARTED, freeze::resume_started as _),
        (GARBAGE_COLLECTION_STARTED, hold::collection_started as _),
        (INITIALIZE_FOR_ATTACH, initialize_for_attach as _),
        (PROFILER_ATTACH_COMPLETE, server::attach_complete as _),
        (PROFILER_DETACH_SUCCEEDED, server::detach_succeeded as _),
        (EVENT_PIPE_EVENT_DELIVERED, tracking::delivered as _),
        (LOAD_AS_NOTIFICATION_ONLY, load_as_notification_only as _),
    ]),
    interfaces: &CALLBACKS,
};

/// The export by which the runtime finds a profiler.
#[cfg_attr(standalone, unsafe(export_name = "DllGetClassObject"))]
pub extern "C" fn class_object(
    class: Option<&[u8; 16]>,
    iid: Option<&[u8; 16]>,
    found: Option<&mut *const c_void>,
) -> i32 {
    let (Some(class), Some(iid), Some(found)) = (class, iid, found) else {
        return NULL_POINTER;
    };
    if *class != CLASS.bytes() {
        *found = ptr::null();
        return NO_INTERFACE;
    }
    query_interface(&FACTORY, iid, found)
}

extern "C" fn ignore() -> i32 {
    OK
}

extern "C" fn query_interface(
    this: &'static Object,
    iid: &[u8; 16],
    found: &mut *const c_void,
) -> i32 {
    let mut known = this.interfaces.iter().chain([&Iid::UNKNOWN]);
    if known.any(|known| known.bytes() == *iid) {
        *found = ptr::from_ref(this).cast();
        return OK;
    }
    *found = ptr::null();
    NO_INTERFACE
}

extern "C" fn create_instance(
    _: &Object,
    _outer: *mut c_void,
    iid: &[u8; 16],
    found: &mut *const c_void,
) -> i32 {
    query_interface(&PROFILER, iid, found)
}

extern "C" fn module_unload_started(_: &Object, module: usize) -> i32 {
    snapshot::module_unloads();
    tracking::module_unloads(module);
    OK
}

/// This leaves the place of the main profiler free.
extern "C" fn load_as_notification_only(_: &Object, answer: &mut i32) -> i32 {
    *answer = 1;
    OK
}

unsafe extern "C" fn initialize_for_attach(
    _: &Object,
    runtime: *mut c_void,
    data: *const u8,
    length: u32,
) -> i32 {
    if data.is_null() {
        return INVALID_ARGUMENT;
    }
    // SAFETY: the runtime passes so many bytes of the collector's.
    let mut paths = protocol::words(unsafe { slice::from_raw_parts(data, length as usize) });
    let Some(socket) = paths.next() else {
        return INVALID_ARGUMENT;
    };
    if let Some(own_file) = paths.next() {
        // SAFETY: the path ends in a NUL. The collector may have died since it put the file there.
        unsafe { sys::unlink(own_file.as_ptr()) };
    }
    if is_forbidden() {
        return FORBIDDEN as i32;
    }
    // SAFETY: the runtime passes its `IUnknown`.
    match unsafe { Runtime::of(runtime) }.map(|runtime| server::open(runtime, socket)) {
        Ok(Ok(())) => OK,
        Ok(Err(number)) => FORBIDDEN as i32 + number,
        Err(hresult) => hresult,
    }
}

/// The runtime itself heeds this setting only for profilers that load at its start.
fn is_forbidden() -> bool {
    let value = sys::variable(c"DOTNET_EnableDiagnostics_Profiler")
        .or_else(|| sys::variable(c"COMPlus_EnableDiagnostics_Profiler"));
    value.is_some_and(|value| {
        let number = value.to_bytes().trim_ascii();
        let digits = number.strip_prefix(b"0x").unwrap_or(number);
        !digits.is_empty() && digits.iter().all(|&digit| digit == b'0')
    })
}
