//! From a code address to its method and assembly.

use std::{collections::BTreeMap, ops::Bound};

use rustc_hash::FxHashMap;

use crate::{
    budget::{Budget, Charge},
    error::Result,
    events::{loader::Module, method::MethodCode},
    limits::OVERLAPPING_METHODS,
    nettrace::Event,
};

/// The time of code that rundown lists and that was not seen being compiled.
const ALWAYS: i64 = i64::MIN;

pub(super) struct Symbols {
    /// By start and time of compilation.
    code: BTreeMap<(u64, i64), MethodCode>,
    assemblies: FxHashMap<u64, String>,
    charge: Charge,
    pub overflowed: bool,
}

impl Symbols {
    pub fn new(budget: &Budget) -> Self {
        Self {
            code: BTreeMap::new(),
            assemblies: FxHashMap::default(),
            charge: budget.charge(),
            overflowed: false,
        }
    }

    pub fn learn(&mut self, event: &Event<'_>) -> Result<()> {
        if let Some(code) = MethodCode::parse(event)? {
            let mut same_start = self
                .code
                .range((code.start, ALWAYS)..=(code.start, i64::MAX));
            let is_known =
                code.compiled_at.is_none() && same_start.any(|(_, known)| known.name == code.name);
            if !is_known && self.afford(&code.name) {
                self.code
                    .insert((code.start, code.compiled_at.unwrap_or(ALWAYS)), code);
            }
        } else if let Some(module) = Module::parse(event)?
            && self.afford(&module.path)
        {
            let name = crate::heap::type_name::assembly(&module.path);
            self.assemblies.insert(module.id, name.to_owned());
        }
        Ok(())
    }

    fn afford(&mut self, text: &str) -> bool {
        let afforded = self.charge.grow_for::<MethodCode>(2 * text.len()).is_ok();
        self.overflowed |= !afforded;
        afforded
    }

    /// The name and assembly of the code that was at `address` at `time`.
    pub fn find(&self, address: u64, time: i64) -> Option<(&str, &str)> {
        let before = self
            .code
            .range((Bound::Unbounded, Bound::Included((address, i64::MAX))));
        let candidates =
            before
                .rev()
                .take(OVERLAPPING_METHODS)
                .filter(|((start, compiled_at), code)| {
                    address - start < u64::from(code.size) && *compiled_at <= time
                });
        let (_, code) = candidates.max_by_key(|((_, compiled_at), _)| *compiled_at)?;
        let assembly = self
            .assemblies
            .get(&code.module_id)
            .map_or("", String::as_str);
        Some((&code.name, assembly))
    }
}
