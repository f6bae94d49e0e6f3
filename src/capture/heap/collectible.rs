//! A collectible assembly that dies in a walk's own collection crashes the runtime, as it lists that
//! assembly's statics. So does one that died earlier, until a finalizer has unloaded it.

use std::time::Duration;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Capture, side_session::SideSession};
use crate::{
    error::{Error, ErrorKind, Result, Warning, WarningKind},
    events::{
        gc::{Finalization, GcEvent, OLDEST_GENERATION},
        keyword, level,
        loader::{Assembly, Module},
    },
    ipc::Rundown,
    limits::WALK_ASSEMBLIES,
    nettrace::{Event, Sink},
};

/// Unloading a context can take several collections, and one context can hold the next.
const MOST_ROUNDS: usize = 3;
/// What a finalizable object holds dies only in the collection after its own.
const COLLECTIONS_IN_A_ROUND: u32 = 2;
const FINALIZER_PATIENCE: Duration = Duration::from_secs(5);
const OTHER_WAYS: &str = "Take a snapshot or a dump instead.";

/// What a rundown lists.
#[derive(Default)]
pub(super) struct Loaded {
    /// Names are part of the key, since an unloaded assembly's id is soon used again.
    pub collectible: FxHashSet<(u64, String)>,
    pub modules: FxHashMap<u64, String>,
}

impl Sink for Loaded {
    fn event(&mut self, event: &Event<'_>) -> Result<()> {
        let collectible = Assembly::parse(event)?.filter(|it| it.is_collectible);
        self.collectible
            .extend(collectible.map(|it| (it.id, it.name)));
        self.modules
            .extend(Module::parse(event)?.map(|it| (it.id, it.path)));
        // One that was left out might be collectible.
        if self.modules.len().max(self.collectible.len()) > WALK_ASSEMBLIES {
            let message =
                format!("The process has more than {WALK_ASSEMBLIES} assemblies. {OTHER_WAYS}");
            return Err(Error::new(ErrorKind::TooLarge, message));
        }
        Ok(())
    }
}

/// Follows the full collections of one round, and their finalizers.
#[derive(Default)]
struct Round {
    loaded: Loaded,
    unloads: u32,
    is_after_full: bool,
    collections: u32,
    /// When finalizers were last seen waiting to run.
    queued_at: Option<i64>,
    finalized_at: i64,
}

impl Round {
    fn is_finalized(&self) -> bool {
        self.queued_at.is_none_or(|time| time < self.finalized_at)
    }
}

impl Sink for Round {
    fn event(&mut self, event: &Event<'_>) -> Result<()> {
        if let Some(GcEvent::End { generation }) = GcEvent::parse(event)? {
            self.is_after_full = generation >= OLDEST_GENERATION;
        }
        match Finalization::parse(event)? {
            Some(Finalization::Queued { objects }) if self.is_after_full => {
                self.collections += 1;
                self.queued_at = self.queued_at.max((objects > 0).then_some(event.timestamp));
            }
            Some(Finalization::Backlog) => {
                self.queued_at = self.queued_at.max(Some(event.timestamp))
            }
            Some(Finalization::Done) => self.finalized_at = self.finalized_at.max(event.timestamp),
            _ => {}
        }
        self.unloads += u32::from(Assembly::is_unload(event));
        self.loaded.event(event)
    }
}

impl Capture<'_> {
    /// Collects until no more assemblies die, or fails. `listed` are the collectible ones.
    pub(super) async fn outlast_dying_assemblies(
        &self,
        mut listed: Loaded,
        buffer_mb: u32,
    ) -> Result<()> {
        for _ in 0..MOST_ROUNDS {
            let round = self.round(buffer_mb).await?;
            let count = round.loaded.collectible.len();
            if count == 0 {
                return Ok(());
            }
            if round.unloads == 0 && listed.collectible.is_subset(&round.loaded.collectible) {
                self.is_at_risk.set(true);
                let message = format!(
                    "The process has collectible assemblies ({count}), so its garbage was collected \
                     before the walk. It would have crashed if it had dropped one in between. A \
                     snapshot or a dump has no such risk."
                );
                self.context
                    .warn(Warning::new(WarningKind::CollectibleAssemblies, message));
                return Ok(());
            }
            listed = round.loaded;
        }
        let message = format!(
            "The heap was not walked: the process keeps dropping collectible assemblies, and one \
             that died during a walk would crash it. {OTHER_WAYS} The C# package can also walk the \
             heap of its own process safely."
        );
        Err(Error::new(ErrorKind::Unsupported, message))
    }

    async fn round(&self, buffer_mb: u32) -> Result<Round> {
        let keywords = keyword::GC | keyword::LOADER;
        let watch = self.start(keywords, level::INFORMATIONAL, buffer_mb, Rundown::Modules);
        let mut watch = SideSession::new(watch.await?, Round::default(), self);
        let collected = self.collect_under(&mut watch).await;
        let round = watch.finish_whole().await?;
        collected.map(|()| round)
    }

    async fn collect_under(&self, watch: &mut SideSession<'_, Round>) -> Result<()> {
        // Before .NET 10, the session that causes a collection causes another when it stops.
        let in_a_session = if self.info.major_version() < 10 { 2 } else { 1 };
        for done in (0..COLLECTIONS_IN_A_ROUND).step_by(in_a_session as usize) {
            self.context.cancel.check()?;
            let trigger = self.collect(keyword::GC, 1).await?;
            let first = Self::await_finalizers(watch, done + 1).await;
            self.stopping(trigger.close()).await?;
            first?;
            Self::await_finalizers(watch, done + in_a_session).await?;
        }
        Ok(())
    }

    async fn await_finalizers(watch: &mut SideSession<'_, Round>, collections: u32) -> Result<()> {
        let is_over = |round: &Round| round.collections >= collections && round.is_finalized();
        watch.read_until(FINALIZER_PATIENCE, is_over).await?;
        if watch.sink.is_finalized() {
            return Ok(());
        }
        let message = format!(
            "The heap was not walked: the process has collectible assemblies, and its finalizer \
             thread is blocked or far behind. One that waits for it would crash a walk. {OTHER_WAYS}"
        );
        Err(Error::new(ErrorKind::Unsupported, message))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::nettrace::{Metadata, Provider};

    #[test]
    fn a_collectible_assembly_is_seen_after_any_number_of_modules_up_to_the_limit() {
        let mut loaded = Loaded::default();
        let mut list = |event_id, words: [u64; 4]| {
            let metadata = &Metadata {
                event_id,
                known: Provider::Rundown,
                ..Metadata::default()
            };
            loaded.event(&Event {
                metadata,
                thread_id: 1,
                process_id: 0,
                capture_thread_id: 1,
                timestamp: 0,
                activity: 0,
                stack_id: 0,
                stack: &[],
                payload: bytemuck::bytes_of(&words),
                pointer_size: 8,
            })
        };
        (0..1 << 20).for_each(|id| list(154, [id, 0, 0, 0]).unwrap());
        list(156, [1, 0, 0, 8]).unwrap();
        let refused = list(154, [1 << 20, 0, 0, 0]).unwrap_err();
        assert_eq!(
            (refused.kind(), loaded.collectible.len()),
            (ErrorKind::TooLarge, 1)
        );
    }
}
