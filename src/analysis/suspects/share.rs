//! Suspects from one snapshot: what retains an outsized share of it.

use super::{FAN_OUT, Found, Scene, Suspect};
use crate::analysis::paths::PathId;

/// A fifth of the heap.
const SHARE_DIVISOR: u64 = 5;
/// An idle program has this much, and some part of it is bound to be the largest.
const LEAST_BYTES: u64 = 2 << 20;

pub(super) fn find(scene: &Scene<'_>, heap_bytes: u64) -> Vec<Suspect> {
    let least = (heap_bytes / SHARE_DIVISOR).max(LEAST_BYTES);
    let (tree, below) = (scene.tree, scene.tree.bytes_below());
    let is_heavy = |path: &PathId| below[*path as usize] >= least;
    let retains = |path: PathId| scene.retained[path as usize] >= least;
    let (mut found, mut pending) = (Found::default(), scene.roots());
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
            && !scene.is_static_table(path)
            && (is_own || !heavy.iter().any(fans_out_below))
        {
            let funnels =
                scene.funnels(path, |step| tree[step].total.count, |step| is_heavy(&step));
            let elsewhere: u64 = funnels.iter().map(|&funnel| below[funnel as usize]).sum();
            let bytes = below[path as usize] - elsewhere;
            if bytes >= least {
                let matters = |step| below[step as usize] >= bytes / 10 && !funnels.contains(&step);
                found.many.extend(scene.own_types_below(path, matters));
            }
            pending.extend(funnels);
        } else if !heavy.is_empty() {
            pending.extend(heavy);
        } else if scene.class(path).is_some_and(|class| class.is_data())
            && scene.class(step.parent).is_some()
            && !scene.is_static_table(step.parent)
            && retains(step.parent)
        {
            found.large.push(step.parent);
        } else if scene.class(path).is_some() && retains(path) {
            found.large.push(path);
        }
    }
    scene
        .suspects(found)
        .into_iter()
        .map(|(_, suspect)| suspect)
        .collect()
}
