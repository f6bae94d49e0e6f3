//! The file holds roots as a tree of empty nodes with bracketed names.

use crate::heap::{Graph, RootKind};

const TOP: &str = "[.NET Roots]";
const OTHER_ROOTS: &str = "[other roots]";
const STATIC_PREFIX: &str = "[static var ";

/// Each kind's folder, and whether that lies under `[other roots]`.
const KINDS: [(RootKind, &str, bool); 9] = [
    (RootKind::Static, "[static vars]", false),
    (RootKind::ThreadStatic, "[thread static vars]", false),
    (RootKind::Stack, "[local vars]", false),
    (RootKind::StrongHandle, "[strong Handles]", true),
    (RootKind::PinnedHandle, "[pinning Handles]", true),
    (RootKind::Interop, "[COM/WinRT Objects]", true),
    (RootKind::FinalizerQueue, "[finalizer Handles]", true),
    (RootKind::DependentHandle, "[Dependent Handles]", true),
    (RootKind::Other, "[other Handles]", true),
];

pub(super) struct Folder {
    pub name: String,
    /// Nodes of the file, where the folders follow the objects.
    pub children: Vec<u32>,
}

/// The first folder is the top one.
pub(super) fn of_graph(graph: &Graph) -> Vec<Folder> {
    let mut folders = Vec::new();
    let add = |folders: &mut Vec<Folder>, parent: Option<usize>, name: String| {
        let (index, children) = (folders.len(), Vec::new());
        if let Some(parent) = parent {
            let node = graph.node_count() + index as u32;
            folders[parent].children.push(node);
        }
        folders.push(Folder { name, children });
        index
    };
    let top = add(&mut folders, None, TOP.to_owned());
    let other = add(&mut folders, Some(top), OTHER_ROOTS.to_owned());
    for (kind, name, is_other) in KINDS {
        let mut roots = graph
            .roots
            .iter()
            .filter(|root| root.kind == kind)
            .peekable();
        if roots.peek().is_none() {
            continue;
        }
        let parent = if is_other { other } else { top };
        let group = add(&mut folders, Some(parent), name.to_owned());
        for root in roots {
            let folder = match &root.name {
                Some(name) => add(&mut folders, Some(group), format!("{STATIC_PREFIX}{name}]")),
                None => group,
            };
            folders[folder].children.push(root.node);
        }
    }
    folders
}

pub(super) fn is_folder_name(name: &str) -> bool {
    name.starts_with('[') && name.ends_with(']')
}

/// What a folder says about the roots in it. Where it says nothing, its parent's kind holds.
pub(super) fn kind_of(name: &str, parent: RootKind) -> RootKind {
    if let Some(&(kind, ..)) = KINDS.iter().find(|(_, known, _)| *known == name) {
        return kind;
    }
    // PerfView's own dumper has more names.
    let name = name.to_ascii_lowercase();
    let hints = [
        ("[threadstatic", RootKind::ThreadStatic),
        ("[strong", RootKind::StrongHandle),
        ("[pinned", RootKind::PinnedHandle),
        ("[asyncpinned", RootKind::PinnedHandle),
        ("[finalizer", RootKind::FinalizerQueue),
        ("[dependent", RootKind::DependentHandle),
        ("[refcount", RootKind::Interop),
    ];
    let hinted = hints.iter().find(|(start, _)| name.starts_with(start));
    hinted.map_or(parent, |&(_, kind)| kind)
}

/// The field that a static's folder names. Before it, dotnet-gcdump puts the value's type, which
/// readers would take for the declaring class.
pub(super) fn static_field(name: &str, is_ours: bool) -> Option<&str> {
    let label = name.strip_prefix(STATIC_PREFIX)?.strip_suffix(']')?;
    if is_ours {
        return Some(label);
    }
    label.rsplit('.').next()
}
