//! What identifies a path from one snapshot, run or source to the next: its last three steps.
//!
//! The steps before them change with whatever else happens to refer to the holder. Users keep ids
//! in their tests, so what goes into a signature, and how it is hashed, must not change.

use crate::{
    analysis::paths::{Classes, Label, PathId, PathTree},
    heap::RootKind,
};

const STEPS: usize = 3;

pub(in crate::analysis) fn signatures(tree: &PathTree, classes: &Classes) -> Vec<u64> {
    let signature = |path: PathId| {
        let words = tree
            .upwards(path)
            .filter_map(|step| match &tree[step].label {
                // A heap walk shows a thread static as arrays under a handle, where a dump names it.
                Label::Class(class) if step != path && classes[*class].is_object_array() => None,
                Label::Class(class) => Some(classes[*class].plain_name.as_str()),
                // Nor does a heap walk name the statics of a generic class.
                Label::Root(_, Some(name)) if name.contains(">.") => None,
                // A dump puts the declaring class before the field.
                Label::Root(RootKind::Static, Some(name)) => name.rsplit('.').next(),
                _ => None,
            });
        fnv1a(words.take(STEPS).flat_map(|word| word.bytes().chain([0])))
    };
    (0..tree.steps.len() as PathId).map(signature).collect()
}

fn fnv1a(bytes: impl Iterator<Item = u8>) -> u64 {
    bytes.fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    })
}

pub(super) fn id(signature: u64) -> String {
    format!("{:08x}", (signature >> 32) as u32 ^ signature as u32)
}
