//! The path that a person reads, from a static or a singleton down to the items. Each step refers to
//! the next, and only the insides of a collection, a chain or an event are left out.

use crate::{
    analysis::{
        Class,
        holders::{Above, Holders, Step, Way},
        paths::{Label, WEAK_TABLE},
    },
    heap::RootKind,
};

/// The container, and the owners above it that an outline always shows.
const OUTLINED_STEPS: usize = 3;

/// In a program that is all its own, as a compiler is, the far steps are plumbing too.
const OUTLINED_OWN_STEPS: usize = 12;

/// One printed step: an object's class, and how it leads to the next.
struct Link<'a> {
    class: &'a Class,
    via: String,
}

pub(crate) struct Path<'a> {
    /// The root, as a step of its own.
    root: Option<String>,
    /// What the first link is, where it is the anchor itself.
    anchor: &'static str,
    links: Vec<Link<'a>>,
    /// How many of the links lead to the container, or are it.
    holding: usize,
}

impl<'a> Path<'a> {
    /// `below` continues the way down, and its first object may be another member of the way's chain.
    pub fn new(holders: &Holders<'a>, way: &Way<'_>, below: &[u32]) -> Self {
        let (graph, classes) = (holders.graph, holders.heap.classes());
        let class = |node: u32| classes.of_node(graph, node);
        let mut steps: Vec<Step> = way.steps.iter().rev().copied().collect();
        if let Some(&item) = below.first() {
            let is_linked = |node| {
                !class(node).is_data && holders.families.id(node) == holders.families.id(item)
            };
            steps.pop_if(|last| last.node == item || is_linked(last.node));
        }
        let next = below.iter().skip(1).map(|&node| Some(node)).chain([None]);
        steps.extend(
            below
                .iter()
                .zip(next)
                .map(|(&node, below)| Step { node, below }),
        );

        // A test's variables are held by the check that runs it, which is nothing to mend.
        let is_on_stack = matches!(way.top, Above::Root(root) if root.kind == RootKind::Stack);
        let holding = &steps[..way.steps.len().saturating_sub(1)];
        let after_ours = holding
            .iter()
            .rposition(|it| class(it.node).is_ours)
            .map(|at| at + 1);
        let closure = holding
            .iter()
            .rposition(|it| class(it.node).is_own_closure());
        let start = closure
            .filter(|_| is_on_stack || after_ours.is_some())
            .max(after_ours);
        let (root, anchor) = match (start, way.top) {
            (Some(_), _) if start == closure => (None, "closure "),
            (Some(_), _) | (_, Above::Object(_)) => (None, ""),
            (_, Above::Singleton) => (None, "singleton "),
            (_, Above::Root(root)) => (Some(Label::from(root).words()), ""),
            (_, Above::Unrooted) => (Some(Label::Unrooted.words()), ""),
        };

        let (mut links, mut holding) = (Vec::<Link<'a>>::new(), 0);
        for (position, &step) in steps.iter().enumerate().skip(start.unwrap_or(0)) {
            let link = Link {
                class: class(step.node),
                via: via(holders, step),
            };
            match &links[..] {
                [.., holder]
                    if holder.class.stores_in(link.class) && position + 1 < steps.len() =>
                {
                    continue;
                }
                [.., event, list]
                    if list.class.is_object_array() && event.class.name == link.class.name =>
                {
                    links.truncate(links.len() - 2);
                }
                _ => {}
            }
            links.push(link);
            if position < way.steps.len() {
                holding = links.len();
            }
        }
        Self {
            root,
            anchor,
            links,
            holding,
        }
    }

    /// For items of many classes, below a path that ends at their array.
    pub fn ending_in_any_object(mut self) -> Self {
        if matches!(&self.links[..], [.., holder, array] if holder.class.stores_in(array.class)) {
            self.links.pop();
        }
        self.links.push(Link {
            class: Class::any_object(),
            via: String::new(),
        });
        self
    }

    pub fn names(&self) -> Vec<String> {
        let anchors = std::iter::once(self.anchor).chain(std::iter::repeat(""));
        let links = self.links.iter().zip(anchors);
        let links =
            links.map(|(link, anchor)| format!("{anchor}{}{}", link.class.display_name, link.via));
        self.root.clone().into_iter().chain(links).collect()
    }

    /// Without long runs of the framework's objects above the holder, or between it and the items.
    pub fn outline(&self) -> Vec<String> {
        let names = self.names();
        let first_link = names.len() - self.links.len();
        let is_shown = |position: usize| {
            position == 0
                || position + 1 == names.len()
                || (position - first_link + 1..=position - first_link + OUTLINED_STEPS)
                    .contains(&self.holding)
                || self.links[position - first_link].class.is_own
                    && position + OUTLINED_OWN_STEPS >= names.len()
        };
        let (mut outline, positions) = (Vec::new(), Vec::from_iter(0..names.len()));
        for run in positions.chunk_by(|&one, &other| is_shown(one) == is_shown(other)) {
            match run {
                [first, _, _, ..] if !is_shown(*first) => {
                    outline.push(format!("({} more)", run.len()))
                }
                _ => outline.extend(run.iter().map(|&position| names[position].clone())),
            }
        }
        outline
    }
}

/// The field of a step. A collection's fields are as much its own business as its storage.
pub(crate) fn via(holders: &Holders<'_>, step: Step) -> String {
    let (graph, class) = (holders.graph, holders.families.of(step.node).class);
    let Some(below) = step.below else {
        return String::new();
    };
    if graph.is_weak_table_edge(step.node, below) {
        return WEAK_TABLE.to_owned();
    }
    if graph.is_far(below) {
        return " (further down)".to_owned();
    }
    if class.is_collection || class.is_data {
        return String::new();
    }
    let edge = graph
        .edge_range(step.node)
        .find(|&edge| graph.edges[edge] == below);
    match (
        edge.and_then(|edge| graph.field_name(step.node, edge)),
        holders.twin_field(step),
    ) {
        (Some(field), _) => format!(".{field}"),
        (None, Some((place, count))) if class.is_own => format!(" (field {place} of {count})"),
        _ => String::new(),
    }
}
