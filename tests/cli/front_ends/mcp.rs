//! The MCP server's tools, on real processes and their files.

use std::{collections::BTreeSet, fs, path::Path, process::Command};

use harness::Fixture;
use serde_json::{Value, json};

use crate::{
    dumps::analysis::{known_heap, named},
    support::mcp_client::Client,
    support::{rows, run, signal, wait_until},
};

const LEAKED: &str = "Gallery.CartSession";

fn leaky_app() -> Fixture {
    let gallery = Fixture::builder("StaticEvent").app(harness::app("Gallery"));
    gallery.start()
}

fn finds_a_leak(client: &mut Client) {
    let mut app = leaky_app();
    let process = json!({ "pid": app.pid() });
    let listed = client.call("list_processes", json!({}));
    assert!((rows(&listed, "processes").iter()).any(|row| row["pid"] == app.pid()));
    assert_eq!(
        client.call("check_process", process.clone())["canCapture"],
        true
    );
    assert!(client.call("measure_memory", process.clone())["residentBytes"].as_u64() > Some(0));
    let files = [(); 3].map(|()| {
        assert_eq!(app.ask("load"), "done");
        client.call("capture_heap", process.clone())["path"].take()
    });

    let summary = client.call("summarize_heap", json!({ "path": files[2], "top": 3 }));
    let whole = run("gcdump report {} --json", &[&files[2].as_str().unwrap()]).json();
    assert_eq!(rows(&summary, "types"), &rows(&whole, "types")[..3]);
    let cut = json!([{ "field": "types", "shown": 3, "total": rows(&whole, "types").len() }]);
    assert_eq!(summary["cut"], cut);
    let largest = client.call("summarize_heap", json!({ "path": files[2], "top": 65535 }));
    assert_eq!(largest["cut"][0]["shown"], rows(&largest, "types").len());

    let chosen = json!({ "path": files[2], "sort": "count", "filter": "cartsession" });
    let session = client.call("summarize_heap", chosen)["types"][0].take();
    let below = client.call("show_retained", json!({ "path": files[2], "type": LEAKED }));
    assert_eq!(
        [&session["name"], &below["retainedBytes"]],
        [&json!(LEAKED), &session["retainedBytes"]]
    );

    let pair = json!({ "baselinePath": files[0], "path": files[2] });
    let change = client.call("compare_heaps", pair);
    assert!(named(&change, "types", LEAKED)["countDelta"].as_i64() > Some(0));
    let leaks = client.call("find_leak_suspects", json!({ "paths": files }));
    assert_eq!(leaks["basis"], "growth");
    assert_eq!([&leaks["verdict"], &leaks["cause"]], ["cause", "event"]);
    assert_eq!(leaks["suspects"][0]["type"], LEAKED);
    let held = client.call(
        "find_root_paths",
        json!({ "path": files[2], "type": "CartSession" }),
    );
    assert_eq!(held["paths"][0]["pattern"], "event");
}

fn finds_a_line(client: &mut Client) {
    let app = Fixture::builder("allocations").arg("--trickle").start();
    let leaks = client.call(
        "track_allocations",
        json!({ "pid": app.pid(), "durationSeconds": 1 }),
    );
    let site = &leaks["suspects"][0]["allocationSites"][0];
    assert_eq!(
        site["method"], "Fixture.AllocationsScenario.Trickle",
        "{leaks}"
    );
    assert_eq!(rows(&leaks, "paths").len(), 2);
}

fn looks_into_a_dump(client: &mut Client) {
    let app = known_heap().start();
    let dump = client.call("capture_dump", json!({ "pid": app.pid() }))["path"].take();
    let mut inspect = |mut arguments: Value| {
        arguments["dumpPath"] = dump.clone();
        client.call("inspect_object", arguments)
    };
    let account = inspect(json!({ "type": "Fixture.Dumped.Account" }));
    let field = |name| &named(&account, "fields", name)["value"];
    assert_eq!(field("Balance"), 2.5);
    assert_eq!(
        inspect(json!({ "address": field("Owner") }))["string"],
        "Größe\u{1b}[2J"
    );
    let scores = inspect(json!({ "address": field("Scores"), "start": 2, "top": 1 }));
    assert_eq!(scores["elements"][0]["value"], 4);
    assert_eq!(
        scores["cut"],
        json!([{ "field": "elements", "shown": 1, "total": 3 }])
    );

    // Each of 500 sessions has its own copy, of 424 bytes.
    let mut copies = |arguments: Value| {
        let found = client.call("get_duplicated_strings", arguments);
        let mut values =
            (rows(&found, "duplicates").iter()).map(|row| (&row["value"], &row["count"]));
        let (value, count) = values.find(|(value, _)| value.to_string().contains('€'))?;
        Some((value.to_string().matches('€').count(), count.as_u64()?))
    };
    assert_eq!(copies(json!({ "dumpPath": dump })), Some((64, 500)));
    assert_eq!(
        copies(json!({ "dumpPath": dump, "countThreshold": 501 })),
        None
    );
    assert_eq!(
        copies(json!({ "dumpPath": dump, "sizeThresholdKB": 300 })),
        None
    );
    assert_eq!(
        copies(json!({ "pid": app.pid(), "stringLengthLimit": 5 })),
        Some((5, 500))
    );
    let folder = Path::new(dump.as_str().unwrap()).parent().unwrap();
    let is_dump = |file: &fs::DirEntry| file.path().extension().is_some_and(|it| it == "dmp");
    assert_eq!(
        folder.read_dir().unwrap().flatten().filter(is_dump).count(),
        1
    );

    let analyze = |command, thread: Option<u32>| json!({ "dumpPath": dump, "command": command, "thread": thread });
    for thread in [Some(1), None] {
        let stacks = client.call("analyze_dump", analyze("clrstack", thread));
        assert_eq!(stacks["threads"][0]["index"], thread.unwrap_or(0));
    }
    client.fails(
        "analyze_dump",
        analyze("dso", Some(999)),
        "invalidArgument",
        "no thread 999",
    );
    client.fails(
        "analyze_dump",
        analyze("!SaveModule 1 a.dll", None),
        "invalidArgument",
        "may not write",
    );
    let wrong = json!({ "dumpPath": dump, "address": "10 -x" });
    client.fails("inspect_object", wrong, "invalidArgument", "hexadecimal");
    let wrong = json!({ "dumpPath": dump, "type": "Fixture.Dumped.Garbage" });
    client.fails("inspect_object", wrong, "invalidArgument", "no live object");
}

fn profiles(client: &mut Client) {
    let app = Fixture::builder("cpu").start();
    client.progress.clear();
    let live = client.call(
        "profile_cpu",
        json!({ "pid": app.pid(), "durationSeconds": 1 }),
    );
    assert!(live["methods"].to_string().contains("Hot75"), "{live}");
    assert!(!client.progress.is_empty());
    let saved = client.call("profile_cpu", json!({ "path": live["path"] }));
    assert_eq!(saved["samples"], live["samples"]);
}

fn survives_mistakes(client: &mut Client, tools: &BTreeSet<String>) {
    for tool in tools {
        client.fails(tool, json!({ "bogus": 1 }), "invalidArgument", "bogus");
    }
    let missing = "/no/such/file";
    for (tool, arguments, words) in [
        ("capture_heap", json!({}), "pid"),
        ("capture_heap", json!({ "pid": "one" }), "one"),
        (
            "summarize_heap",
            json!({ "path": missing, "top": 0 }),
            "nonzero",
        ),
        ("find_leak_suspects", json!({ "paths": [] }), "from 1"),
        (
            "find_leak_suspects",
            json!({ "paths": vec![missing; 21] }),
            "to 20",
        ),
        ("find_root_paths", json!({ "path": missing }), "either"),
        (
            "track_allocations",
            json!({ "pid": i32::MAX, "durationSeconds": 1801 }),
            "1800",
        ),
        ("get_duplicated_strings", json!({}), "either"),
        (
            "get_duplicated_strings",
            json!({ "dumpPath": missing, "pid": i32::MAX }),
            "not both",
        ),
        (
            "profile_cpu",
            json!({ "pid": i32::MAX, "durationSeconds": 301 }),
            "300",
        ),
    ] {
        client.fails(tool, arguments, "invalidArgument", words);
    }
    for (tool, arguments) in [
        ("summarize_heap", json!({ "path": missing })),
        (
            "compare_heaps",
            json!({ "baselinePath": missing, "path": missing }),
        ),
        ("find_leak_suspects", json!({ "paths": [missing] })),
        ("find_root_paths", json!({ "path": missing, "type": "A" })),
        (
            "inspect_object",
            json!({ "dumpPath": missing, "address": "10" }),
        ),
        ("get_duplicated_strings", json!({ "dumpPath": missing })),
        ("profile_cpu", json!({ "path": missing })),
    ] {
        client.fails(tool, arguments, "io", missing);
    }
    client.fails(
        "summarize_heap",
        json!({ "path": "/dev/stdin" }),
        "invalidFile",
        "regular",
    );

    let mut ended = Command::new("true").spawn().unwrap();
    ended.wait().unwrap();
    for tool in
        "check_process measure_memory capture_heap track_allocations capture_dump get_duplicated_strings profile_cpu"
            .split(' ')
    {
        client.fails(
            tool,
            json!({ "pid": ended.id() }),
            "processNotFound",
            &ended.id().to_string(),
        );
    }
    let unknown = client.ask("tools/call", json!({ "name": "bogus", "arguments": {} }));
    assert_eq!(unknown["error"]["code"], -32602);
}

fn every_tool_works(mut client: Client) {
    let listed = client.ask("tools/list", json!({}))["result"].take();
    let name = |tool: &Value| tool["name"].as_str().unwrap().to_owned();
    let tools = rows(&listed, "tools").iter().map(name).collect();
    survives_mistakes(&mut client, &tools);
    finds_a_leak(&mut client);
    finds_a_line(&mut client);
    looks_into_a_dump(&mut client);
    profiles(&mut client);
    assert_eq!(client.used, tools);
}

#[test]
fn every_tool_works_over_json_rpc_after_mistakes() {
    every_tool_works(Client::direct(&["--allow-dump"]));
}

#[test]
fn every_tool_works_for_the_official_sdk_after_mistakes_needs_node() {
    every_tool_works(Client::official(&["--allow-dump"]));
}

#[test]
fn the_list_gives_the_defaults_and_marks_the_tools_that_pause() {
    let listed = Client::direct(&[]).ask("tools/list", json!({}))["result"].take();
    let schema = &named(&listed, "tools", "get_duplicated_strings")["inputSchema"];
    let parameters = schema["properties"].as_object().unwrap().iter();
    let defaults: Value = parameters
        .map(|(name, it)| (name.clone(), it["default"].clone()))
        .collect();
    let expected = json!({
        "dumpPath": null, "pid": null, "heapCapture": "auto",
        "countThreshold": 128, "sizeThresholdKB": 100, "stringLengthLimit": 64,
    });
    assert_eq!(defaults, expected);

    let pausing = [
        "capture_heap",
        "track_allocations",
        "capture_dump",
        "get_duplicated_strings",
        "profile_cpu",
    ];
    for tool in rows(&listed, "tools") {
        let pauses = pausing.iter().any(|name| tool["name"] == *name);
        assert_eq!(tool["annotations"]["readOnlyHint"], !pauses, "{tool}");
        assert_eq!(tool["title"].as_str().unwrap().contains("pauses"), pauses);
        assert!(tool["inputSchema"]["properties"].is_object(), "{tool}");
    }
}

#[test]
fn a_dump_needs_the_flag_a_changed_file_is_read_again_and_captures_go_at_exit() {
    let (mut app, mut client) = (leaky_app(), Client::direct(&[]));
    let process = json!({ "pid": app.pid() });
    for tool in ["capture_dump", "get_duplicated_strings"] {
        client.fails(tool, process.clone(), "permissionDenied", "--allow-dump");
    }
    client.write("not JSON");
    let [before, after] = [(); 2].map(|()| {
        assert_eq!(app.ask("load"), "done");
        client.call("capture_heap", process.clone())
    });
    let [first, second] = [&before, &after].map(|it| Path::new(it["path"].as_str().unwrap()));
    let mut objects = || client.call("summarize_heap", json!({ "path": first }))["objects"].take();
    assert_eq!(objects(), before["objects"]);
    fs::copy(second, first).unwrap();
    assert_eq!(objects(), after["objects"]);
    assert_ne!(before["objects"], after["objects"]);

    client.hang_up();
    assert_eq!(client.exit_code(), Some(0));
    assert!(!first.parent().unwrap().exists());
}

/// Returns the call's id, once its progress starts with `phase`.
fn start_call(client: &mut Client, tool: &str, arguments: Value, phase: &str) -> u64 {
    let id = client.send(
        "tools/call",
        json!({ "name": tool, "arguments": arguments }),
    );
    let has_arrived = |it: &Value| {
        it["progressToken"] == id && it["message"].as_str().unwrap().starts_with(phase)
    };
    while !client.progress.last().is_some_and(has_arrived) {
        assert_ne!(client.receive()["id"], id, "it ended early");
    }
    id
}

fn start_recording(client: &mut Client, app: &Fixture) -> u64 {
    let arguments = json!({ "pid": app.pid(), "durationSeconds": 300 });
    start_call(client, "profile_cpu", arguments, "recording")
}

#[test]
fn a_fifth_call_waits_for_one_of_four_to_end() {
    let (apps, mut client) = ([(); 4].map(|()| known_heap().start()), Client::direct(&[]));
    let recordings = apps.each_ref().map(|app| start_recording(&mut client, app));
    let fifth = start_call(
        &mut client,
        "list_processes",
        json!({}),
        "waiting for other calls",
    );
    client.notify(
        "notifications/cancelled",
        json!({ "requestId": recordings[0] }),
    );
    let answer = std::iter::repeat_with(|| client.receive()).find(|it| it["id"] == fifth);
    assert_eq!(answer.unwrap()["result"]["isError"], false);
    signal(client.pid(), libc::SIGTERM);
}

#[test]
fn a_long_call_reports_progress_beside_others_and_ends_when_cancelled_or_at_exit() {
    let (app, folder) = (known_heap().start(), tempfile::tempdir().unwrap());
    let mut client = Client::direct(&["--output-dir", folder.path().to_str().unwrap()]);
    // A trace gets its name when its session has been stopped.
    let traces = || {
        let files = folder.path().read_dir().unwrap().flatten();
        files
            .filter(|file| file.path().extension().is_some_and(|it| it == "nettrace"))
            .count()
    };
    let id = start_recording(&mut client, &app);
    client.call("list_processes", json!({}));
    assert_eq!(traces(), 0);
    client.notify("notifications/cancelled", json!({ "requestId": id }));
    wait_until("the cancelled trace", || traces() == 1);

    start_recording(&mut client, &app);
    signal(client.pid(), libc::SIGTERM);
    assert_eq!(client.exit_code(), Some(0));
    assert_eq!(traces(), 2);
}
