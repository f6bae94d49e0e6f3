//! A thread that serves the collectors which the agent passes on to it, and ends when the last has left.

use core::ffi::c_int;

use crate::{
    channel,
    sys::{self, Descriptor},
};

pub struct Worker {
    thread: usize,
    /// Takes connections to the thread, and ends with it.
    door: Descriptor,
}

impl Worker {
    /// `run` owns the descriptor that it is given, which is the door's inside. The error is an `errno`.
    pub fn start(run: extern "C" fn(usize) -> usize) -> Result<Self, c_int> {
        let ([door, inside], mut thread) = (Descriptor::pair()?, 0);
        // SAFETY: the agent does not detach until the thread is joined.
        match unsafe { sys::pthread_create(&mut thread, 0, run, inside.0 as usize) } {
            0 => core::mem::forget(inside),
            number => return Err(number),
        }
        Ok(Self { thread, door })
    }

    pub fn pass(&self, request: &[u8], collector: c_int) {
        channel::send(self.door.0, request, &[collector]);
    }

    pub fn has_ended(&self) -> bool {
        channel::wait([self.door.0], 0) == [true]
    }

    /// The thread ends when it sees the end of its door.
    pub fn join(self) {
        drop(self.door);
        // SAFETY: it is joined once.
        unsafe { sys::pthread_join(self.thread, 0) };
    }
}
