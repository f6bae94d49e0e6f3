//! The helper outlives a crash of the DAC, and does not outlive its caller.

use std::{
    ffi::{CString, c_char, c_int},
    fs, mem, ptr,
    sync::atomic::{AtomicPtr, Ordering},
    thread,
};

const SOCKET: c_int = libc::STDOUT_FILENO;
const WATCHER_STACK_BYTES: usize = 64 << 10;

/// Ours, as `execv` takes them.
static ARGUMENTS: AtomicPtr<*const c_char> = AtomicPtr::new(ptr::null_mut());

pub(super) fn leave_no_core_file() {
    let none = libc::rlimit {
        rlim_cur: 0,
        rlim_max: 0,
    };
    // SAFETY: the limit is valid to read.
    unsafe { libc::setrlimit(libc::RLIMIT_CORE, &none) };
}

/// The DAC can loop for ever, and would then never see that the socket has closed.
pub(super) fn end_with_the_caller() {
    let watcher = thread::Builder::new().stack_size(WATCHER_STACK_BYTES);
    // With no thread to be had, it still ends when it next reads the socket.
    let _ = watcher.spawn(|| {
        let mut hang_up = libc::pollfd {
            fd: SOCKET,
            events: libc::POLLRDHUP,
            revents: 0,
        };
        // SAFETY: the one entry is valid to read and write, and no state needs saving at the exit.
        unsafe {
            while libc::poll(&mut hang_up, 1, -1) != 1 {}
            libc::_exit(0)
        }
    });
}

/// From now on a bad access runs this program anew, whose greeting tells the caller of the crash.
/// Nobody else could: a frozen copy starts its helper once.
pub(super) fn restart_after_a_crash() -> Option<()> {
    // Unlike `env::args`, this has the system's loader first where that has started us.
    let line = fs::read("/proc/self/cmdline").ok()?;
    let words = line.strip_suffix(b"\0")?.split(|&byte| byte == 0);
    let words = words.map(|word| {
        CString::new(word)
            .unwrap_or_default()
            .into_raw()
            .cast_const()
    });
    let arguments: Vec<_> = words.chain([ptr::null()]).collect();
    ARGUMENTS.store(arguments.leak().as_mut_ptr(), Ordering::SeqCst);
    // SAFETY: zeroes are a valid action and an empty set, and the handler is async-signal-safe.
    unsafe {
        let (mut action, mut set): (libc::sigaction, _) = (mem::zeroed(), mem::zeroed());
        action.sa_sigaction = restart as *const () as usize;
        action.sa_flags = libc::SA_ONSTACK;
        libc::sigaction(libc::SIGSEGV, &action, ptr::null_mut());
        // A frozen copy passes on a mask of all signals, and so does the handler of this one.
        libc::sigaddset(&mut set, libc::SIGSEGV);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &set, ptr::null_mut());
    }
    Some(())
}

extern "C" fn restart(_signal: c_int) {
    // SAFETY: the arguments were stored before the handler was set, and end in a null pointer.
    unsafe {
        libc::execv(c"/proc/self/exe".as_ptr(), ARGUMENTS.load(Ordering::SeqCst));
        libc::_exit(1)
    }
}
