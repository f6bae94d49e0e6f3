//! The ids of COM interfaces and classes.

/// Written as a number, in the order of its text.
pub struct Iid(pub u128);

impl Iid {
    pub const UNKNOWN: Self = Self(0x00000000_0000_0000_C000_000000000046);

    pub fn bytes(&self) -> [u8; 16] {
        let mut bytes = self.0.to_be_bytes();
        [0..4, 4..6, 6..8]
            .into_iter()
            .for_each(|part| bytes[part].reverse());
        bytes
    }
}
