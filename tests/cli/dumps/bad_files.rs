//! Dumps that cannot be read, each with its own message.

use std::{fs, os::unix::fs::symlink, path::Path, process::Command};

use harness::Fixture;

use crate::{
    dumps::analysis::{Dumped, known_heap, run},
    support::{Ran, command, warning_kinds},
};

fn analyze(file: &Path) -> Ran {
    run("dump analyze {} --json -c {}", &[&file, &"dumpheap -stat"])
}

#[test]
fn other_systems_dumps_and_other_files_are_named() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let elf = |kind: u8, machine: u8| {
        let mut header = [b"\x7fELF\x02\x01\x01", &[0; 57][..]].concat();
        (header[16], header[18], header[20]) = (kind, machine, 1);
        header
    };
    for (bytes, kind, words) in [
        (b"MDMP\x93\xa7".to_vec(), "unsupported", "from Windows"),
        (
            b"\xcf\xfa\xed\xfe\x0c".to_vec(),
            "unsupported",
            "from macOS",
        ),
        (elf(4, 183), "unsupported", "Arm64"),
        (elf(4, 62), "unsupported", "no .NET runtime"),
        (elf(2, 62), "invalidFile", "not a dump"),
        (Vec::new(), "invalidFile", "is empty"),
    ] {
        fs::write(file.path(), bytes).unwrap();
        analyze(file.path()).fails(kind, &[words]);
    }
}

#[test]
fn small_dumps_have_threads_but_no_heap() {
    let fixture = known_heap().start();
    for dump_type in ["Mini", "Triage"] {
        let dump = Dumped::of(&fixture, dump_type);
        analyze(&dump.file).fails("noHeap", &["--type Heap"]);
        run("leaks {} --json", &[&dump.file]).fails("noHeap", &[]);
        assert!(dump.text("clrthreads").contains("(Finalizer)"));
    }
}

#[test]
fn only_a_matching_runtime_is_loaded_and_its_crash_is_an_error() {
    let dump = Dumped::of(&known_heap().start(), "Heap");
    let modules = dump.json("clrmodules");
    let runtime = Path::new(modules["modules"][0]["path"].as_str().unwrap())
        .parent()
        .unwrap();
    let with = |folder: &Path| {
        run(
            "dump analyze {} --json -c clrthreads --runtime-dir {}",
            &[&dump.file, &folder],
        )
    };
    // The dump names the folder of its runtime, which is there, but that is no reason to load it.
    let mut bare = command("dump analyze {} --json -c clrthreads", &[&dump.file]);
    let uninstalled = Ran::of(bare.env_clear().env("HOME", dump.folder.path()));
    if !["/usr/share/dotnet", "/usr/lib/dotnet"]
        .iter()
        .any(|usual| Path::new(usual).exists())
    {
        uninstalled.fails("unsupported", &[".NET 10.", "--runtime-dir"]);
    }
    with(dump.folder.path()).fails("unsupported", &["that very build"]);
    with(runtime).json();

    let (copy, source) = (dump.folder.path(), dump.folder.path().join("crash.c"));
    symlink(runtime.join("libcoreclr.so"), copy.join("libcoreclr.so")).unwrap();
    fs::write(
        &source,
        "int DllMain(void) { __builtin_trap(); } int CLRDataCreateInstance;",
    )
    .unwrap();
    harness::run(
        Command::new("cc")
            .args(["-shared", "-fPIC", "-o"])
            .arg(copy.join("libmscordaccore.so"))
            .arg(source),
    );
    with(copy).fails("invalidFile", &["crashed"]);

    let whole = fs::File::options().write(true).open(&dump.file).unwrap();
    whole.set_len(whole.metadata().unwrap().len() / 2).unwrap();
    analyze(&dump.file).fails("invalidFile", &["cut short"]);
}

#[test]
fn a_dump_of_a_collecting_process_is_walkable_or_flagged() {
    let fixture = Fixture::builder("heap")
        .args(["--collect", "--list", "300000"])
        .start();
    let (file, mut flagged) = (tempfile::NamedTempFile::new().unwrap(), false);
    // Objects move in only a part of each collection, which about one dump in five meets.
    for _ in 0..100 {
        let collected = run(
            "dump collect --json --type Heap -p {} -o {}",
            &[&fixture.pid().to_string(), &file.path()],
        )
        .json();
        let report = analyze(file.path()).json();
        flagged = collected["insideGc"] == true;
        assert_eq!(warning_kinds(&collected).contains(&"insideGc"), flagged);
        assert_eq!(warning_kinds(&report).contains(&"insideGc"), flagged);
        if flagged {
            break;
        }
        assert_eq!(
            crate::support::counts(&report, "Fixture.ListNode"),
            [300_000]
        );
    }
    assert!(flagged, "100 dumps missed a collector that never rests");
}
