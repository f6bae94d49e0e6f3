//! A bound on the connections that wait for something.

use std::{cell::RefCell, collections::VecDeque, io};

use tokio::sync::oneshot;

pub const PLACES: usize = 64;

/// When it is full, the longest waiter makes room: silent peers cannot keep a new one out.
#[derive(Default)]
pub struct Lobby(RefCell<VecDeque<oneshot::Sender<()>>>);

impl Lobby {
    pub async fn wait<T>(&self, step: impl Future<Output = io::Result<T>>) -> io::Result<T> {
        let evicted = self.enter();
        tokio::select! {
            biased;
            done = step => done,
            _ = evicted => Err(io::Error::other(format!("it was the oldest of {PLACES} that waited"))),
        }
    }

    fn enter(&self) -> oneshot::Receiver<()> {
        let (place, evicted) = oneshot::channel();
        let mut places = self.0.borrow_mut();
        places.retain(|place| !place.is_closed());
        if places.len() == PLACES {
            places.pop_front();
        }
        places.push_back(place);
        evicted
    }

    pub fn is_empty(&self) -> bool {
        self.0.borrow().iter().all(oneshot::Sender::is_closed)
    }
}
