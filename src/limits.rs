//! Every cap on what input may ask of this library. `docs/limits.md` says what happens past each.

// Runtimes' memory is read on one platform only.
#![cfg_attr(not(reads_dumps), allow(dead_code))]

/// Runtimes write blocks of about 100 KB, and format 6 cannot express more than this.
pub(crate) const NETTRACE_BLOCK_BYTES: usize = 16 << 20;
/// The name of a kind of block. The longest that a runtime writes has 13 bytes.
pub(crate) const NETTRACE_BLOCK_NAME_BYTES: usize = 64;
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

/// A process's environment, in UTF-16. Linux starts none with more than 6 MB.
pub(crate) const ENVIRONMENT_BYTES: u32 = 16 << 20;
/// Runtimes at one port that we listen at. Each holds a descriptor.
pub(crate) const REVERSE_RUNTIMES: usize = 512;
/// Connections to such a port that have not yet said which runtime they are.
pub(crate) const REVERSE_STRANGERS: usize = 64;
/// Links on the way to a file of another process, as in the kernel.
pub(crate) const SYMBOLIC_LINKS: u32 = 40;

/// Objects in a graph. C# numbers them with an `int`, and a `.gcdump` adds its folders.
pub(crate) const GRAPH_NODES: usize = 2_000_000_000;
/// That a process lists before its heap is walked.
pub(crate) const WALK_ASSEMBLIES: usize = 1 << 20;
/// References in a graph.
pub(crate) const GRAPH_EDGES: u64 = u32::MAX as u64;
/// Bytes in a heap: 256 TB, all that a process can address. Sums of sizes then cannot overflow.
pub(crate) const HEAP_BYTES: u64 = 1 << 48;
/// Positions in a `.gcdump` are signed 32-bit numbers.
pub(crate) const GCDUMP_BYTES: u64 = i32::MAX as u64;
/// The largest survey has 260,000 nodes and as many references, in about 20 MB.
pub(crate) const SURVEY_FILE_BYTES: u64 = 64 << 20;
/// The list of an archive's files: about 100 bytes each.
pub(crate) const ZIP_DIRECTORY_BYTES: u64 = 1 << 20;
/// A report repeats a frame's text for each stack that it is in.
pub(crate) const SAMPLED_STACK_FRAMES: usize = 64;
pub(crate) const SAMPLED_NAME_BYTES: usize = 4096;
/// How many objects one object of a sampled heap may stand for.
pub(crate) const SAMPLE_WEIGHT: f32 = 1e9;
/// Method names that are kept in case a traced process dies. A large app has about 30 MB.
pub(crate) const EARLY_NAME_BYTES: usize = 64 << 20;

/// Steps in a root path. The middle of a longer one is left out.
pub(crate) const PATH_DEPTH: u32 = 100;
/// Distinct steps in all the root paths of a heap. A large app has about 100,000.
pub(crate) const PATH_STEPS: usize = 1 << 20;
/// Searches for further holders of some objects. Each is of the whole heap.
pub(crate) const PATH_SEARCHES: usize = 5;
/// Rows of containers in the summary of a capture. Roslyn has about 2,000.
pub(crate) const HOLDER_ROWS: usize = 50_000;
/// What waits for its reader in the column `live`.
pub(crate) const FEED_BYTES: usize = 16 << 20;
/// The tags of a process's meters and instruments, together.
pub(crate) const INSTRUMENT_TAG_BYTES: usize = 8 << 20;
/// A day. Runtimes keep the interval as a 32-bit count of milliseconds.
pub(crate) const COUNTER_INTERVAL_SECONDS: u32 = 86_400;
/// Steps of collections that wait to be put in time order. The runtime's disorder is far smaller.
pub(crate) const UNSORTED_GC_STEPS: usize = 1 << 15;
/// Collections that a trace keeps one by one. Totals and percentiles cover the older ones too.
pub(crate) const LISTED_COLLECTIONS: usize = 100_000;
/// A background collection can begin with a young one. More than a few means lost events.
pub(crate) const COLLECTIONS_IN_A_PAUSE: usize = 4;
/// A heap walk's events are out of order across threads, but never by this many collections.
pub(crate) const REMEMBERED_SUSPENSIONS: usize = 1024;
/// Stack ids that are looked up by number. Runtimes count from 1 after each sequence point.
pub(crate) const CACHED_STACK_IDS: usize = 1 << 20;
/// How many earlier methods may overlap an address. Only reused memory has more than one.
pub(crate) const OVERLAPPING_METHODS: usize = 16;
/// Samples and readings arrive up to a block apart. A longer wait means that one side has stopped.
pub(crate) const QUEUED_SAMPLES: usize = 1 << 18;
pub(crate) const QUEUED_READINGS: usize = 1 << 12;

/// An HTML page, which people send by mail and attach to tickets.
pub(crate) const PAGE_BYTES: usize = 5_000_000;

/// A dump's notes: about 4 KB a thread and 100 bytes a mapped file.
pub(crate) const CORE_NOTE_BYTES: u64 = 256 << 20;
/// Distinct types in a dump's heap.
pub(crate) const CLR_TYPES: usize = 1 << 20;
/// The runtime allows no larger object that is not an array.
pub(crate) const CLR_BASE_SIZE: u32 = 128 << 20;
/// An assembly that `savemodule` writes.
pub(crate) const CLR_IMAGE_BYTES: u64 = 1 << 30;
/// The runtime allows no larger struct in an array.
pub(crate) const CLR_ELEMENT_BYTES: u32 = 64 << 10;
/// Tables of GC handles. The server collector has one for each processor.
pub(crate) const CLR_HEAPS: usize = 4096;
pub(crate) const CLR_INHERITANCE_DEPTH: usize = 256;
/// Of one thread.
pub(crate) const CLR_FRAMES: usize = 10_000;
/// Of one method.
pub(crate) const CLR_IL_BYTES: u64 = 16 << 20;
/// The name of a type, method or module, in UTF-16.
pub(crate) const CLR_NAME_UNITS: usize = 4096;
/// The name that a token in IL stands for.
pub(crate) const CLR_TOKEN_UNITS: usize = 1024;
/// Tokens refer to tokens, and signatures nest.
pub(crate) const CLR_TOKEN_DEPTH: u32 = 8;
/// Of the string that `dumpobj` shows.
pub(crate) const SHOWN_STRING_UNITS: usize = 1 << 20;
/// Of the message that `printexception` shows.
pub(crate) const SHOWN_MESSAGE_UNITS: usize = 4096;
/// An exception and its inner ones.
pub(crate) const SHOWN_EXCEPTIONS: usize = 20;
/// Of structs within a struct that is shown in place, and of the values in all of them.
pub(crate) const SHOWN_STRUCT_DEPTH: usize = 4;
pub(crate) const SHOWN_STRUCT_VALUES: usize = 32;
/// That `dumpcollection` lists unless it is asked for more.
pub(crate) const SHOWN_ENTRIES: u64 = 1000;
/// That `gcroot` lists.
pub(crate) const SHOWN_ROOT_CHAINS: usize = 100;
