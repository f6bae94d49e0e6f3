//! What each command of `dump analyze` prints.

use std::{fs, io::Write, process::Stdio};

use crate::{
    dumps::analysis::{Dumped, known_heap, named, run},
    support::{command, counts, rows},
};

fn dump(runtime: u32) -> Dumped {
    let mut fixture = known_heap().runtime(runtime).start();
    fixture.ask("garbage");
    Dumped::of(&fixture, "Heap")
}

#[track_caller]
fn assert_shows(text: &str, parts: &[&str]) {
    let squeezed = text.split_whitespace().collect::<Vec<_>>().join(" ");
    for part in parts {
        assert!(squeezed.contains(part), "no {part:?} in {text}");
    }
}

#[test]
fn the_heap_commands_filter_and_total() {
    let dump = dump(10);
    let [table, session] = dump.find("CartSession");
    let row = format!("{table} 500 12,000 Fixture.Dumped.CartSession");
    assert_shows(
        &dump.text("dumpheap -stat"),
        &["MT Count TotalSize Class Name", &row],
    );
    assert_shows(
        &dump.text(&format!("!DumpHeap -mt 0x{table}")),
        &[&format!("{session} {table} 24"), "Total 500 objects"],
    );
    assert_eq!(
        dump.text(&format!("dumpheap -short -live -mt {table}"))
            .lines()
            .count(),
        500
    );
    assert_eq!(
        counts(
            &dump.json("dumpheap -stat -min 4345 -max 4345"),
            "System.Byte[]"
        ),
        [1]
    );
    assert_eq!(
        counts(&dump.json("dumpheap -stat -live"), "Fixture.Dumped.Garbage"),
        [0; 0]
    );

    let (allocated, objects) = (
        dump.json("eeheap -gc")["allocatedBytes"].as_u64(),
        dump.json("dumpheap -stat")["bytes"].as_u64(),
    );
    assert!((objects..objects.map(|bytes| 2 * bytes)).contains(&allocated));
    assert_shows(
        &dump.text("eeheap -gc"),
        &[
            "generation 2:",
            "Pinned object heap:",
            "GC Allocated Heap Size:",
        ],
    );
    assert_shows(
        &dump.text("gchandles -type pinned"),
        &["4345 System.Byte[]", "Pinned Handles:"],
    );
    assert_shows(
        &dump.text("fq"),
        &["Ready for finalization 2", "25 600 Fixture.Dumped.Waiting"],
    );
    assert_eq!(dump.json(&format!("objsize {session}"))["bytes"], 24 + 422);
    let chain = [
        "static Fixture.Dumped.PriceFeed.Changed:",
        "System.EventHandler ._target",
        "Found 1 unique roots",
    ];
    assert_shows(&dump.text(&format!("gcroot {session}")), &chain);
    assert_shows(
        &dump.text(&format!("gcroot {}", dump.find("Garbage")[1])),
        &["Found 0 unique roots. It is garbage"],
    );
    assert_shows(
        &run("dstrings {} --gen", &[&dump.file]).text(),
        &["DupSize% HeapSize HeapSize%", "generation 2"],
    );
}

#[test]
fn objects_show_their_values_and_what_is_no_object_says_why() {
    let dump = dump(10);
    let [_, account] = dump.find("Account");
    let text = dump.text(&format!("do {account}"));
    assert_shows(
        &text,
        &[
            "Name: Fixture.Dumped.Account",
            "instance 2.5 <Balance>",
            r#"= "Größe\u{1b}[2J""#,
        ],
    );
    assert!(!text.contains('\x1b'));
    let object = dump.json(&format!("do {account}"));
    let [scores, owner] =
        ["Scores", "Owner"].map(|name| named(&object, "fields", name)["value"].as_str().unwrap());
    assert_shows(
        &dump.text(&format!("dumparray {scores}")),
        &["Number of elements 3 [0] 3 [1] 1 [2] 4"],
    );
    assert_eq!(
        dump.json(&format!("da -start 2 -length 9 {scores}"))["elements"][0]["value"],
        4
    );
    assert_eq!(dump.json(&format!("do {owner}"))["string"], "Größe\x1b[2J");

    let inside = u64::from_str_radix(&account, 16).unwrap() + 8;
    for (line, words) in [
        (
            format!("dumpobj {inside:x}"),
            "inside the Fixture.Dumped.Account",
        ),
        ("gcroot 1234".into(), "outside the GC heap"),
        ("dumpobj nonsense".into(), "not a hexadecimal number"),
        (format!("dumparray {account}"), "not an array"),
        (format!("dumpmt {account}"), "not a MethodTable"),
        (format!("dumpil {account}"), "not a MethodDesc"),
        ("dumpheap -colour".into(), "Usage: dumpheap"),
        ("explode".into(), "`help` lists"),
    ] {
        dump.attempt(&line).fails("invalidArgument", &[words]);
    }
}

#[test]
fn types_methods_threads_and_modules_are_shown() {
    for runtime in [6, 10] {
        let dump = dump(runtime);
        let [table, _] = dump.find("CartSession");
        assert_shows(
            &dump.text(&format!("dumpmt {table}")),
            &["Name: Fixture.Dumped.CartSession", "BaseSize: 0x18"],
        );
        let described = dump.json(&format!("dumpmt -md {table}"));
        let class = described["class"].as_str().unwrap();
        assert_shows(
            &dump.text(&format!("dumpclass {class}")),
            &["8 string 0 instance <Currency>k__BackingField"],
        );
        let method = named(&described, "methods", "OnChanged")["methodDesc"]
            .as_str()
            .unwrap();
        let il = "IL_0000: ldarg.0 IL_0001: call Fixture.Dumped.CartSession::get_Currency IL_0006: call System.Console::WriteLine IL_000b: ret";
        assert_shows(&dump.text(&format!("dumpil {method}")), &[il]);

        assert_shows(&dump.text("clrthreads"), &["DBG ID OSID", "(Finalizer)"]);
        assert_shows(
            &dump.text("clrstack"),
            &["Fixture.Dumped.DumpHeapScenario.Run("],
        );
        let threads = dump.json("clrthreads");
        let finalizer = rows(&threads, "threads")
            .iter()
            .find(|row| row["finalizer"] == true)
            .unwrap();
        let choose = format!("setthread {}", finalizer["index"]);
        assert_shows(
            &run("dump analyze {} -c {} -c clrstack", &[&dump.file, &choose]).text(),
            &["Blocker.BlockForEver()"],
        );

        let (modules, saved) = (
            dump.json("clrmodules"),
            dump.folder.path().join("saved one.dll"),
        );
        let module = rows(&modules, "modules")
            .iter()
            .find(|row| row["path"].as_str().unwrap().ends_with("/Fixture.dll"))
            .unwrap();
        dump.text(&format!(
            "savemodule {} \"{}\"",
            module["base"].as_str().unwrap(),
            saved.display()
        ));
        assert!(fs::read(saved).unwrap() == fs::read(module["path"].as_str().unwrap()).unwrap());
    }
}

#[test]
fn without_commands_they_are_read_from_the_prompt() {
    let dump = dump(10);
    let mut analyze = command("dump analyze {}", &[&dump.file]);
    analyze
        .env("DOTNET_ROOT", harness::dotnet_root())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());
    let mut child = analyze.spawn().unwrap();
    child
        .stdin
        .take()
        .unwrap()
        .write_all(b"help\n\nclrthreads --json\nexit\nexplode\n")
        .unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success());
    assert_shows(
        &String::from_utf8(output.stdout).unwrap(),
        &["dumpobj, do", "savemodule", "\"finalizer\": true"],
    );
}
