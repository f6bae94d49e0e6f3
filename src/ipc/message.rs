//! The framing of commands and replies.

use std::io;

use tokio::io::{AsyncRead, AsyncReadExt};

use super::header::{self, ACCEPTED, HEADER_BYTES, Header};
use crate::error::{Error, ErrorKind, Result};

pub(super) const UNKNOWN_COMMAND: u32 = 0x8013_1385;
pub(super) const INVALID_ARGUMENT: u32 = 0x8007_0057;

/// A command set in the high byte, and a command of that set in the low one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u16)]
pub(super) enum Opcode {
    CreateCoreDump = 0x0101,
    CreateCoreDump2 = 0x0102,
    CreateCoreDump3 = 0x0103,
    StopTracing = 0x0201,
    CollectTracing2 = 0x0203,
    CollectTracing3 = 0x0204,
    CollectTracing4 = 0x0205,
    CollectTracing6 = 0x0207,
    AttachProfiler = 0x0301,
    StartupProfiler = 0x0302,
    ProcessInfo = 0x0400,
    ResumeRuntime = 0x0401,
    Environment = 0x0402,
    SetVariable = 0x0403,
    ProcessInfo2 = 0x0404,
    EnablePerfMap = 0x0405,
    DisablePerfMap = 0x0406,
    ApplyStartupHook = 0x0407,
    ProcessInfo3 = 0x0408,
}

pub(super) struct Command {
    opcode: Opcode,
    payload: Vec<u8>,
}

impl Command {
    pub fn new(opcode: Opcode) -> Self {
        let payload = Vec::new();
        Self { opcode, payload }
    }

    pub fn bool(mut self, value: bool) -> Self {
        self.payload.push(value.into());
        self
    }

    pub fn u32(mut self, value: u32) -> Self {
        self.payload.extend(value.to_le_bytes());
        self
    }

    pub fn u64(mut self, value: u64) -> Self {
        self.payload.extend(value.to_le_bytes());
        self
    }

    pub fn bytes(mut self, bytes: &[u8]) -> Self {
        self.payload.extend(bytes);
        self
    }

    /// Empty text goes as the protocol's null string.
    pub fn string(self, text: &str) -> Self {
        self.nullable_string(Some(text).filter(|text| !text.is_empty()))
    }

    pub fn nullable_string(self, text: Option<&str>) -> Self {
        let Some(text) = text else {
            return self.u32(0);
        };
        let units: Vec<u16> = text.encode_utf16().chain([0]).collect();
        let mut command = self.u32(units.len() as u32);
        let bytes = units.iter().flat_map(|unit| unit.to_le_bytes());
        command.payload.extend(bytes);
        command
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        header::message(self.opcode as u16, &self.payload).ok_or_else(|| {
            Error::invalid_argument("The command is over the protocol's limit of 64 KB.")
        })
    }
}

pub(super) struct Reply {
    accepted: bool,
    payload: Vec<u8>,
    position: usize,
}

impl Reply {
    /// Fails with `InvalidData` when the peer speaks another protocol.
    pub async fn read(source: &mut (impl AsyncRead + Unpin)) -> io::Result<Self> {
        let mut header = [0; HEADER_BYTES];
        source.read_exact(&mut header).await?;
        let header = Header::parse(header).filter(|it| it.opcode & ACCEPTED == ACCEPTED);
        let header = header.ok_or(io::ErrorKind::InvalidData)?;
        let mut payload = vec![0; header.payload_bytes];
        source.read_exact(&mut payload).await?;
        Ok(Self {
            accepted: header.opcode == ACCEPTED,
            payload,
            position: 0,
        })
    }

    /// What follows a reply on its connection, to be read in the same way.
    pub fn continuation(payload: Vec<u8>) -> Self {
        Self {
            accepted: true,
            payload,
            position: 0,
        }
    }

    pub fn is_accepted(&self) -> bool {
        self.accepted
    }

    /// An older runtime says this to a newer command.
    pub fn is_unknown_command(&self) -> bool {
        !self.accepted && self.payload.starts_with(&UNKNOWN_COMMAND.to_le_bytes())
    }

    /// The reply itself, unless the runtime refused to `action`.
    pub fn accepted(mut self, action: &str) -> Result<Self> {
        if self.accepted {
            return Ok(self);
        }
        Err(refusal(action, self.u32()?))
    }

    /// For a reply that holds only an HRESULT, which can be a failure even where it is accepted.
    pub fn succeeded(self, action: &str) -> Result<()> {
        match self.accepted(action)?.u32()? {
            0 => Ok(()),
            code => Err(refusal(action, code)),
        }
    }

    fn take(&mut self, count: usize) -> Result<&[u8]> {
        let rest = &self.payload[self.position..];
        let taken = rest
            .get(..count)
            .ok_or_else(|| Error::new(ErrorKind::Protocol, "The runtime's reply is cut short."))?;
        self.position += count;
        Ok(taken)
    }

    pub fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let mut array = [0; N];
        array.copy_from_slice(self.take(N)?);
        Ok(array)
    }

    pub fn u32(&mut self) -> Result<u32> {
        self.array().map(u32::from_le_bytes)
    }

    pub fn u64(&mut self) -> Result<u64> {
        self.array().map(u64::from_le_bytes)
    }

    pub fn string(&mut self) -> Result<String> {
        let length = self.u32()? as usize;
        let (pairs, _) = self.take(length.saturating_mul(2))?.as_chunks();
        let units = pairs.iter().map(|&pair| u16::from_le_bytes(pair));
        let units: Vec<u16> = units.take_while(|&unit| unit != 0).collect();
        Ok(String::from_utf16_lossy(&units))
    }
}

pub(super) fn refusal(action: &str, code: u32) -> Error {
    let (kind, reason) = match code {
        UNKNOWN_COMMAND => (ErrorKind::Unsupported, "it is too old for the command"),
        0x8013_1515 => (ErrorKind::Unsupported, "it does not support that"),
        0x8013_135B | 0x8013_1371 => (ErrorKind::NotReachable, "it has not finished starting"),
        0x8013_1384 => (ErrorKind::Protocol, "it could not read the command"),
        0x8013_136A => (ErrorKind::Unsupported, "it already has a profiler"),
        0x8013_1386 => (
            ErrorKind::Protocol,
            "it speaks another version of the protocol",
        ),
        INVALID_ARGUMENT => (ErrorKind::InvalidArgument, "it does not accept an argument"),
        0x8007_007A => (ErrorKind::TooLarge, "a value is too long"),
        0x8007_000E => (ErrorKind::Protocol, "it is out of memory"),
        0x8007_0002 | 0x8007_007E => (ErrorKind::Io, "it cannot find or load the file"),
        0x8004_0111 => (
            ErrorKind::Protocol,
            "the library has no profiler with that GUID",
        ),
        0x8013_1368 => (ErrorKind::Unsupported, "the profiler cannot be attached"),
        0x8013_1375 => (ErrorKind::Protocol, "the profiler chose not to load"),
        0x8007_05B4 => (ErrorKind::Timeout, "the time for it ran out"),
        _ => (ErrorKind::Protocol, "it gave no reason"),
    };
    let message = format!("The runtime refused to {action}: {reason} (0x{code:08X}).");
    Error::new(kind, message).with_hresult(code)
}
