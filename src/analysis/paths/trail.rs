//! The likely cause of one root path.

use super::{Label, PathId, PathTree};
use crate::{
    analysis::{Cause, Class, Classes},
    heap::RootKind,
};

/// How far above the objects their cause may be.
const NEAR_STEPS: usize = 6;
/// One step has many objects for those of another when it has this many times as many.
const FAN_OUT: u64 = 4;

/// The nearest cause wins: a timer that holds a service is not why the service's list grows.
pub(super) fn cause(tree: &PathTree, classes: &Classes, path: PathId) -> Option<Cause> {
    let upwards = tree
        .upwards(path)
        .map_while(|step| Some((step, tree.class(step, classes)?)));
    let steps: Vec<(PathId, &Class)> = upwards.collect();
    let (count, mut event) = (tree[path].total.count, None);
    for (position, &(step, class)) in steps.iter().enumerate().take(NEAR_STEPS) {
        let below = || steps[..position].iter().rev().take(1).map(|it| it.1);
        if let Some(cause) = Cause::at(class, below()) {
            return Some(cause);
        }
        // With one subscriber there is no invocation list to tell by.
        if tree[step].is_multicast || position > 0 && is_event_delegate(class) {
            event = Some(Cause::of_event(below()));
        }
        if tree[step].is_multicast {
            return event;
        }
        if class.is_collection {
            return Some(Cause::of_collection(
                class,
                steps.get(position + 1).map(|it| it.1),
            ));
        }
        // A holder of many is the cause, whatever holds it in turn.
        if class.is_library() && tree[step].total.count * FAN_OUT <= count {
            return event;
        }
    }
    // Under a handle, an `object[]` is the runtime's table of statics. It holds threads too.
    let is_direct = steps
        .last()
        .is_some_and(|(_, first)| !first.is_object_array() && !first.is("System.Threading.Thread"));
    match tree.root_of(path) {
        Label::Root(RootKind::FinalizerQueue, _) => Some(Cause::Finalizer),
        Label::Root(RootKind::StrongHandle | RootKind::PinnedHandle, _)
            if event.is_none() && is_direct && steps.len() <= 2 =>
        {
            Some(Cause::Handle)
        }
        _ => event,
    }
}

fn is_event_delegate(class: &Class) -> bool {
    class.is("System.Action") || class.base_name().ends_with("EventHandler")
}
