//! The second thread that a job may borrow.

use std::thread;

use crate::error::{Error, Result};

/// Runs two steps that do not need each other, the second on a thread of its own.
pub(crate) fn side_by_side<A, B: Send>(
    one: impl FnOnce() -> Result<A>,
    other: impl FnOnce() -> Result<B> + Send,
) -> Result<(A, B)> {
    thread::scope(|scope| {
        let builder = thread::Builder::new().name("mi-second".to_owned());
        let other = builder
            .spawn_scoped(scope, other)
            .map_err(Error::no_thread)?;
        let one = one();
        Ok((one?, other.join().map_err(|_| Error::internal("a panic"))??))
    })
}
