//! The header of every command and reply. The CLI's router compiles this file too.

pub(crate) const HEADER_BYTES: usize = 20;
/// The opcode of a reply that accepts. Every reply's has this high byte.
pub(crate) const ACCEPTED: u16 = 0xFF00;
const MAGIC: &[u8; 14] = b"DOTNET_IPC_V1\0";

pub(crate) struct Header {
    /// A command set in the high byte, and a command of that set in the low one.
    pub opcode: u16,
    pub payload_bytes: usize,
}

impl Header {
    /// `None` for another protocol.
    pub fn parse(bytes: [u8; HEADER_BYTES]) -> Option<Self> {
        let [magic @ .., size_low, size_high, set, id, _, _] = bytes;
        let size = usize::from(u16::from_le_bytes([size_low, size_high]));
        (magic == *MAGIC).then_some(Self {
            opcode: u16::from_be_bytes([set, id]),
            payload_bytes: size.checked_sub(HEADER_BYTES)?,
        })
    }
}

/// `None` past the protocol's limit of 64 KB.
pub(crate) fn message(opcode: u16, payload: &[u8]) -> Option<Vec<u8>> {
    let size = u16::try_from(HEADER_BYTES + payload.len()).ok()?;
    Some(
        [
            &MAGIC[..],
            &size.to_le_bytes(),
            &opcode.to_be_bytes(),
            &[0; 2],
            payload,
        ]
        .concat(),
    )
}
