//! Shares each interval's CPU among its stacks, leaving out those that are waits.
//!
//! What is a wait is learnt from the readings: a leaf that is seen while its thread uses no CPU.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Leaves;
use crate::profile::frames::StackId;

/// Intervals are held until this many of their stacks wait, so that later evidence counts for them.
const BATCH_STACKS: usize = 1 << 16;
const LEARNING_ROUNDS: usize = 200;
/// A leaf that was rarely seen counts as work: it starts with this much time, all of it busy.
const PRIOR_NS: f64 = 2e6;
/// On a crowded machine real work may get only this share of a core.
const BUSY_SHARE: f64 = 0.1;
/// A poll also catches the thread that was elsewhere when the sampler called. Beside samples that
/// landed at once, it counts for this much.
const POLL_WEIGHT: f64 = 0.2;
/// Samples are sparse, so a stack may own more CPU than the time that its samples stand for.
const SLACK: f64 = 2.0;
/// This much CPU with no sample of work is no accident: the waits themselves burn it.
const SPILL_NS: f64 = 20e6;
/// A known wait that takes this many times its even part of the intervals' CPU is work.
const BUSIER: f64 = 1.2;
/// A leaf that uses less of a core than this mostly waits, so what it is charged is in doubt.
const DOUBTFUL_SHARE: f64 = 0.25;

/// An interval with several stacks: its CPU, and each leaf's index with its span.
type Mixed = (f64, Vec<(usize, f64)>);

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
    /// Stacks that mostly wait, or that end in a known wait.
    doubtful: FxHashSet<StackId>,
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
        let mut polls = FxHashMap::default();
        for &(stack, _) in batch.iter().flat_map(|interval| &interval.stacks) {
            polls.entry(stack).or_insert_with(|| leaves.is_poll(stack));
        }
        for &stack in polls.keys() {
            if shares[&leaves.address(stack)] < DOUBTFUL_SHARE || leaves.is_blocking(stack) {
                self.doubtful.insert(stack);
            }
        }
        for interval in &batch {
            let work = |stack| {
                (shares[&leaves.address(stack)] / BUSY_SHARE)
                    .min(1.0)
                    .powi(2)
            };
            let direct_lead: f64 = (interval.spans())
                .map(|(stack, span)| span * work(stack) * if polls[&stack] { -1.0 } else { 1.0 })
                .sum();
            self.share_out(interval, |stack| match polls[&stack] && direct_lead > 0.0 {
                true => work(stack) * POLL_WEIGHT,
                false => work(stack),
            });
        }
        if self.accounts.len() >= BATCH_STACKS {
            self.close_accounts();
        }
    }

    /// How much of a core each leaf uses while it is seen.
    fn learn(&mut self, batch: &[Interval], leaves: &impl Leaves) -> FxHashMap<u64, f64> {
        let (mut indices, mut blocking, mut known) = (FxHashMap::default(), Vec::new(), Vec::new());
        let mut mixed = Vec::new();
        for interval in batch {
            let mut index_of = |stack| {
                let address = leaves.address(stack);
                *indices.entry(address).or_insert_with(|| {
                    blocking.push(leaves.is_blocking(stack));
                    known.push(self.evidence.get(&address).copied().unwrap_or_default());
                    known.len() - 1
                })
            };
            let spans: Vec<_> = interval
                .spans()
                .map(|(stack, span)| (index_of(stack), span))
                .collect();
            spans
                .iter()
                .for_each(|&(leaf, span)| known[leaf].seen_ns += span);
            match spans[..] {
                [(only, _)] => known[only].used_ns += interval.used_ns,
                _ => mixed.push((interval.used_ns, spans)),
            }
        }
        let hinted = (blocking
            .iter()
            .zip(busier_than_their_company(&known, &mixed)))
        .map(|(&blocking, is_busier)| if blocking && !is_busier { 0.0 } else { 1.0 });
        let (shares, evidence) = fit(&known, &mixed, hinted.collect());
        (self.evidence).extend(
            indices
                .iter()
                .map(|(&address, &leaf)| (address, evidence[leaf])),
        );
        indices
            .into_iter()
            .map(|(address, leaf)| (address, shares[leaf]))
            .collect()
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

    /// Milliseconds by stack, and how many of them are in doubt.
    pub fn finish(mut self, leaves: &impl Leaves) -> (Vec<(StackId, f64)>, f64) {
        self.settle(leaves);
        self.close_accounts();
        let mut credited: Vec<_> = self
            .credited_ns
            .into_iter()
            .map(|(stack, ns)| (stack, ns / 1e6))
            .collect();
        credited.sort_unstable_by_key(|weighted| weighted.0);
        let doubtful = credited.iter().filter(|it| self.doubtful.contains(&it.0));
        let doubtful_ms = doubtful.map(|it| it.1).sum();
        (credited, doubtful_ms)
    }
}

/// The leaves whose names do not make them waits: all the samples of busy code may be in a lock that
/// never blocks. To be as busy as the rest is not enough, since under a steady load every leaf seems so.
fn busier_than_their_company(known: &[Evidence], mixed: &[Mixed]) -> Vec<bool> {
    let mut even_ns = vec![0.0; known.len()];
    for (used_ns, spans) in mixed {
        let length_ns: f64 = spans.iter().map(|it| it.1).sum();
        for &(leaf, span) in spans {
            even_ns[leaf] += used_ns * span / length_ns;
        }
    }
    let (_, fitted) = fit(known, mixed, vec![1.0; known.len()]);
    (0..known.len())
        .map(|leaf| fitted[leaf].used_ns - known[leaf].used_ns > BUSIER * even_ns[leaf] + SPILL_NS)
        .collect()
}

/// Each round shares the CPU of the `mixed` intervals by the leaves' shares of the round before.
/// A share that starts at 0 stays there.
fn fit(known: &[Evidence], mixed: &[Mixed], mut shares: Vec<f64>) -> (Vec<f64>, Vec<Evidence>) {
    let mut evidence = known.to_vec();
    for _ in 0..LEARNING_ROUNDS {
        evidence.copy_from_slice(known);
        for (used_ns, spans) in mixed {
            let expected: f64 = spans.iter().map(|&(leaf, span)| span * shares[leaf]).sum();
            let scale = used_ns / expected.max(1.0);
            for &(leaf, span) in spans {
                evidence[leaf].used_ns += span * shares[leaf] * scale;
            }
        }
        for (share, found) in shares
            .iter_mut()
            .zip(&evidence)
            .filter(|pair| *pair.0 > 0.0)
        {
            *share = (found.used_ns + PRIOR_NS) / (found.seen_ns + PRIOR_NS);
        }
    }
    (shares, evidence)
}
