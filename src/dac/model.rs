//! The rows of the helper's answers.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Generation {
    Gen0,
    Gen1,
    Gen2,
    Large,
    Pinned,
    Frozen,
}

/// Objects of one generation, back to back.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Segment {
    /// The runtime's record of it. Without regions, three generations can share one.
    pub address: u64,
    pub heap: u32,
    pub generation: Generation,
    pub start: u64,
    pub end: u64,
    pub committed_end: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Thread {
    pub address: u64,
    pub managed_id: u32,
    /// 0 once it has ended.
    pub os_id: u32,
    pub state: u32,
    pub is_cooperative: bool,
    pub is_finalizer: bool,
    pub allocation: (u64, u64),
    pub last_exception_handle: u64,
    /// Its stack's limit and base.
    pub stack: (u64, u64),
    /// The runtime's record, on that stack, of where it last left managed code.
    pub last_frame: u64,
}

/// Ranges of pointers to objects.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct FinalizerQueue {
    pub registered: (u64, u64),
    pub ready: (u64, u64),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Layout {
    pub is_server: bool,
    pub has_regions: bool,
    /// A collection was moving objects, so the heap may not be walkable.
    pub is_inside_gc: bool,
    /// As from .NET 9 on. Before, they are kept by module.
    pub has_statics_by_type: bool,
    pub string_type: u64,
    pub free_type: u64,
    /// 0 if it was not found.
    pub handle_table_map: u64,
    /// By address.
    pub segments: Vec<Segment>,
    /// Where objects are about to be made, by address. Nothing there can be read as one.
    pub allocation_contexts: Vec<(u64, u64)>,
    /// One for each heap.
    pub finalizer_queues: Vec<FinalizerQueue>,
    pub threads: Vec<Thread>,
}

impl Layout {
    /// Sorts what the DAC has listed, and drops what cannot be.
    #[cfg_attr(not(reads_dumps), allow(dead_code))]
    pub fn put_in_order(&mut self) {
        self.segments.retain(|it| it.start <= it.end);
        self.segments.sort_unstable_by_key(|it| (it.start, it.end));
        self.allocation_contexts.retain(|context| context.0 != 0);
        self.allocation_contexts.sort_unstable();
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct TypeInfo {
    /// Spelled as in a graph, but with the outer type of a nested one.
    pub name: String,
    pub module: u64,
    pub module_path: String,
    pub ee_class: u64,
    pub parent: u64,
    pub token: u32,
    pub attributes: u32,
    pub base_size: u32,
    pub component_size: u32,
    pub contains_pointers: bool,
    pub interfaces: u16,
    pub methods: u16,
    pub vtable_slots: u16,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Storage {
    Instance,
    Static,
    ThreadStatic,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Field {
    pub name: String,
    pub token: u32,
    pub declaring_type: u64,
    /// 0 if it is not loaded.
    pub field_type: u64,
    /// A `CorElementType` of ECMA-335.
    pub element_type: u8,
    pub storage: Storage,
    /// For an instance field, from the end of the object's MethodTable pointer.
    pub offset: u32,
    /// Where a static's value is. A struct is in a box that this points to.
    pub address: Option<u64>,
}

impl Field {
    pub const VALUE_TYPE: u8 = 0x11;
    pub const OBJECT: u8 = 0x1C;

    /// The size of a `CorElementType` that is a number, a character or a truth value.
    pub fn primitive_size(element_type: u8) -> Option<usize> {
        Some(match element_type {
            0x02 | 0x04 | 0x05 => 1,
            0x03 | 0x06 | 0x07 => 2,
            0x08 | 0x09 | 0x0C => 4,
            0x0A | 0x0B | 0x0D => 8,
            _ => return None,
        })
    }

    pub fn is_reference(&self) -> bool {
        Self::is_reference_type(self.element_type)
    }

    pub fn is_reference_type(element_type: u8) -> bool {
        // String, class, array, object and vector.
        matches!(element_type, 0x0E | 0x12 | 0x14 | 0x1C | 0x1D)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Handle {
    pub address: u64,
    pub kind: u32,
    pub object: u64,
    /// A dependent handle's value.
    pub secondary: u64,
}

impl Handle {
    pub const STRONG: u32 = 2;
    pub const PINNED: u32 = 3;
    pub const REFERENCE_COUNTED: u32 = 5;
    pub const DEPENDENT: u32 = 6;
    pub const ASYNC_PINNED: u32 = 7;
    pub const SIZED_REFERENCE: u32 = 8;
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Array {
    /// A `CorElementType`.
    pub element_type: u8,
    pub element_method_table: u64,
    /// The address of its first element.
    pub first: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Static {
    /// `Shop.PriceFeed.Changed`
    pub name: String,
    pub object: u64,
    /// For a thread static.
    pub thread: Option<u32>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Module {
    pub address: u64,
    /// Empty for one that was loaded from bytes or emitted.
    pub path: String,
    pub image_base: u64,
    pub is_dynamic: bool,
}

impl Module {
    /// Its path, or why it has none.
    pub fn name(&self) -> &str {
        match (&*self.path, self.is_dynamic) {
            ("", true) => "<emitted>",
            ("", false) => "<from bytes>",
            (path, _) => path,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct LoaderHeap {
    /// `None` for what stays for good, and for compiled code, whose owner the DAC does not tell.
    pub collectible_allocator: Option<u64>,
    pub name: String,
    pub blocks: u64,
    /// That its blocks reserve.
    pub bytes: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Method {
    /// Of its MethodDesc.
    pub address: u64,
    pub name: String,
    /// 0 until it is compiled.
    pub code: u64,
    pub module: u64,
    pub token: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Frame {
    pub stack_pointer: u64,
    pub code: u64,
    pub method: Option<Method>,
    /// If not, it is a record of the runtime's.
    pub is_managed: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Enum {
    pub is_flags: bool,
    /// Each with its bits, and zeros above them.
    pub values: Vec<(String, u64)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct SyncBlock {
    pub index: u32,
    pub address: u64,
    pub object: u64,
    /// 1 for a holder, and 2 for each thread that waits to enter.
    pub monitor_held: u32,
    pub recursion: u32,
    /// The address of a Thread, or 0.
    pub holder: u64,
}

impl SyncBlock {
    pub fn waiting(&self) -> u32 {
        self.monitor_held / 2
    }
}
