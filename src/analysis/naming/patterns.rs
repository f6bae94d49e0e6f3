//! The ways of leaking that a holder gives away. Advice is given only where the types prove it.

use serde::Serialize;

use super::Items;
use crate::{
    analysis::{
        Class,
        holders::{Candidate, Form, Holders, Rooting, Way},
    },
    heap::RootKind,
};

/// From a container up through a collection's parts, or an `AsyncLocal`'s map, to what says why.
const NEAR_STEPS: usize = 4;
/// From a callback down through its delegate and closure, to what registered it.
const NEAR_LEVELS: usize = 3;

const CALLBACK_NODE: &str = "System.Threading.CancellationTokenSource+CallbackNode";
const SERVICE_SCOPE: &str =
    "Microsoft.Extensions.DependencyInjection.ServiceLookup.ServiceProviderEngineScope";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Pattern {
    Event,
    Collection,
    Timer,
    Cancellation,
    ServiceProvider,
    AsyncLocal,
    Handle,
    Finalizer,
    Waiters,
    LoadContexts,
    Threads,
    Assemblies,
}

/// A pattern, in as much detail as its advice needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    Event,
    Subscription,
    Collection,
    Timer,
    TimedDelay,
    TimedTokenSource,
    Callback,
    RegisteredDelay,
    LinkedTokenSource,
    ChangeCallback,
    ServiceProvider,
    AsyncLocal,
    Handle,
    Finalizer,
    Waiters,
    LoadContexts,
    Threads,
    PoolThreads,
    Assemblies,
    Serializers,
}

impl Cause {
    pub fn pattern(self) -> Pattern {
        self.meaning().0
    }

    pub fn advice(self) -> &'static str {
        self.meaning().1
    }

    #[rustfmt::skip]
    fn meaning(self) -> (Pattern, &'static str) {
        match self {
            Self::Event => (Pattern::Event,
                "subscribed to an event and never unsubscribed; remove the handler with -= when the subscriber is done."),
            Self::Subscription => (Pattern::Event,
                "subscribed and never unsubscribed; dispose the subscription, which is what OnChange or Subscribe returns."),
            Self::Collection => (Pattern::Collection,
                "a long-lived collection or cache that only grows; remove old entries, or give it a size limit or an expiry."),
            Self::Timer => (Pattern::Timer,
                "timers that still run keep their callback and state; dispose each timer with its owner."),
            Self::TimedDelay => (Pattern::Timer,
                "calls of Task.Delay whose time is not up; cancel each delay that is no longer needed, or use WaitAsync."),
            Self::TimedTokenSource => (Pattern::Timer,
                "token sources whose timeout is not up; dispose each CancellationTokenSource when its work ends."),
            Self::Callback => (Pattern::Cancellation,
                "callbacks registered on a long-lived CancellationToken; dispose what Register returns."),
            Self::RegisteredDelay => (Pattern::Cancellation,
                "calls of Task.Delay that stay registered on a long-lived CancellationToken; use WaitAsync, or cancel each delay."),
            Self::LinkedTokenSource => (Pattern::Cancellation,
                "linked token sources that stay registered on a long-lived CancellationToken; dispose each one."),
            Self::ChangeCallback => (Pattern::Cancellation,
                "callbacks registered on a change token; dispose the subscription, which is what OnChange returns."),
            Self::ServiceProvider => (Pattern::ServiceProvider,
                "disposable services stay as long as the provider or scope that made them; resolve them from a short-lived scope."),
            Self::AsyncLocal => (Pattern::AsyncLocal,
                "an AsyncLocal value captured by long-lived work; clear the value, or start that work under ExecutionContext.SuppressFlow."),
            Self::Handle => (Pattern::Handle,
                "GC handles that are never freed; call GCHandle.Free, or dispose the MemoryHandle."),
            Self::Finalizer => (Pattern::Finalizer,
                "the finalizer thread is blocked or behind; dispose these objects, and never block in a finalizer."),
            Self::Waiters => (Pattern::Waiters,
                "waits that never end; release or complete what they wait for, in a finally block, or give them a timeout."),
            Self::LoadContexts => (Pattern::LoadContexts,
                "this holder keeps a plug-in's objects, types or delegates; take them out of it before Unload, or give each plug-in its own."),
            Self::Threads => (Pattern::Threads,
                "threads that never end, each with a native stack; end each with its owner, or use the thread pool."),
            Self::PoolThreads => (Pattern::Threads,
                "the thread pool adds threads when its own are blocked; find what they wait for, and await it instead."),
            Self::Assemblies => (Pattern::Assemblies,
                "assemblies that are emitted or loaded again and again; make each once, or put it in a collectible AssemblyLoadContext."),
            Self::Serializers => (Pattern::Assemblies,
                "assemblies that are emitted again and again, as each XmlSerializer with overrides or extra types emits one; keep one serializer and reuse it."),
        }
    }

    /// What an object of this class says of those that hang on it, which are of the classes `below`.
    pub(in crate::analysis) fn at<'c>(
        class: &Class,
        below: impl Iterator<Item = &'c Class>,
    ) -> Option<Self> {
        let below: Vec<&Class> = below.collect();
        let has = |names: &[&str]| {
            below
                .iter()
                .any(|class| names.iter().any(|name| class.is(name)))
        };
        let has_delay = has(&[
            "System.Threading.Tasks.Task+DelayPromise",
            "System.Threading.Tasks.Task+DelayPromiseWithCancellation",
        ]);
        let has_linked_source = has(&[
            "System.Threading.CancellationTokenSource+Linked1CancellationTokenSource",
            "System.Threading.CancellationTokenSource+Linked2CancellationTokenSource",
            "System.Threading.CancellationTokenSource+LinkedNCancellationTokenSource",
        ]);
        Some(if class.is("System.Threading.TimerQueueTimer") {
            let has_source =
                has_linked_source || has(&["System.Threading.CancellationTokenSource"]);
            match has(&["System.Threading.TimerCallback"]) {
                false if has_delay => Self::TimedDelay,
                false if has_source => Self::TimedTokenSource,
                _ => Self::Timer,
            }
        } else if class.is(CALLBACK_NODE) {
            match has(&["Microsoft.Extensions.Primitives.ChangeToken+ChangeTokenRegistration"]) {
                true => Self::ChangeCallback,
                false if has_linked_source => Self::LinkedTokenSource,
                false if has_delay => Self::RegisteredDelay,
                false => Self::Callback,
            }
        } else if class.is("System.Threading.SemaphoreSlim+TaskNode") {
            Self::Waiters
        } else if class.is("System.Threading.ExecutionContext") {
            Self::AsyncLocal
        } else {
            return None;
        })
    }

    /// Of handlers that lead to the classes `below`. A library that hands out a subscription has no `-=`.
    pub(in crate::analysis) fn of_event<'c>(mut below: impl Iterator<Item = &'c Class>) -> Self {
        if below.any(is_subscription) {
            Self::Subscription
        } else {
            Self::Event
        }
    }

    /// Of a collection, by its owner.
    pub(in crate::analysis) fn of_collection(collection: &Class, owner: Option<&Class>) -> Self {
        let is_list = collection.is("System.Collections.Generic.List");
        match owner.filter(|_| is_list) {
            Some(owner) if owner.is(SERVICE_SCOPE) => Self::ServiceProvider,
            // Its continuations.
            Some(owner) if owner.is("System.Threading.Tasks.Task") => Self::Waiters,
            _ => Self::Collection,
        }
    }

    /// Only the container and its owner count: a timer that holds a service is not why the service's
    /// list grows.
    pub(in crate::analysis) fn of_holder(
        holders: &Holders<'_>,
        candidate: &Candidate,
        (way, items): (&Way<'_>, &Items<'_>),
    ) -> Option<Self> {
        let near: Vec<&Class> = (way.steps.iter().take(NEAR_STEPS + 1))
            .map(|step| holders.families.of(step.node).class)
            .collect();
        match candidate.row.form {
            Form::Roots(Rooting::Root(RootKind::FinalizerQueue)) => return Some(Self::Finalizer),
            Form::Roots(Rooting::Root(RootKind::StrongHandle | RootKind::PinnedHandle)) => {
                return Some(Self::Handle);
            }
            Form::Roots(_) => return None,
            Form::Buffer => return near.get(1)?.is_collection.then_some(Self::Collection),
            _ if items.are_handlers
                || items.classes(0).all(|it| it.is("System.EventHandler"))
                    && items.own_level().is_some() =>
            {
                return Some(Self::of_event(items.classes(1)));
            }
            _ => {}
        }
        for (position, &class) in near.iter().enumerate() {
            if let Some(cause) = Self::at(
                class,
                items.classes(if position == 0 { 1 } else { NEAR_LEVELS }),
            ) {
                return Some(cause);
            }
            if class.is_collection {
                return Some(Self::of_collection(class, near.get(position + 1).copied()));
            }
            if position > 0 && class.is_library() {
                break;
            }
        }
        if items.classes(0).any(is_subscription) {
            Some(Self::Subscription)
        } else if !items.waiting_methods().is_empty() {
            Some(Self::Waiters)
        } else {
            // The parts of a class that derives from a collection.
            near[0].is_collection_part.then_some(Self::Collection)
        }
    }
}

fn is_subscription(class: &Class) -> bool {
    let name = class.base_name();
    !class.is_data
        && (class.is("Microsoft.Extensions.Options.OptionsMonitor+ChangeTrackerDisposable")
            || class.is("System.Reactive.Subjects.Subject+SubjectDisposable")
            || !class.is_own && name.ends_with("Subscription"))
}
