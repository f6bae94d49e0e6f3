//! The `.gcdump` format of PerfView, Visual Studio and dotnet-gcdump. See `docs/formats.md`.

mod extras;
mod field_names;
mod folders;
mod import;
mod input;
mod output;
mod parse;
#[cfg(test)]
mod tests;
mod type_table;
mod write;

pub(super) use import::read;
pub(crate) use write::write;

pub(super) const SIGNATURE: &[u8] = b"\x14\0\0\0!FastSerialization.1";

const DUMP_TYPE: &str = "GCHeapDump";
const GRAPH_TYPE: &str = "Graphs.MemoryGraph";
const DUMP_VERSION: i32 = 10;
/// Sizes are signed 32-bit numbers.
const MAX_SIZE: u64 = i32::MAX as u64;
/// Times are .NET's ticks, from the year 1.
const UNIX_EPOCH_TICKS: i64 = 621_355_968_000_000_000;
const TICKS_PER_MS: i64 = 10_000;

mod tag {
    pub const NULL: u8 = 1;
    pub const BEGIN_OBJECT: u8 = 4;
    pub const END_OBJECT: u8 = 6;
    pub const BYTE: u8 = 8;
    pub const SKIP_REGION: u8 = 12;
    pub const STRING: u8 = 13;
}
