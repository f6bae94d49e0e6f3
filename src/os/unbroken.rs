//! Steps that are taken to their end, even if this process is killed among them.

use std::{
    ffi::{c_int, c_void},
    io, mem, ptr,
};

const STACK_BYTES: usize = 64 << 10;

type Steps<'a> = &'a dyn Fn() -> io::Result<()>;

/// Takes them in a child that shares our memory, as `posix_spawn`'s does, and that signals no exit.
/// They must not allocate or lock, since whoever holds a lock may be dead.
pub(crate) fn unbroken(steps: Steps<'_>) -> io::Result<()> {
    extern "C" fn run(steps: *mut c_void) -> c_int {
        // SAFETY: the argument points to the steps, and their caller waits.
        let outcome = unsafe { (*steps.cast::<Steps<'_>>())() };
        outcome.map_or_else(|error| error.raw_os_error().unwrap_or(libc::EIO), |()| 0)
    }

    let (mut stack, mut status) = (vec![0u128; STACK_BYTES / size_of::<u128>()], 0);
    // SAFETY: this thread sleeps until the child has ended, so the child may use its stack and our
    // thread's own variables. With every signal blocked, no handler of the host's runs in it.
    unsafe {
        let (mut all, mut before) = (mem::zeroed(), mem::zeroed());
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut before);
        let (top, flags) = (
            stack.as_mut_ptr_range().end,
            libc::CLONE_VM | libc::CLONE_VFORK,
        );
        let child = libc::clone(run, top.cast(), flags, (&raw const steps).cast_mut().cast());
        let has_failed = child < 0 || libc::waitpid(child, &mut status, libc::__WALL) < 0;
        let failure = has_failed.then(io::Error::last_os_error);
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, ptr::null_mut());
        failure.map_or(Ok(()), Err)?;
    }
    match libc::WEXITSTATUS(status) {
        _ if !libc::WIFEXITED(status) => Err(io::ErrorKind::Interrupted.into()),
        0 => Ok(()),
        number => Err(io::Error::from_raw_os_error(number)),
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

    use super::*;

    #[test]
    fn the_steps_run_in_another_process_and_their_error_comes_back() {
        let runner = AtomicU32::new(0);
        let outcome = unbroken(&|| {
            runner.store(std::process::id(), SeqCst);
            Err(io::Error::from_raw_os_error(libc::EROFS))
        });
        assert_eq!(
            outcome.unwrap_err().kind(),
            io::ErrorKind::ReadOnlyFilesystem
        );
        assert!(![0, std::process::id()].contains(&runner.load(SeqCst)));
    }
}
