//! A profile as reports and exports see it: distinct stacks of methods, each with a whole weight.

use std::{cmp::Reverse, collections::BTreeMap};

use rustc_hash::FxHashMap;

use super::{
    Method,
    frames::{Frames, StackId},
};

const SCHEDULERS: [&str; 2] = ["System.Threading.", "System.Runtime.CompilerServices."];

pub(crate) struct CallStacks {
    pub methods: Vec<Method>,
    /// Indices into `methods`, from the root to the leaf. No stack is empty, and no weight is 0.
    pub stacks: Vec<(Vec<u32>, u64)>,
}

#[derive(Default)]
pub(crate) struct MethodTotal {
    pub method: u32,
    pub own: u64,
    /// With its callees. A stack counts once, however often the method recurs in it.
    pub inclusive: u64,
    /// The heaviest first.
    pub callers: Vec<(u32, u64)>,
    pub callees: Vec<(u32, u64)>,
}

impl CallStacks {
    /// Frames that `keeps` refuses are dropped, so their weight goes to the nearest caller, or else to
    /// the label `rest`.
    pub(super) fn new(
        frames: &Frames,
        weights: &[(StackId, f64)],
        keeps: impl Fn(&Method) -> bool,
        rest: &str,
    ) -> Self {
        let mut methods = frames.methods.clone();
        let kept: Vec<bool> = methods.iter().map(keeps).collect();
        methods.push(Method::label(rest));
        let mut merged = BTreeMap::<Vec<u32>, f64>::new();
        for &(stack, weight) in weights {
            let mut path: Vec<u32> = frames.path(stack).filter(|&at| kept[at as usize]).collect();
            if path.is_empty() {
                path.push(kept.len() as u32);
            }
            *merged.entry(path).or_default() += weight;
        }
        // Rounding the running sum, leaf by leaf, keeps each method's total and the long tail.
        let (mut exact, mut rounded) = (0.0, 0);
        let mut stacks = Vec::new();
        for (mut path, weight) in merged {
            exact += weight.max(0.0);
            let whole = (exact.round() as u64).saturating_sub(rounded);
            rounded += whole;
            path.reverse();
            stacks.extend((whole > 0).then_some((path, whole)));
        }
        stacks.sort_unstable();
        Self { methods, stacks }
    }

    pub fn total(&self) -> u64 {
        self.stacks.iter().map(|stack| stack.1).sum()
    }

    /// Each module with its own weight and its inclusive one, the heaviest first.
    pub fn by_module(&self) -> Vec<(&str, [u64; 2])> {
        let (mut totals, mut modules) = (BTreeMap::<&str, [u64; 2]>::new(), Vec::new());
        let module = |method: &u32| match &self.methods[*method as usize] {
            label if label.module.is_empty() => &*label.name,
            method => &*method.module,
        };
        for (path, weight) in &self.stacks {
            distinct(&mut modules, path.iter().map(module));
            for &name in &modules {
                let total = totals.entry(name).or_default();
                total[0] += weight * u64::from(path.last().map(module) == Some(name));
                total[1] += weight;
            }
        }
        let mut totals = Vec::from_iter(totals);
        totals.sort_by_key(|total| Reverse(total.1));
        totals
    }

    /// Whether each method only leads to the work: it does little itself, and starts threads, tasks
    /// or the program's own code.
    pub fn plumbing(&self, totals: &[MethodTotal]) -> Vec<bool> {
        let is_own = Vec::from_iter(self.methods.iter().map(Method::is_own));
        let (mut above_own, mut callers) = (vec![0; self.methods.len()], Vec::new());
        for (path, weight) in &self.stacks {
            let innermost = path.iter().rposition(|&it| is_own[it as usize]);
            distinct(&mut callers, path[..innermost.unwrap_or(0)].iter().copied());
            callers
                .iter()
                .for_each(|&it| above_own[it as usize] += weight);
        }
        let mut is_plumbing = vec![false; self.methods.len()];
        for total in totals {
            let (index, inclusive) = (total.method as usize, total.inclusive);
            let name = &self.methods[index].name;
            let schedules = SCHEDULERS.iter().any(|start| name.starts_with(start));
            is_plumbing[index] = !is_own[index]
                && total.own <= inclusive / 10
                && (schedules || above_own[index] > inclusive / 2);
        }
        is_plumbing
    }

    /// Every method that is on a stack, by its own weight and then its inclusive one.
    pub fn by_method(&self) -> Vec<MethodTotal> {
        let mut totals = FxHashMap::<u32, MethodTotal>::default();
        let mut calls = FxHashMap::<(u32, u32), u64>::default();
        let (mut methods, mut pairs) = (Vec::new(), Vec::new());
        for (path, weight) in &self.stacks {
            distinct(&mut methods, path.iter().copied());
            distinct(&mut pairs, path.windows(2).map(|pair| (pair[0], pair[1])));
            for &method in &methods {
                let total = totals.entry(method).or_default();
                (total.method, total.inclusive) = (method, total.inclusive + weight);
                total.own += if path.last() == Some(&method) {
                    *weight
                } else {
                    0
                };
            }
            for &pair in &pairs {
                *calls.entry(pair).or_default() += weight;
            }
        }
        let mut calls: Vec<_> = calls.into_iter().collect();
        calls.sort_unstable_by_key(|&(pair, weight)| (Reverse(weight), pair));
        for ((caller, callee), weight) in calls {
            totals
                .entry(caller)
                .or_default()
                .callees
                .push((callee, weight));
            totals
                .entry(callee)
                .or_default()
                .callers
                .push((caller, weight));
        }
        let mut totals: Vec<_> = totals.into_values().collect();
        totals.sort_unstable_by_key(|total| (Reverse((total.own, total.inclusive)), total.method));
        totals
    }
}

fn distinct<T: Ord>(into: &mut Vec<T>, items: impl Iterator<Item = T>) {
    into.clear();
    into.extend(items);
    into.sort_unstable();
    into.dedup();
}
