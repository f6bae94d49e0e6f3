//! The licences of the crates that a package's native files link, from those crates' own files.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::{cargo, names_in, run};

const PREFACE: &str = "The native files of this package contain the Rust crates below, on one platform or on all.

They also contain Rust's standard library (MIT OR Apache-2.0, copyright the Rust Project's contributors). Files that
were linked with Zig contain parts of its compiler_rt (MIT) and, on Windows, of LLVM's libunwind (Apache-2.0 WITH
LLVM-exception) and of the mingw-w64 runtime (ZPL-2.1 and public domain).
";

/// For the Cargo package `linker`. Crates whose texts are equal share one copy.
pub fn notices(linker: &str) -> String {
    let tree = "tree --locked --edges normal,no-proc-macro --target all --prefix none --no-dedupe --package";
    let tree = run(cargo().args(tree.split(' ')).arg(linker));
    let linked = BTreeSet::from_iter(tree.lines());
    let metadata = run(cargo().args(["metadata", "--locked", "--format-version", "1"]));
    let metadata: Value = serde_json::from_str(&metadata).expect("Cargo's metadata");
    let (mut notices, mut by_text) = (format!("{PREFACE}\n"), BTreeMap::<_, Vec<_>>::new());
    for package in metadata["packages"].as_array().expect("packages") {
        let field = |name| package[name].as_str().unwrap_or_default();
        let title = format!("{} v{}", field("name"), field("version"));
        // The lines of our own crates end in their paths.
        if !linked.contains(&*title) {
            continue;
        }
        notices += &format!("{title}: {}, {}\n", field("license"), field("repository"));
        let folder = Path::new(field("manifest_path"))
            .parent()
            .expect("a folder");
        for name in names_in(folder).iter().filter(|it| is_notice(it)) {
            if let Ok(text) = fs::read_to_string(folder.join(name)) {
                by_text
                    .entry(text.trim().to_owned())
                    .or_default()
                    .push(title.clone());
            }
        }
    }
    for (text, titles) in by_text {
        notices += &format!("\n======== {} ========\n\n{text}\n", titles.join(", "));
    }
    notices
}

fn is_notice(file: &str) -> bool {
    let starts = ["LICEN", "COPY", "NOTICE", "UNLICENSE", "0BSD"];
    starts.iter().any(|it| file.to_uppercase().starts_with(it))
}
