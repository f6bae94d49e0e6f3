//! Where samples wait, between the signal handler and the sampler's thread. Nobody waits for a slot.

use core::{
    ptr, slice,
    sync::atomic::{AtomicPtr, AtomicU8, AtomicUsize, Ordering::SeqCst},
};

use crate::{
    channel,
    list::{List, NoMemory},
};

/// About 600 managed frames.
pub const MOST_STACK_BYTES: usize = 64 << 10;
pub const COUNT: usize = 256;

const FREE: u8 = 0;
const TAKEN: u8 = 1;
const FULL: u8 = 2;

/// The bytes of the stack follow it.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Sample {
    /// In microseconds.
    pub time: u64,
    pub thread: u32,
    /// That it stands for. The kernel looks at a clock only on its ticks, so there can be several.
    pub periods: u32,
    pub thread_name: [u8; 16],
    pub ip: u64,
    pub sp: u64,
    pub fp: u64,
    /// Arm64's link register.
    pub lr: u64,
    /// The address of the first byte that was copied.
    pub stack_start: u64,
    pub stack_bytes: u64,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Slot {
    pub sample: Sample,
    pub stack: [u8; MOST_STACK_BYTES],
}

static STATES: [AtomicU8; COUNT] = [const { AtomicU8::new(FREE) }; _];
/// Null while no sampler runs.
static FIRST: AtomicPtr<Slot> = AtomicPtr::new(ptr::null_mut());
static WRITERS: AtomicUsize = AtomicUsize::new(0);

/// Takes the first free slot, so that the pages of the others are never touched.
pub fn fill_one(fill: impl FnOnce(&mut Slot)) {
    WRITERS.fetch_add(1, SeqCst);
    let first = FIRST.load(SeqCst);
    let take =
        |(_, it): &(usize, &AtomicU8)| (it.compare_exchange(FREE, TAKEN, SeqCst, SeqCst)).is_ok();
    if !first.is_null()
        && let Some((index, state)) = STATES.iter().enumerate().find(take)
    {
        // SAFETY: the slots stay while there is a writer, and this one is ours until it is full.
        fill(unsafe { &mut *first.add(index) });
        state.store(FULL, SeqCst);
    }
    WRITERS.fetch_sub(1, SeqCst);
}

pub struct Slots {
    _memory: List<Slot>,
}

impl Slots {
    pub fn open() -> Result<Self, NoMemory> {
        // SAFETY: a slot is made of integers.
        let mut memory = unsafe { List::zeroed(COUNT)? };
        STATES.iter().for_each(|it| it.store(FREE, SeqCst));
        FIRST.store(memory.as_mut_ptr(), SeqCst);
        Ok(Self { _memory: memory })
    }

    /// Gives their number.
    pub fn drain(&self, mut send: impl FnMut(&[u8])) -> usize {
        let mut count = 0;
        for (index, state) in (STATES.iter().enumerate()).filter(|it| it.1.load(SeqCst) == FULL) {
            // SAFETY: no writer touches a full slot. It has no padding, and has so many bytes of stack.
            send(unsafe {
                let slot = FIRST.load(SeqCst).add(index);
                let length = size_of::<Sample>() + (*slot).sample.stack_bytes as usize;
                slice::from_raw_parts(slot.cast(), length)
            });
            state.store(FREE, SeqCst);
            count += 1;
        }
        count
    }
}

impl Drop for Slots {
    fn drop(&mut self) {
        FIRST.store(ptr::null_mut(), SeqCst);
        while WRITERS.load(SeqCst) > 0 {
            channel::wait([], 1);
        }
    }
}
