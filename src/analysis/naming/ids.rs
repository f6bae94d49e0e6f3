//! A suspect's id: a hash of its item, of its holder as the program declares it, and of nothing that
//! differs between runs, runtimes or kinds of capture.
//!
//! Users keep ids in their tests, so what goes into one, and how it is hashed, must not change.

use crate::analysis::{
    Class,
    holders::{Above, Holders, Step, Way},
};

/// A `MemoryCache` is three objects above its entries. What holds a container from further away than
/// this is whichever way happened to be shortest.
const PLUMBING_STEPS: usize = 5;

/// `way` ends at the container, and is `None` for a row of roots. `item` is what the suspect is named.
pub(crate) fn id(holders: &Holders<'_>, way: Option<&Way<'_>>, item: &Class) -> String {
    let mut words = vec![item.plain_name.clone()];
    if let Some(way) = way {
        words.extend(holder_words(holders, way));
    }
    // A chain of the items, or the owner of a buffer, is named once.
    words.dedup();
    hashed(words.iter().map(String::as_str))
}

/// From the bottom up: each of the program's classes and what its field holds, as far as a singleton
/// or a static. The framework's plumbing between them changes with its version.
fn holder_words(holders: &Holders<'_>, way: &Way<'_>) -> Vec<String> {
    let family = |step: &Step| holders.families.of(step.node);
    let name = |node: u32| holders.families.of(node).class.plain_name.clone();
    let twin = |step: Step| {
        holders
            .twin_field(step)
            .map(|(place, _)| format!("#{place}"))
    };
    let is_whole =
        |step: &&Step| !family(step).class.is_data && !family(step).class.is_collection_part;
    let (mut words, mut plumbing) = (Vec::new(), 0);
    for step in way.steps.iter().filter(is_whole) {
        plumbing += 1;
        if plumbing > PLUMBING_STEPS {
            break;
        }
        if let Some(held) = step.below.filter(|_| family(step).class.is_own) {
            words.extend(
                [name(held)]
                    .into_iter()
                    .chain(twin(*step))
                    .chain([name(step.node)]),
            );
            plumbing = 0;
            if family(step).total.count == 1 {
                return words;
            }
        }
    }
    let top = way.steps[way.steps.len() - 1];
    match way.top {
        Above::Root(root) if plumbing <= PLUMBING_STEPS && root.portable_name().is_some() => {
            words.push(name(top.node));
            words.extend(
                holders
                    .roots
                    .twin_number(root)
                    .map(|number| format!("#{number}")),
            );
            words.extend(root.portable_name().map(str::to_owned));
        }
        Above::Singleton if plumbing <= PLUMBING_STEPS => {
            words.extend(twin(top).into_iter().chain([name(top.node)]))
        }
        // Other roots differ between a walk and a snapshot, so the container and its owner have to do.
        _ if words.is_empty() => {
            let near = way
                .steps
                .iter()
                .skip_while(|step| !is_whole(step))
                .take_while(is_whole);
            words.extend(near.take(2).map(|step| name(step.node)));
        }
        _ => {}
    }
    words
}

/// FNV-1a, folded to 32 bits.
pub(super) fn hashed<'w>(words: impl Iterator<Item = &'w str>) -> String {
    let bytes = words.flat_map(|word| word.bytes().chain([0]));
    let hash = bytes.fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    });
    format!("{:08x}", (hash >> 32) as u32 ^ hash as u32)
}
