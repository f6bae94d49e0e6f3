//! The runtime's allocation events, on the thread that allocates.
//!
//! The object has no MethodTable yet, so nothing here may let a GC begin, or wait for one that has.

use core::{
    slice,
    sync::atomic::{AtomicU32, AtomicUsize, Ordering::SeqCst},
};

use super::{
    TABLE, pace,
    table::{DEPTH, Key},
};
use crate::runtime::{OK, Runtime, utf16};

/// With room to spare, which the runtime wants when it gives a name.
const PROVIDER: [u16; 40] = utf16("Microsoft-Windows-DotNETRuntime");
/// The mean distance between two events.
pub(super) const EVENT_BYTES: u64 = 100 << 10;
/// Ends a stack walk.
const S_FALSE: i32 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// For .NET 8 and 9. It comes at regular distances, and so can lock onto a regular loop.
    AllocationTick = 10,
    AllocationSampled = 303,
}

static RUNTIME: AtomicUsize = AtomicUsize::new(0);
static EVENT_ID: AtomicU32 = AtomicU32::new(0);
/// The runtime's own, once it has been met.
static PROVIDER_ID: AtomicUsize = AtomicUsize::new(0);
static LAST_ADDRESS: AtomicUsize = AtomicUsize::new(0);

impl Event {
    pub(super) fn start_session(self, runtime: Runtime) -> Result<u64, i32> {
        RUNTIME.store(runtime.0, SeqCst);
        EVENT_ID.store(self as u32, SeqCst);
        match self {
            Self::AllocationTick => runtime.start_session(&PROVIDER, 0x1, 5),
            Self::AllocationSampled => runtime.start_session(&PROVIDER, 0x800_0000_0000, 4),
        }
    }
}

/// The object's address, and the bytes that it stands for.
fn parse(id: u32, payload: &[u8]) -> Option<(usize, u64)> {
    let word = |bytes: &[u8], at: usize| Some(u64::from_ne_bytes(*bytes.get(at..)?.first_chunk()?));
    let after_name = |at: usize| {
        let (units, _) = payload.get(at..)?.as_chunks::<2>();
        payload.get(at + 2 * (units.iter().position(|&it| it == [0; 2])? + 1)..)
    };
    if id == Event::AllocationTick as u32 {
        return Some((word(after_name(26)?, 4)? as usize, word(payload, 10)?));
    }
    let rest = after_name(14)?;
    let size = word(rest, 8)? as f64;
    // e^(size / EVENT_BYTES), by squaring. `core` has no `exp`.
    let growth = (0..10).fold(1.0 + size / (1024 * EVENT_BYTES) as f64, |it, _| it * it);
    Some((
        word(rest, 0)? as usize,
        (size / (1.0 - 1.0 / growth)) as u64,
    ))
}

/// The sessions of other profilers deliver their events to us too.
fn is_runtimes(runtime: Runtime, provider: usize) -> bool {
    if PROVIDER_ID.load(SeqCst) == 0 && runtime.provider_name(provider) == Ok(PROVIDER) {
        PROVIDER_ID.store(provider, SeqCst);
    }
    PROVIDER_ID.load(SeqCst) == provider
}

struct Stack {
    keys: [Key; DEPTH],
    depth: usize,
}

extern "C" fn add_frame(
    function: usize,
    ip: usize,
    _frame: usize,
    _context_bytes: u32,
    _context: usize,
    stack: &mut Stack,
) -> i32 {
    // Function 0 stands for a run of native frames.
    if let (1.., Some(key)) = (function, stack.keys.get_mut(stack.depth)) {
        (*key, stack.depth) = (Key { ip, function }, stack.depth + 1);
    }
    if stack.depth == DEPTH { S_FALSE } else { OK }
}

/// # Safety
/// `payload` has `length` bytes.
pub unsafe extern "C" fn delivered(
    _: usize,
    provider: usize,
    id: u32,
    _version: u32,
    _metadata_length: u32,
    _metadata: usize,
    length: u32,
    payload: *const u8,
) -> i32 {
    let runtime = Runtime(RUNTIME.load(SeqCst));
    if id == 0 || id != EVENT_ID.load(SeqCst) || payload.is_null() {
        return OK;
    }
    // SAFETY: the runtime passes so many bytes.
    let payload = unsafe { slice::from_raw_parts(payload, length as usize) };
    if is_runtimes(runtime, provider)
        && let Some((address @ 1.., bytes)) = parse(id, payload)
        // Another profiler's session would deliver the same event again.
        && LAST_ADDRESS.swap(address, SeqCst) != address
        && let Some(bytes) = pace::admit(bytes)
    {
        pace::charged_briefly(|| sample(runtime, address, bytes));
    }
    OK
}

fn sample(runtime: Runtime, address: usize, bytes: u64) {
    let mut stack = Stack {
        keys: [Key::default(); DEPTH],
        depth: 0,
    };
    // SAFETY: `add_frame` is a `StackSnapshotCallback` that takes the stack.
    unsafe { runtime.walk_own_stack(add_frame as *const () as usize, &raw mut stack as usize) };
    // Another allocating thread holds it for a microsecond.
    let table = (0..256).find_map(|_| {
        core::hint::spin_loop();
        TABLE.try_lock()
    });
    if let Some(mut table) = table
        && let Some(table) = &mut *table
    {
        // SAFETY: the runtime has just made an object there, and no GC can have moved it.
        unsafe { table.add(address, bytes, &stack.keys[..stack.depth.min(DEPTH)]) };
    }
}
