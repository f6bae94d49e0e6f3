//! The one way to a runtime's memory.

pub(crate) trait Memory: Send + Sync {
    /// Reads until `buffer` is full or the memory ends, and returns how many bytes that was.
    fn read_some(&self, address: u64, buffer: &mut [u8]) -> usize;

    /// How many of the bytes from `start` to `end` can be read.
    fn present(&self, start: u64, end: u64) -> u64;

    /// No address from `address` up to this one can be read.
    fn end_of_gap(&self, address: u64) -> u64;
}

impl dyn Memory + '_ {
    pub fn array<const N: usize>(&self, address: u64) -> Option<[u8; N]> {
        let mut bytes = [0; N];
        (self.read_some(address, &mut bytes) == N).then_some(bytes)
    }

    pub fn u32(&self, address: u64) -> Option<u32> {
        self.array(address).map(u32::from_le_bytes)
    }

    pub fn u64(&self, address: u64) -> Option<u64> {
        self.array(address).map(u64::from_le_bytes)
    }
}

const SHORT_READ: usize = 4 << 10;
const LONG_READ: usize = 128 << 10;

/// Buffers reads that mostly move forward.
pub(crate) struct Window<'a> {
    memory: &'a dyn Memory,
    start: u64,
    filled: usize,
    bytes: Vec<u8>,
}

impl<'a> Window<'a> {
    /// The most that `get` gives.
    pub const LONGEST: usize = LONG_READ;

    pub fn new(memory: &'a dyn Memory) -> Self {
        Self {
            memory,
            start: 0,
            filled: 0,
            bytes: vec![0; LONG_READ],
        }
    }

    #[inline(always)]
    pub fn get(&mut self, address: u64, length: usize) -> Option<&[u8]> {
        let mut offset = address.wrapping_sub(self.start) as usize;
        if offset > self.filled || length > self.filled - offset {
            self.refill(address, length);
            offset = 0;
        }
        self.bytes[..self.filled].get(offset..offset + length)
    }

    #[inline(always)]
    pub fn u64(&mut self, address: u64) -> Option<u64> {
        Some(u64::from_le_bytes(*self.get(address, 8)?.first_chunk()?))
    }

    #[cold]
    fn refill(&mut self, address: u64, length: usize) {
        // After a jump over a large object, the next one is likely large too.
        let is_sequential = address.wrapping_sub(self.start) <= (self.filled + SHORT_READ) as u64;
        let wanted = if is_sequential {
            LONG_READ
        } else {
            length.clamp(SHORT_READ, LONG_READ)
        };
        self.start = address;
        self.filled = self.memory.read_some(address, &mut self.bytes[..wanted]);
    }
}
