//! What a path needs to know of a type. Types of one name and assembly are one class here.

use rustc_hash::FxHashMap;

use crate::heap::{Graph, Type, type_name};

/// The framework's private parts of its collections, without type arguments.
const COLLECTION_PARTS: &[&str] = &[
    "Bucket",
    "bucket",
    "ConcurrentQueueSegment",
    "Container",
    "Entry",
    "HashBucket",
    "LinkedListNode",
    "Node",
    "Slot",
    "SortedInt32KeyNode",
    "Tables",
    "TreeSet",
    "VolatileNode",
    "WorkStealingQueue",
];

#[derive(Debug)]
pub(crate) struct Class {
    pub name: String,
    pub display_name: String,
    /// Without namespaces and outer types, which not every source of a graph knows.
    pub plain_name: String,
    /// Declared by the program or its libraries: not by the framework or the compiler.
    pub is_own: bool,
    pub is_collection: bool,
    is_collection_part: bool,
}

impl Class {
    fn new(entry: &Type) -> Self {
        let is_framework = entry.is_of_framework();
        let collections = [
            "System.Collections.",
            "System.Runtime.CompilerServices.ConditionalWeakTable<",
        ];
        let mut class = Self {
            name: entry.name.clone(),
            display_name: type_name::display(&entry.name),
            plain_name: plain_name(&entry.name),
            is_own: false,
            is_collection: false,
            is_collection_part: false,
        };
        class.is_own =
            !is_framework && !class.is_data() && !class.plain_name.starts_with(['<', '[']);
        class.is_collection_part = is_framework && COLLECTION_PARTS.contains(&class.base_name());
        class.is_collection = !class.is_collection_part
            && !class.is_data()
            && collections
                .iter()
                .any(|start| entry.name.starts_with(start));
        class
    }

    /// `Dictionary`, for any of them and for their arrays.
    pub fn base_name(&self) -> &str {
        self.plain_name.split(['<', '[']).next().unwrap_or_default()
    }

    /// A string or an array, which says little without its owner.
    pub fn is_data(&self) -> bool {
        self.name.ends_with("[]") || self.name.ends_with(",>") || self.name == "System.String"
    }

    pub fn is_object_array(&self) -> bool {
        self.name == "System.Object[]"
    }

    /// Whether an object of class `part`, found inside this collection, is storage and not content.
    pub(super) fn stores_in(&self, part: &Self) -> bool {
        let is_argument = |name: &str| {
            let places = [("<", ">"), ("<", ","), (",", ">")];
            places
                .iter()
                .any(|(before, after)| self.plain_name.contains(&format!("{before}{name}{after}")))
        };
        let is_storage_array = (part.plain_name.strip_suffix("[]"))
            .is_some_and(|item| is_argument(item) || matches!(item, "Int32" | "Object"));
        self.is_collection
            && (part.is_collection_part || is_storage_array)
            && !is_argument(&part.plain_name)
    }
}

/// `Entry<Int32,Order>[]`. A dump spells a nested type `Outer<A>+Inner<A>`, and a heap walk `Inner<A>`.
pub(crate) fn plain_name(name: &str) -> String {
    let mut plain = String::with_capacity(name.len());
    // Where the name that is being read starts, at each depth of brackets.
    let mut starts = vec![0];
    for character in name.chars() {
        let start = starts.last().copied().unwrap_or(0);
        match character {
            '.' | '+' => plain.truncate(start),
            _ => plain.push(character),
        }
        if matches!(character, '>' | ',') && starts.len() > 1 {
            starts.pop();
        }
        if matches!(character, '<' | ',') {
            starts.push(plain.len());
        }
    }
    plain
}

pub(crate) struct Classes {
    of_type: Vec<u32>,
    classes: Vec<Class>,
}

impl Classes {
    pub(in crate::analysis) fn new(graph: &Graph) -> Self {
        let (mut classes, mut indices) = (Vec::new(), FxHashMap::default());
        let of_type = graph.types.iter().map(|entry| {
            *indices
                .entry((&entry.name, entry.assembly()))
                .or_insert_with(|| {
                    classes.push(Class::new(entry));
                    classes.len() as u32 - 1
                })
        });
        Self {
            of_type: of_type.collect(),
            classes,
        }
    }

    #[inline]
    pub fn index_of_type(&self, type_index: u32) -> u32 {
        self.of_type[type_index as usize]
    }

    pub fn of_node(&self, graph: &Graph, node: u32) -> &Class {
        &self[self.index_of_type(graph.shape(node).type_index)]
    }
}

impl std::ops::Index<u32> for Classes {
    type Output = Class;

    fn index(&self, index: u32) -> &Class {
        &self.classes[index as usize]
    }
}
