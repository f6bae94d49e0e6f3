//! A timer on each thread's CPU clock. A thread that sleeps costs nothing.

use core::ffi::{c_int, c_long};

use super::{PERIOD_NS, handler};
use crate::{
    list::List,
    lock::Lock,
    random,
    runtime::OK,
    sys::{self, Descriptor, sigevent},
};

const MOST_THREADS: usize = 1 << 15;
/// Of a `linux_dirent64`.
const LENGTH_AT: usize = 16;
const NAME_AT: usize = 19;

#[derive(Clone, Copy)]
struct Timer {
    thread: c_int,
    id: c_int,
    /// By the scan in progress.
    is_listed: bool,
}

/// In the order of their threads.
static TIMERS: Lock<Option<List<Timer>>> = Lock::new(None);

fn clock_of(thread: c_int) -> c_int {
    !thread << 3 | 6
}

impl Timer {
    /// Errors are `errno`s.
    fn new(thread: c_int) -> Result<Self, c_int> {
        let event = sigevent {
            value: handler::mark(),
            signal: sys::first_real_time_signal(),
            notify: sys::SIGEV_THREAD_ID,
            thread,
            rest: [0; _],
        };
        let (clock, mut id, is_listed) = (c_long::from(clock_of(thread)), 0, true);
        // SAFETY: it takes a clock, an event and a result.
        match unsafe { sys::syscall(sys::SYS_TIMER_CREATE, clock, &event, &raw mut id) } {
            0 => Ok(Self {
                thread,
                id,
                is_listed,
            }),
            _ => Err(sys::errno()),
        }
    }

    /// At a random phase, so that a thread which lives for less than a period has its fair chance.
    fn start(self) {
        let times = [0, PERIOD_NS, 0, 1 + random::next() % PERIOD_NS];
        // SAFETY: it takes a timer, flags, the interval and the first time, and no result.
        unsafe {
            sys::syscall(
                sys::SYS_TIMER_SETTIME,
                c_long::from(self.id),
                0usize,
                &times,
                0usize,
            )
        };
    }

    fn delete(self) {
        // SAFETY: the timer is ours, and is deleted once.
        unsafe { sys::syscall(sys::SYS_TIMER_DELETE, c_long::from(self.id)) };
    }
}

pub fn rehearse() -> Result<(), c_int> {
    Timer::new(sys::getpid()).map(Timer::delete)
}

/// They run until this is dropped.
pub struct Timers(());

impl Timers {
    pub fn start() -> Result<Self, c_int> {
        random::seed();
        *TIMERS.lock() = Some(List::new(MOST_THREADS).map_err(|_| sys::ENOMEM)?);
        let timers = Self(());
        scan().map(|()| timers)
    }
}

impl Drop for Timers {
    fn drop(&mut self) {
        let timers = TIMERS.lock().take();
        timers
            .iter()
            .for_each(|it| it.iter().copied().for_each(Timer::delete));
    }
}

/// With `is_new`, a timer under that id is of a thread that has ended.
fn watch(thread: c_int, is_new: bool) -> Result<(), c_int> {
    let mut timers = TIMERS.lock();
    let Some(timers) = timers.as_mut() else {
        return Ok(());
    };
    let place = timers.binary_search_by_key(&thread, |it| it.thread);
    if let (Ok(index), false) = (place, is_new) {
        timers[index].is_listed = true;
        return Ok(());
    }
    let timer = Timer::new(thread)?;
    match place {
        Ok(index) => core::mem::replace(&mut timers[index], timer).delete(),
        Err(index) if timers.push(timer) => timers[index..].rotate_right(1),
        Err(_) => {
            timer.delete();
            return Err(sys::EAGAIN);
        }
    }
    timer.start();
    Ok(())
}

/// The runtime calls this as a thread of its own begins.
pub extern "C" fn thread_assigned(_: usize, _managed: usize, thread: u32) -> i32 {
    let _ = watch(thread as c_int, true);
    OK
}

/// Gives each thread a timer, and deletes those of threads that have ended.
pub fn scan() -> Result<(), c_int> {
    let folder = Descriptor::open(c"/proc/self/task", sys::O_RDONLY)?;
    let (mut buffer, mut outcome) = ([0; 4096], Ok(()));
    // SAFETY: the buffer has that length.
    let read = |buffer: &mut [u8]| unsafe {
        sys::syscall(
            sys::SYS_GETDENTS,
            c_long::from(folder.0),
            buffer.as_mut_ptr(),
            buffer.len(),
        )
    };
    while let length @ 1.. = read(&mut buffer) {
        for thread in threads_in(buffer.get(..length as usize).unwrap_or_default()) {
            // Any other failure is of a thread that has just ended.
            if let Err(number @ (sys::EAGAIN | sys::ENOMEM)) = watch(thread, false) {
                outcome = Err(number);
            }
        }
    }
    if let Some(timers) = TIMERS.lock().as_mut() {
        timers.retain(|timer| {
            // A listing passes over some threads while others end.
            let is_alive =
                core::mem::take(&mut timer.is_listed) || sys::has_clock(clock_of(timer.thread));
            if !is_alive {
                timer.delete();
            }
            is_alive
        });
    }
    outcome
}

fn threads_in(mut entries: &[u8]) -> impl Iterator<Item = c_int> {
    let names = core::iter::from_fn(move || {
        let length = u16::from_ne_bytes(*entries.get(LENGTH_AT..)?.first_chunk()?);
        let entry = entries.split_off(..usize::from(length))?;
        entry.get(NAME_AT..)?.split(|&it| it == 0).next()
    });
    names.filter_map(|name| str::from_utf8(name).ok()?.parse().ok())
}
