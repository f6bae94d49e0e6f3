//! The graph of a runtime's memory: what a heap walk would list, and the names that only memory can tell.

use rustc_hash::FxHashMap;

use super::{Object, Runtime, Walker, finalizable::unfinalized, is_tested, roots, stacks};
use crate::{
    budget::Budget,
    context::{Context, Phase},
    dac::{
        model::{Field, Generation, Storage},
        protocol::{BATCH, Fields, Loader, Types},
    },
    error::{Error, ErrorKind, Result},
    heap::{FieldId, Graph, GraphBuilder, RootKind, type_name},
    image::Source,
    work::Work,
};

/// The flags of a MethodTable that say "collectible": one before .NET 8, the other since.
const MAY_BE_COLLECTIBLE: u32 = 0x1020_0000;
/// What the walk keeps of each: its sizes, its GCDesc and the offsets of its references.
const BYTES_FOR_A_TYPE: u64 = 256;

/// Live objects only, in address order.
pub(crate) fn live_graph(runtime: &Runtime, budget: &Budget, context: &Context) -> Result<Graph> {
    runtime.require_heap()?;
    context.enter(Phase::Walking);
    let (cancel, layout) = (&context.cancel, &runtime.layout);
    let work = Work { budget, cancel };
    // A copy can be taken again, so no fault in one is put up with.
    let is_strict = matches!(runtime.image.source, Source::Copy(_));
    if is_strict && layout.is_inside_gc {
        return Err(unsound("It was made inside a garbage collection."));
    }
    let mut builder = GraphBuilder::with_fields(budget);
    roots::add(runtime, &mut builder, work)?;
    let mut stacks = stacks::read(runtime, work)?;

    let (mut walker, mut offsets) = (Walker::new(runtime), Offsets::default());
    // For each type, the object that keeps it loaded, or 0.
    let mut loaders = Vec::new();
    let (mut bytes, mut charge) = (0u64, budget.charge());
    for segment in &layout.segments {
        walker.walk(segment, cancel, |walker, object| {
            while let Some(&method_table) = walker.method_tables.get(loaders.len()) {
                charge.grow(BYTES_FOR_A_TYPE)?;
                loaders.push(loader_of(runtime, method_table, work)?);
            }
            if object.method_table == layout.free_type {
                return Ok(());
            }
            if segment.generation == Generation::Frozen {
                builder.root(object.address, RootKind::Other, None)?;
            }
            // A pointer on a stack may be to a field or an element.
            while let Some(&pointer) = stacks.pointers.last()
                && pointer < object.address + object.size
            {
                stacks.pointers.pop();
                if pointer >= object.address {
                    builder.root(object.address, RootKind::Stack, None)?;
                }
            }
            let mut count = 0;
            if object.has_pointers {
                walker.references(&object, |offset, target| {
                    count += 1;
                    builder.field_reference(target, offsets.id_of(&object, offset))
                })?;
            }
            if let Some(&loader @ 1..) = loaders.get(object.type_index as usize) {
                count += 1;
                builder.field_reference(loader, 0)?;
            }
            builder.object(object.address, object.method_table, object.size, count)
        })?;
        if is_strict && walker.warning().is_some() {
            return Err(unsound("Part of its heap could not be read as objects."));
        }
        bytes = bytes.saturating_add(segment.end - segment.start);
        context.advance(builder.objects(), bytes);
    }
    let nowhere = layout
        .segments
        .last()
        .map_or(0, |last| last.end.saturating_add(8));
    if is_strict {
        builder.lead_dangling_references_to(nowhere)?;
    }

    context.enter(Phase::Resolving);
    let graph = builder.finish(|_| Default::default(), cancel)?;
    let mut graph = graph.without_garbage(cancel)?;
    if is_strict && graph.types.iter().any(|entry| entry.id == Some(0)) {
        return Err(unsound("A live object referred to what is no object."));
    }
    name_types(&mut graph, runtime, work)?;
    let mut graph = graph.without_kept_assemblies(cancel)?;
    name_fields(&mut graph, &walker.method_tables, &offsets, runtime, work)?;
    graph.origin = runtime.origin.clone();
    graph.origin.unfinalized = unfinalized(runtime, &graph, work)?;
    graph.origin.warnings.extend(stacks.warning);
    graph.origin.warnings.extend(walker.warning());
    graph
        .origin
        .warnings
        .extend(type_name::unnamed_warning(&graph.types));
    Ok(graph)
}

fn unsound(why: &str) -> Error {
    Error::new(ErrorKind::Inconsistent, why)
}

#[cold]
fn loader_of(runtime: &Runtime, method_table: u64, work: Work<'_>) -> Result<u64> {
    let flags = runtime.memory().u32(method_table).unwrap_or(0);
    if flags & MAY_BE_COLLECTIBLE == 0 && is_tested(runtime.image.runtime.major_version()) {
        return Ok(0);
    }
    Ok(runtime.list(Loader(method_table), work)?.pop().unwrap_or(0))
}

/// For each type, the offsets at which references were found. They are named after the walk, in
/// one question to the DAC.
#[derive(Default)]
struct Offsets(Vec<Vec<u64>>);

impl Offsets {
    #[inline(always)]
    fn id_of(&mut self, object: &Object, offset: u64) -> FieldId {
        let index = object.type_index as usize;
        if object.length > 0 {
            return 0;
        }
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

fn name_types(graph: &mut Graph, runtime: &Runtime, work: Work<'_>) -> Result<()> {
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

fn name_fields(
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
