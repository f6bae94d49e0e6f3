//! A survey: one pass from the roots, inside the frozen copy, that keeps a sketch and no graph.
//!
//! The collector knows the heap's layout and its roots, and leads with [`Ask`]s. Each gets an
//! [`Answer`], which says where in the copy's memory the results lie.

mod object;
mod pass;
mod sampled;
mod sketch;

use core::ffi::c_int;

use self::pass::Pass;
pub use self::{
    pass::{MARK_BYTES, MOST_WAITING},
    sketch::{Link, MOST_NODES, Node, Step},
};
use crate::{channel, list::NoMemory, sys};

/// A message is an [`Ask`]'s number in a row of its own, and then at most so many rows.
pub const MOST_ROWS: usize = 511;
pub type Row = [u64; 3];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ask {
    /// One row: the numbers of segments, of dependent handles and of mark bits.
    Begin,
    /// In address order: a start, a length and the first mark bit.
    Segments,
    /// In the order of their keys, and after all segments: a key and a value.
    DependentHandles,
    /// In address order, and before any is marked: the objects whose nodes the collector wants to know.
    Sampled,
    /// Objects to mark: an address, a parent and a step. What lies in no segment is left out.
    Reach,
    /// Marks all that those lead to.
    Spread,
    /// Memory that the copy gives up, so that the app can write there at no cost: a start and a length.
    Forget,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    NoMemory = 1,
    /// A reference to what is no object.
    Stray,
    TooManyTypes,
    TooManyWaiting,
    /// The collector asked what cannot be done, or the copy is to end.
    Broken,
}

impl From<NoMemory> for Fault {
    fn from(_: NoMemory) -> Self {
        Self::NoMemory
    }
}

/// Lists are an address and a length.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Answer {
    /// A [`Fault`], or 0.
    pub fault: u64,
    pub nodes: [u64; 2],
    pub links: [u64; 2],
    pub marks: u64,
    /// Of each sampled object, its address and its node, or `Node::NONE`.
    pub sampled: [u64; 2],
}

/// The copy's side.
pub(crate) struct Surveyor {
    pass: Option<Pass>,
    /// Has something to read once the copy is to end.
    leash: c_int,
}

impl Surveyor {
    pub fn new(leash: c_int) -> Self {
        Self { pass: None, leash }
    }

    /// False at the end of the connection.
    pub fn serve(&mut self, socket: c_int) -> bool {
        let mut buffer = [[[0; 8]; 3]; MOST_ROWS + 1];
        let bytes = buffer.as_flattened_mut().as_flattened_mut();
        let Some((bytes, _)) = channel::receive(socket, bytes) else {
            return false;
        };
        let (words, _) = bytes.as_chunks::<8>();
        let (rows, _) = words.as_chunks::<3>();
        let mut rows = rows.iter().map(|row| row.map(u64::from_ne_bytes));
        let ask = rows.next().map_or(u64::MAX, |row| row[0]);
        let fault = self.obey(ask, rows).err().map_or(0, |fault| fault as u64);
        let answer = Answer {
            fault,
            ..self.pass.as_ref().map(Pass::answer).unwrap_or_default()
        };
        // SAFETY: it is made of words, with no padding.
        let bytes = unsafe { core::mem::transmute::<Answer, [u8; size_of::<Answer>()]>(answer) };
        channel::send(socket, &bytes, &[])
    }

    fn obey(&mut self, ask: u64, mut rows: impl Iterator<Item = Row>) -> Result<(), Fault> {
        let is = |wanted: Ask| ask == wanted as u64;
        if is(Ask::Forget) {
            for [start, length, _] in rows {
                // SAFETY: the copy runs only this code, which uses none of the runtime's memory as
                // its own. Where the pages are read again, they are blank.
                unsafe { sys::madvise(start as usize, length as usize, sys::MADV_DONTNEED) };
            }
            return Ok(());
        }
        if is(Ask::Begin) {
            // A wrong pointer ends the copy. With a limit of 1, that writes no core file, nor pipes one.
            if sys::setrlimit(sys::RLIMIT_CORE, &[1, 1]) != 0 {
                sys::setrlimit(sys::RLIMIT_CORE, &[0, 0]);
            }
            self.pass = Some(Pass::new(rows.next().ok_or(Fault::Broken)?)?);
            return Ok(());
        }
        let (leash, pass) = (self.leash, self.pass.as_mut().ok_or(Fault::Broken)?);
        match () {
            () if is(Ask::Segments) => rows.try_for_each(|row| pass.add_segment(row)),
            () if is(Ask::DependentHandles) => rows.try_for_each(|row| pass.add_handle(row)),
            () if is(Ask::Sampled) => rows.try_for_each(|row| pass.sampled.add(row[0])),
            () if is(Ask::Reach) => rows.try_for_each(|row| pass.start_at(row)),
            () if is(Ask::Spread) => pass.spread(|| channel::wait([leash], 0) == [true]),
            () => Err(Fault::Broken),
        }
    }
}
