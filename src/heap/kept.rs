//! While a process walks its own heap, our C# package keeps its collectible assemblies alive, since
//! one that died in the walk would crash it. That hold must not show in the graph.

use super::{Graph, RootKind};
use crate::{cancel::Cancel, error::Result};

/// There is one for each assembly.
const KEEPER: &str = "Memory.Introspect.Interop.KeptAssembly";

impl Graph {
    /// Drops the keepers, and what the collection would have freed without them.
    pub fn without_kept_assemblies(self, cancel: &Cancel) -> Result<Self> {
        let Some(keeper) = self.types.iter().position(|it| it.name == KEEPER) else {
            return Ok(self);
        };
        let is_keeper = |node: u32| self.shape(node).type_index as usize == keeper;
        // A plug-in's statics are listed as roots, though they die with it. Other statics are in
        // arrays under handles too.
        let live = self.live_without(is_keeper, |it| it.kind != RootKind::Static, cancel)?;
        self.with_only(live, cancel)
    }
}
