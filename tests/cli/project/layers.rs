//! Data flows one way through the library: see docs/architecture.md.

use std::{fs, path::Path};

/// Each may use those before it. The files at the top of `src` come first, and may use each other.
/// A folder's `tests.rs` may drive it from above.
const FOLDERS: [&str; 15] = [
    "os", "ipc", "nettrace", "events", "heap", "profile", "image", "dac", "clr", "capture",
    "analysis", "report", "sos", "request", "ffi",
];

/// The first names of the paths that follow each `root`, also inside braces.
fn names_after(root: &str, source: &str) -> Vec<String> {
    let mut names = Vec::new();
    for rest in source.split(root).skip(1) {
        let (mut depth, mut is_first) = (0, true);
        for token in rest.split_inclusive(|it: char| !it.is_alphanumeric() && it != '_') {
            let name = token.trim_end_matches(|it: char| !it.is_alphanumeric() && it != '_');
            if is_first && !name.is_empty() {
                names.push(name.to_owned());
                is_first = false;
            }
            depth += i32::from(token.ends_with('{')) - i32::from(token.ends_with('}'));
            is_first |= depth == 1 && token.ends_with(',');
            if depth == 0 || !rest.starts_with('{') {
                break;
            }
        }
    }
    names
}

fn check(path: &Path, depth: usize, rank: Option<usize>, faults: &mut Vec<String>) {
    if path.is_dir() {
        for entry in path.read_dir().unwrap() {
            check(&entry.unwrap().path(), depth + 1, rank, faults);
        }
    } else if path.extension().is_some_and(|it| it == "rs") && !path.ends_with("tests.rs") {
        let source = fs::read_to_string(path).unwrap();
        let modules = depth - usize::from(path.ends_with("mod.rs"));
        let roots = [
            "crate::".to_owned(),
            format!(" {}", "super::".repeat(modules)),
        ];
        for name in roots.iter().flat_map(|root| names_after(root, &source)) {
            let used = FOLDERS.iter().position(|&folder| folder == name);
            // `Job` is the face of `request`.
            let used = used.or((name == "Job" && rank.is_some()).then_some(FOLDERS.len() - 2));
            if used > rank {
                faults.push(format!("{} uses {name}", path.display()));
            }
        }
    }
}

#[test]
fn each_folder_uses_only_those_before_it() {
    let mut faults = Vec::new();
    for entry in harness::root().join("src").read_dir().unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_name().unwrap().to_str().unwrap();
        // These stand above all of the library.
        if !["lib.rs", "bin"].contains(&name) {
            let rank = FOLDERS.iter().position(|&folder| folder == name);
            assert!(rank.is_some() || path.is_file(), "give {name} a place");
            check(&path, 1, rank, &mut faults);
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn uses_are_found_in_lists_and_in_expressions() {
    let source = "use crate::{\n    a::{x, y},\n    b::z,\n};\nlet _ = crate::c::f(d, e);";
    assert_eq!(names_after("crate::", source), ["a", "b", "c"]);
}
