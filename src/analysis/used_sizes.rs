//! Cuts each collection's arrays down to the part that is in use, so that growth shows between two
//! doublings. The counts are read from the living process just after its capture, so walks have them too.

use rustc_hash::FxHashMap;
use serde::Deserialize;

use super::Classes;
use crate::{
    error::{Result, Warning, WarningKind},
    heap::Graph,
};

const POINTER: usize = size_of::<usize>();

/// Where a class keeps an array and how much of it is in use, in bytes from the object's address.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Collection {
    /// Without type arguments.
    r#type: String,
    array: u8,
    count: u8,
    /// Of the slots within that count which are free again.
    free_count: Option<u8>,
}

struct Reader<'a, R>(&'a Graph, R);

impl<R: Fn(u64, &mut [u8]) -> bool> Reader<'_, R> {
    fn at<const N: usize>(&self, address: u64) -> Option<[u8; N]> {
        let mut bytes = [0; N];
        self.1(address, &mut bytes).then_some(bytes)
    }

    fn pointer(&self, address: u64) -> Option<u64> {
        self.at(address).map(|it| usize::from_le_bytes(it) as u64)
    }

    fn number(&self, address: u64) -> Option<u64> {
        self.at(address).map(|it| u32::from_le_bytes(it).into())
    }

    /// Its address and MethodTable, if the GC has left it where the capture saw it.
    fn unmoved(&self, node: u32) -> Option<(u64, u64)> {
        let (address, shape) = (self.0.addresses.get(node), self.0.shape(node));
        let method_table = self.0.types[shape.type_index as usize].id?;
        (self.pointer(address)? == method_table).then_some((address, method_table))
    }

    fn spare_bytes(&self, owner: u32, array: u32, layout: &Collection) -> Option<u64> {
        let ((owner, _), (array, method_table)) = (self.unmoved(owner)?, self.unmoved(array)?);
        if self.pointer(owner + u64::from(layout.array))? != array {
            return Some(0);
        }
        let field = |offset: u8| self.number(owner + u64::from(offset));
        let free = layout.free_count.map_or(Some(0), field)?;
        let used = field(layout.count)?.saturating_sub(free);
        let spare = self.number(array + POINTER as u64)?.saturating_sub(used);
        // A MethodTable begins with the size of an element.
        Some(spare * u64::from(u16::from_le_bytes(self.at(method_table)?)))
    }
}

/// `read` fills its buffer from an address of the process, or says that it cannot.
pub(crate) fn cut_to_used_sizes(
    graph: &mut Graph,
    collections: &[Collection],
    read: impl Fn(u64, &mut [u8]) -> bool,
) -> Result<()> {
    let classes = Classes::new(graph);
    let layouts_of = |index| {
        let class = &classes[classes.index_of_type(index)];
        Vec::from_iter(collections.iter().filter(|it| class.is(&it.r#type)))
    };
    let layouts = Vec::from_iter((0..graph.types.len() as u32).map(layouts_of));
    let (reader, mut has_moved) = (Reader(graph, read), false);
    let (mut spare, mut charge) = (FxHashMap::<u32, u64>::default(), graph.budget.charge());
    for owner in 0..graph.node_count() {
        for layout in &layouts[graph.shape(owner).type_index as usize] {
            let targets = graph.references(owner).iter().copied();
            for array in targets.filter(|&it| classes.of_node(graph, it).is_data) {
                match reader.spare_bytes(owner, array, layout) {
                    Some(0) => {}
                    Some(bytes) => {
                        charge.grow_for::<(u32, u64)>(0)?;
                        // Streams may share a buffer.
                        let least = spare.entry(array).or_insert(bytes);
                        *least = bytes.min(*least);
                    }
                    None => has_moved = true,
                }
            }
        }
    }
    graph.shrink_objects(spare)?;
    graph.origin.has_used_sizes = true;
    let message = "The GC moved some collections before their counts were read, so they have their full size.";
    let warning = has_moved.then(|| Warning::new(WarningKind::Moved, message));
    graph.origin.warnings.extend(warning);
    Ok(())
}
