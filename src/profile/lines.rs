//! A profile by source line, from the PDBs of the assemblies that are still where the trace saw them.

use std::{cmp::Reverse, collections::BTreeMap};

use rustc_hash::FxHashMap;

use super::{Trace, View, source::Lines, symbols::Position};
use crate::{
    budget::Budget,
    cancel::Cancel,
    error::{Result, Warning},
    events::loader::Module,
    heap::type_name,
};

pub(crate) struct LineTotal {
    pub file: String,
    pub line: u32,
    /// An index into the trace's methods.
    pub method: u32,
    pub weight: u64,
}

impl Trace {
    /// The heaviest first. A stack counts for its innermost frame that has a line.
    pub fn lines(
        &self,
        view: &View,
        budget: &Budget,
        cancel: &Cancel,
    ) -> Result<(Vec<LineTotal>, Vec<Warning>)> {
        let (_, weights) = self.weights(view)?;
        let positions = |stack| {
            let all = self
                .frames
                .positions(stack, self.is_timed && !view.allocations);
            all.filter(|it| view.keeps(&self.frames.methods[it.0 as usize]))
        };
        // One PDB at a time is in memory.
        let mut by_module = BTreeMap::<u64, Vec<Position>>::new();
        let distinct = rustc_hash::FxHashSet::from_iter(
            (weights.iter())
                .flat_map(|it| positions(it.0))
                .map(|it| it.1),
        );
        for position in distinct {
            by_module
                .entry(position.module_id)
                .or_default()
                .push(position);
        }
        let (mut found, mut warnings) = (FxHashMap::default(), Vec::new());
        for (id, positions) in by_module {
            cancel.check()?;
            let Some(module) = self.frames.modules.get(&id) else {
                continue;
            };
            match lines_of(module, budget) {
                Ok(lines) => found.extend(positions.into_iter().filter_map(|it| {
                    let (file, line) = lines.as_ref()?.find(it.token, it.il_offset)?;
                    Some((it, (file.to_owned(), line)))
                })),
                Err(why) => warnings.push(Lines::warning(type_name::assembly(&module.path), why)),
            }
        }
        let mut sums = BTreeMap::<_, f64>::new();
        for &(stack, weight) in &weights {
            if let Some(key) = positions(stack).find_map(|it| Some((found.get(&it.1)?, it.0))) {
                *sums.entry(key).or_default() += weight;
            }
        }
        let total = |(((file, line), method), weight): ((&(String, u32), u32), f64)| LineTotal {
            file: file.clone(),
            line: *line,
            method,
            weight: weight.round() as u64,
        };
        let mut totals = Vec::from_iter(sums.into_iter().map(total).filter(|it| it.weight > 0));
        totals.sort_by_key(|it| Reverse(it.weight));
        Ok((totals, warnings))
    }
}

fn lines_of(module: &Module, budget: &Budget) -> Result<Option<Lines>, &'static str> {
    match Lines::of_assembly(&module.path, budget)? {
        Some(lines) if Some(lines.guid) != module.pdb_guid => Err("is of another build"),
        lines => Ok(lines),
    }
}
