//! Files from other tools, against what Microsoft's reader sees in them; and files that are bad.

use std::{collections::BTreeMap, fs, path::Path};

use serde_json::Value;

use crate::support::{counts, rows, run, warning_kinds};

/// Count and bytes by name and module, without folders and with size buckets merged.
fn figures(report: &Value) -> BTreeMap<(&str, &str), (u64, u64)> {
    let mut figures = BTreeMap::<_, (u64, u64)>::new();
    for row in rows(report, "types") {
        let name = row["name"]
            .as_str()
            .unwrap()
            .split(" (Bytes > ")
            .next()
            .unwrap();
        let is_folder = name.starts_with('[') && name.ends_with(']') || name == "UNDEFINED";
        if !(is_folder && row["bytes"] == 0) {
            let sum = figures
                .entry((name, row["module"].as_str().unwrap_or("")))
                .or_default();
            sum.0 += row["count"].as_u64().unwrap();
            sum.1 += row["bytes"].as_u64().unwrap();
        }
    }
    figures
}

#[track_caller]
fn assert_official_figures(file: &Path, answer: &Path) {
    let official = fs::read_to_string(answer.with_extension("report.json")).unwrap();
    let official: Value = serde_json::from_str(&official).unwrap();
    let ours = run("gcdump report --json {}", &[&file]).json();
    assert_eq!(ours["bytes"], official["totalSize"], "{file:?}");
    let expected = figures(&official);
    assert_eq!(figures(&ours), expected, "{file:?}");
    assert_eq!(
        ours["objects"],
        expected.values().map(|sum| sum.0).sum::<u64>()
    );
    assert!(!warning_kinds(&ours).contains(&"truncated"));
}

fn assert_official_after_converting(file: &Path) {
    let folder = tempfile::tempdir().unwrap();
    let converted = folder.path().join("converted.gcdump");
    assert_official_figures(file, file);
    run("gcdump convert {} -o {}", &[&file, &converted]).text();
    assert_official_figures(&converted, file);
}

#[test]
fn peers_files_and_our_conversions_give_the_official_figures() {
    for runtime in [6, 8, 10] {
        for format in ["nettrace", "gcdump"] {
            assert_official_after_converting(&harness::recorded(&format!(
                "heap-net{runtime}.{format}"
            )));
        }
    }
}

#[test]
fn heaps_of_mono_and_javascript_give_the_official_figures_needs_shared_data() {
    let data = harness::needs::SHARED_DATA.require();
    assert_official_after_converting(&data.join("public/heapview/sample-monovm.gcdump"));
    assert_official_after_converting(&data.join("public/perfview/test1.gcdump"));
}

#[test]
fn damaged_streams_fail_or_give_one_whole_graph() {
    let report = |name: &str| {
        let file = harness::recorded(&format!("{name}-net10.nettrace"));
        run("gcdump report --json {}", &[&file])
    };
    report("bad-overflow").fails("eventsLost", &["dropped 22 events"]);
    report("cpu").fails("noHeap", &["no heap walk"]);
    assert_eq!(
        counts(&report("bad-two-walks").json(), "Fx.ListNode"),
        [3000]
    );
    let unnamed = report("bad-no-type-names");
    assert!(
        unnamed.stderr.contains("109 of 178 types have no name"),
        "{unnamed:?}"
    );
    assert_eq!(warning_kinds(&unnamed.json()), ["unnamedTypes"]);
}

fn stored() -> std::path::PathBuf {
    harness::root().join("tests/stored/graph-v1.gcdump")
}

#[test]
fn each_kind_of_bad_file_has_its_own_message() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("bad.gcdump");
    let report = |path: &Path| run("gcdump report --json {}", &[&path]);
    report(&file).fails("io", &["bad.gcdump", "Check the path"]);
    report(folder.path()).fails("io", &["not a folder"]);
    for (content, words) in [
        (&b""[..], "is empty"),
        (&fs::read(stored()).unwrap()[..500], "cut short"),
        (b"Nettrace\x14\0\0\0!Fast", "cut short"),
        (b"<html></html>", "not a .gcdump"),
    ] {
        fs::write(&file, content).unwrap();
        report(&file).fails("invalidFile", &["bad.gcdump", words]);
    }
}

#[test]
fn the_text_report_lists_the_largest_types_as_csharp_writes_them() {
    let text = run("gcdump report {} --top 2 -t HeapStat", &[&stored()]).text();
    let lines: Vec<&str> = text.lines().collect();
    assert_eq!(
        lines[0],
        "3,221,245,624 bytes in 7 objects, with 4 references"
    );
    assert!(
        lines[3].starts_with("3,221,245,512")
            && lines[3].ends_with("3  3,221,245,512  byte[]  [Shop]")
    );
    assert_eq!(lines[5], "... and 3 more types. --top N lists more.");
}

#[test]
fn converting_never_writes_over_its_input() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("heap.gcdump");
    fs::copy(stored(), &file).unwrap();
    run("gcdump convert --json {}", &[&file]).fails("invalidArgument", &["-o"]);
}
