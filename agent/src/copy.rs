//! The frozen copy: a child process that holds our memory as it was, and starts the helper.
//!
//! The copy signals no exit, and the helper is its child and not ours. So the app gets no SIGCHLD,
//! and no `wait` of the app's finds either.

use std::{
    env,
    ffi::{CString, OsString, c_char, c_int, c_void},
    fs::File,
    io, mem,
    os::{
        fd::AsRawFd,
        unix::{ffi::OsStringExt, net::UnixStream},
    },
    ptr,
    sync::{Arc, atomic::Ordering::SeqCst},
    thread,
    time::{Duration, Instant},
};

use libc::pid_t;

use crate::notes::SharedNotes;

/// Asks the copy to end its helper and then itself.
const END_SIGNAL: c_int = libc::SIGUSR2;
const END_PATIENCE: Duration = Duration::from_secs(5);
const LAUNCH_STACK_WORDS: usize = 1024;

/// All that the copy needs, made ahead: it cannot allocate, since another thread may have held the
/// allocator's lock.
pub struct Plan {
    /// What `arguments` and `environment` point to.
    _texts: Vec<CString>,
    arguments: Vec<*const c_char>,
    environment: Vec<*const c_char>,
    our_socket: UnixStream,
    helpers_socket: UnixStream,
    parent: pid_t,
    notes: Arc<SharedNotes>,
}

impl Plan {
    pub fn new(command: Vec<OsString>) -> io::Result<Self> {
        let words = command.len();
        // The DAC may need this to find the C++ library. Nothing else of the app's is passed on.
        let search_path = env::var_os("LD_LIBRARY_PATH")
            .map(|folders| OsString::from_iter(["LD_LIBRARY_PATH=".into(), folders]));
        let texts = command.into_iter().chain(search_path);
        let texts = texts.map(|text| CString::new(text.into_vec()));
        let texts: Vec<CString> = texts.collect::<Result<_, _>>()?;
        let list = |texts: &[CString]| {
            let pointers = texts.iter().map(|text| text.as_ptr());
            pointers.chain([ptr::null()]).collect()
        };
        let (our_socket, helpers_socket) = UnixStream::pair()?;
        Ok(Self {
            arguments: list(&texts[..words]),
            environment: list(&texts[words..]),
            _texts: texts,
            our_socket,
            helpers_socket,
            parent: std::process::id() as pid_t,
            notes: Arc::new(SharedNotes::new()?),
        })
    }

    /// The socket on which the helper answers, once the copy is made.
    pub fn into_socket(self) -> UnixStream {
        self.our_socket
    }

    /// Makes only system calls. The C library's `fork` would take locks and run the app's handlers.
    pub fn fork(&self) -> io::Result<FrozenCopy> {
        // SAFETY: the sets are valid to read and write. The child has every signal blocked from its
        // first instruction, so no handler of the app's runs in it, and it never returns.
        unsafe {
            let (mut all, mut before) = (mem::zeroed(), mem::zeroed());
            libc::sigfillset(&mut all);
            libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut before);
            let forked =
                match libc::syscall(libc::SYS_clone, 0usize, 0usize, 0usize, 0usize, 0usize) {
                    0 => self.be_the_copy(),
                    -1 => Err(io::Error::last_os_error()),
                    pid => Ok(FrozenCopy {
                        pid: pid as pid_t,
                        notes: Arc::clone(&self.notes),
                    }),
                };
            libc::pthread_sigmask(libc::SIG_SETMASK, &before, ptr::null_mut());
            forked
        }
    }

    /// # Safety
    /// Only for the child of `fork`, as it closes every descriptor.
    unsafe fn be_the_copy(&self) -> ! {
        // SAFETY: these are plain system calls, on memory that is valid for each. The helper's
        // first steps run on `stack`, which this process does not touch until they are over.
        unsafe {
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as usize);
            if libc::getppid() != self.parent {
                libc::_exit(1);
            }
            libc::dup2(self.helpers_socket.as_raw_fd(), 1);
            libc::fcntl(1, libc::F_SETFD, 0);
            libc::close(0);
            close_from(2);
            libc::prctl(libc::PR_SET_NAME, c"mi-frozen-copy".as_ptr());

            let score = libc::open(c"/proc/self/oom_score_adj".as_ptr(), libc::O_WRONLY);
            libc::write(score, c"1000".as_ptr().cast(), 4);
            libc::close(score);

            // The lowest free numbers are the helper's standard input and error.
            let notes = self.notes.get();
            if libc::open(c"/proc/self/mem".as_ptr(), libc::O_RDONLY) != 0 {
                notes.refusal.store(*libc::__errno_location(), SeqCst);
                libc::_exit(1);
            }
            libc::open(c"/dev/null".as_ptr(), libc::O_WRONLY);
            // Where the app ignores SIGCHLD, the helper's id would be free for reuse at its exit.
            libc::signal(libc::SIGCHLD, libc::SIG_DFL);
            let mut stack = [0u128; LAUNCH_STACK_WORDS];
            let helper = libc::clone(
                become_the_helper,
                stack.as_mut_ptr_range().end.cast(),
                libc::CLONE_VM | libc::CLONE_VFORK | libc::CLONE_PARENT_SETTID | libc::SIGCHLD,
                ptr::from_ref(self).cast_mut().cast(),
                notes.helper.as_ptr(),
            );
            close_from(0);

            let (mut awaited, mut signal) = (mem::zeroed(), mem::zeroed::<libc::siginfo_t>());
            libc::sigaddset(&mut awaited, END_SIGNAL);
            while libc::sigwaitinfo(&awaited, &mut signal) < 0 || signal.si_pid() != self.parent {}
            if helper > 0 {
                libc::kill(helper, libc::SIGKILL);
                libc::waitpid(helper, ptr::null_mut(), 0);
                notes.helper.store(0, SeqCst);
            }
            libc::_exit(0)
        }
    }
}

extern "C" fn become_the_helper(plan: *mut c_void) -> c_int {
    // SAFETY: `be_the_copy` passes its plan, whose lists end in a null pointer.
    unsafe {
        let plan = &*plan.cast::<Plan>();
        libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as usize);
        let arguments = plan.arguments.as_ptr();
        libc::execve(*arguments, arguments, plan.environment.as_ptr())
    }
}

/// # Safety
/// Nothing may use those descriptors afterwards.
unsafe fn close_from(first: u32) {
    // SAFETY: the caller gives the descriptors up, and the limit is valid to write.
    unsafe {
        // Linux has this call from 5.9 on.
        if libc::syscall(libc::SYS_close_range, first, u32::MAX, 0) != 0 {
            let mut limit: libc::rlimit = mem::zeroed();
            libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit);
            for descriptor in first as c_int..limit.rlim_cur.min(1 << 20) as c_int {
                libc::close(descriptor);
            }
        }
    }
}

/// Ended and reaped on drop. It also dies with the thread that forked it.
pub struct FrozenCopy {
    /// It stays the copy's until we reap it.
    pid: pid_t,
    notes: Arc<SharedNotes>,
}

impl FrozenCopy {
    /// The helper's process id, from its start until the copy has reaped it.
    pub fn helper(&self) -> Option<u32> {
        Some(self.notes.get().helper.load(SeqCst) as u32).filter(|&pid| pid != 0)
    }

    /// Why the copy could not open its own memory for the helper, and ended.
    pub fn refusal(&self) -> Option<io::Error> {
        let number = self.notes.get().refusal.load(SeqCst);
        (number != 0).then(|| io::Error::from_raw_os_error(number))
    }

    pub fn proc_file(&self, name: &str) -> String {
        format!("/proc/{}/{name}", self.pid)
    }

    /// Reading this shares the pages on, where `process_vm_readv` would copy each.
    pub fn memory(&self) -> io::Result<File> {
        File::open(self.proc_file("mem"))
    }

    /// Whether it still has its memory.
    pub fn is_whole(&self) -> bool {
        std::fs::read(self.proc_file("statm")).is_ok_and(|sizes| !sizes.starts_with(b"0 "))
    }

    pub fn end(&self) {
        signal(self.pid, END_SIGNAL);
    }
}

impl Drop for FrozenCopy {
    fn drop(&mut self) {
        self.end();
        let asked = Instant::now();
        while !reap(self.pid, libc::WNOHANG) {
            if asked.elapsed() > END_PATIENCE {
                kill_and_reap(self.pid);
                break;
            }
            thread::sleep(Duration::from_millis(1));
        }
        // A copy that was killed has left its helper to whoever adopts orphans, which may be us.
        if let Some(helper) = self.helper().filter(|_| adopts_orphans())
            && !reap(helper as pid_t, libc::WNOHANG)
        {
            kill_and_reap(helper as pid_t);
        }
    }
}

fn adopts_orphans() -> bool {
    let mut is_subreaper: c_int = 0;
    // SAFETY: the result is valid to write.
    unsafe { libc::prctl(libc::PR_GET_CHILD_SUBREAPER, &raw mut is_subreaper) };
    is_subreaper != 0 || std::process::id() == 1
}

fn signal(child: pid_t, signal: c_int) {
    // SAFETY: the call touches no memory, and an id stays a child's until it is reaped.
    unsafe { libc::kill(child, signal) };
}

/// Whether it is now no child of ours.
fn reap(child: pid_t, flags: c_int) -> bool {
    // SAFETY: the status may be null.
    match unsafe { libc::waitpid(child, ptr::null_mut(), libc::__WALL | flags) } {
        -1 => io::Error::last_os_error().kind() != io::ErrorKind::Interrupted,
        reaped => reaped != 0,
    }
}

fn kill_and_reap(child: pid_t) {
    signal(child, libc::SIGKILL);
    while !reap(child, 0) {}
}
