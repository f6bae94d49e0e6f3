//! Requests that analyse a graph, alone or against earlier ones.

use std::borrow::Cow;

use serde_json::json;

use super::{Output, Request};
use crate::{
    analysis::{
        Heap, Summary, Total, Work, freed_with, paths,
        suspects::{self, Thresholds},
        types_named,
    },
    budget::Budget,
    context::{Context, Phase},
    error::{Error, Result, Warning},
    heap::Graph,
    report::{
        HeapReport, LeakOptions, LeakReport, PathsReport, Report, RetainedReport, TypeListing,
    },
};

const DEFAULT_PATHS: usize = 10;
const DEFAULT_LEVELS: usize = 4;
const DEFAULT_BRANCHES: usize = 5;

/// An analysis that is about to run.
pub(super) struct Analysis<'a> {
    budget: Budget,
    pub context: &'a Context,
}

impl Analysis<'_> {
    pub fn work(&self) -> Work<'_> {
        Work {
            budget: &self.budget,
            cancel: &self.context.cancel,
        }
    }

    pub fn finish(
        &self,
        report: &impl Report,
        warnings: impl IntoIterator<Item = Warning>,
    ) -> Result<Output> {
        self.context.warn_all(warnings);
        Output::report(report)
    }

    /// An earlier snapshot may be a graph, or the summary that was kept of one.
    pub fn summaries<'s>(&self, earlier: &[&'s Output]) -> Result<Vec<Cow<'s, Summary>>> {
        let summary = |input: &&'s Output| match (input.data::<Summary>(), input.data::<Heap>()) {
            (Some(summary), _) => Ok(Cow::Borrowed(summary)),
            (_, Some(heap)) => Summary::new(heap, self.work()).map(Cow::Owned),
            _ => Err(Error::invalid_argument(
                "An earlier input is neither a graph nor a summary.",
            )),
        };
        earlier.iter().map(summary).collect()
    }
}

impl<'a> Request<'a> {
    pub(super) fn begin_analysis(mut self) -> Result<Analysis<'a>> {
        let budget = self.budget()?;
        let context = self.begin()?;
        context.enter(Phase::Analyzing);
        Ok(Analysis { budget, context })
    }

    /// All the inputs: earlier snapshots, oldest first, and then a graph.
    pub(super) fn series(&mut self) -> Result<(Vec<&'a Output>, &'a Heap)> {
        let mut inputs: Vec<&Output> = std::iter::from_fn(|| self.input()).collect();
        let latest = inputs.pop().and_then(Output::data);
        let missing =
            || Error::invalid_argument("The request needs a graph job as its last input.");
        Ok((inputs, latest.ok_or_else(missing)?))
    }

    pub(super) fn leak_options(&mut self) -> Result<LeakOptions> {
        let usual = Thresholds::default();
        Ok(LeakOptions {
            search: suspects::Options {
                thresholds: Thresholds {
                    objects: self.positive("minGrowthObjects")?.unwrap_or(usual.objects),
                    bytes: self.positive("minGrowthBytes")?.unwrap_or(usual.bytes),
                },
                ignored_ids: self.optional("ignore")?.unwrap_or_default(),
            },
            top: self.positive("top")?,
        })
    }

    /// Numbers of 64 bits travel as hexadecimal text.
    pub(super) fn hexadecimal(&mut self, name: &'static str) -> Result<Option<u64>> {
        let parse = |text: String| {
            u64::from_str_radix(text.trim_start_matches("0x").trim_start_matches("0X"), 16).map_err(
                |_| {
                    Error::invalid_argument(format!(
                        "Option {name}: {text} is not a hexadecimal number."
                    ))
                },
            )
        };
        self.optional(name)?.map(parse).transpose()
    }
}

pub(super) fn summarize(mut request: Request<'_>) -> Result<Output> {
    let heap = request.heap_or_survey()?;
    let analysis = request.begin_analysis()?;
    let summary = Summary::new(heap, analysis.work())?;
    let (total, warnings) = (summary.total(), summary.origin.warnings.clone());
    let output =
        Output::json(&json!({ "objects": total.count, "bytes": total.bytes, "cachedBytes": 0 }))?;
    Ok(output.holding(summary, warnings, analysis.context))
}

pub(super) fn retained_sizes(mut request: Request<'_>) -> Result<Output> {
    let heap = request.heap()?;
    let analysis = request.begin_analysis()?;
    // The paths too, so that `cachedBytes` covers all that any later analysis would cache.
    let (retained, _) = heap.retained_and_paths(analysis.work())?;
    analysis
        .context
        .warn_all(heap.weak_table_warning(|node| retained.of_node(node)));
    let cached = analysis.budget.used();
    (heap.cached_bytes).fetch_add(cached, std::sync::atomic::Ordering::Relaxed);
    Output::json(&json!({ "byType": retained.by_type(&heap.graph), "cachedBytes": cached }))
}

pub(super) fn find_retained(mut request: Request<'_>) -> Result<Output> {
    let (graph, indices): (_, Vec<usize>) = (request.graph()?, request.required("typeIndices")?);
    let mut is_chosen = vec![false; graph.types.len()];
    for index in indices {
        let absent = || Error::invalid_argument(format!("The heap has no type {index}."));
        *is_chosen.get_mut(index).ok_or_else(absent)? = true;
    }
    let analysis = request.begin_analysis()?;
    let is_gone = |node| is_chosen[graph.shape(node).type_index as usize];
    Output::json(&json!({ "byType": freed_with(graph, is_gone, analysis.work())? }))
}

pub(super) fn report_heap(mut request: Request<'_>) -> Result<Output> {
    let (earlier, heap) = request.series()?;
    let listing = TypeListing {
        sort: request.optional("sort")?,
        filter: request.optional("filter")?,
        top: request.positive("top")?,
    };
    if heap.graph.origin.is_survey {
        return Err(super::graph::no_objects());
    }
    let analysis = request.begin_analysis()?;
    let baseline = match earlier[..] {
        [] => None,
        [only] => match only.data() {
            Some(heap) => Some(Cow::Owned(Summary::of_types(heap))),
            None => analysis.summaries(&earlier)?.pop(),
        },
        _ => {
            return Err(Error::invalid_argument(
                "A heap is compared with one baseline.",
            ));
        }
    };
    let report = HeapReport::new(heap, baseline.as_deref(), &listing, analysis.work())?;
    analysis.finish(&report, report.warnings.clone())
}

pub(super) fn find_leaks(mut request: Request<'_>) -> Result<Output> {
    let ((earlier, heap), options) = (request.series()?, request.leak_options()?);
    let analysis = request.begin_analysis()?;
    let earlier = analysis.summaries(&earlier)?;
    let earlier: Vec<&Summary> = earlier.iter().map(|summary| &**summary).collect();
    let report = LeakReport::new(&earlier, heap, &options, analysis.work())?;
    analysis.finish(&report, report.warnings.clone())
}

pub(super) fn find_paths(mut request: Request<'_>) -> Result<Output> {
    let (heap, top) = (request.heap()?, request.positive("top")?);
    let is_target = targets(&mut request, &heap.graph)?.ok_or_else(no_single_target)?;
    let is_ignored = ignored_holders(&mut request, &heap.graph)?;
    let analysis = request.begin_analysis()?;
    let ((retained, _), graph) = (heap.retained_and_paths(analysis.work())?, &heap.graph);
    let holders = paths::holders(
        heap,
        &is_target,
        is_ignored.as_ref().map(|test| test as _),
        top.unwrap_or(DEFAULT_PATHS),
        analysis.work(),
    )?;
    let nodes = (0..graph.node_count()).filter(|&node| is_target(node));
    let report = PathsReport {
        total: nodes.map(|node| Total::from(graph.shape(node))).sum(),
        retained_bytes: retained.by_group(1, |node| is_target(node).then_some(0))[0],
        paths: holders.into_iter().map(Into::into).collect(),
    };
    analysis.finish(
        &report,
        heap.weak_table_warning(|node| retained.of_node(node)),
    )
}

pub(super) fn report_retained(mut request: Request<'_>) -> Result<Output> {
    let heap = request.heap()?;
    let is_chosen = targets(&mut request, &heap.graph)?;
    let depth = request.positive("depth")?.unwrap_or(DEFAULT_LEVELS);
    let top = request.positive("top")?.unwrap_or(DEFAULT_BRANCHES);
    let analysis = request.begin_analysis()?;
    let report = RetainedReport::new(heap, is_chosen.as_deref(), (depth, top), analysis.work())?;
    let retained = heap.retained(analysis.work())?;
    analysis.finish(
        &report,
        heap.weak_table_warning(|node| retained.of_node(node)),
    )
}

/// The objects that no path may lead through, if the options name any.
fn ignored_holders<'g>(
    request: &mut Request<'_>,
    graph: &'g Graph,
) -> Result<Option<impl Fn(u32) -> bool + use<'g>>> {
    match request.optional::<u32>("ignoreTypeIndex")? {
        Some(index) if index as usize >= graph.types.len() => Err(Error::invalid_argument(
            format!("The heap has no type {index}."),
        )),
        index => Ok(index.map(|index| move |node| graph.shape(node).type_index == index)),
    }
}

fn no_single_target() -> Error {
    Error::invalid_argument("Name the objects with one of type, typeIndex, address and node.")
}

type Targets<'g> = Box<dyn Fn(u32) -> bool + 'g>;

/// Which objects the options name, if any.
fn targets<'g>(request: &mut Request<'_>, graph: &'g Graph) -> Result<Option<Targets<'g>>> {
    let name: Option<String> = request.optional("type")?;
    let type_index: Option<usize> = request.optional("typeIndex")?;
    let (address, node) = (
        request.hexadecimal("address")?,
        request.optional::<u32>("node")?,
    );
    let absent = |what: String| Error::invalid_argument(format!("The heap has no {what}."));
    let one = |found: u32| Box::new(move |node| node == found);
    let of_types =
        |chosen: Vec<bool>| Box::new(move |node| chosen[graph.shape(node).type_index as usize]);
    Ok(Some(match (name, type_index, address, node) {
        (None, None, None, None) => return Ok(None),
        (Some(name), None, None, None) => of_types(types_named(graph, &name)?),
        (None, Some(index), None, None) if index < graph.types.len() => {
            of_types((0..graph.types.len()).map(|other| other == index).collect())
        }
        (None, Some(index), None, None) => return Err(absent(format!("type {index}"))),
        (None, None, Some(address), None) => one(graph
            .addresses
            .find(address)
            .ok_or_else(|| absent(format!("object at 0x{address:x}")))?),
        (None, None, None, Some(node)) if node < graph.node_count() => one(node),
        (None, None, None, Some(node)) => return Err(absent(format!("node {node}"))),
        _ => return Err(no_single_target()),
    }))
}
