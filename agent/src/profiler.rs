//! The least profiler that the runtime accepts. It is the one way to suspend the runtime.
//!
//! Ids and slots are those of `corprof.idl` in dotnet/runtime.

use std::{
    ffi::c_void,
    ptr,
    sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, Ordering::SeqCst},
    time::{Duration, Instant},
};

use crate::Iid;

pub const CLASS: Iid = Iid(0x6d1f0c52_8f3e_4b7a_9d64_2e5a7c90b1d3);
const CLASS_FACTORY: Iid = Iid(0x00000001_0000_0000_C000_000000000046);
const INFO_10: Iid = Iid(0x2F1B5152_C869_40C9_AA5F_3ABE026BD720);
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

const OK: i32 = 0;
const NO_INTERFACE: i32 = 0x8000_4002_u32 as i32;
const SUSPENSION_IN_PROGRESS: i32 = 0x8013_1388_u32 as i32;
const MONITOR_MODULE_LOADS: usize = 0x4;

/// Slots of `ICorProfilerInfo10`.
const QUERY_INTERFACE: usize = 0;
const SET_EVENT_MASK: usize = 16;
const SUSPEND_RUNTIME: usize = 97;
const RESUME_RUNTIME: usize = 98;

/// Slots of `IClassFactory`, and of `ICorProfilerCallback11`, whose last is the last of these.
const CREATE_INSTANCE: usize = 3;
const SHUTDOWN: usize = 4;
const MODULE_UNLOAD_STARTED: usize = 15;
const INITIALIZE_FOR_ATTACH: usize = 80;
const PROFILER_ATTACH_COMPLETE: usize = 81;
const LOAD_AS_NOTIFICATION_ONLY: usize = 97;

type Methods = [*const (); LOAD_AS_NOTIFICATION_ONLY + 1];

/// The runtime's `ICorProfilerInfo10`.
static INFO: AtomicPtr<c_void> = AtomicPtr::new(ptr::null_mut());
/// From the end of the attach to the runtime's shutdown.
static IS_ATTACHED: AtomicBool = AtomicBool::new(false);
static UNLOADS: AtomicU64 = AtomicU64::new(0);

pub fn is_attached() -> bool {
    IS_ATTACHED.load(SeqCst)
}

/// How many modules have begun to unload since the attach.
pub fn unloads() -> u64 {
    UNLOADS.load(SeqCst)
}

/// Why the runtime was not suspended.
pub enum Refusal {
    /// Something else has suspended it, for now.
    Busy,
    ShuttingDown,
    Other {
        hresult: i32,
    },
}

/// Runs `work` while no managed code runs, and gives the length of that pause. A suspended thread
/// may hold any lock, so `work` must not allocate or take one. Calls must not overlap.
pub fn while_suspended<T>(work: impl FnOnce() -> T) -> Result<(T, Duration), Refusal> {
    struct Suspension(*mut c_void);
    impl Drop for Suspension {
        fn drop(&mut self) {
            // SAFETY: this thread has suspended the runtime, and the method takes no argument.
            unsafe { call(self.0, RESUME_RUNTIME, 0, 0) };
        }
    }

    if !is_attached() {
        return Err(Refusal::ShuttingDown);
    }
    let (info, asked) = (INFO.load(SeqCst), Instant::now());
    // SAFETY: the runtime keeps the interface while we are attached, and the method takes no argument.
    match unsafe { call(info, SUSPEND_RUNTIME, 0, 0) } {
        OK => {
            let suspension = Suspension(info);
            let made = work();
            drop(suspension);
            Ok((made, asked.elapsed()))
        }
        SUSPENSION_IN_PROGRESS => Err(Refusal::Busy),
        hresult => Err(Refusal::Other { hresult }),
    }
}

/// # Safety
/// `interface` is a COM interface, whose method in `slot` takes at most these two words.
unsafe fn call(interface: *mut c_void, slot: usize, first: usize, second: usize) -> i32 {
    type Method = unsafe extern "C" fn(*mut c_void, usize, usize) -> i32;
    // SAFETY: an interface starts with a pointer to its methods, and spare arguments do no harm.
    unsafe { (*(*interface.cast::<*const Method>()).add(slot))(interface, first, second) }
}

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
        (SHUTDOWN, shutdown as *const ()),
        (MODULE_UNLOAD_STARTED, module_unload_started as *const ()),
        (INITIALIZE_FOR_ATTACH, initialize_for_attach as *const ()),
        (PROFILER_ATTACH_COMPLETE, attach_complete as *const ()),
        (
            LOAD_AS_NOTIFICATION_ONLY,
            load_as_notification_only as *const (),
        ),
    ]),
    interfaces: &CALLBACKS,
};

/// What the library's `DllGetClassObject` does.
pub fn class_object(class: &[u8; 16], iid: &[u8; 16], found: &mut *const c_void) -> i32 {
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

/// This leaves the place of the main profiler free.
extern "C" fn load_as_notification_only(_: &Object, answer: &mut i32) -> i32 {
    *answer = 1;
    OK
}

unsafe extern "C" fn initialize_for_attach(_: &Object, runtime: *mut c_void) -> i32 {
    let (iid, mut info) = (INFO_10.bytes(), ptr::null_mut::<c_void>());
    let (iid, found) = (iid.as_ptr(), &raw mut info);
    // SAFETY: the runtime passes an `IUnknown`, and the arguments are those of the two methods.
    let result = unsafe {
        match call(runtime, QUERY_INTERFACE, iid as usize, found as usize) {
            OK => call(info, SET_EVENT_MASK, MONITOR_MODULE_LOADS, 0),
            refusal => refusal,
        }
    };
    INFO.store(info, SeqCst);
    result
}

extern "C" fn attach_complete() -> i32 {
    IS_ATTACHED.store(true, SeqCst);
    OK
}

extern "C" fn shutdown() -> i32 {
    IS_ATTACHED.store(false, SeqCst);
    OK
}

extern "C" fn module_unload_started() -> i32 {
    UNLOADS.fetch_add(1, SeqCst);
    OK
}
