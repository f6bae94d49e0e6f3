//! A method of a profile, and whose it is.

use rustc_hash::FxHashMap;

use super::source::{Spelling, spell};
use crate::heap::type_name;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Method {
    /// As the runtime spells it.
    pub name: String,
    /// The simple name of its assembly, or its library's file. Empty for a label.
    pub module: String,
    /// As C# would.
    pub display_name: String,
    pub is_managed: bool,
}

impl Method {
    pub fn label(name: &str) -> Self {
        Self::new(name, 0, "")
    }

    /// `class_bytes` is as in `MethodCode`.
    pub fn new(name: &str, class_bytes: usize, module: &str) -> Self {
        Self {
            name: name.to_owned(),
            module: module.to_owned(),
            display_name: spelling(name, class_bytes).plain,
            is_managed: class_bytes > 0,
        }
    }

    /// Of the program or its packages, and not of the framework, the runtime or ourselves.
    pub fn is_own(&self) -> bool {
        self.is_managed && !self.module.is_empty() && type_name::is_own_assembly(&self.module)
    }

    /// In any of its names, whatever the case.
    pub fn has(&self, text: &str) -> bool {
        let (text, names) = (
            text.trim().to_lowercase(),
            [&self.display_name, &self.name, &self.module],
        );
        names.iter().any(|name| name.to_lowercase().contains(&text))
    }
}

fn spelling(name: &str, class_bytes: usize) -> Spelling {
    match class_bytes {
        0 => Spelling {
            plain: name.to_owned(),
            detailed: name.to_owned(),
        },
        _ => spell(&name[..class_bytes], &name[class_bytes + 1..]),
    }
}

/// Overloads get their parameters, and the lambdas of one method their numbers.
pub(super) fn tell_apart(methods: &mut [Method], class_bytes: &[usize]) {
    let mut counts = FxHashMap::<String, u32>::default();
    for method in &*methods {
        *counts.entry(method.display_name.clone()).or_default() += 1;
    }
    for (method, &class_bytes) in methods.iter_mut().zip(class_bytes) {
        if counts[&method.display_name] > 1 {
            method.display_name = spelling(&method.name, class_bytes).detailed;
        }
    }
}
