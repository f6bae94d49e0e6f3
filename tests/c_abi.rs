//! The header, the exports, and a C program that uses both.

use std::path::{Path, PathBuf};
use std::{collections::BTreeSet, fs, process::Command};

use harness::{Fixture, native_library, root, run};
use serde_json::Value;

const HEADER: &str = include_str!(concat!(env!("OUT_DIR"), "/memory_introspect.h"));

#[test]
fn the_committed_header_is_cbindgens() {
    let committed = fs::read_to_string(root().join("include/memory_introspect.h")).unwrap();
    let fresh = concat!(env!("OUT_DIR"), "/memory_introspect.h");
    assert!(committed == HEADER, "copy {fresh} into include/");
}

#[test]
fn the_library_exports_the_headers_functions_and_nothing_else() {
    let declarations = HEADER.lines().filter(|line| !line.starts_with("//"));
    let declared = declarations.filter_map(|line| line.split_once('(')?.0.rsplit(' ').next());
    let symbols = run(Command::new("nm")
        .args(["-D", "--defined-only"])
        .arg(native_library()));
    let exported = symbols.lines().filter_map(|line| line.rsplit(' ').next());
    // The runtime calls this one, when the library attaches as a profiler.
    let declared = declared.chain(["DllGetClassObject"]);
    assert_eq!(exported.collect::<BTreeSet<_>>(), declared.collect());
}

/// Compiles the C client into `folder`.
fn client_in(folder: &Path) -> PathBuf {
    let client = folder.join("client");
    run(Command::new("cc")
        .current_dir(root())
        .args(["-std=c99", "-Wall", "-Wextra", "-Werror", "-Iinclude"])
        .arg("tests/c/client.c")
        .arg(native_library())
        .arg("-o")
        .arg(&client));
    client
}

#[test]
fn a_c_program_captures_reads_and_saves_a_heap_and_samples() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("heap.gcdump");
    let fixture = Fixture::builder("heap").start();
    let printed = run(Command::new(client_in(folder.path()))
        .arg(fixture.pid().to_string())
        .arg(&file));
    let lines: Vec<Value> = printed.lines().map(|line| line.parse().unwrap()).collect();
    assert_eq!(lines[0]["result"]["bytes"], lines[1]);
    let types = lines[2]["result"]["types"].as_array().unwrap();
    let entries = types.iter().find(|row| row["name"] == "Fixture.CacheEntry");
    assert_eq!(entries.unwrap()["count"], 1000);
    assert!(file.metadata().unwrap().len() > 100_000);
    let methods = lines[3]["result"]["methods"].as_array().unwrap();
    assert!(methods.iter().any(|row| row["module"] == "Fixture"));
}

#[test]
fn the_c_program_runs_clean_under_valgrind_needs_valgrind() {
    let valgrind = harness::needs::VALGRIND.require();
    let folder = tempfile::tempdir().unwrap();
    let fixture = Fixture::builder("heap").start();
    let printed = run(Command::new(valgrind)
        .args(["--error-exitcode=9", "--leak-check=full", "--log-fd=1"])
        .arg(client_in(folder.path()))
        .arg(fixture.pid().to_string())
        .arg(folder.path().join("heap.gcdump")));
    assert!(printed.contains("ERROR SUMMARY: 0 errors"), "{printed}");
}
