//! The samples, and the frames that their stacks share. Both are bounded.

use core::ptr;

use super::{event::EVENT_BYTES, pace};
use crate::{
    list::{List, NoMemory},
    runtime::Runtime,
};

pub const MOST_SAMPLES: usize = 1 << 14;
/// Frame 0 is none.
pub const MOST_FRAMES: usize = 1 << 14;
/// From the allocation outwards.
pub const DEPTH: usize = 52;
const INDEX_BITS: u32 = 15;
const LEAST_BETWEEN_SWEEPS: usize = 256;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Sample {
    pub handle: u64,
    /// Tells it from another that had the same handle.
    pub serial: u64,
    /// Of the allocations that it stands for.
    pub bytes: u64,
    /// Frames, up to the first 0.
    pub stack: [u16; DEPTH],
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Key {
    /// A return address. 0 in a frame that is free.
    pub ip: usize,
    /// 0 once its module has unloaded, since other code may then take its place.
    pub function: usize,
}

#[derive(Clone, Copy, Default)]
pub struct Frame {
    pub key: Key,
    pub is_named: bool,
    is_marked: bool,
}

pub struct Table {
    runtime: Runtime,
    pub samples: List<Sample>,
    pub frames: List<Frame>,
    /// Frames by their keys, with open addressing. It is at most half full.
    index: List<u16>,
    used_frames: usize,
    /// No frame below it is free.
    first_free: usize,
    next_sweep: usize,
    serial: u64,
}

/// The last quarter is for what comes between two sweeps.
fn is_crowded(samples: usize, frames: usize) -> bool {
    samples > MOST_SAMPLES / 4 * 3 || frames > MOST_FRAMES / 4 * 3
}

impl Table {
    pub fn new(runtime: Runtime) -> Result<Self, NoMemory> {
        let mut frames = List::new(MOST_FRAMES)?;
        let _ = frames.push(Frame::default());
        Ok(Self {
            runtime,
            samples: List::new(MOST_SAMPLES)?,
            frames,
            // SAFETY: they are integers.
            index: unsafe { List::zeroed(1 << INDEX_BITS)? },
            used_frames: 0,
            first_free: 1,
            next_sweep: LEAST_BETWEEN_SWEEPS,
            // Nor does a later table give the same serials.
            serial: crate::sys::now() << 10,
        })
    }

    /// Does nothing while the table is full.
    ///
    /// # Safety
    /// An object is at `address`, and the thread is in cooperative mode.
    pub unsafe fn add(&mut self, address: usize, bytes: u64, keys: &[Key]) {
        if self.samples.len() == MOST_SAMPLES || self.used_frames + DEPTH >= MOST_FRAMES {
            return;
        }
        // SAFETY: as above.
        let Ok(handle) = (unsafe { self.runtime.create_weak_handle(address) }) else {
            return;
        };
        let mut stack = [0; DEPTH];
        for (frame, &key) in stack.iter_mut().zip(keys) {
            *frame = self.frame_of(key);
        }
        self.serial += 1;
        let _ = self.samples.push(Sample {
            handle: handle as u64,
            serial: self.serial,
            bytes,
            stack,
        });
    }

    /// The key's place in the index, or the empty one that it would take.
    fn slot_of(&self, key: Key) -> usize {
        let mut slot = key.ip.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (usize::BITS - INDEX_BITS);
        while self.index[slot] != 0 && self.frames[usize::from(self.index[slot])].key != key {
            slot = (slot + 1) % self.index.len();
        }
        slot
    }

    fn frame_of(&mut self, key: Key) -> u16 {
        let slot = self.slot_of(key);
        if self.index[slot] == 0 {
            while (self.frames.get(self.first_free)).is_some_and(|it| it.key.ip != 0) {
                self.first_free += 1;
            }
            let frame = Frame {
                key,
                ..Frame::default()
            };
            match self.frames.get_mut(self.first_free) {
                Some(free) => *free = frame,
                None => _ = self.frames.push(frame),
            }
            self.index[slot] = self.first_free as u16;
            self.used_frames += 1;
        }
        self.index[slot]
    }

    pub fn is_due(&self) -> bool {
        self.samples.len() >= self.next_sweep || is_crowded(self.samples.len(), self.used_frames)
    }

    /// Frees what the dead had, and thins the living until there is room. Nothing tells of a death.
    pub fn sweep(&mut self) {
        let mut least = 0;
        loop {
            self.keep_samples(|sample| {
                let handle = ptr::with_exposed_provenance::<usize>(sample.handle as usize);
                // SAFETY: a handle is the address of a word, which a GC may be changing.
                let is_alive = unsafe { handle.read_volatile() } != 0;
                pace::thinned(sample.bytes, least).filter(|_| is_alive)
            });
            self.free_unused_frames();
            if !is_crowded(self.samples.len(), self.used_frames) {
                break;
            }
            least = least.max(EVENT_BYTES).saturating_mul(2);
        }
        let kept = self.samples.len();
        self.next_sweep = kept + (kept / 8).max(LEAST_BETWEEN_SWEEPS);
    }

    /// `weigh` gives the new weight of each sample that stays.
    fn keep_samples(&mut self, weigh: impl Fn(&Sample) -> Option<u64>) {
        for index in (0..self.samples.len()).rev() {
            match weigh(&self.samples[index]) {
                Some(bytes) => self.samples[index].bytes = bytes,
                None => {
                    // SAFETY: it is ours, and its sample goes with it.
                    unsafe { (self.runtime).destroy_handle(self.samples[index].handle as usize) };
                    let last = self.samples.pop();
                    if let (Some(last), Some(place)) = (last, self.samples.get_mut(index)) {
                        *place = last;
                    }
                }
            }
        }
    }

    fn free_unused_frames(&mut self) {
        for sample in self.samples.iter() {
            for &frame in sample.stack.iter().take_while(|&&it| it != 0) {
                self.frames[usize::from(frame)].is_marked = true;
            }
        }
        self.index.fill(0);
        (self.used_frames, self.first_free) = (0, 1);
        for id in 1..self.frames.len() {
            if !core::mem::take(&mut self.frames[id].is_marked) {
                self.frames[id] = Frame::default();
                continue;
            }
            self.used_frames += 1;
            let slot = self.slot_of(self.frames[id].key);
            self.index[slot] = id as u16;
        }
    }
}

impl Drop for Table {
    fn drop(&mut self) {
        self.keep_samples(|_| None);
    }
}
