//! Suspects from one snapshot: what retains an outsized share of it.

use super::{Scene, Suspect, Trail};
use crate::analysis::paths::PathId;

/// A fifth of the heap.
const SHARE_DIVISOR: u64 = 5;
/// An idle program has this much, and some part of it is bound to be the largest.
const LEAST_BYTES: u64 = 2 << 20;
/// A step accumulates when it has this many objects for each of the step above it.
const FAN_OUT: u64 = 4;

pub(super) fn find(scene: &Scene<'_>, heap_bytes: u64) -> Vec<Suspect> {
    let least = (heap_bytes / SHARE_DIVISOR).max(LEAST_BYTES);
    let (tree, below) = (scene.tree, scene.tree.bytes_below());
    let is_heavy = |path: &PathId| below[*path as usize] >= least;
    let retains = |path: PathId| scene.retained[path as usize] >= least;
    let (mut found, mut pending) = (Vec::new(), scene.roots());
    pending.retain(is_heavy);
    while let Some(path) = pending.pop() {
        let (step, above) = (&tree[path], &tree[tree[path].parent]);
        let heavy: Vec<PathId> = scene.children[path as usize]
            .iter()
            .copied()
            .filter(is_heavy)
            .collect();
        // A few holders of many objects each, such as the timer queues, are not yet the place.
        let fans_out_below = |&child: &PathId| {
            tree[child].total.count >= FAN_OUT * step.total.count.max(25)
                && scene.class(child).is_some_and(|class| !class.is_data())
        };
        let is_own = scene.class(path).is_some_and(|class| class.is_own);
        if step.total.count >= FAN_OUT * above.total.count
            && (is_own || !heavy.iter().any(fans_out_below))
        {
            let matters = |below_it: PathId| below[below_it as usize] >= below[path as usize] / 10;
            found.extend(scene.own_types_below(path, matters));
        } else if !heavy.is_empty() {
            pending.extend(heavy);
        } else if scene.class(path).is_some_and(|class| class.is_data()) && retains(step.parent) {
            found.push(step.parent);
        } else if retains(path) {
            found.push(path);
        }
    }
    found.retain(|&path| !Trail::new(tree, scene.classes, path).is_in_pool());
    scene
        .suspects(found)
        .into_iter()
        .map(|(_, suspect)| suspect)
        .collect()
}
