//! A flag that another thread raises, which both loops and futures can watch.

use std::sync::atomic::{AtomicBool, Ordering};

use tokio::sync::Notify;

use crate::error::{Error, ErrorKind, Result};

/// Loops over objects look at the flag this often: a millisecond or so.
const CHECK_INTERVAL: usize = 1 << 16;

#[derive(Default)]
pub(crate) struct Cancel {
    raised: AtomicBool,
    waiters: Notify,
}

impl Cancel {
    pub fn raise(&self) {
        self.raised.store(true, Ordering::SeqCst);
        self.waiters.notify_waiters();
    }

    pub fn is_raised(&self) -> bool {
        self.raised.load(Ordering::SeqCst)
    }

    pub fn check(&self) -> Result<()> {
        if self.is_raised() {
            return Err(Self::error());
        }
        Ok(())
    }

    /// `check`, on a few of a hot loop's steps.
    #[inline]
    pub fn check_at(&self, step: usize) -> Result<()> {
        if step.is_multiple_of(CHECK_INTERVAL) {
            return self.check();
        }
        Ok(())
    }

    /// Drops `work` at a cancellation.
    pub async fn unless_raised<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::select! {
            biased;
            () = self.raised() => Err(Self::error()),
            done = work => done,
        }
    }

    pub async fn raised(&self) {
        // Created before the flag is read, so that a `raise` between the two is not missed.
        let notified = self.waiters.notified();
        if !self.is_raised() {
            notified.await;
        }
    }

    pub fn error() -> Error {
        Error::new(ErrorKind::Cancelled, "The operation was cancelled.")
    }
}
