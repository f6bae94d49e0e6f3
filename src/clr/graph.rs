//! The graph of a runtime's memory: what a heap walk would list, and the names that only memory can tell.

use super::{
    Runtime, Walker,
    finalizable::Dead,
    is_tested,
    names::{Offsets, name_fields, name_types},
    roots::{self, Found},
    stacks,
};
use crate::{
    budget::Budget,
    context::{Context, Phase},
    dac::{model::Generation, protocol::Loader},
    error::{Error, ErrorKind, Result},
    heap::{Graph, GraphBuilder, RootKind, type_name},
    image::Source,
    work::Work,
};

/// The flags of a MethodTable that say "collectible": one before .NET 8, the other since.
const MAY_BE_COLLECTIBLE: u32 = 0x1020_0000;
/// What the walk keeps of each: its sizes, its GCDesc and the offsets of its references.
const BYTES_FOR_A_TYPE: u64 = 256;

/// Live objects only, in address order.
pub(crate) fn live_graph(runtime: &Runtime, budget: &Budget, context: &Context) -> Result<Graph> {
    require_sound(runtime)?;
    context.enter(Phase::Walking);
    let (cancel, layout) = (&context.cancel, &runtime.layout);
    let work = Work { budget, cancel };
    // A copy can be taken again, so no fault in one is put up with.
    let is_strict = matches!(runtime.image.source, Source::Copy(_));
    let mut builder = GraphBuilder::with_fields(budget);
    roots::statics(runtime, work, |address, kind, name| {
        builder.root(address, kind, Some(name))
    })?;
    roots::others(runtime, work, |found| match found {
        Found::Root(address, kind) => builder.root(address, kind, None),
        Found::Dependent(key, value) => builder.dependent_handle(key, value),
    })?;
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
                    let field = match object.length {
                        0 => offsets.id_of(object.type_index, offset),
                        _ => 0,
                    };
                    builder.field_reference(target, field)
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
    let mut alive = graph.addresses.iter().peekable();
    let dead = Dead::count(runtime, work, move |address| {
        while alive.next_if(|&other| other < address).is_some() {}
        alive.peek() == Some(&address)
    })?;
    graph.origin.unfinalized = dead.named(runtime, work)?;
    graph.origin.warnings.extend(stacks.warning);
    graph.origin.warnings.extend(walker.warning());
    graph
        .origin
        .warnings
        .extend(type_name::unnamed_warning(&graph.types));
    Ok(graph)
}

pub(super) fn require_sound(runtime: &Runtime) -> Result<()> {
    runtime.require_heap()?;
    match matches!(runtime.image.source, Source::Copy(_)) && runtime.layout.is_inside_gc {
        true => Err(unsound("It was made inside a garbage collection.")),
        false => Ok(()),
    }
}

fn unsound(why: &str) -> Error {
    Error::new(ErrorKind::Inconsistent, why)
}

#[cold]
pub(super) fn loader_of(runtime: &Runtime, method_table: u64, work: Work<'_>) -> Result<u64> {
    let flags = runtime.memory().u32(method_table).unwrap_or(0);
    if flags & MAY_BE_COLLECTIBLE == 0 && is_tested(runtime.image.runtime.major_version()) {
        return Ok(0);
    }
    Ok(runtime.list(Loader(method_table), work)?.pop().unwrap_or(0))
}
