//! The heap graph, and the sources that it is built from.

mod address_index;
mod builder;
mod edges;
mod garbage;
pub(crate) mod gcdump;
mod graph;
mod kept;
mod load;
mod nodes;
mod sampled;
pub(crate) mod sketch;
pub(crate) mod type_name;
mod walk;

pub(crate) use builder::{GraphBuilder, check_node_limit};
pub(crate) use graph::{FieldId, Graph, Origin, Root, RootKind, Type, Unfinalized};
pub(crate) use load::{count_heap_walk, load, size_limit};
pub(crate) use nodes::{Fold, Shape};
pub(crate) use sampled::{Located, Sampled, SourceFrame};
pub(crate) use walk::{Census, WalkReader, WalkState};
