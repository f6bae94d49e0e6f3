//! Browsing a graph: what retains what, and the types in another order.

use std::path::Path;

use harness::Fixture;
use serde_json::{Value, json};

use crate::{
    dumps::analysis::{Dumped, known_heap, named, run},
    support::{command, on_terminal, rows},
};

fn lines(file: &Path, flags: &str) -> Vec<String> {
    let report = run(&format!("retained {{}} --json{flags}"), &[&file]).json();
    let line = |it: &Value| {
        format!(
            "{} {} {} {}",
            it["depth"],
            it["name"].as_str().unwrap(),
            it["count"],
            it["retainedBytes"]
        )
    };
    rows(&report, "tree").iter().map(line).collect()
}

#[test]
fn the_tree_of_a_known_graph_has_its_sizes_and_says_what_it_leaves_out() {
    let file = harness::root().join("tests/stored/graph-v1-fields.gcdump");
    let below_cache = ["0 Shop.Größe日本🦀 1 112", "1 Twin 2 88", "2 <>c 1 24"];
    assert_eq!(lines(&file, " --address 0x1000"), below_cache);
    assert_eq!(lines(&file, " --type Twin --depth 1"), ["0 Twin 2 88"]);
    assert_eq!(
        lines(&file, " --top 1"),
        [
            "0 thread static t_buffer null 3221225472",
            "1 byte[] 1 3221225472",
            "0 ... 3 more null 20152"
        ]
    );
    let text = run("retained {} --address 1000", &[&file]).text();
    assert!(
        text.contains("88 B    2 x Twin\n") && text.contains("   24      1  <>c\n"),
        "{text}"
    );
    run("retained {} --json --type Twim", &[&file]).fails("invalidArgument", &["Twin"]);
}

#[test]
fn what_a_type_retains_by_type_adds_up_to_its_retained_size_in_a_dump_and_a_walk() {
    let fixture = known_heap().start();
    let dump = Dumped::of(&fixture, "Heap");
    let walk = dump.folder.path().join("walk.gcdump");
    run(
        "gcdump collect -p {} -o {}",
        &[&fixture.pid().to_string(), &walk],
    )
    .text();
    for file in [&dump.file, &walk] {
        let whole = run("gcdump report {} --json", &[file]).json();
        let account = named(&whole, "types", "Fixture.Dumped.Account");
        let below = run(
            "retained {} --json --top 999 --type Fixture.Dumped.Account",
            &[file],
        )
        .json();
        let sum: u64 = rows(&below, "types")
            .iter()
            .map(|it| it["bytes"].as_u64().unwrap())
            .sum();
        assert_eq!(
            [&below["retainedBytes"], &json!(sum)],
            [&account["retainedBytes"]; 2]
        );
        assert!(account["bytes"].as_u64() < Some(sum));
        assert_eq!(
            named(&below, "types", "Fixture.Dumped.Account")["count"],
            account["count"]
        );
        assert_eq!(
            run("retained {} --json", &[file]).json()["retainedBytes"],
            whole["bytes"]
        );
    }
}

#[test]
fn a_report_is_sorted_filtered_and_cut_only_on_a_terminal() {
    let (fixture, folder) = (
        Fixture::builder("heap").start(),
        tempfile::tempdir().unwrap(),
    );
    let file = folder.path().join("heap.gcdump");
    run(
        "gcdump collect -p {} -o {}",
        &[&fixture.pid().to_string(), &file],
    )
    .text();
    let report = |flags: &str| run(&format!("gcdump report {{}} --json {flags}"), &[&file]).json();
    for (order, figure) in [
        ("Retained", "retainedBytes"),
        ("count", "count"),
        ("bytes", "bytes"),
    ] {
        let sorted = report(&format!("--sort {order}"));
        assert!(
            rows(&sorted, "types")
                .iter()
                .rev()
                .is_sorted_by_key(|it| it[figure].as_u64())
        );
    }
    let filtered = report("--filter fixture.cacheentry --sort count");
    assert_eq!(filtered["types"][0]["name"], "Fixture.CacheEntry");
    assert!(
        rows(&filtered, "types")
            .iter()
            .all(|it| it["name"].to_string().contains("CacheEntry"))
    );

    let hidden = rows(&report("--sort bytes"), "types").len() - 50;
    let more = format!("... and {hidden} more types. --top N lists more.");
    assert!(on_terminal(&mut command("gcdump report {}", &[&file])).contains(&more));
    assert!(
        !run("gcdump report {}", &[&file])
            .text()
            .contains("more types")
    );
}
