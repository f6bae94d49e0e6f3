//! A survey's graph, and the file that keeps it. `docs/formats.md` describes the file.

use std::{fs::File, io, time::Duration};

use serde::{Deserialize, Serialize};

use super::{FieldId, Fold, Graph, Origin, Root, RootKind, Sampled, Shape, Type, Unfinalized};
use crate::{
    budget::{Budget, MB},
    error::{Error, ErrorKind, Result, Warning},
    limits,
    os::OutputFile,
};

pub(super) const FORMAT: &str = "memory-introspect-survey";
const VERSION: u32 = 1;
/// What the parsed text takes for each of its bytes, at the worst.
const PARSED_BYTES: u64 = 8;

impl Graph {
    /// From the node that is added next.
    pub fn add_reference(&mut self, target: u32, field: FieldId) -> Result<()> {
        self.edges.push(target)?;
        self.edge_fields.push(field)
    }

    pub fn add_fold(&mut self, type_index: u32, fold: Fold) -> Result<()> {
        self.addresses.push(0)?;
        self.shape_of.push(self.shapes.len() as u32)?;
        self.edge_ends.push(self.edges.len() as u32)?;
        self.shapes.push(Shape {
            size: fold.bytes / fold.objects.max(1),
            type_index,
            weight: 0.0,
            fold,
        })
    }

    /// Neither a file nor the target's copy is trusted.
    pub fn sealed_as_sketch(mut self) -> Result<Self> {
        self.dependent_edges.sort_unstable();
        let is_node = |node: &u32| *node < self.node_count();
        let figures = self.shapes.iter().map(|it| it.fold);
        let figures = figures.flat_map(|it| [it.objects, it.bytes, it.references]);
        let is_whole = figures.fold(0, u64::saturating_add) <= limits::HEAP_BYTES
            && (self.shapes.iter()).all(|it| (it.type_index as usize) < self.types.len())
            && self.edges.iter().all(is_node)
            && self.roots.iter().all(|it| is_node(&it.node))
            && (self
                .dependent_edges
                .chunk_by(|one, other| one[0] == other[0]))
            .all(|pairs| {
                pairs.as_flattened().iter().all(is_node)
                    && self.references(pairs[0][0]).len() >= pairs.len()
            });
        if !is_whole {
            return Err(damaged(&"its nodes do not fit together"));
        }
        self.origin.is_survey = true;
        self.seal()?;
        Ok(self)
    }
}

#[derive(Deserialize)]
struct Head {
    version: u32,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Stored {
    format: String,
    version: u32,
    pid: u32,
    process_name: String,
    runtime_version: String,
    unix_ms: Option<i64>,
    pause_ns: Option<u64>,
    warnings: Vec<Warning>,
    unfinalized: Vec<Unfinalized>,
    modules: Vec<String>,
    /// A name, a module, a MethodTable and the names of fields.
    types: Vec<(String, usize, Option<u64>, Vec<String>)>,
    nodes: Vec<StoredNode>,
    /// A kind, a node and a name.
    roots: Vec<(RootKind, u32, Option<String>)>,
    weak_table_edges: Vec<[u32; 2]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    allocations: Option<Sampled>,
}

/// A type, the four figures of its fold, and each reference's node and field.
type StoredNode = (u32, [u64; 4], Vec<(u32, FieldId)>);

fn damaged(why: &dyn std::fmt::Display) -> Error {
    Error::malformed(format!(
        "The survey is damaged: {why}. Copy or capture it again."
    ))
}

/// Gives the file's length.
pub(crate) fn write(graph: &Graph, mut file: OutputFile) -> Result<u64> {
    let mut modules = Vec::from_iter(graph.types.iter().map(|it| it.module.clone()));
    modules.sort_unstable();
    modules.dedup();
    let stored_type = |it: &Type| {
        let module = modules.partition_point(|other| *other < it.module);
        (it.name.clone(), module, it.id, it.fields.clone())
    };
    let stored_node = |node: u32| {
        let (shape, edges) = (graph.shape(node), graph.edge_range(node));
        let references = edges.map(|edge| (graph.edges[edge], graph.edge_fields[edge]));
        (
            shape.type_index,
            bytemuck::cast(shape.fold),
            references.collect(),
        )
    };
    let origin = graph.origin.clone();
    let stored = Stored {
        format: FORMAT.to_owned(),
        version: VERSION,
        pid: origin.pid,
        process_name: origin.process_name,
        runtime_version: origin.runtime_version,
        unix_ms: origin.unix_ms,
        pause_ns: origin.pause.map(|it| it.as_nanos() as u64),
        warnings: origin.warnings,
        unfinalized: origin.unfinalized,
        types: graph.types.iter().map(stored_type).collect(),
        nodes: (0..graph.node_count()).map(stored_node).collect(),
        roots: Vec::from_iter(
            graph
                .roots
                .iter()
                .map(|it| (it.kind, it.node, it.name.clone())),
        ),
        weak_table_edges: graph.dependent_edges.to_vec(),
        allocations: graph.sampled.clone(),
        modules,
    };
    let text = serde_json::to_vec(&stored).map_err(Error::internal)?;
    file.write_at(0, &text)?;
    file.commit()?;
    Ok(text.len() as u64)
}

pub(super) fn read(file: File, budget: &Budget) -> Result<Graph> {
    let length = file.metadata().map_err(|it| damaged(&it))?.len();
    if length > limits::SURVEY_FILE_BYTES {
        let most = limits::SURVEY_FILE_BYTES / MB;
        let message = format!("The file is larger than {most} MB, which no survey is.");
        return Err(Error::new(ErrorKind::TooLarge, message));
    }
    let mut charge = budget.charge();
    charge.grow(length * PARSED_BYTES)?;
    let explain = |error: serde_json::Error| match error.is_eof() {
        true => Error::cut_file(),
        false => damaged(&error),
    };
    let text = io::read_to_string(file).map_err(|it| damaged(&it))?;
    let text = text.trim_start_matches('\u{feff}');
    let Head { version } = serde_json::from_str(text).map_err(explain)?;
    if version != VERSION {
        let message = format!(
            "The survey has version {version}, and this release reads version {VERSION}. Use a newer one."
        );
        return Err(Error::new(ErrorKind::Unsupported, message));
    }
    let stored: Stored = serde_json::from_str(text).map_err(explain)?;

    let mut graph = Graph::empty(budget);
    for (name, module, id, fields) in stored.types {
        let module =
            (stored.modules.get(module)).ok_or_else(|| damaged(&"a type has no module"))?;
        let text = fields.iter().map(|it| size_of::<String>() + it.len());
        graph.charge.grow(text.sum::<usize>() as u64)?;
        graph.add_type(Type {
            name,
            module: module.clone(),
            id,
            fields,
        })?;
    }
    for (type_index, fold, references) in stored.nodes {
        (references.into_iter()).try_for_each(|(node, field)| graph.add_reference(node, field))?;
        graph.add_fold(type_index, bytemuck::cast(fold))?;
    }
    for (kind, node, name) in stored.roots {
        graph.add_root(Root { kind, node, name })?;
    }
    (stored.weak_table_edges.into_iter()).try_for_each(|it| graph.dependent_edges.push(it))?;
    graph.origin = Origin {
        pid: stored.pid,
        process_name: stored.process_name,
        runtime_version: stored.runtime_version,
        unix_ms: stored.unix_ms,
        pause: stored.pause_ns.map(Duration::from_nanos),
        warnings: stored.warnings,
        unfinalized: stored.unfinalized,
        ..Origin::default()
    };
    if !graph.set_sampled(stored.allocations)? {
        return Err(damaged(&"its allocations do not fit together"));
    }
    graph.sealed_as_sketch()
}
