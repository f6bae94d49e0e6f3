//! What several objects retain together: all that a GC would free if they were gone.

use super::{Total, Work};
use crate::{error::Result, heap::Graph};

/// By type. Unlike a sum over the dominator tree, it has what two of the objects share.
pub(crate) fn freed_with(
    graph: &Graph,
    is_gone: impl Fn(u32) -> bool,
    work: Work<'_>,
) -> Result<Vec<Total>> {
    let live = graph.live_without(is_gone, |_| true, work.cancel)?;
    let mut totals = vec![Total::default(); graph.types.len()];
    for shape in (0..graph.node_count())
        .filter(|&it| live[it as usize] == 0)
        .map(|it| graph.shape(it))
    {
        totals[shape.type_index as usize] += shape.into();
    }
    Ok(totals)
}
