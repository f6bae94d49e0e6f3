//! Messages with descriptors, on a `SOCK_SEQPACKET` socket. Sending and receiving never wait.

use core::{ffi::c_int, ptr};

pub use crate::sys::Descriptor;
use crate::sys::{self, iovec, msghdr, pollfd};

const MOST_DESCRIPTORS: usize = 4;

/// Those of one message, in order.
pub type Descriptors = [Option<Descriptor>; MOST_DESCRIPTORS];

/// A `cmsghdr` and its data.
#[derive(Default)]
#[repr(C)]
struct Rights {
    length: usize,
    level: c_int,
    kind: c_int,
    descriptors: [c_int; MOST_DESCRIPTORS],
}

const RIGHTS_HEADER: usize = core::mem::offset_of!(Rights, descriptors);

fn header(part: &mut iovec, rights: &mut Rights, controllen: usize) -> msghdr {
    msghdr {
        name: [0; 2],
        iov: part,
        iovlen: 1,
        control: ptr::from_mut(rights).cast(),
        controllen,
        flags: 0,
    }
}

/// Whether it was sent.
pub fn send(socket: c_int, bytes: &[u8], descriptors: &[c_int]) -> bool {
    let mut rights = Rights {
        length: RIGHTS_HEADER,
        level: sys::SOL_SOCKET,
        kind: sys::SCM_RIGHTS,
        ..Rights::default()
    };
    for (place, &descriptor) in rights.descriptors.iter_mut().zip(descriptors) {
        *place = descriptor;
        rights.length += size_of::<c_int>();
    }
    let mut part = iovec(bytes.as_ptr().cast_mut(), bytes.len());
    let length = if descriptors.is_empty() {
        0
    } else {
        rights.length
    };
    let message = header(&mut part, &mut rights, length);
    // SAFETY: the header points to the bytes and the rights, which the call only reads.
    unsafe { sys::sendmsg(socket, &message, sys::MSG_DONTWAIT | sys::MSG_NOSIGNAL) > 0 }
}

/// `None` at the end of the connection, and for a message that does not fit.
pub fn receive(socket: c_int, buffer: &mut [u8]) -> Option<(&[u8], Descriptors)> {
    let (mut rights, mut part) = (Rights::default(), iovec(buffer.as_mut_ptr(), buffer.len()));
    let mut message = header(&mut part, &mut rights, size_of::<Rights>());
    let flags = sys::MSG_DONTWAIT | sys::MSG_CMSG_CLOEXEC;
    // SAFETY: the header points to the buffer and the rights, and has their sizes.
    let mut read = || unsafe { sys::recvmsg(socket, &mut message, flags) };
    let length = match read() {
        // A peer that closed with something unread. What it had sent comes after that news.
        -1 if sys::errno() == sys::ECONNRESET => read(),
        length => length,
    };
    let count = match rights.kind {
        sys::SCM_RIGHTS => rights.length.saturating_sub(RIGHTS_HEADER) / size_of::<c_int>(),
        _ => 0,
    };
    let mut numbers = rights.descriptors.into_iter().take(count);
    let descriptors = core::array::from_fn(|_| numbers.next().map(Descriptor));
    let is_whole = length > 0 && message.flags & sys::MSG_TRUNC == 0;
    is_whole.then_some((buffer.get(..length as usize)?, descriptors))
}

/// Which of the sockets have something to read, or have ended. A negative one is left out.
pub fn wait<const N: usize>(sockets: [c_int; N], microseconds: u64) -> [bool; N] {
    poll(sockets, sys::POLLIN, microseconds)
}

/// Whether a message can be sent, or the connection has ended.
pub(crate) fn wait_for_room(socket: c_int, microseconds: u64) -> bool {
    poll([socket], sys::POLLOUT, microseconds) == [true]
}

fn poll<const N: usize>(sockets: [c_int; N], events: i16, microseconds: u64) -> [bool; N] {
    let mut entries = sockets.map(|fd| pollfd {
        fd,
        events,
        revents: 0,
    });
    let milliseconds = microseconds.div_ceil(1000).min(c_int::MAX as u64) as c_int;
    // SAFETY: the entries are valid to read and write.
    unsafe { sys::poll(entries.as_mut_ptr(), N, milliseconds) };
    entries.map(|entry| entry.revents != 0)
}
