//! The garbage whose finalizers have not run. No GC has found it yet, so no queue lists it as ready.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::{Runtime, Walker};
use crate::{
    column::Column,
    error::Result,
    heap::{Unfinalized, type_name},
    image::Window,
    work::Work,
};

/// In an object's header: `GC.SuppressFinalize` was called, as `Dispose` does.
const FINALIZER_RUN: u32 = 0x4000_0000;
const LISTED_TYPES: usize = 16;

/// By MethodTable: a count and bytes.
pub(super) struct Dead(FxHashMap<u64, (u64, u64)>);

impl Dead {
    /// `is_alive` is asked in address order.
    pub fn count(
        runtime: &Runtime,
        work: Work<'_>,
        mut is_alive: impl FnMut(u64) -> bool,
    ) -> Result<Self> {
        let (mut registered, mut window) =
            (Column::new(work.budget), Window::new(runtime.memory()));
        for queue in &runtime.layout.finalizer_queues {
            let slots = (queue.registered.0..queue.registered.1).step_by(8);
            slots
                .map_while(|slot| window.u64(slot))
                .try_for_each(|object| registered.push(object))?;
        }
        registered.sort_unstable();
        let (mut totals, mut walker) = (
            FxHashMap::<u64, (u64, u64)>::default(),
            Walker::new(runtime),
        );
        for (step, &address) in registered.iter().enumerate() {
            work.cancel.check_at(step)?;
            let mut header = || {
                window
                    .u64(address.saturating_sub(8))
                    .map(|word| (word >> 32) as u32)
            };
            if !is_alive(address)
                && header().is_some_and(|header| header & FINALIZER_RUN == 0)
                && let Some(object) = walker.read(address)
            {
                let (count, bytes) = totals.entry(object.method_table).or_default();
                (*count, *bytes) = (*count + 1, bytes.saturating_add(object.size));
            }
        }
        Ok(Self(totals))
    }

    /// The most numerous.
    pub fn named(self, runtime: &Runtime, work: Work<'_>) -> Result<Vec<Unfinalized>> {
        let mut totals = Vec::from_iter(self.0);
        totals.sort_unstable_by_key(|&(method_table, (count, _))| (Reverse(count), method_table));
        let describe = |(method_table, (count, bytes))| {
            let info = runtime.types(&[method_table], work)?.pop().flatten();
            Ok(Unfinalized {
                type_name: info
                    .map_or_else(|| type_name::unnamed(method_table), |it| it.name.clone()),
                count,
                bytes,
            })
        };
        totals
            .into_iter()
            .take(LISTED_TYPES)
            .map(describe)
            .collect()
    }
}
