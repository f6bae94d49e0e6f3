//! The part of the C library that the agent uses. It is the same on x64 and Arm64, and in glibc and
//! musl. The `libc` crate would keep one call of `rustc` from building the agent.

#![allow(non_camel_case_types)]

use core::ffi::{CStr, c_char, c_int, c_long, c_void};

pub const EINTR: c_int = 4;
pub const EAGAIN: c_int = 11;
pub const ENOMEM: c_int = 12;
pub const EBUSY: c_int = 16;
pub const EUSERS: c_int = 87;
pub const EADDRINUSE: c_int = 98;
pub const ECONNRESET: c_int = 104;
pub const O_RDONLY: c_int = 0;
pub const O_WRONLY: c_int = 1;
pub const O_CLOEXEC: c_int = 0o2_000_000;
pub const O_PATH: c_int = 0o10_000_000;
pub const F_DUPFD: c_int = 0;
pub const AF_UNIX: c_int = 1;
pub const SOCK_SEQPACKET: c_int = 5;
pub const SOCK_NONBLOCK: c_int = 0o4000;
pub const SOCK_CLOEXEC: c_int = O_CLOEXEC;
pub const SOL_SOCKET: c_int = 1;
pub const SCM_RIGHTS: c_int = 1;
pub const SHUT_WR: c_int = 1;
pub const MSG_TRUNC: c_int = 0x20;
pub const MSG_DONTWAIT: c_int = 0x40;
pub const MSG_NOSIGNAL: c_int = 0x4000;
pub const MSG_CMSG_CLOEXEC: c_int = 0x4000_0000;
pub const POLLIN: i16 = 1;
pub const POLLOUT: i16 = 4;
pub const SIGKILL: c_int = 9;
pub const SIGCHLD: c_int = 17;
pub const SIG_DFL: usize = 0;
pub const SIG_IGN: usize = 1;
pub const SA_SIGINFO: c_int = 4;
pub const SI_TIMER: c_int = -2;
pub const SIGEV_THREAD_ID: c_int = 4;
pub const AT_RANDOM: usize = 25;
pub const SIG_SETMASK: c_int = 2;
pub const WNOHANG: c_int = 1;
pub const __WALL: c_int = 0x4000_0000;
pub const CLONE_VM: c_int = 0x100;
pub const CLONE_VFORK: c_int = 0x4000;
pub const PR_SET_PDEATHSIG: c_int = 1;
pub const PR_SET_NAME: c_int = 15;
pub const PR_GET_NAME: c_int = 16;
pub const PR_GET_CHILD_SUBREAPER: c_int = 37;
pub const READ_WRITE: c_int = 3;
/// Private, anonymous, and with no swap space set aside.
pub const MAP_SPARSE: c_int = 0x2 | 0x20 | 0x4000;
pub const MADV_DONTNEED: c_int = 4;
pub const MADV_NOHUGEPAGE: c_int = 15;
pub const RLIMIT_CORE: c_int = 4;
pub const RLIMIT_NOFILE: c_int = 7;
pub const SYS_CLONE: c_long = on_x64_or_arm64(56, 220);
pub const SYS_GETTID: c_long = on_x64_or_arm64(186, 178);
pub const SYS_GETDENTS: c_long = on_x64_or_arm64(217, 61);
/// Older glibc has these in a library that may not be loaded.
pub const SYS_TIMER_CREATE: c_long = on_x64_or_arm64(222, 107);
pub const SYS_TIMER_SETTIME: c_long = on_x64_or_arm64(223, 110);
pub const SYS_TIMER_DELETE: c_long = on_x64_or_arm64(226, 111);
pub const SYS_CLOSE_RANGE: c_long = 436;
const CLOCK_MONOTONIC: c_int = 1;
const CLOCK_PROCESS_CPUTIME_ID: c_int = 2;
const CLOCK_THREAD_CPUTIME_ID: c_int = 3;

const fn on_x64_or_arm64(x64: c_long, arm64: c_long) -> c_long {
    if cfg!(target_arch = "x86_64") {
        x64
    } else {
        arm64
    }
}

pub type sigset_t = [u64; 16];

#[derive(Default)]
#[repr(C)]
pub struct sigaction {
    pub handler: usize,
    pub mask: sigset_t,
    pub flags: c_int,
    pub restorer: usize,
}

/// As a timer fills it.
#[repr(C)]
pub struct siginfo_t {
    pub signal_and_errno: [c_int; 2],
    pub code: c_int,
    pub gap_and_timer: [c_int; 2],
    pub overrun: c_int,
    pub value: usize,
}

#[repr(C)]
pub struct sigevent {
    pub value: usize,
    pub signal: c_int,
    pub notify: c_int,
    pub thread: c_int,
    pub rest: [c_int; 11],
}

#[repr(C)]
pub struct sockaddr_un {
    pub sun_family: u16,
    pub sun_path: [u8; 108],
}

#[repr(C)]
pub struct iovec(pub *mut u8, pub usize);

#[repr(C)]
pub struct msghdr {
    pub name: [usize; 2],
    pub iov: *mut iovec,
    pub iovlen: usize,
    pub control: *mut c_void,
    pub controllen: usize,
    pub flags: c_int,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct pollfd {
    pub fd: c_int,
    pub events: i16,
    pub revents: i16,
}

unsafe extern "C" {
    safe fn __errno_location() -> *mut c_int;
    safe fn clock_gettime(clock: c_int, time: &mut [u64; 2]) -> c_int;
    #[link_name = "__libc_current_sigrtmin"]
    pub safe fn first_real_time_signal() -> c_int;
    pub safe fn getauxval(kind: usize) -> usize;
    pub safe fn _exit(status: c_int) -> !;
    pub safe fn getpid() -> c_int;
    pub safe fn getppid() -> c_int;
    pub safe fn getrlimit(resource: c_int, limits: &mut [u64; 2]) -> c_int;
    pub safe fn setrlimit(resource: c_int, limits: &[u64; 2]) -> c_int;
    pub safe fn kill(process: c_int, signal: c_int) -> c_int;
    pub safe fn waitpid(process: c_int, status: &mut c_int, flags: c_int) -> c_int;
    pub safe fn socket(domain: c_int, kind: c_int, protocol: c_int) -> c_int;
    safe fn socketpair(domain: c_int, kind: c_int, zero: c_int, ends: &mut [c_int; 2]) -> c_int;
    pub safe fn fchmod(file: c_int, mode: u32) -> c_int;
    pub safe fn listen(socket: c_int, backlog: c_int) -> c_int;
    pub safe fn accept4(socket: c_int, address: usize, length: usize, flags: c_int) -> c_int;
    pub safe fn shutdown(socket: c_int, how: c_int) -> c_int;
    pub safe fn pthread_self() -> usize;
    pub safe fn pthread_sigmask(how: c_int, set: &sigset_t, before: &mut sigset_t) -> c_int;
    pub fn pthread_create(
        thread: &mut usize,
        attributes: usize,
        start: extern "C" fn(usize) -> usize,
        argument: usize,
    ) -> c_int;
    pub fn pthread_join(thread: usize, result: usize) -> c_int;
    pub fn bind(socket: c_int, address: &sockaddr_un, length: u32) -> c_int;
    pub fn sendmsg(socket: c_int, message: &msghdr, flags: c_int) -> isize;
    pub fn recvmsg(socket: c_int, message: &mut msghdr, flags: c_int) -> isize;
    pub fn poll(entries: *mut pollfd, count: usize, milliseconds: c_int) -> c_int;
    pub fn mmap(
        at: usize,
        length: usize,
        rights: c_int,
        flags: c_int,
        file: c_int,
        offset: i64,
    ) -> *mut c_void;
    pub fn munmap(start: *mut c_void, length: usize) -> c_int;
    pub fn madvise(start: usize, length: usize, advice: c_int) -> c_int;
    pub fn open(path: *const c_char, flags: c_int, ...) -> c_int;
    pub fn pread(file: c_int, buffer: *mut c_void, length: usize, at: i64) -> isize;
    pub fn write(file: c_int, bytes: *const c_void, length: usize) -> isize;
    pub fn fcntl(file: c_int, command: c_int, ...) -> c_int;
    pub fn dup3(old: c_int, new: c_int, flags: c_int) -> c_int;
    pub fn close(file: c_int) -> c_int;
    pub fn unlink(path: *const c_char) -> c_int;
    pub fn signal(signal: c_int, handler: usize) -> usize;
    pub fn sigaction(signal: c_int, new: Option<&sigaction>, old: Option<&mut sigaction>) -> c_int;
    pub fn process_vm_readv(
        process: c_int,
        to: &iovec,
        to_count: usize,
        from: &iovec,
        from_count: usize,
        flags: usize,
    ) -> isize;
    pub fn prctl(option: c_int, ...) -> c_int;
    pub fn syscall(number: c_long, ...) -> c_long;
    pub fn clone(
        start: extern "C" fn(*mut c_void) -> c_int,
        stack: *mut c_void,
        flags: c_int,
        argument: *mut c_void,
        ...
    ) -> c_int;
    pub fn execve(
        path: *const c_char,
        arguments: *const *const c_char,
        environment: *const *const c_char,
    ) -> c_int;
    fn getenv(name: *const c_char) -> *const c_char;
}

pub fn errno() -> c_int {
    // SAFETY: the place is valid, and this thread's own.
    unsafe { *__errno_location() }
}

pub fn set_errno(number: c_int) {
    // SAFETY: as above.
    unsafe { *__errno_location() = number };
}

pub fn has_clock(clock: c_int) -> bool {
    clock_gettime(clock, &mut [0; 2]) == 0
}

/// In microseconds, as all times are.
fn read_clock(clock: c_int) -> u64 {
    let mut time = [0; 2];
    clock_gettime(clock, &mut time);
    time[0] * 1_000_000 + time[1] / 1000
}

pub fn now() -> u64 {
    read_clock(CLOCK_MONOTONIC)
}

pub fn process_time() -> u64 {
    read_clock(CLOCK_PROCESS_CPUTIME_ID)
}

pub fn thread_time() -> u64 {
    read_clock(CLOCK_THREAD_CPUTIME_ID)
}

pub fn variable(name: &CStr) -> Option<&'static CStr> {
    // SAFETY: the name ends in a NUL, and so does a value. .NET never changes the C environment.
    unsafe { getenv(name.as_ptr()).as_ref().map(|it| CStr::from_ptr(it)) }
}

/// Closed on drop.
pub struct Descriptor(pub c_int);

impl Descriptor {
    /// Takes what a call that makes one has returned. The error is an `errno`.
    pub fn of(result: c_int) -> Result<Self, c_int> {
        match result {
            0.. => Ok(Self(result)),
            _ => Err(errno()),
        }
    }

    /// The two ends of a channel.
    pub fn pair() -> Result<[Self; 2], c_int> {
        let mut ends = [0; 2];
        match socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, &mut ends) {
            0 => Ok(ends.map(Self)),
            _ => Err(errno()),
        }
    }

    pub fn open(path: &CStr, flags: c_int) -> Result<Self, c_int> {
        // SAFETY: the path ends in a NUL, and no flag asks for a mode.
        Self::of(unsafe { open(path.as_ptr(), flags | O_CLOEXEC) })
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        // SAFETY: it is ours, and is closed once.
        unsafe { close(self.0) };
    }
}
