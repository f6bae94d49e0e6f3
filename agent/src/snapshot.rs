//! One order, from the fork to the copy's end. The copy's growth is watched here, since the collector
//! may not see it, and may be stopped or dead.

use core::{
    ffi::c_int,
    sync::atomic::{AtomicU64, Ordering::SeqCst},
};

use crate::{
    channel::{self, Descriptors},
    copy::{COPY_NAME, Plan},
    freeze::freeze,
    hold,
    protocol::{Ending, GO_ON, HEAP_IS_READ, Order, Report},
    runtime::{Runtime, User},
    sys::{self, Descriptor},
};

/// Times are in microseconds.
const SHORTEST_REST: u64 = 10_000;
/// A look walks the copy's page tables, so a large one is looked at less often.
const REST_PER_LOOK: u64 = 4;
/// While a collection waits, the app rewrites next to nothing, and reading the tables prolongs its pause.
const HELD_LOOKS_PER_READING: u32 = 16;
const END_PATIENCE: u64 = 5_000_000;
/// With a smaller allowance, what one young collection rewrites between two looks may be too much.
const ROOM_FOR_YOUNG_COLLECTIONS: u64 = 40 << 20;

type End = (Ending, u64);

/// The runtime keeps types in shared memory, which a fork does not freeze.
static UNLOADS: AtomicU64 = AtomicU64::new(0);

pub fn module_unloads() {
    UNLOADS.fetch_add(1, SeqCst);
}

/// Does nothing for an order whose sender has given up.
pub fn serve(
    runtime: Runtime,
    (order, [output, survey, program, _]): (Order<'_>, Descriptors),
    collector: c_int,
) -> Option<()> {
    let sockets = [output?, survey?];
    (channel::wait([collector], 0) == [false]).then_some(())?;
    let ended = FrozenCopy::make(runtime, &order, collector, (sockets, program));
    let (ending, figure) = ended.map_or_else(|end| end, |copy| copy.see_out(&order, collector));
    let _ = runtime.monitor(User::Snapshot, 0);
    Report::Ended(ending, figure)
        .send(collector, &[])
        .then_some(())
}

struct FrozenCopy {
    /// It stays the copy's until we reap it.
    pid: c_int,
    /// 0 until it has one.
    helper: c_int,
    leash: Descriptor,
    unloads_before: u64,
}

impl FrozenCopy {
    fn make(
        runtime: Runtime,
        order: &Order<'_>,
        collector: c_int,
        ([output, survey], program): ([Descriptor; 2], Option<Descriptor>),
    ) -> Result<Self, End> {
        // What the app may not open, its copy may not either.
        Descriptor::open(c"/proc/self/mem", sys::O_RDONLY)
            .map_err(|number| (Ending::NoMemoryFile, number as u64))?;
        let [leash, copys_end] =
            Descriptor::pair().map_err(|number| (Ending::NoDescriptor, number as u64))?;
        let descriptors = [
            output.0,
            program.as_ref().map_or(-1, |it| it.0),
            survey.0,
            copys_end.0,
        ];
        let (plan, unloads_before) = (Plan::new(order, descriptors), UNLOADS.load(SeqCst));
        Ok(Self {
            pid: freeze(runtime, &plan, collector, order)?,
            helper: 0,
            leash,
            unloads_before,
        })
    }

    fn see_out(mut self, order: &Order<'_>, collector: c_int) -> End {
        let watched = self.watch(order, collector);
        let unloads = UNLOADS.load(SeqCst) - self.unloads_before;
        let (ended, held) = self.end(collector);
        match (watched, ended) {
            _ if hold::take_kill() => (Ending::Overtaken, held),
            (Err(end), _) | (_, Err(end)) => end,
            _ => (Ending::AsAsked, unloads),
        }
    }

    /// Until the collector has finished.
    fn watch(&mut self, order: &Order<'_>, collector: c_int) -> Result<(), End> {
        let (mut files, mut asked_at, mut doubled) = (None, None, 0);
        let (mut next_look, mut look_time, mut held_looks) = (sys::now() + SHORTEST_REST, 0, 0u32);
        if order.allowance < ROOM_FOR_YOUNG_COLLECTIONS {
            hold::include_young_collections();
        }
        loop {
            let rest = next_look.saturating_sub(sys::now());
            let [has_news, has_answer] = channel::wait([self.leash.0, collector], rest);
            if has_news {
                files = self.hear(collector)?.or(files);
            }
            if has_answer {
                match channel::receive(collector, &mut [0; GO_ON.len()]) {
                    Some((GO_ON, _)) => asked_at = None,
                    Some((HEAP_IS_READ, _)) => _ = release(collector),
                    _ => return Ok(()),
                }
            }
            let started = sys::now();
            if started < next_look {
                continue;
            }
            let (mut helper, is_held) = (0, hold::is_holding());
            if let Some([pages, status]) = &files {
                if !is_held || held_looks.is_multiple_of(HELD_LOOKS_PER_READING) {
                    let used = sys::thread_time();
                    doubled = bytes_in(pages, b"\nPrivate_Dirty:").max(doubled);
                    look_time = sys::thread_time() - used;
                }
                held_looks = if is_held { held_looks + 1 } else { 0 };
                if is_loaded(status) {
                    helper = bytes_in(status, b"\nRssAnon:");
                }
            }
            if doubled > order.allowance.saturating_sub(helper) / 2 {
                hold::include_young_collections();
            }
            if doubled + helper > order.allowance {
                Report::Grown { doubled, helper }.send(collector, &[]);
                return Err((Ending::Outgrown, doubled));
            }
            match asked_at {
                None => _ = Report::Grown { doubled, helper }.send(collector, &[]),
                Some(time) if started - time > order.patience => {
                    return Err((Ending::Abandoned, 0));
                }
                Some(_) => {}
            }
            let now = sys::now();
            asked_at = asked_at.or(Some(now));
            // By CPU time: a look that had to wait for a core must not put off the next.
            next_look = now + (look_time * REST_PER_LOOK).max(SHORTEST_REST);
        }
    }

    /// Passes the copy's memory on, and gives the files that tell of growth.
    fn hear(&mut self, collector: c_int) -> Result<Option<[Descriptor; 2]>, End> {
        match Report::receive(self.leash.0) {
            Some((Report::Frozen { helper }, [memory, pages, status, _])) => {
                self.helper = helper as c_int;
                let (Some(memory), Some(pages), Some(status)) = (memory, pages, status) else {
                    return Err((Ending::NoDescriptor, 0));
                };
                Report::Frozen { helper }.send(collector, &[memory.0]);
                Ok(Some([pages, status]))
            }
            Some((Report::Ended(ending, figure), _)) => Err((ending, figure)),
            _ => Err((Ending::Killed, 0)),
        }
    }

    /// Fails unless the copy was whole until now. Also gives the time that a collection has waited.
    fn end(mut self, collector: c_int) -> (Result<(), End>, u64) {
        sys::shutdown(self.leash.0, sys::SHUT_WR);
        let (deadline, mut ending) = (sys::now() + END_PATIENCE, Ok(()));
        // The leash ends with the copy. What is still on it may name the helper, or a failure.
        loop {
            if channel::wait([self.leash.0], deadline.saturating_sub(sys::now())) == [true] {
                match Report::receive(self.leash.0) {
                    Some((Report::Frozen { helper }, _)) => self.helper = helper as c_int,
                    Some((Report::Ended(how, figure), _)) => ending = Err((how, figure)),
                    _ => break,
                }
            } else if sys::now() >= deadline {
                sys::kill(self.pid, sys::SIGKILL);
                break;
            }
        }
        let held = release(collector);
        if reap(self.pid, 0).is_some_and(|status| status == 0) {
            return (ending, held);
        }
        // A copy that was killed has left its helper to whoever adopts orphans, which may be the app.
        if self.helper != 0 && adopts_orphans() && reap(self.helper, sys::WNOHANG) == Some(RUNNING)
        {
            sys::kill(self.helper, sys::SIGKILL);
            reap(self.helper, 0);
        }
        (ending.and(Err((Ending::Killed, 0))), held)
    }
}

/// Lets a held collection go on, and gives the time that it waited.
fn release(collector: c_int) -> u64 {
    let microseconds = hold::release();
    if microseconds > 0 {
        Report::Paused { microseconds }.send(collector, &[]);
    }
    microseconds
}

const RUNNING: c_int = -1;

/// Its status, or `None` if it is no child of ours.
fn reap(child: c_int, flags: c_int) -> Option<c_int> {
    let mut status = RUNNING;
    while sys::waitpid(child, &mut status, sys::__WALL | flags) < 0 {
        (sys::errno() == sys::EINTR).then_some(())?;
    }
    Some(status)
}

fn adopts_orphans() -> bool {
    let mut is_subreaper: c_int = 0;
    // SAFETY: the result is valid to write.
    unsafe { sys::prctl(sys::PR_GET_CHILD_SUBREAPER, &raw mut is_subreaper) };
    is_subreaper != 0 || sys::getpid() == 1
}

/// Until its program is loaded, the helper has the copy's name and the copy's memory.
fn is_loaded(status: &Descriptor) -> bool {
    let mut start = [0; 32];
    // SAFETY: the buffer has that length.
    unsafe { sys::pread(status.0, start.as_mut_ptr().cast(), start.len(), 0) };
    !start[b"Name:\t".len()..].starts_with(COPY_NAME.to_bytes())
}

/// The sum of the kilobytes after each `key`, in a file of `/proc`.
fn bytes_in(file: &Descriptor, key: &[u8]) -> u64 {
    let (mut buffer, mut at) = ([0u8; 4096], 0);
    let (mut matched, mut figure, mut sum) = (0, 0u64, 0);
    loop {
        // SAFETY: the buffer has that length.
        let read = unsafe { sys::pread(file.0, buffer.as_mut_ptr().cast(), buffer.len(), at) };
        let Some(bytes @ [_, ..]) = buffer.get(..read as usize) else {
            return sum << 10;
        };
        at += read as i64;
        for &byte in bytes {
            match (byte, key.get(matched)) {
                (b'\n', _) => (matched, figure, sum) = (1, 0, sum + figure),
                (b'0'..=b'9', None) => figure = figure * 10 + u64::from(byte - b'0'),
                (_, Some(&wanted)) => matched = if byte == wanted { matched + 1 } else { 0 },
                _ => {}
            }
        }
    }
}
