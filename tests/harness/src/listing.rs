//! The listings in `api/`: a line for each public name. A release may add lines, and never lose one.

use std::collections::BTreeSet;
use std::{env, fs};

use crate::root;

/// Whether tests should add what is new to `api/`, where they would else fail.
pub fn is_recording() -> bool {
    env::var_os("MEMORY_INTROSPECT_RECORD").is_some()
}

/// Fails unless `lines` are those of `api/NAME.txt`.
#[track_caller]
pub fn assert_listed(name: &str, lines: impl IntoIterator<Item = String>) {
    let path = root().join(format!("api/{name}.txt"));
    let listed = fs::read_to_string(&path).unwrap_or_default();
    let listed: BTreeSet<String> = listed.lines().map(str::to_owned).collect();
    let found: BTreeSet<String> = lines.into_iter().collect();
    let lost: Vec<_> = listed.difference(&found).collect();
    assert!(
        lost.is_empty(),
        "programs may rely on these lines of {path:?}: {lost:#?}"
    );
    if is_recording() {
        let text: String = found.iter().flat_map(|line| [line, "\n"]).collect();
        return fs::write(path, text).expect("write the listing");
    }
    let added: Vec<_> = found.difference(&listed).collect();
    assert!(
        added.is_empty(),
        "if these are to stay for good, run again with MEMORY_INTROSPECT_RECORD=1: {added:#?}"
    );
}
