//! One allowance for all of a job's input-sized memory.
//!
//! A failed allocation aborts the host, and a container kills it first. So memory is charged here
//! before it is taken, and running out is an ordinary error.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

use crate::error::{Error, ErrorKind, Result};

pub(crate) const MB: u64 = 1 << 20;

#[derive(Clone)]
pub(crate) struct Budget(Arc<Account>);

struct Account {
    limit: u64,
    used: AtomicU64,
}

impl Budget {
    pub fn new(limit: u64) -> Self {
        let used = AtomicU64::new(0);
        Self(Arc::new(Account { limit, used }))
    }

    #[cfg(test)]
    pub fn unlimited() -> Self {
        Self::new(u64::MAX)
    }

    pub fn limit(&self) -> u64 {
        self.0.limit
    }

    pub fn used(&self) -> u64 {
        self.0.used.load(Ordering::Relaxed)
    }

    /// An empty charge, to be grown.
    pub fn charge(&self) -> Charge {
        let budget = self.clone();
        Charge { budget, bytes: 0 }
    }

    /// `how_much` qualifies the figure, as "at least" does.
    pub fn exceeded(&self, how_much: &str, needed: u64) -> Error {
        let message = format!(
            "This needs {how_much} {} MB ({needed} bytes) of memory, but the budget allows {} MB \
             ({} bytes). Raise it with MemoryBudgetInMB or --budget-mb, if the machine has room.",
            needed.div_ceil(MB),
            self.limit() / MB,
            self.limit(),
        );
        Error::new(ErrorKind::OverBudget, message)
    }
}

/// Bytes taken from a budget, which return to it on drop.
pub(crate) struct Charge {
    budget: Budget,
    bytes: u64,
}

impl Charge {
    pub fn grow(&mut self, bytes: u64) -> Result<()> {
        let Account { limit, used } = &*self.budget.0;
        used.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |used| {
            used.checked_add(bytes).filter(|total| total <= limit)
        })
        .map_err(|used| self.budget.exceeded("at least", used.saturating_add(bytes)))?;
        self.bytes += bytes;
        Ok(())
    }

    pub fn shrink(&mut self, bytes: u64) {
        let bytes = bytes.min(self.bytes);
        self.bytes -= bytes;
        self.budget.0.used.fetch_sub(bytes, Ordering::Relaxed);
    }

    /// For memory that outlives a job, or that is measured: `budget` now pays for `bytes`.
    pub fn set(&mut self, budget: &Budget, bytes: u64) -> Result<()> {
        if !Arc::ptr_eq(&self.budget.0, &budget.0) {
            *self = budget.charge();
        }
        self.shrink(self.bytes.saturating_sub(bytes));
        self.grow(bytes - self.bytes)
    }

    /// Charges for one more `T` in a `Vec` or hash map, and for `text` bytes that it owns.
    pub fn grow_for<T>(&mut self, text: usize) -> Result<()> {
        // A collection that doubles holds the old and the new storage for a moment.
        self.grow((3 * size_of::<T>() + text) as u64)
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.shrink(self.bytes);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn charges_share_one_limit_and_return_on_drop() {
        let budget = Budget::new(100);
        let (mut first, mut second) = (budget.charge(), budget.charge());
        first.grow(60).unwrap();
        assert_eq!(second.grow(41).unwrap_err().kind(), ErrorKind::OverBudget);
        second.grow(40).unwrap();
        drop(first);
        assert_eq!(budget.used(), 40);
    }
}
