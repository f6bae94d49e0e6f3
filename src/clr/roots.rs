//! The roots that refer to the start of an object: statics, GC handles and the finalizer queue.

use super::{Runtime, com_wrappers, thread_roots, visit_handles};
use crate::{
    dac::{
        model::Handle,
        protocol::{BATCH, Statics},
    },
    error::Result,
    heap::{GraphBuilder, RootKind},
    image::Window,
    work::Work,
};

pub(super) fn add(runtime: &Runtime, builder: &mut GraphBuilder, work: Work<'_>) -> Result<()> {
    // First, as some of the records that lead to statics are not frozen in a copy.
    runtime.ask(Statics, work, |found| {
        let kind = (found.thread).map_or(RootKind::Static, |_| RootKind::ThreadStatic);
        builder.root(found.object, kind, Some(found.name))
    })?;
    if runtime.layout.has_statics_by_type {
        // A walk gives these the same kind.
        (thread_roots::tables_of_statics(runtime).into_iter())
            .try_for_each(|table| builder.root(table, RootKind::Stack, None))?;
    }
    add_handles(runtime, builder, work)?;
    let mut window = Window::new(runtime.memory());
    for queue in &runtime.layout.finalizer_queues {
        let slots = (queue.ready.0..queue.ready.1).step_by(8);
        for object in slots.map_while(|slot| window.u64(slot)) {
            builder.root(object, RootKind::FinalizerQueue, None)?;
        }
    }
    Ok(())
}

fn add_handles(runtime: &Runtime, builder: &mut GraphBuilder, work: Work<'_>) -> Result<()> {
    let mut counted = Vec::new();
    let add_counted = |batch: &mut Vec<Handle>, builder: &mut GraphBuilder| {
        com_wrappers::keep_strong(batch, runtime, work)?;
        (batch.drain(..)).try_for_each(|it| builder.root(it.object, RootKind::Interop, None))
    };
    visit_handles(runtime, work.cancel, |handle| match handle.kind {
        Handle::STRONG | Handle::SIZED_REFERENCE => {
            builder.root(handle.object, RootKind::StrongHandle, None)
        }
        Handle::PINNED | Handle::ASYNC_PINNED => {
            builder.root(handle.object, RootKind::PinnedHandle, None)
        }
        Handle::DEPENDENT => builder.dependent_handle(handle.object, handle.secondary),
        Handle::REFERENCE_COUNTED => {
            counted.push(handle);
            match counted.len() {
                BATCH => add_counted(&mut counted, builder),
                _ => Ok(()),
            }
        }
        _ => Ok(()),
    })?;
    add_counted(&mut counted, builder)
}
