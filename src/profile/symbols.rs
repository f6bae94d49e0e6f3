//! From a code address to its method, its assembly and its IL.

use std::{
    collections::BTreeMap,
    hash::BuildHasher,
    ops::{Bound, Range},
};

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::labels;
use crate::{
    budget::{Budget, Charge},
    error::Result,
    events::{
        loader::Module,
        method::{IlMap, MethodCode},
    },
    heap::type_name,
    limits::OVERLAPPING_METHODS,
    nettrace::Event,
};

/// The time of code that rundown lists and that was not seen being compiled.
const ALWAYS: i64 = i64::MIN;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Position {
    pub module_id: u64,
    pub token: u32,
    pub il_offset: u32,
}

pub(super) struct Symbol {
    pub code: MethodCode,
    /// As in `IlMap`. ReadyToRun code has none.
    il_offsets: Box<[(u32, u32)]>,
}

impl Symbol {
    fn new(code: MethodCode) -> Self {
        let il_offsets = Box::default();
        Self { code, il_offsets }
    }

    pub fn position(&self, address: u64) -> Option<Position> {
        let offset = address.saturating_sub(self.code.start);
        let begun = (self.il_offsets).partition_point(|it| u64::from(it.0) <= offset);
        Some(Position {
            module_id: self.code.module_id,
            token: self.code.token,
            il_offset: self.il_offsets.get(begun.saturating_sub(1))?.1,
        })
    }
}

pub(super) struct Symbols {
    /// By start and time of compilation.
    code: BTreeMap<(u64, i64), Symbol>,
    /// By start, each with its end. They stand in for code that has no name.
    mappings: BTreeMap<u64, (u64, Symbol)>,
    pub modules: FxHashMap<u64, Module>,
    next_map: Option<IlMap>,
    charge: Charge,
    pub overflowed: bool,
}

impl Symbols {
    pub fn new(budget: &Budget) -> Self {
        Self {
            code: BTreeMap::new(),
            mappings: BTreeMap::new(),
            modules: FxHashMap::default(),
            next_map: None,
            charge: budget.charge(),
            overflowed: false,
        }
    }

    pub fn learn(&mut self, event: &Event<'_>) -> Result<()> {
        if let Some(code) = MethodCode::parse(event)? {
            let map = self.next_map.take().filter(|it| it.method_id == code.id);
            let map = map.filter(|it| self.charge.grow(size_of_val(&*it.offsets) as u64).is_ok());
            if let (Some(symbol), Some(map)) = (self.add(code), map) {
                symbol.il_offsets = map.offsets;
            }
        } else if let Some(map) = IlMap::parse(event)? {
            self.next_map = Some(map);
        } else if let Some(module) = Module::parse(event)? {
            self.add_module(module);
        }
        Ok(())
    }

    fn add(&mut self, code: MethodCode) -> Option<&mut Symbol> {
        let same_start = (self.code).range((code.start, ALWAYS)..=(code.start, i64::MAX));
        let mut listed_again = same_start.rev().filter(|_| code.compiled_at.is_none());
        if let Some((&key, _)) = listed_again.find(|(_, known)| known.code.name == code.name) {
            return self.code.get_mut(&key);
        }
        self.afford(&code.name).then_some(())?;
        let key = (code.start, code.compiled_at.unwrap_or(ALWAYS));
        self.code.insert(key, Symbol::new(code));
        self.code.get_mut(&key)
    }

    fn add_module(&mut self, module: Module) {
        if self.modules.contains_key(&module.id) || self.afford(&module.path) {
            self.modules.insert(module.id, module);
        }
    }

    /// Gives its id.
    fn add_file(&mut self, path: String) -> u64 {
        let (id, pdb_guid) = (FxBuildHasher.hash_one(&path), None);
        self.add_module(Module { id, path, pdb_guid });
        id
    }

    pub fn add_mapping(&mut self, addresses: Range<u64>, file: String) {
        if !file.is_empty() && self.afford(&file) {
            let code = MethodCode {
                name: labels::of_file(file.as_ref()),
                module_id: self.add_file(file),
                ..MethodCode::default()
            };
            (self.mappings).insert(addresses.start, (addresses.end, Symbol::new(code)));
        }
    }

    /// With no `assembly`, it is of its mapping's file.
    pub fn add_symbol(&mut self, code: MethodCode, assembly: Option<String>) {
        let module_id = match assembly {
            Some(name) => self.add_file(name),
            None => self.mapping(code.start).map_or(0, |it| it.code.module_id),
        };
        self.add(MethodCode { module_id, ..code });
    }

    fn afford(&mut self, text: &str) -> bool {
        let afforded = self.charge.grow_for::<Symbol>(3 * text.len()).is_ok();
        self.overflowed |= !afforded;
        afforded
    }

    fn mapping(&self, address: u64) -> Option<&Symbol> {
        let (_, (end, symbol)) = self.mappings.range(..=address).next_back()?;
        (address <= *end).then_some(symbol)
    }

    /// The code that was at `address` at `time`.
    pub fn find(&self, address: u64, time: i64) -> Option<&Symbol> {
        let before = (self.code).range((Bound::Unbounded, Bound::Included((address, i64::MAX))));
        let candidates =
            (before.rev().take(OVERLAPPING_METHODS)).filter(|((start, compiled_at), it)| {
                address - start < u64::from(it.code.size) && *compiled_at <= time
            });
        let latest = candidates.max_by_key(|((_, compiled_at), _)| *compiled_at);
        latest.map(|it| it.1).or_else(|| self.mapping(address))
    }

    pub fn assembly(&self, symbol: &Symbol) -> &str {
        let module = self.modules.get(&symbol.code.module_id);
        module.map_or("", |it| type_name::assembly(&it.path))
    }
}
