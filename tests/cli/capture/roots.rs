//! Roots that are hard to list: of threads that throw, and on a runtime that we have not tested.

use std::{fs, os::unix::fs::FileExt, path::Path};

use harness::Fixture;
use serde_json::Value;

use crate::{
    capture::referee,
    connecting::doctor::doctor,
    dumps::analysis::{Dumped, run},
    support::runtime_copy::RuntimeCopy,
    support::{Ran, counts, rows, warning_kinds},
};

/// For the scenario `roots`, with as many handles as it makes unasked.
#[track_caller]
pub fn assert_all_held(report: &Value, case: &str) {
    let few = "Static GenericStatic StructStatic ThreadStatic GenericThreadStatic \
        Stack InteriorPointer CatchBlock FinallyBlock LargeArray PinnedArray";
    let either = ["CollectibleStatic", "FinalizerQueue"];
    let either = either.map(|root| counts(report, &format!("Fixture.Rooted.By{root}")));
    assert_eq!(either.concat(), [100], "{case}");
    let many = "StrongHandle PinnedHandle WeakTable ComWrapper";
    for (roots, count) in [(few, 100), (many, 8000)] {
        for name in roots
            .split(' ')
            .map(|root| format!("Fixture.Rooted.By{root}"))
        {
            assert_eq!(counts(report, &name), [count], "{name}; {case}");
        }
    }
}

fn report(file: &Path) -> Value {
    run("gcdump report --json {}", &[&file]).json()
}

#[test]
fn a_thread_in_an_exception_filter_keeps_its_objects() {
    for runtime in [8, 10] {
        let fixture = Fixture::builder("roots").runtime(runtime).arg("--filter");
        let referee = referee::start(fixture.command(), 2);
        for census in [referee.snapshot(), referee.dump()] {
            assert_all_held(&census.report, "");
            assert_eq!(counts(&census.report, "Fixture.Rooted.ByFilter"), [100]);
            let expected = (runtime == 10).then_some("scannedStacks");
            assert_eq!(warning_kinds(&census.report), expected.as_slice());
        }
    }
}

#[test]
fn the_dump_of_an_unhandled_exception_has_a_graph_and_stacks() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("core");
    let fixture = Fixture::builder("roots").arg("--crash");
    let fixture = fixture
        .env("DOTNET_DbgEnableMiniDump", "1")
        .env("DOTNET_DbgMiniDumpName", &file);
    let ended = fixture
        .command()
        .current_dir(folder.path())
        .output()
        .unwrap();
    assert!(String::from_utf8_lossy(&ended.stderr).contains("Nothing catches this."));
    let report = report(&file);
    assert_all_held(&report, "");
    assert_eq!(counts(&report, "Fixture.Rooted.ByFilter"), [100]);
    assert_eq!(warning_kinds(&report), ["scannedStacks"]);
    assert!(
        Dumped { file, folder }
            .text("clrstack -all")
            .contains("Roots.Throw(")
    );
}

#[test]
fn gchandles_lists_the_tables_of_all_processors() {
    let referee = referee::start(Fixture::builder("roots").server_gc(true).command(), 64);
    let totals = Dumped::of(&referee.fixture, "Heap").json("gchandles -stat");
    for root in ["StrongHandle", "PinnedHandle"] {
        assert_eq!(counts(&totals, &format!("Fixture.Rooted.By{root}")), [8000]);
    }
    assert_eq!(totals["counts"]["RefCounted"], 8000);
}

#[test]
fn an_untested_runtime_is_read_with_a_warning_where_its_layouts_hold() {
    for runtime in [8, 10] {
        let copy = RuntimeCopy::new(runtime).renamed(11);
        let fixture = Fixture::builder("roots").args(["--each-handle", "400"]);
        let referee = referee::start(copy.command(fixture), 2);
        for census in [referee.snapshot(), referee.dump()] {
            assert_eq!(counts(&census.report, "Fixture.Rooted.ByComWrapper"), [400]);
            assert_eq!(warning_kinds(&census.report), ["untestedRuntime"]);
            let message = census.report["warnings"][0]["message"].as_str().unwrap();
            assert!(
                message.contains("11.0.0") && message.contains("hold"),
                "{message}"
            );
        }
        doctor(referee.fixture.pid()).notes("snapshot", &["not been tested on .NET 11"]);
    }
}

/// Gives the bytes at `address` another value, in a core file.
fn overwrite(core: &Path, address: u64, bytes: &[u8]) {
    let file = fs::File::options()
        .read(true)
        .write(true)
        .open(core)
        .unwrap();
    let word = |at: u64| {
        let mut word = [0; 8];
        file.read_exact_at(&mut word, at).unwrap();
        u64::from_le_bytes(word)
    };
    // Each program header has its offset, its address and its size in the file.
    let mut headers = (0..word(56) & 0xFFFF).map(|index| word(32) + 56 * index);
    let holds = |&at: &u64| address.wrapping_sub(word(at + 16)) < word(at + 32);
    let header = headers.find(holds).unwrap();
    file.write_all_at(bytes, word(header + 8) + address - word(header + 16))
        .unwrap();
}

#[test]
fn handle_tables_of_another_layout_are_refused_and_never_read_short() {
    let copy = RuntimeCopy::new(10);
    let attempt = |copy: &RuntimeCopy| -> Ran {
        let fixture = Fixture::start(&mut copy.command(Fixture::builder("heap")));
        let (dump, root) = (Dumped::of(&fixture, "Heap"), copy.root.path());
        let handles = run(
            "dump analyze {} --json -c gchandles --runtime-dir {}",
            &[&dump.file, &root],
        )
        .json();
        let handle = rows(&handles, "handles")[0]["handle"].as_str().unwrap();
        let segment = u64::from_str_radix(handle.trim_start_matches("0x"), 16).unwrap() & !0xFFFF;
        // The segment's link to its table, which the DAC does not read.
        overwrite(&dump.file, segment + 2006, &[0; 8]);
        run(
            "gcdump report --json {} --runtime-dir {}",
            &[&dump.file, &root],
        )
    };
    attempt(&copy).fails("invalidFile", &["GC handles", "damaged"]);
    attempt(&copy.renamed(11)).fails("unsupported", &["11.0.0", "GC handles"]);
}
