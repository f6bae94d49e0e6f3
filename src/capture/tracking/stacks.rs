//! Gives the frames of the samples that a capture has found their names and their lines.

use std::{
    collections::BTreeMap,
    fs,
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
};

use agent::tracking::{Module, Place, Sample};
use rustc_hash::FxHashMap;

use super::tracker::Table;
use crate::{
    budget::Budget,
    cancel::Cancel,
    error::{Result, Warning},
    heap::{Sampled, SourceFrame, type_name},
    limits::SAMPLED_NAME_BYTES,
    os::process::{Process, files},
    profile::{
        labels::UNKNOWN,
        source::{Lines, LoadedImage, source_name},
    },
};

/// Of `COR_PRF_MODULE_FLAGS`.
const FLAT_LAYOUT: u64 = 0x20;

pub(super) fn sampled(
    table: &Table,
    node_of: impl Fn(&Sample) -> Option<u32>,
    budget: &Budget,
    cancel: &Cancel,
) -> Result<(Sampled, Vec<Warning>)> {
    let found = Vec::from_iter((table.samples.iter()).filter_map(|it| Some((node_of(it)?, it))));
    let places_of = |sample: &Sample| {
        let ids = sample.stack.into_iter().take_while(|&id| id != 0);
        ids.filter_map(|id| Some((id, table.places.get(usize::from(id))?)))
    };
    // One PDB at a time is in memory.
    let mut by_module = BTreeMap::<u64, BTreeMap<u16, &Place>>::new();
    for (id, place) in found.iter().flat_map(|it| places_of(it.1)) {
        by_module.entry(place.module).or_default().insert(id, place);
    }
    let (mut sampled, mut warnings) = (Sampled::default(), Vec::new());
    let (mut frames, mut frame_of_place) = (FxHashMap::default(), FxHashMap::default());
    for (id, places) in by_module {
        cancel.check()?;
        let module = table.modules.iter().find(|it| it.0.id == id);
        let assembly = module.map_or("", |it| type_name::assembly(&it.1));
        let lines = module.map_or(Ok(None), |it| lines_of(it, table, budget));
        let lines = lines.unwrap_or_else(|why| {
            warnings.push(Lines::warning(assembly, why));
            None
        });
        for (id, place) in places {
            let frame = source_frame(place, assembly, lines.as_ref());
            frame_of_place.insert(id, index_of(frame, &mut frames, &mut sampled.frames));
        }
    }
    let mut stacks = FxHashMap::default();
    for (node, sample) in found {
        let stack = places_of(sample).map(|it| frame_of_place[&it.0]).collect();
        let stack = index_of(stack, &mut stacks, &mut sampled.stacks);
        sampled.samples.push((node, stack, sample.bytes));
    }
    Ok((sampled, warnings))
}

/// Its place in `list`, to which it is added if it is new.
fn index_of<T: Clone + Eq + std::hash::Hash>(
    item: T,
    known: &mut FxHashMap<T, u32>,
    list: &mut Vec<T>,
) -> u32 {
    *known.entry(item).or_insert_with_key(|item| {
        list.push(item.clone());
        list.len() as u32 - 1
    })
}

fn source_frame(place: &Place, assembly: &str, lines: Option<&Lines>) -> SourceFrame {
    let lines = lines.filter(|_| place.il_offset != Place::NO_OFFSET);
    let found = lines.and_then(|it| it.find(place.token, place.il_offset));
    let (file, line) = found.filter(|it| it.0.len() <= SAMPLED_NAME_BYTES).unzip();
    SourceFrame {
        method: match String::from_utf8_lossy(&place.name).trim_start_matches('\0') {
            "" => UNKNOWN.to_owned(),
            compiled => source_name(compiled),
        },
        assembly: assembly.to_owned(),
        file: file.map(str::to_owned),
        line,
    }
}

fn lines_of(
    (module, path): &(Module, String),
    table: &Table,
    budget: &Budget,
) -> Result<Option<Lines>, &'static str> {
    let Some(memory) = table.memory.as_ref().filter(|_| module.base != 0) else {
        return Ok(None);
    };
    let image = LoadedImage {
        memory,
        base: module.base,
        is_flat: module.flags & FLAT_LAYOUT != 0,
    };
    let lines = Lines::of(&image, pdb_beside(path.as_ref(), table).as_deref(), budget);
    // Another image may have come to lie where an unloaded one was.
    let mut id = [0; 8];
    match memory.read_exact_at(&mut id, module.witness) {
        Ok(()) if u64::from_ne_bytes(id) == module.id => lines,
        _ => Ok(None),
    }
}

/// An assembly in a single-file app has a bare name, and its PDB lies beside the program.
fn pdb_beside(assembly: &Path, table: &Table) -> Option<PathBuf> {
    let assembly = match assembly.is_absolute() {
        true => assembly.to_owned(),
        false => {
            let program = fs::read_link(table.view.proc_path("exe")?).ok()?;
            program.with_file_name(assembly.file_name()?)
        }
    };
    files::reach(&table.view, &assembly.with_extension("pdb"))
}
