//! From .NET 10 on, a process whose allocations are tracked sends random samples in place of ticks.

use crate::{
    capture::{Peer, tracking::samples_at_random},
    context::Context,
    error::{Warning, WarningKind},
    events::{RUNTIME_PROVIDER, keyword, level},
    ipc::{Provider, SessionConfig, Startup},
};

fn needs_ticks(provider: &Provider) -> bool {
    provider.name.eq_ignore_ascii_case(RUNTIME_PROVIDER)
        && provider.keywords & (keyword::GC | keyword::ALLOCATION_SAMPLING) == keyword::GC
        && matches!(provider.level, 0 | level::VERBOSE..)
}

async fn are_missed(config: &SessionConfig, peer: &Peer, context: &Context) -> bool {
    config.providers.iter().any(needs_ticks)
        && peer.endpoint.startup == Startup::Past
        && samples_at_random(peer, context).await
}

pub(super) async fn replace_if_stopped(config: &mut SessionConfig, peer: &Peer, context: &Context) {
    if are_missed(config, peer, context).await {
        for provider in config.providers.iter_mut().filter(|it| needs_ticks(it)) {
            provider.keywords |= keyword::ALLOCATION_SAMPLING;
        }
    }
}

pub(super) async fn warn_if_stopped(config: &SessionConfig, peer: &Peer, context: &Context) {
    if are_missed(config, peer, context).await {
        let message = "Allocation tracking began during the recording, which has no allocation \
            samples from then on. Record again.";
        context.warn(Warning::new(WarningKind::CutShort, message));
    }
}
