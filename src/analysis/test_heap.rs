//! Builds small heaps for tests.

use std::sync::LazyLock;

use super::{Heap, Work};
use crate::{
    budget::Budget,
    cancel::Cancel,
    heap::{GraphBuilder, RootKind},
};

pub(crate) fn work() -> Work<'static> {
    static PARTS: LazyLock<(Budget, Cancel)> =
        LazyLock::new(|| (Budget::unlimited(), Cancel::default()));
    Work {
        budget: &PARTS.0,
        cancel: &PARTS.1,
    }
}

/// A type is the framework's if its name starts with `System.`, and ours with `Memory.Introspect.`.
/// `Name#2` is a second type of that name.
#[derive(Default)]
pub(crate) struct TestHeap {
    names: Vec<String>,
    objects: Vec<(u64, u64, Vec<u32>)>,
    roots: Vec<(u32, RootKind, Option<String>)>,
    weak_table: Vec<(u32, u32)>,
}

impl TestHeap {
    pub fn add(&mut self, name: &str, size: u64) -> u32 {
        if !self.names.iter().any(|known| known == name) {
            self.names.push(name.to_owned());
        }
        let type_id = self.names.iter().position(|known| known == name).unwrap();
        self.objects.push((type_id as u64, size, Vec::new()));
        self.objects.len() as u32 - 1
    }

    pub fn link(&mut self, from: u32, to: u32) {
        self.objects[from as usize].2.push(to);
    }

    pub fn add_under(&mut self, holder: u32, name: &str, size: u64) -> u32 {
        let added = self.add(name, size);
        self.link(holder, added);
        added
    }

    pub fn hold(&mut self, field: &str, node: u32) {
        self.roots
            .push((node, RootKind::Static, Some(field.to_owned())));
    }

    pub fn root(&mut self, kind: RootKind, node: u32) {
        self.roots.push((node, kind, None));
    }

    /// `value` lives as long as `key`.
    pub fn attach(&mut self, key: u32, value: u32) {
        self.weak_table.push((key, value));
    }

    /// A static `List<item>`. Returns its array.
    pub fn static_list(&mut self, field: &str, item: &str) -> u32 {
        let list = self.add(&format!("System.Collections.Generic.List<{item}>"), 32);
        self.hold(field, list);
        self.add_under(list, &format!("{item}[]"), 100)
    }

    pub fn build(self) -> Heap {
        let address = |node: u32| 0x1000 + u64::from(node) * 8;
        let mut builder = GraphBuilder::new(work().budget);
        for (node, (type_id, size, targets)) in (0..).zip(&self.objects) {
            builder
                .object(address(node), *type_id, *size, targets.len() as u64)
                .unwrap();
            targets
                .iter()
                .for_each(|&target| builder.reference(address(target)).unwrap());
        }
        for (node, kind, name) in self.roots {
            builder.root(address(node), kind, name).unwrap();
        }
        for (key, value) in self.weak_table {
            builder
                .dependent_handle(address(key), address(value))
                .unwrap();
        }
        let describe = |id: u64| {
            let name = self.names[id as usize].split('#').next().unwrap();
            let module = if name.starts_with("System.") {
                "System.Private.CoreLib.dll"
            } else if name.starts_with("Memory.Introspect.") {
                "Memory.Introspect.Testing.dll"
            } else {
                "Shop.dll"
            };
            (name.to_owned(), module.to_owned())
        };
        Heap::new(builder.finish(describe, work().cancel).unwrap())
    }
}
