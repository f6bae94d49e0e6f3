//! What an analysis needs to know of a type. Types of one name and assembly are one class here.

use std::sync::LazyLock;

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

/// How the namespaces of test frameworks and their runners begin. A walk gives a nested type only its assembly.
const TEST_FRAMEWORKS: &[&str] = &[
    "Microsoft.Testing.",
    "Microsoft.TestPlatform.",
    "Microsoft.VisualStudio.TestPlatform.",
    "Microsoft.VisualStudio.TestTools.",
    "NUnit.Framework.",
    "TUnit.Core.",
    "Xunit.Runner.",
    "Xunit.Sdk.",
    "Xunit.v3.",
    "nunit.framework",
    "xunit.execution.",
    "xunit.runner.",
    "xunit.v3.",
];

#[derive(Debug)]
pub(crate) struct Class {
    pub name: String,
    pub display_name: String,
    /// Without namespaces and outer types, which not every source of a graph knows.
    pub plain_name: String,
    /// Declared by the program or its libraries: not by the framework or the compiler.
    pub is_own: bool,
    /// Of the base class library, as against a library such as ASP.NET Core or Roslyn.
    pub is_base: bool,
    pub is_ours: bool,
    pub is_collection: bool,
    pub is_collection_part: bool,
    /// A string or an array, which says little without its owner.
    pub is_data: bool,
    assembly: String,
}

impl Class {
    fn new(entry: &Type) -> Self {
        let (name, assembly) = (&entry.name, entry.assembly());
        let is_framework = entry.is_of_framework();
        let collections = [
            "System.Collections.",
            "System.Runtime.CompilerServices.ConditionalWeakTable<",
        ];
        let mut class = Self {
            name: name.clone(),
            display_name: type_name::display(name),
            plain_name: plain_name(name),
            is_own: false,
            is_base: is_framework && !assembly.starts_with("Microsoft.")
                || assembly == "FSharp.Core",
            is_ours: type_name::OUR_ASSEMBLIES.contains(&assembly),
            is_collection: false,
            is_collection_part: false,
            is_data: name.ends_with("[]") || name.ends_with(",>") || name == "System.String",
            assembly: assembly.to_owned(),
        };
        class.is_own = !is_framework && class.is_library();
        class.is_collection_part = is_framework && COLLECTION_PARTS.contains(&class.base_name());
        class.is_collection = !class.is_collection_part
            && !class.is_data
            && collections.iter().any(|start| name.starts_with(start));
        class
    }

    /// Of a type that the graph may have no object of.
    pub fn named(name: &str) -> Self {
        Self::new(&Type {
            name: name.to_owned(),
            ..Type::default()
        })
    }

    pub fn any_object() -> &'static Self {
        static OBJECT: LazyLock<Class> = LazyLock::new(|| Class::named("System.Object"));
        &OBJECT
    }

    /// Written by somebody for a purpose of its own: the program's, or a library's.
    pub fn is_library(&self) -> bool {
        !self.is_base && !self.is_data && !self.is_generated()
    }

    pub fn is_of_test_framework(&self) -> bool {
        let begins =
            |start: &&str| self.name.starts_with(start) || self.assembly.starts_with(start);
        TEST_FRAMEWORKS.iter().any(begins)
    }

    /// A closure, a state machine or the like.
    pub fn is_generated(&self) -> bool {
        // F# puts the line of a closure in its name.
        self.plain_name.starts_with(['<', '[']) || self.base_name().contains('@')
    }

    pub fn is_action_or_func(&self) -> bool {
        self.is("System.Action") || self.is("System.Func")
    }

    /// The closure of a lambda in the program's own code.
    pub fn is_own_closure(&self) -> bool {
        let is_of_program =
            !self.is_base && !self.is_ours && !self.assembly.starts_with("Microsoft.");
        is_of_program && self.plain_name.starts_with("[]c__DisplayClass")
    }

    /// Whether this is the framework's `full_name`, with any type arguments. A walk names a nested
    /// type without its outer type, so there the assembly has to agree.
    pub fn is(&self, full_name: &str) -> bool {
        let head = &self.name[..head_length(&self.name)];
        let is_inner = |(outer, inner): (&str, &str)| {
            let is_core = matches!(&*self.assembly, "System.Private.CoreLib" | "mscorlib" | "");
            head == inner && (is_core || outer.starts_with(&self.assembly))
        };
        !self.is_data && (head == full_name || full_name.rsplit_once('+').is_some_and(is_inner))
    }

    /// The name as a walk spells it: a nested type comes without its outer type.
    pub fn walk_name(&self) -> &str {
        let outer = self.name[..head_length(&self.name)].rfind('+');
        &self.name[outer.map_or(0, |plus| plus + 1)..]
    }

    /// `Dictionary`, for any of them and for their arrays.
    pub fn base_name(&self) -> &str {
        self.plain_name.split(['<', '[']).next().unwrap_or_default()
    }

    pub fn is_object_array(&self) -> bool {
        self.name == "System.Object[]"
    }

    /// Whether an object of class `part`, found inside this collection, is storage and not content.
    pub fn stores_in(&self, part: &Self) -> bool {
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

/// Where the type arguments begin. The bracket that starts `<Main>d__0` is part of a name.
fn head_length(name: &str) -> usize {
    let mut brackets = name.match_indices('<').map(|found| found.0);
    let opens_arguments = |&at: &usize| at > 0 && !name[..at].ends_with(['.', '+', '<']);
    brackets.find(opens_arguments).unwrap_or(name.len())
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
    pub(super) fn new(graph: &Graph) -> Self {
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
