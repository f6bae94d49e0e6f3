//! What crosses the helper's socket. The helper first says its [`GREETING`]. Then each line of
//! JSON with a [`Request`] gets lines with a [`Reply`], up to the last. A second greeting in their
//! place says that the DAC has crashed, and that the helper has begun anew.
//!
//! Every answer is a list of rows, and crosses in batches, so neither side holds a long one whole.

#![cfg_attr(not(reads_dumps), allow(dead_code))]

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::model::{
    Array, Enum, Field, Frame, Handle, Layout, LoaderHeap, Method, Module, Static, SyncBlock,
    TypeInfo,
};

pub(super) const GREETING: &str =
    concat!("memory-introspect-helper ", env!("CARGO_PKG_VERSION"), "\n");
/// Rows in a reply. A query that names its subjects should name no more.
pub(crate) const BATCH: usize = 256;

pub(crate) trait Query: Into<Request> {
    type Row: Serialize + DeserializeOwned;
}

#[derive(Serialize, Deserialize)]
pub(super) enum Reply<Row> {
    More(Vec<Row>),
    Last(Vec<Row>),
    /// The DAC's own refusal, in words for a person.
    Refused(String),
}

macro_rules! queries {
    ($($(#[$doc:meta])* $name:ident $(($($part:ty),+))? -> $row:ty;)+) => {
        #[derive(Serialize, Deserialize)]
        pub(crate) enum Request {
            $($name($name),)+
        }
        $(
            $(#[$doc])*
            #[derive(Serialize, Deserialize)]
            pub(crate) struct $name $(($(pub $part),+))?;

            impl Query for $name {
                type Row = $row;
            }

            impl From<$name> for Request {
                fn from(query: $name) -> Self {
                    Self::$name(query)
                }
            }
        )+
    };
}

queries! {
    /// One row.
    HeapLayout -> Layout;
    /// A row for each address. It is `None` for what is no MethodTable.
    Types(Vec<u64>) -> Option<TypeInfo>;
    /// A row for each MethodTable: the fields that it inherits, and then its own.
    Fields(Vec<u64>) -> Vec<Field>;
    /// Those that the DAC knows of, which may not be all.
    ListedHandles -> Handle;
    /// A row for each object: the wrappers through which native code can reach it, up to .NET 9.
    ComWrappers(Vec<u64>) -> Vec<u64>;
    /// What the stack of the thread with that OS id refers to, maybe in the middle of an object.
    StackRoots(u32) -> u64;
    /// Those that refer to an object.
    Statics -> Static;
    Modules -> Module;
    /// For the MethodTable of a collectible type, the object that keeps it loaded.
    Loader(u64) -> u64;
    /// A row if the object is an array.
    ArrayAt(u64) -> Array;
    /// The MethodTable of an EEClass, if it is one.
    MethodTableOf(u64) -> u64;
    /// Those that a MethodTable itself declares.
    Methods(u64) -> Method;
    /// Any IL that the method has, or the length of IL that is too long.
    Il(Method) -> Result<Vec<u8>, u64>;
    /// For a module and its tokens, a row for each with its name.
    Tokens(u64, Vec<u32>) -> Option<String>;
    /// Of the thread with that OS id, the innermost first.
    Frames(u32) -> Frame;
    /// A row if the address is a MethodDesc.
    MethodAt(u64) -> Method;
    /// The method that an address of code, or of the stub before it, belongs to.
    MethodOfCode(u64) -> Method;
    /// For a MethodDesc and an address, where that is in the method's IL, if it is in that method.
    IlOffset(u64, u64) -> u32;
    /// The MethodTables that a module has loaded, without instantiations.
    TypesOf(u64) -> u64;
    /// For the MethodTable of an enum, one row.
    EnumOf(u64) -> Enum;
    /// For a MethodTable, its AssemblyLoadContext, or 0 where that has no object.
    LoadContextOf(u64) -> u64;
    LoaderHeaps -> LoaderHeap;
    /// Those that are in use.
    SyncBlocks -> SyncBlock;
}
