//! The roots that refer to the start of an object: statics, GC handles and the finalizer queue.

use super::{Runtime, com_wrappers, thread_roots, visit_handles};
use crate::{
    dac::{
        model::Handle,
        protocol::{BATCH, Statics},
    },
    error::Result,
    heap::RootKind,
    image::Window,
    work::Work,
};

type Visitor<'a> = &'a mut dyn FnMut(Found) -> Result<()>;

pub(super) enum Found {
    Root(u64, RootKind),
    /// A key and its value.
    Dependent(u64, u64),
}

/// To be asked first, as some of the records that lead to statics are not frozen in a copy.
pub(super) fn statics(
    runtime: &Runtime,
    work: Work<'_>,
    mut visit: impl FnMut(u64, RootKind, String) -> Result<()>,
) -> Result<()> {
    runtime.ask(Statics, work, |found| {
        let kind = (found.thread).map_or(RootKind::Static, |_| RootKind::ThreadStatic);
        visit(found.object, kind, found.name)
    })
}

pub(super) fn others(
    runtime: &Runtime,
    work: Work<'_>,
    mut visit: impl FnMut(Found) -> Result<()>,
) -> Result<()> {
    if runtime.layout.has_statics_by_type {
        // A walk gives these the same kind.
        (thread_roots::tables_of_statics(runtime).into_iter())
            .try_for_each(|table| visit(Found::Root(table, RootKind::Stack)))?;
    }
    handles(runtime, work, &mut visit)?;
    let mut window = Window::new(runtime.memory());
    for queue in &runtime.layout.finalizer_queues {
        let slots = (queue.ready.0..queue.ready.1).step_by(8);
        for object in slots.map_while(|slot| window.u64(slot)) {
            visit(Found::Root(object, RootKind::FinalizerQueue))?;
        }
    }
    Ok(())
}

fn handles(runtime: &Runtime, work: Work<'_>, visit: Visitor<'_>) -> Result<()> {
    let mut counted = Vec::new();
    let add_counted = |batch: &mut Vec<Handle>, visit: Visitor<'_>| {
        com_wrappers::keep_strong(batch, runtime, work)?;
        (batch.drain(..)).try_for_each(|it| visit(Found::Root(it.object, RootKind::Interop)))
    };
    visit_handles(runtime, work.cancel, |handle| match handle.kind {
        Handle::STRONG | Handle::SIZED_REFERENCE => {
            visit(Found::Root(handle.object, RootKind::StrongHandle))
        }
        Handle::PINNED | Handle::ASYNC_PINNED => {
            visit(Found::Root(handle.object, RootKind::PinnedHandle))
        }
        Handle::DEPENDENT => visit(Found::Dependent(handle.object, handle.secondary)),
        Handle::REFERENCE_COUNTED => {
            counted.push(handle);
            match counted.len() {
                BATCH => add_counted(&mut counted, visit),
                _ => Ok(()),
            }
        }
        _ => Ok(()),
    })?;
    add_counted(&mut counted, visit)
}
