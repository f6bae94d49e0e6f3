//! What a trace says about itself in its first block.

use super::{Payload, damaged, framing::Framing};
use crate::error::Result;

/// A number that the trace leaves out is zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Header {
    /// Runtimes write 4 here even when they use the additions of format 5.
    pub version: u32,
    /// Always 4 or 8.
    pub pointer_size: u8,
    pub process_id: u32,
    pub processors: u32,
    /// Always positive.
    pub ticks_per_second: i64,
    /// The timestamp at the moment `sync_unix_ms`.
    pub sync_ticks: i64,
    pub sync_unix_ms: i64,
    pub sampling_interval_ns: u32,
}

impl Header {
    pub(super) fn parse(mut body: Payload<'_>, framing: Framing, version: u32) -> Result<Self> {
        let mut header = Self {
            version,
            sync_unix_ms: calendar_time_as_unix_ms(&mut body)?,
            sync_ticks: body.i64()?,
            ticks_per_second: body.i64()?,
            pointer_size: match body.u32()? {
                4 => 4,
                8 => 8,
                size => return Err(damaged(format_args!("its pointers are {size} bytes long"))),
            },
            ..Self::default()
        };
        if header.ticks_per_second <= 0 {
            return Err(damaged("its clock has no frequency"));
        }
        if framing == Framing::Objects {
            header.process_id = body.u32()?;
            header.processors = body.u32()?;
            header.sampling_interval_ns = body.u32()?;
            return Ok(header);
        }
        for _ in 0..body.u32()? {
            let (key, number) = (body.utf8()?, body.utf8()?.parse().unwrap_or(0));
            match key.as_str() {
                "ProcessId" => header.process_id = number,
                "HardwareThreadCount" => header.processors = number,
                "ExpectedCPUSamplingRate" => header.sampling_interval_ns = number,
                _ => {}
            }
        }
        Ok(header)
    }
}

/// Reads a Windows `SYSTEMTIME`.
pub(super) fn calendar_time_as_unix_ms(bytes: &mut Payload<'_>) -> Result<i64> {
    let mut parts = [0; 8];
    for part in &mut parts {
        *part = i64::from(bytes.u16()?);
    }
    let [year, month, _weekday, day, hour, minute, second, ms] = parts;
    // Years that start in March have their leap day last.
    let (year, month) = if month > 2 {
        (year, month - 3)
    } else {
        (year - 1, month + 9)
    };
    const DAYS_BEFORE_1970: i64 = 719_468;
    let leap_days = year / 4 - year / 100 + year / 400;
    let days = year * 365 + leap_days + (153 * month + 2) / 5 + day - 1 - DAYS_BEFORE_1970;
    Ok((((days * 24 + hour) * 60 + minute) * 60 + second) * 1000 + ms)
}
