//! Sends the table to a collector. No lock is held while that one is waited for.
//!
//! Only this thread sweeps, so meanwhile samples are only added, and their frames stay.

use core::{ffi::c_int, ptr, slice};

use super::{NAMES, TABLE, naming::Module, pace, sweep};
use crate::{
    channel,
    protocol::Report,
    sys::{self, Descriptor},
};

/// The longest message.
pub const PART_BYTES: usize = 32 << 10;
const PATIENCE_MICROSECONDS: u64 = 2_000_000;
const LONGEST_PATH: usize = 4096;

#[repr(C)]
struct ModuleAndPath(Module, [u16; LONGEST_PATH]);

/// # Safety
/// `T` has no padding.
unsafe fn bytes_of<T>(items: &[T]) -> &[u8] {
    // SAFETY: every byte of it is initialized.
    unsafe { slice::from_raw_parts(items.as_ptr().cast(), size_of_val(items)) }
}

pub fn send(with_stacks: bool, collector: c_int) -> Option<()> {
    sweep(|_| true);
    let (samples, frames) =
        (TABLE.lock().as_ref()).map(|it| (it.samples.len(), it.frames.len()))?;
    let places = if with_stacks { frames } else { 0 };
    if with_stacks {
        let mut names = NAMES.lock();
        let names = names.as_mut()?;
        pace::charged(|| names.name_new_frames());
    }
    // For the images of its modules.
    let memory = Descriptor::open(c"/proc/self/mem", sys::O_RDONLY).ok();
    let lent = memory.as_ref().map(|it| it.0);
    let report = Report::Tracking {
        samples: samples as u64,
        places: places as u64,
    };
    report.send(collector, lent.as_slice()).then_some(())?;

    // SAFETY: a sample and a place are made of integers, with no padding.
    unsafe {
        in_parts(collector, samples, |send| {
            send(&TABLE.lock().as_ref()?.samples)
        })?;
        in_parts(collector, places, |send| {
            send(&NAMES.lock().as_ref()?.places)
        })?;
    }
    // In the order of their ids, so that each comes once.
    let mut last = 0;
    loop {
        has_room(collector)?;
        last = send_module_after(last, places, collector)?;
    }
}

fn has_room(collector: c_int) -> Option<()> {
    channel::wait_for_room(collector, PATIENCE_MICROSECONDS).then_some(())
}

/// `lend` passes the items to its argument, for each part.
///
/// # Safety
/// `T` has no padding.
unsafe fn in_parts<T>(
    collector: c_int,
    count: usize,
    lend: impl Fn(&dyn Fn(&[T]) -> Option<()>) -> Option<()>,
) -> Option<()> {
    let at_a_time = PART_BYTES / size_of::<T>();
    (0..count).step_by(at_a_time).try_for_each(|start| {
        has_room(collector)?;
        lend(&|items| {
            let part = items.get(start..count.min(start + at_a_time))?;
            // SAFETY: as above.
            channel::send(collector, unsafe { bytes_of(part) }, &[]).then_some(())
        })
    })
}

/// Gives its id.
fn send_module_after(last: u64, places: usize, collector: c_int) -> Option<u64> {
    let names = NAMES.lock();
    let names = names.as_ref()?;
    let later = (names.places.iter().take(places)).filter(|it| it.module > last);
    let place = later.min_by_key(|it| it.module)?;
    let mut path = [0; LONGEST_PATH];
    // SAFETY: a place forgets its module when that unloads, which has to wait for the lock.
    let info = unsafe { names.runtime.module_info(place.module as usize, &mut path) };
    let (base, flags) = info.unwrap_or_default();
    let module = Module {
        id: place.module,
        base: base as u64,
        flags: flags.into(),
        witness: ptr::from_ref(&place.module) as u64,
    };
    let length = size_of::<Module>() + 2 * path.iter().take_while(|&&it| it != 0).count();
    let message = [ModuleAndPath(module, path)];
    // SAFETY: it is made of integers, with no padding.
    let bytes = unsafe { bytes_of(&message) }.get(..length)?;
    channel::send(collector, bytes, &[]).then_some(module.id)
}
