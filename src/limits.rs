//! Every cap on what input may ask of this library.

/// Runtimes write blocks of about 100 KB, and format 6 cannot express more than this.
pub(crate) const NETTRACE_BLOCK_BYTES: usize = 16 << 20;
/// Kinds of event that one trace may describe at a time.
pub(crate) const NETTRACE_METADATA_COUNT: usize = 1 << 16;
/// The encoded size of those descriptions, together.
pub(crate) const NETTRACE_METADATA_BYTES: usize = 16 << 20;
/// Threads that one trace may track at a time.
pub(crate) const NETTRACE_THREADS: usize = 1 << 18;
/// Memory for the stacks between two sequence points.
pub(crate) const NETTRACE_STACK_BYTES: usize = 256 << 20;
/// How deep the structs and arrays of an event may nest.
pub(crate) const NETTRACE_FIELD_DEPTH: usize = 16;
/// Values in one decoded event. Arrays of empty structs take no bytes, so size alone is no bound.
pub(crate) const NETTRACE_EVENT_VALUES: usize = 1 << 18;
