//! The wrapper around the runtime's handler of SIGRTMIN. It waits for no lock but the kernel's own.
//!
//! Any other signal, SIGPROF too, can arrive while the runtime turns a SIGSEGV into an exception, and
//! then overruns its alternate stack. This one the runtime blocks meanwhile.

use core::{
    ffi::c_int,
    ptr,
    sync::atomic::{AtomicUsize, Ordering::SeqCst},
};

use super::slots::{self, MOST_STACK_BYTES, Sample, Slot};
use crate::sys::{self, iovec, sigaction, siginfo_t};

/// The words of a `ucontext_t` that hold the instruction, stack and frame pointers, and the link register.
const REGISTERS: [usize; 4] = if cfg!(target_arch = "x86_64") {
    [21, 20, 15, 0]
} else {
    [55, 54, 52, 53]
};
/// An epilog's rules may name words that it has just popped.
const RED_ZONE: u64 = 128;

type Handler = unsafe extern "C" fn(c_int, *const siginfo_t, *const u64);

/// The runtime's handler, once it is wrapped.
static WRAPPED: AtomicUsize = AtomicUsize::new(0);
static PROCESS: AtomicUsize = AtomicUsize::new(0);
static MAIN_STACK_END: AtomicUsize = AtomicUsize::new(0);

/// The value of our timers' signals, which no other timer has.
pub fn mark() -> usize {
    &raw const WRAPPED as usize
}

/// From then on our code must stay loaded: the runtime parks threads in its handler, under our frame.
pub fn is_installed() -> bool {
    WRAPPED.load(SeqCst) != 0
}

/// Errors are `errno`s.
pub fn install() -> Result<(), c_int> {
    if is_installed() {
        return Ok(());
    }
    let mut action = sigaction::default();
    // SAFETY: this only reads.
    unsafe { sys::sigaction(sys::first_real_time_signal(), None, Some(&mut action)) };
    if action.flags & sys::SA_SIGINFO == 0 || action.handler <= sys::SIG_IGN {
        return Err(sys::EBUSY);
    }
    WRAPPED.store(action.handler, SeqCst);
    action.handler = on_signal as Handler as usize;
    // SAFETY: the mask and the flags are the runtime's, and the wrapper takes what its handler takes.
    if unsafe { sys::sigaction(sys::first_real_time_signal(), Some(&action), None) } != 0 {
        WRAPPED.store(0, SeqCst);
        return Err(sys::errno());
    }
    Ok(())
}

/// Makes the handler's one call that a sandbox may forbid.
pub fn rehearse() -> Result<(), c_int> {
    PROCESS.store(sys::getpid() as usize, SeqCst);
    MAIN_STACK_END.store(sys::getauxval(sys::AT_RANDOM), SeqCst);
    match copy(mark() as u64, &mut [0]) {
        0 => Err(sys::errno()),
        _ => Ok(()),
    }
}

/// Gives how many bytes could be read. The kernel does it, so that a bad address is no fault.
fn copy(from: u64, to: &mut [u8]) -> u64 {
    let ours = iovec(to.as_mut_ptr(), to.len());
    let theirs = iovec(ptr::without_provenance_mut(from as usize), to.len());
    // SAFETY: it writes only to `to`.
    unsafe { sys::process_vm_readv(PROCESS.load(SeqCst) as c_int, &ours, 1, &theirs, 1, 0) }.max(0)
        as u64
}

unsafe extern "C" fn on_signal(signal: c_int, info: *const siginfo_t, context: *const u64) {
    // SAFETY: the kernel passes both, and `WRAPPED` was set before this could be called.
    unsafe {
        if (*info).code != sys::SI_TIMER || (*info).value != mark() {
            let wrapped = core::mem::transmute::<usize, Handler>(WRAPPED.load(SeqCst));
            return wrapped(signal, info, context);
        }
        let (registers, before) = (REGISTERS.map(|word| *context.add(word)), sys::errno());
        slots::fill_one(|slot| fill(slot, registers, (*info).overrun));
        sys::set_errno(before);
    }
}

fn fill(slot: &mut Slot, [ip, sp, fp, lr]: [u64; 4], overrun: c_int) {
    // Both C libraries keep a thread's own record just above its stack. The first thread's is elsewhere.
    let end = match sys::pthread_self() as u64 {
        record if record > sp => record,
        _ => MAIN_STACK_END.load(SeqCst) as u64,
    };
    let stack_start = sp.saturating_sub(RED_ZONE);
    let wanted = end.wrapping_sub(stack_start).min(MOST_STACK_BYTES as u64);
    slot.sample = Sample {
        time: sys::now(),
        // SAFETY: it takes nothing.
        thread: unsafe { sys::syscall(sys::SYS_GETTID) } as u32,
        periods: overrun.max(0) as u32 + 1,
        thread_name: [0; _],
        ip,
        sp,
        fp,
        lr,
        stack_start,
        stack_bytes: copy(stack_start, &mut slot.stack[..wanted as usize]),
    };
    // SAFETY: a name has at most 16 bytes.
    unsafe { sys::prctl(sys::PR_GET_NAME, slot.sample.thread_name.as_mut_ptr()) };
}
