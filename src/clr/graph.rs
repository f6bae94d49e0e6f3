//! The graph of a runtime's memory: what a heap walk would list, and the names that only memory can tell.

use rustc_hash::FxHashMap;

use super::{
    Object, Runtime, Walker,
    finalizable::unfinalized,
    model::{Field, Generation, Handle, Query, Static, Storage},
    stacks,
};
use crate::{
    budget::Budget,
    context::{Context, Phase},
    error::{Error, ErrorKind, Result},
    heap::{FieldId, Graph, GraphBuilder, RootKind, type_name},
};

/// The flags of a MethodTable that say "collectible": one before .NET 8, the other since.
const MAY_BE_COLLECTIBLE: u32 = 0x1020_0000;

/// Live objects only, in address order.
pub(crate) fn live_graph(runtime: &Runtime, budget: &Budget, context: &Context) -> Result<Graph> {
    runtime.require_heap()?;
    context.enter(Phase::Walking);
    let (cancel, layout) = (&context.cancel, &runtime.layout);
    if runtime.is_copy() && layout.is_inside_gc {
        return Err(unsound("It was made inside a garbage collection."));
    }
    let mut builder = GraphBuilder::with_fields(budget);
    add_roots(runtime, &mut builder, context)?;
    let mut on_stacks = stacks::pointers(runtime, cancel)?;

    let (mut walker, mut offsets) = (Walker::new(runtime), Offsets::default());
    // For each type, the object that keeps it loaded, or 0.
    let mut loaders = Vec::new();
    let mut bytes = 0u64;
    for segment in &layout.segments {
        walker.walk(segment, cancel, |walker, object| {
            while let Some(&table) = walker.method_tables.get(loaders.len()) {
                loaders.push(loader_of(runtime, table, context)?);
            }
            if object.method_table == layout.free_type {
                return Ok(());
            }
            if segment.generation == Generation::Frozen {
                builder.root(object.address, RootKind::Other, None)?;
            }
            // A pointer on a stack may be to a field or an element.
            while let Some(pointer) =
                on_stacks.pop_if(|pointer| *pointer < object.address + object.size)
            {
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
        if runtime.is_copy() && walker.warning().is_some() {
            return Err(unsound("Part of its heap could not be read as objects."));
        }
        bytes = bytes.saturating_add(segment.end - segment.start);
        context.advance(builder.objects(), bytes);
    }
    let nowhere = layout
        .segments
        .last()
        .map_or(0, |last| last.end.saturating_add(8));
    if runtime.is_copy() {
        builder.lead_dangling_references_to(nowhere)?;
    }

    context.enter(Phase::Resolving);
    let tables = &walker.method_tables;
    let types: FxHashMap<_, _> = tables
        .iter()
        .copied()
        .zip(runtime.types(tables, cancel)?)
        .collect();
    let describe = |table| match types.get(&table) {
        Some(Some(info)) => (info.name.clone(), info.module_path.clone()),
        _ => (type_name::unnamed(table), String::new()),
    };
    let mut graph = builder.finish(describe, cancel)?.without_garbage(cancel)?;
    if runtime.is_copy() && graph.types.iter().any(|entry| entry.id == Some(0)) {
        return Err(unsound("A live object referred to what is no object."));
    }
    name_fields(&mut graph, tables, &offsets, runtime, context)?;
    graph.origin = runtime.origin().clone();
    graph.origin.unfinalized = unfinalized(runtime, &graph, |table| describe(table).0, cancel)?;
    graph.origin.warnings.extend(stacks::warning(runtime));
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
fn loader_of(runtime: &Runtime, table: u64, context: &Context) -> Result<u64> {
    if runtime.memory().u32(table).unwrap_or(0) & MAY_BE_COLLECTIBLE == 0 {
        return Ok(0);
    }
    let loader: Option<u64> = runtime.ask(&Query::Loader(table), &context.cancel)?;
    Ok(loader.unwrap_or(0))
}

fn add_roots(runtime: &Runtime, builder: &mut GraphBuilder, context: &Context) -> Result<()> {
    // First, as some of the records that lead to statics are not frozen in a copy.
    let statics: Vec<Static> = runtime.ask(&Query::Statics, &context.cancel)?;
    for handle in runtime.ask::<Vec<Handle>>(&Query::Handles, &context.cancel)? {
        match handle.kind {
            Handle::DEPENDENT => builder.dependent_handle(handle.object, handle.secondary)?,
            _ if !handle.is_strong => {}
            Handle::PINNED | Handle::ASYNC_PINNED => {
                builder.root(handle.object, RootKind::PinnedHandle, None)?
            }
            Handle::REFERENCE_COUNTED => builder.root(handle.object, RootKind::Interop, None)?,
            _ => builder.root(handle.object, RootKind::StrongHandle, None)?,
        }
    }
    for found in statics {
        let kind = found
            .thread
            .map_or(RootKind::Static, |_| RootKind::ThreadStatic);
        builder.root(found.object, kind, Some(found.name))?;
    }
    let mut window = super::Window::new(runtime.memory());
    for queue in &runtime.layout.finalizer_queues {
        for object in (queue.ready.0..queue.ready.1)
            .step_by(8)
            .map_while(|slot| window.u64(slot))
        {
            builder.root(object, RootKind::FinalizerQueue, None)?;
        }
    }
    Ok(())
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

fn name_fields(
    graph: &mut Graph,
    tables: &[u64],
    offsets: &Offsets,
    runtime: &Runtime,
    context: &Context,
) -> Result<()> {
    let offsets: FxHashMap<u64, &Vec<u64>> = tables
        .iter()
        .copied()
        .zip(&offsets.0)
        .filter(|pair| !pair.1.is_empty())
        .collect();
    let with_offsets = graph
        .types
        .iter_mut()
        .filter_map(|entry| Some((*offsets.get(&entry.id?)?, entry)));
    let types: Vec<_> = with_offsets.collect();
    let tables = types.iter().filter_map(|(_, entry)| entry.id).collect();
    for ((offsets, entry), fields) in types
        .into_iter()
        .zip(runtime.fields(tables, &context.cancel)?)
    {
        entry.fields = offsets
            .iter()
            .map(|&offset| field_at(&fields, offset))
            .collect();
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
