//! The frozen copy: a child process that holds the app's memory as it was, and starts the helper.
//!
//! The copy signals no exit, and the helper is its child and not the app's. So the app gets no
//! SIGCHLD, and no `wait` of the app's finds either. The helper has the app's rights and no others.

use core::{
    ffi::{CStr, c_char, c_int, c_void},
    ptr,
};

use crate::{
    channel,
    protocol::{self, Ending, Order, PROGRAM_DESCRIPTOR, Report},
    survey::Surveyor,
    sys::{self, Descriptor},
};

pub const COPY_NAME: &CStr = c"mi-frozen-copy";
const LAUNCH_STACK_WORDS: usize = 1024;
const MOST_WORDS: usize = 7;
/// The copy's descriptors, after the helper's standard three and its program.
const LEASH: c_int = PROGRAM_DESCRIPTOR + 1;
const SURVEY: c_int = LEASH + 1;
const FIRST_UNUSED: c_int = SURVEY + 1;

/// All that the copy needs. It points into the order.
pub struct Plan {
    arguments: [*const c_char; MOST_WORDS + 1],
    environment: [*const c_char; 2],
    /// For the helper's standard output, its program, the surveyor and the leash. The last is a socket to
    /// the agent, whose end is the copy's. A signal on the parent's death would follow the thread that forked.
    descriptors: [c_int; 4],
    /// Whether collections wait for the copy.
    pub is_guarded: bool,
}

impl Plan {
    pub fn new(order: &Order<'_>, descriptors: [c_int; 4]) -> Self {
        let mut arguments = [ptr::null(); _];
        for (place, word) in arguments
            .iter_mut()
            .zip(protocol::words(order.words).take(MOST_WORDS))
        {
            *place = word.as_ptr();
        }
        // The DAC may need this to find the C++ library. Nothing else of the app's is passed on.
        const SEARCH_PATH: &CStr = c"LD_LIBRARY_PATH";
        // A value follows its name and a sign.
        let entry = |value: &CStr| value.as_ptr().wrapping_sub(SEARCH_PATH.count_bytes() + 1);
        let search_path = sys::variable(SEARCH_PATH).map_or(ptr::null(), entry);
        Self {
            arguments,
            environment: [search_path, ptr::null()],
            descriptors,
            is_guarded: order.hold > 0,
        }
    }

    /// Gives the copy's id, or a negated `errno`. It makes only system calls: the C library's `fork`
    /// would take locks and run the app's handlers.
    pub fn fork(&self) -> c_int {
        let mut before = [0; _];
        sys::pthread_sigmask(sys::SIG_SETMASK, &[u64::MAX; _], &mut before);
        // SAFETY: the child has every signal blocked from its first instruction, so no handler of
        // the app's runs in it, and it never returns.
        let forked = unsafe {
            match sys::syscall(sys::SYS_CLONE, 0usize, 0usize, 0usize, 0usize, 0usize) {
                0 => self.be_the_copy(),
                -1 => -sys::errno(),
                pid => pid as c_int,
            }
        };
        sys::pthread_sigmask(sys::SIG_SETMASK, &before, &mut [0; _]);
        forked
    }

    /// # Safety
    /// Only for the child of `fork`, as it closes every descriptor.
    #[inline(never)]
    unsafe fn be_the_copy(&self) -> ! {
        // SAFETY: these are plain system calls, on memory that is valid for each. The helper's
        // first steps run on `stack`, which this process does not touch until they are over.
        unsafe {
            // Each is first moved out of the way of the others.
            let [output, program, survey, leash] =
                (self.descriptors).map(|it| sys::fcntl(it, sys::F_DUPFD, FIRST_UNUSED));
            for descriptor in 0..FIRST_UNUSED {
                sys::close(descriptor);
            }
            sys::dup3(output, 1, 0);
            sys::dup3(program, PROGRAM_DESCRIPTOR, sys::O_CLOEXEC);
            sys::dup3(survey, SURVEY, sys::O_CLOEXEC);
            if sys::dup3(leash, LEASH, sys::O_CLOEXEC) < 0 {
                sys::_exit(1);
            }
            close_from(FIRST_UNUSED);
            sys::prctl(sys::PR_SET_NAME, COPY_NAME.as_ptr());
            if let Ok(score) = Descriptor::open(c"/proc/self/oom_score_adj", sys::O_WRONLY) {
                sys::write(score.0, c"1000".as_ptr().cast(), 4);
            }

            // The lowest free numbers are the helper's standard input and error.
            if sys::open(c"/proc/self/mem".as_ptr(), sys::O_RDONLY) != 0 {
                give_up(Ending::NoMemoryFile);
            }
            sys::open(c"/dev/null".as_ptr(), sys::O_WRONLY);
            // Linux has the summary from 4.14 on.
            let pages = Descriptor::open(c"/proc/self/smaps_rollup", sys::O_RDONLY)
                .or_else(|_| Descriptor::open(c"/proc/self/smaps", sys::O_RDONLY));
            let Ok(pages) = pages else {
                give_up(Ending::NoMemoryFile)
            };
            // Where the app ignores SIGCHLD, the helper's id would be free for reuse at its exit.
            sys::signal(sys::SIGCHLD, sys::SIG_DFL);
            let mut stack = [0u128; LAUNCH_STACK_WORDS];
            let mut launch: Launch<'_> = (self, sys::getpid(), pages.0);
            let helper = sys::clone(
                become_the_helper,
                stack.as_mut_ptr_range().end.cast(),
                sys::CLONE_VM | sys::CLONE_VFORK | sys::SIGCHLD,
                (&raw mut launch).cast(),
            );
            if helper < 0 {
                give_up(Ending::NoFork);
            }
            drop(pages);
            for descriptor in 0..LEASH {
                sys::close(descriptor);
            }

            serve_until_the_end();
            sys::kill(helper, sys::SIGKILL);
            sys::waitpid(helper, &mut 0, 0);
            sys::_exit(0)
        }
    }
}

fn serve_until_the_end() {
    let (mut surveyor, mut socket) = (Surveyor::new(LEASH), SURVEY);
    while let [false, is_asked] = channel::wait([LEASH, socket], u64::MAX) {
        if is_asked && !surveyor.serve(socket) {
            socket = -1;
        }
    }
}

fn give_up(ending: Ending) -> ! {
    Report::Ended(ending, sys::errno() as u64).send(LEASH, &[]);
    sys::_exit(1)
}

/// With the copy's id and its `smaps`.
type Launch<'a> = (&'a Plan, c_int, c_int);

extern "C" fn become_the_helper(launch: *mut c_void) -> c_int {
    // SAFETY: `be_the_copy` passes its launch.
    let (plan, copy, pages) = unsafe { *launch.cast::<Launch<'_>>() };
    // It says its own id, so that the agent knows it however early the copy is killed.
    let helper = sys::getpid() as u64;
    let Ok(status) = Descriptor::open(c"/proc/self/status", sys::O_RDONLY) else {
        give_up(Ending::NoMemoryFile)
    };
    Report::Frozen { helper }.send(LEASH, &[0, pages, status.0]);
    // SAFETY: the plan's lists end in a null pointer.
    unsafe {
        sys::prctl(sys::PR_SET_PDEATHSIG, sys::SIGKILL as usize);
        if sys::getppid() != copy {
            sys::_exit(1);
        }
        let arguments = plan.arguments.as_ptr();
        sys::execve(*arguments, arguments, plan.environment.as_ptr());
    }
    give_up(Ending::NoHelper)
}

/// # Safety
/// Nothing may use those descriptors afterwards.
unsafe fn close_from(first: c_int) {
    // SAFETY: the caller gives the descriptors up.
    unsafe {
        // Linux has this call from 5.9 on.
        if sys::syscall(sys::SYS_CLOSE_RANGE, first, u32::MAX, 0) != 0 {
            let mut limits = [0; 2];
            sys::getrlimit(sys::RLIMIT_NOFILE, &mut limits);
            for descriptor in first..limits[0].min(1 << 20) as c_int {
                sys::close(descriptor);
            }
        }
    }
}
