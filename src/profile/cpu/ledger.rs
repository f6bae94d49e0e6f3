//! Shares each interval's CPU among its stacks, leaving out those that are waits.
//!
//! What is a wait is learnt from the readings: a leaf that is seen while its thread uses no CPU.

use rustc_hash::FxHashMap;

use super::Leaves;
use crate::profile::frames::StackId;

/// Intervals are held until this many of their stacks wait, so that later evidence counts for them.
const BATCH_STACKS: usize = 1 << 18;
const LEARNING_ROUNDS: usize = 4;
/// A leaf that was rarely seen counts as work: it starts with this much time, all of it busy.
const PRIOR_NS: f64 = 2e6;
/// On a crowded machine real work may get only this share of a core.
const BUSY_SHARE: f64 = 0.1;
/// Samples are sparse, so a stack may own more CPU than the time that its samples stand for.
const SLACK: f64 = 2.0;
/// This much CPU with no sample of work is no accident: the waits themselves burn it.
const SPILL_NS: f64 = 20e6;

pub(super) struct Interval {
    pub thread: u32,
    pub length_ns: f64,
    pub used_ns: f64,
    pub stacks: Vec<(StackId, u32)>,
}

impl Interval {
    /// Each stack, with the time that its samples stand for.
    fn spans(&self) -> impl Iterator<Item = (StackId, f64)> {
        let samples: f64 = self.stacks.iter().map(|seen| f64::from(seen.1)).sum();
        let each = self.length_ns.max(1.0) / samples;
        self.stacks
            .iter()
            .map(move |&(stack, count)| (stack, f64::from(count) * each))
    }
}

#[derive(Clone, Copy, Default)]
struct Evidence {
    seen_ns: f64,
    used_ns: f64,
}

#[derive(Default)]
struct Account {
    unassigned_ns: f64,
    /// Where the thread worked in its previous interval, if it did.
    just_worked: Option<StackId>,
    last_seen: StackId,
}

#[derive(Default)]
pub(super) struct Ledger {
    batch: Vec<Interval>,
    batch_stacks: usize,
    /// By leaf address.
    evidence: FxHashMap<u64, Evidence>,
    accounts: FxHashMap<u32, Account>,
    credited_ns: FxHashMap<StackId, f64>,
}

impl Ledger {
    pub fn credit(&mut self, stack: StackId, ns: f64) {
        *self.credited_ns.entry(stack).or_default() += ns;
    }

    pub fn add(&mut self, interval: Interval, leaves: &impl Leaves) {
        if interval.used_ns > 0.0 {
            self.batch_stacks += interval.stacks.len() + 4;
            return self.batch.push(interval);
        }
        for (stack, span) in interval.spans() {
            self.evidence
                .entry(leaves.address(stack))
                .or_default()
                .seen_ns += span;
        }
    }

    pub fn settle_if_full(&mut self, leaves: &impl Leaves) {
        if self.batch_stacks >= BATCH_STACKS {
            self.settle(leaves);
        }
    }

    fn settle(&mut self, leaves: &impl Leaves) {
        let batch = std::mem::take(&mut self.batch);
        self.batch_stacks = 0;
        let shares = self.learn(&batch, leaves);
        for interval in &batch {
            self.share_out(interval, |stack| {
                let share = shares.get(&leaves.address(stack)).copied().unwrap_or(0.0);
                (share / BUSY_SHARE).min(1.0).powi(2)
            });
        }
        if self.accounts.len() >= BATCH_STACKS {
            self.close_accounts();
        }
    }

    /// How much of a core each leaf uses while it is seen. Each round shares the intervals' CPU by
    /// the figures of the round before.
    fn learn(&mut self, batch: &[Interval], leaves: &impl Leaves) -> FxHashMap<u64, f64> {
        let mut shares = FxHashMap::default();
        for &(stack, _) in batch.iter().flat_map(|interval| &interval.stacks) {
            let first_guess = || if leaves.is_blocking(stack) { 0.0 } else { 1.0 };
            shares
                .entry(leaves.address(stack))
                .or_insert_with(first_guess);
        }
        let mut evidence = FxHashMap::default();
        for _ in 0..LEARNING_ROUNDS {
            evidence.clone_from(&self.evidence);
            for interval in batch {
                let spans = || {
                    interval
                        .spans()
                        .map(|(stack, span)| (leaves.address(stack), span))
                };
                let expected: f64 = spans().map(|(leaf, span)| span * shares[&leaf]).sum();
                for (leaf, span) in spans() {
                    let found: &mut Evidence = evidence.entry(leaf).or_default();
                    found.seen_ns += span;
                    found.used_ns += interval.used_ns * span * shares[&leaf] / expected.max(1.0);
                }
            }
            for (leaf, share) in shares.iter_mut().filter(|(_, share)| **share > 0.0) {
                let found = evidence[leaf];
                *share = (found.used_ns + PRIOR_NS) / (found.seen_ns + PRIOR_NS);
            }
        }
        self.evidence = evidence;
        shares
    }

    /// `work` runs from 0 for a wait to 1.
    fn share_out(&mut self, interval: &Interval, work: impl Fn(StackId) -> f64) {
        let mut account = self.accounts.remove(&interval.thread).unwrap_or_default();
        let working = interval
            .stacks
            .iter()
            .rev()
            .find(|seen| work(seen.0) >= 0.5);
        account.unassigned_ns += interval.used_ns;
        if working.is_some() {
            let working_ns: f64 = interval
                .spans()
                .map(|(stack, span)| span * work(stack))
                .sum();
            let given = account.unassigned_ns.min(working_ns * SLACK);
            for (stack, span) in interval.spans() {
                self.credit(stack, given * span * work(stack) / working_ns);
            }
            account.unassigned_ns -= given;
        } else if let Some(stack) = account.just_worked {
            // The work ended after the last reading and before the next sample.
            self.credit(stack, interval.used_ns);
            account.unassigned_ns -= interval.used_ns;
        }
        if account.unassigned_ns > SPILL_NS && !interval.stacks.is_empty() {
            let spilled = std::mem::take(&mut account.unassigned_ns);
            for (stack, span) in interval.spans() {
                self.credit(stack, spilled * span / interval.length_ns.max(1.0));
            }
        }
        account.just_worked = working.map(|seen| seen.0);
        account.last_seen = interval
            .stacks
            .last()
            .map_or(account.last_seen, |seen| seen.0);
        self.accounts.insert(interval.thread, account);
    }

    fn close_accounts(&mut self) {
        for account in std::mem::take(&mut self.accounts).into_values() {
            self.credit(account.last_seen, account.unassigned_ns);
        }
    }

    /// Milliseconds by stack.
    pub fn finish(mut self, leaves: &impl Leaves) -> Vec<(StackId, f64)> {
        self.settle(leaves);
        self.close_accounts();
        let mut credited: Vec<_> = self
            .credited_ns
            .into_iter()
            .map(|(stack, ns)| (stack, ns / 1e6))
            .collect();
        credited.sort_unstable_by_key(|weighted| weighted.0);
        credited
    }
}
