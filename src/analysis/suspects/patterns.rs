//! The ways of leaking that a path gives away.

use serde::Serialize;

use super::FAN_OUT;
use crate::{
    analysis::paths::{Class, Classes, Label, PathId, PathTree},
    heap::RootKind,
};

/// How far above the leaked objects their cause may be.
const NEAR_STEPS: usize = 6;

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
}

impl Pattern {
    pub fn advice(self) -> &'static str {
        match self {
            Self::Event => {
                "subscribed to an event and never unsubscribed; remove the handler with -= when the subscriber is done."
            }
            Self::Collection => {
                "a long-lived collection or cache that only grows; remove old entries, or give it a size limit or an expiry."
            }
            Self::Timer => {
                "timers that still run keep their callback and state; dispose each timer with its owner."
            }
            Self::Cancellation => {
                "registered on a long-lived CancellationToken; dispose each registration, and each linked token source."
            }
            Self::ServiceProvider => {
                "disposable services resolved from the root provider stay until shutdown; resolve them from a scope."
            }
            Self::AsyncLocal => {
                "an AsyncLocal value captured by long-lived work; clear the value, or start that work under ExecutionContext.SuppressFlow."
            }
            Self::Handle => {
                "GC handles that are never freed; call GCHandle.Free, or dispose the MemoryHandle."
            }
            Self::Finalizer => {
                "the finalizer thread is blocked or behind; dispose these objects, and never block in a finalizer."
            }
        }
    }

    fn of_class(class: &Class) -> Option<Self> {
        Some(match class.base_name() {
            _ if class.is_own => return None,
            "TimerQueueTimer" => Self::Timer,
            "CallbackNode" => Self::Cancellation,
            "ExecutionContext" => Self::AsyncLocal,
            _ => return None,
        })
    }
}

/// A path, read from its end.
pub(crate) struct Trail<'a> {
    tree: &'a PathTree,
    classes: &'a Classes,
    path: PathId,
}

impl<'a> Trail<'a> {
    pub fn new(tree: &'a PathTree, classes: &'a Classes, path: PathId) -> Self {
        Self {
            tree,
            classes,
            path,
        }
    }

    fn steps(&self) -> impl Iterator<Item = (PathId, &'a Class)> {
        let (tree, classes) = (self.tree, self.classes);
        tree.upwards(self.path)
            .filter_map(move |step| Some((step, tree.class(step, classes)?)))
    }

    /// The nearest cause wins: a timer that holds a service is not why the service's list grows.
    pub fn pattern(&self) -> Option<Pattern> {
        let count = self.tree[self.path].total.count;
        let (mut through_delegate, mut near) = (false, self.steps().take(NEAR_STEPS).peekable());
        while let Some((step, class)) = near.next() {
            if let Some(pattern) = Pattern::of_class(class) {
                return Some(pattern);
            }
            if self.tree[step].is_multicast {
                return Some(Pattern::Event);
            }
            if class.is_collection {
                let owner = near.peek().map(|(_, owner)| owner.base_name());
                let is_provider =
                    owner == Some("ServiceProviderEngineScope") && class.base_name() == "List";
                return Some(if is_provider {
                    Pattern::ServiceProvider
                } else {
                    Pattern::Collection
                });
            }
            // The program's own holder of many is the cause, whatever holds it in turn.
            if class.is_own && self.tree[step].total.count * FAN_OUT <= count {
                return through_delegate.then_some(Pattern::Event);
            }
            through_delegate |= step != self.path && is_event_delegate(class);
        }
        // Under a handle, an `object[]` is the runtime's table of statics. It holds threads too.
        let is_direct = self.steps().last().is_some_and(|(_, first)| {
            !first.is_object_array() && first.name != "System.Threading.Thread"
        });
        match self.tree.root_of(self.path) {
            Label::Root(RootKind::FinalizerQueue, _) => Some(Pattern::Finalizer),
            _ if through_delegate => Some(Pattern::Event),
            Label::Root(RootKind::StrongHandle | RootKind::PinnedHandle, _)
                if is_direct && self.steps().count() <= 2 =>
            {
                Some(Pattern::Handle)
            }
            _ => None,
        }
    }

    /// Whether the runtime keeps these for itself, in numbers that level off.
    pub fn is_runtimes_own(&self) -> bool {
        self.is_in_pool() || self.is_frozen()
    }

    /// Literals and `Type` objects appear, with no root, as more code runs for the first time.
    fn is_frozen(&self) -> bool {
        let name = self
            .tree
            .class(self.path, self.classes)
            .map(|class| class.name.as_str());
        matches!(
            self.tree[self.tree[self.path].parent].label,
            Label::Unrooted | Label::Root(RootKind::Other, _)
        ) && matches!(name, Some("System.String" | "System.RuntimeType"))
    }

    /// The framework's buffer pools grow with the load, up to limits of their own.
    fn is_in_pool(&self) -> bool {
        let is_pool = |class: &Class| {
            let name = class.base_name();
            !class.is_own
                && (name.contains("ArrayPool")
                    || name == "ThreadLocalArray"
                    || name.starts_with("MemoryPoolBlock")
                    || name == "PinnedBlockMemoryPool")
        };
        let mut below_own_types = self.steps().take_while(|(_, class)| !class.is_own);
        below_own_types.any(|(_, class)| is_pool(class))
    }
}

/// With one subscriber there is no invocation list to tell by.
fn is_event_delegate(class: &Class) -> bool {
    let name = class.base_name();
    name == "Action" || name.ends_with("EventHandler")
}
