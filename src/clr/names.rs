//! The names of a graph's types and fields, which only the DAC knows.

use rustc_hash::FxHashMap;

use super::Runtime;
use crate::{
    dac::{
        model::{Field, Storage},
        protocol::{BATCH, Fields, Types},
    },
    error::Result,
    heap::{FieldId, Graph, type_name},
    work::Work,
};

/// For each type, the offsets at which references were found. They are named after the walk, in
/// one question to the DAC.
#[derive(Default)]
pub(super) struct Offsets(Vec<Vec<u64>>);

impl Offsets {
    #[inline(always)]
    pub fn id_of(&mut self, type_index: u32, offset: u64) -> FieldId {
        let index = type_index as usize;
        if self.0.len() <= index {
            self.0.resize(index + 1, Vec::new());
        }
        let known = &mut self.0[index];
        let position = known
            .iter()
            .position(|&other| other == offset)
            .unwrap_or(known.len());
        let Ok(id) = FieldId::try_from(position + 1) else {
            return 0;
        };
        if position == known.len() {
            known.push(offset);
        }
        id
    }
}

pub(super) fn name_types(graph: &mut Graph, runtime: &Runtime, work: Work<'_>) -> Result<()> {
    for batch in graph.types.chunks_mut(BATCH) {
        let method_tables: Vec<u64> = batch.iter().map(|it| it.id.unwrap_or(0)).collect();
        let answers = runtime.list(Types(method_tables), work)?;
        for (entry, info) in batch.iter_mut().zip(answers) {
            (entry.name, entry.module) = match info {
                Some(info) => (info.name, info.module_path),
                None => (type_name::unnamed(entry.id.unwrap_or(0)), String::new()),
            };
            graph
                .charge
                .grow((entry.name.len() + entry.module.len()) as u64)?;
        }
    }
    Ok(())
}

pub(super) fn name_fields(
    graph: &mut Graph,
    method_tables: &[u64],
    offsets: &Offsets,
    runtime: &Runtime,
    work: Work<'_>,
) -> Result<()> {
    let offsets: FxHashMap<u64, &Vec<u64>> = method_tables
        .iter()
        .copied()
        .zip(&offsets.0)
        .filter(|pair| !pair.1.is_empty())
        .collect();
    let with_offsets = graph
        .types
        .iter_mut()
        .filter_map(|entry| Some((*offsets.get(&entry.id?)?, entry)));
    for batch in with_offsets.collect::<Vec<_>>().chunks_mut(BATCH) {
        let query = Fields(batch.iter().filter_map(|(_, entry)| entry.id).collect());
        for ((offsets, entry), fields) in batch.iter_mut().zip(runtime.list(query, work)?) {
            entry.fields = offsets.iter().map(|&at| field_at(&fields, at)).collect();
            let bytes = entry
                .fields
                .iter()
                .map(|name| size_of::<String>() + name.len());
            graph.charge.grow(bytes.sum::<usize>() as u64)?;
        }
    }
    Ok(())
}

/// A reference inside a struct gets the name of the field that holds the struct.
pub(crate) fn field_at(fields: &[Field], offset: u64) -> String {
    let earlier = fields.iter().filter(|field| {
        field.storage == Storage::Instance && u64::from(field.offset) + 8 <= offset
    });
    let found = earlier.max_by_key(|field| field.offset);
    found
        .map(|field| type_name::as_declared(&field.name))
        .unwrap_or_default()
}
