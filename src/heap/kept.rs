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
        let nodes = || 0..self.node_count();
        let kept = self.reachable(nodes().filter(|&it| is_keeper(it)), |_| true, cancel)?;
        // A plug-in's statics are listed as roots, though they die with it. Other statics are in
        // arrays under handles too. A walk lists some live objects with no root at all.
        let roots = self.roots.iter().filter(|it| it.kind != RootKind::Static);
        let others = nodes().filter(|&node| kept[node as usize] == 0);
        let starts = roots.map(|root| root.node).chain(others);
        let live = self.reachable(starts, |node| !is_keeper(node), cancel)?;
        drop(kept);
        self.with_only(live, cancel)
    }
}
