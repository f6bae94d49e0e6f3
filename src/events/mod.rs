//! Typed views of the runtime's own events, which carry no field descriptions in the stream.
//!
//! The layouts are those of `ClrEtwAll.man` in dotnet/runtime. Later versions of an event only
//! add fields at its end.

pub(crate) mod allocation;
pub(crate) mod collection;
pub(crate) mod cpu;
pub(crate) mod gc;
pub(crate) mod heap;
pub(crate) mod loader;
pub(crate) mod method;
pub(crate) mod universal;

pub(crate) const RUNTIME_PROVIDER: &str = "Microsoft-Windows-DotNETRuntime";
pub(crate) const RUNDOWN_PROVIDER: &str = "Microsoft-Windows-DotNETRuntimeRundown";

/// Keywords of the runtime provider.
pub(crate) mod keyword {
    pub const GC: u64 = 0x1;
    pub const LOADER: u64 = 0x8;
    pub const JIT: u64 = 0x10;
    pub const EXCEPTION: u64 = 0x8000;
    pub const TYPE: u64 = 0x8_0000;
    pub const HEAP_DUMP: u64 = 0x10_0000;
    /// What survives each collection, and where the generations are.
    pub const HEAP_SURVIVAL: u64 = 0x40_0000;
    /// Turning this on is what starts a heap walk.
    pub const HEAP_COLLECT: u64 = 0x80_0000;
    pub const TYPE_NAMES: u64 = 0x100_0000;
    pub const ALLOCATION_SAMPLING: u64 = 0x800_0000_0000;
}

pub(crate) mod level {
    pub const CRITICAL: u32 = 1;
    pub const INFORMATIONAL: u32 = 4;
    pub const VERBOSE: u32 = 5;
}
