//! Lines or bytes that a job hands out while it runs, as the column `live`.

use std::collections::VecDeque;

use crate::limits::FEED_BYTES;

/// A queue for one reader. A read at an offset frees all that lies before it.
#[derive(Default)]
pub(crate) struct Feed {
    /// The offset of the first byte that is still held.
    start: u64,
    held: VecDeque<u8>,
    /// Nobody is left to read.
    pub is_abandoned: bool,
}

impl Feed {
    /// False if there is no room, and then no part of the line is added.
    pub fn push_line(&mut self, line: &[u8]) -> bool {
        self.push(&[line, b"\n"].concat())
    }

    /// False if there is no room for all of them.
    pub fn push(&mut self, bytes: &[u8]) -> bool {
        if self.is_abandoned {
            self.held = VecDeque::new();
            return true;
        }
        let needed = self.held.len() + bytes.len();
        // Powers of two, since doubling from any other size would overshoot the limit.
        let growth = needed.next_power_of_two() - self.held.len();
        let has_room = needed <= FEED_BYTES && self.held.try_reserve_exact(growth).is_ok();
        if has_room {
            self.held.extend(bytes);
        }
        has_room
    }

    /// How many bytes were copied. `None`: an earlier read has freed that offset.
    pub fn read(&mut self, offset: u64, buffer: &mut [u8]) -> Option<usize> {
        let passed = offset.checked_sub(self.start)?;
        if passed > self.held.len() as u64 {
            return Some(0);
        }
        self.held.drain(..passed as usize);
        self.start = offset;
        let (front, back) = self.held.as_slices();
        let mut copied = 0;
        for part in [front, back] {
            let count = part.len().min(buffer.len() - copied);
            buffer[copied..][..count].copy_from_slice(&part[..count]);
            copied += count;
        }
        Some(copied)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_feed_refuses_whole_lines_until_its_reader_moves_on() {
        let (mut feed, mut buffer) = (Feed::default(), [0; 8]);
        assert!(feed.push_line(&vec![b'x'; FEED_BYTES - 3]));
        assert!(!feed.push_line(b"lost"));
        assert_eq!(feed.read(u64::MAX, &mut buffer), Some(0));
        assert_eq!(feed.read(FEED_BYTES as u64 - 4, &mut buffer), Some(2));
        assert!(feed.push_line(b"kept"));
        assert_eq!(feed.read(FEED_BYTES as u64 - 4, &mut buffer), Some(7));
        assert_eq!(&buffer[..7], b"x\nkept\n");
        assert_eq!(feed.read(0, &mut buffer), None);
    }
}
