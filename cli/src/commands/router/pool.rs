//! Runtimes that have connected, and wait for a tool's command.
//!
//! A tool's socket stands for one process, and a session is stopped on another connection than the
//! one that it runs on. So all commands go to one runtime for as long as it lives.

use std::{
    cell::RefCell,
    rc::Rc,
    time::{Duration, Instant},
};

use tokio::{sync::Notify, time::timeout};

use super::{
    TICK,
    link::{Identity, Link},
    lobby::PLACES,
};

/// A runtime connects again after each command. One that takes longer than this has gone.
const RETURN_TIME: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Pool {
    state: RefCell<State>,
    arrival: Notify,
}

#[derive(Default)]
struct State {
    /// Oldest first, and one for each runtime.
    idle: Vec<(Identity, Link)>,
    chosen: Option<Chosen>,
}

struct Chosen {
    runtime: Identity,
    routes: Rc<()>,
    last_seen: Instant,
}

pub struct Lease {
    pub link: Link,
    /// While it is held, the runtime counts as alive.
    pub hold: Rc<()>,
}

impl Pool {
    pub fn add(&self, runtime: Identity, link: Link) {
        let state = &mut *self.state.borrow_mut();
        state.idle.retain(|(other, _)| *other != runtime);
        if state.idle.len() == PLACES {
            let chosen = state.chosen.as_ref().map(|chosen| chosen.runtime);
            let spare_first = chosen == Some(state.idle[0].0);
            state.idle.remove(usize::from(spare_first));
        }
        state.idle.push((runtime, link));
        self.arrival.notify_waiters();
    }

    pub async fn lease(&self) -> Lease {
        loop {
            if let Some(lease) = self.state.borrow_mut().lease() {
                return lease;
            }
            let _ = timeout(TICK, self.arrival.notified()).await;
        }
    }

    pub fn has_runtime(&self) -> bool {
        let mut state = self.state.borrow_mut();
        state.forget_the_dead();
        !state.idle.is_empty()
    }
}

impl State {
    fn lease(&mut self) -> Option<Lease> {
        self.forget_the_dead();
        let oldest = self.idle.first()?.0;
        let chosen = self.chosen.get_or_insert_with(|| Chosen {
            runtime: oldest,
            routes: Rc::default(),
            last_seen: Instant::now(),
        });
        let index = self.idle.iter().position(|it| it.0 == chosen.runtime)?;
        Some(Lease {
            link: self.idle.remove(index).1,
            hold: chosen.routes.clone(),
        })
    }

    fn forget_the_dead(&mut self) {
        let is_idle = |state: &Self| {
            let chosen = state.chosen.as_ref().map(|chosen| chosen.runtime);
            state.idle.iter().any(|it| Some(it.0) == chosen)
        };
        let was_idle = is_idle(self);
        self.idle.retain_mut(|(_, link)| link.is_waiting());
        let is_idle = is_idle(self);
        if let Some(chosen) = &mut self.chosen {
            if is_idle || Rc::strong_count(&chosen.routes) > 1 {
                chosen.last_seen = Instant::now();
            } else if was_idle || chosen.last_seen.elapsed() > RETURN_TIME {
                self.chosen = None;
            }
        }
    }
}
