//! Replies of a runtime, requests, and the words that they are made of.

use std::{collections::BTreeSet, fs};

use anyhow::Result;
use serde_json::json;

fn reply(status: u8, payload: &[u8]) -> Vec<u8> {
    let size = (20 + payload.len() as u16).to_le_bytes();
    [
        &b"DOTNET_IPC_V1\0"[..],
        &size,
        &[0xFF, status, 0, 0],
        payload,
    ]
    .concat()
}

fn strings(texts: &[&str]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for text in texts {
        bytes.extend((text.len() as u32 + 1).to_le_bytes());
        bytes.extend(text.encode_utf16().chain([0]).flat_map(u16::to_le_bytes));
    }
    bytes
}

/// In the form that `src/request/fuzzing/replies.rs` describes.
pub fn replies() -> Vec<Vec<u8>> {
    let (done, unknown) = (reply(0, &[0; 8]), reply(0xFF, &[0x85, 0x13, 0x13, 0x80]));
    let about = strings(&["app", "Linux", "x64", "App", "10.0.1", "linux-x64"]);
    let info = |start: usize| reply(0, &[&vec![1; start], &about[..]].concat());
    let variables = [&[2, 0, 0, 0], &strings(&["A=b", "=C:=d"])[..]].concat();
    let announced = reply(0, &[variables.len() as u8, 0, 0, 0, 0, 0]);
    let failure = reply(0xFF, &[&[5, 0x40, 0, 0x80], &strings(&["no"])[..]].concat());
    let advertise = |cookie| [&b"ADVR_V1\0"[..], &[cookie; 16], &[7; 8], &[0; 2]].concat();
    let conversations: [(u8, &[&[u8]]); 10] = [
        (b'I', &[&info(28)]),
        (b'I', &[&unknown, &unknown, &info(24)]),
        (b'E', &[&[&announced[..], &variables].concat()]),
        (b'D', &[&unknown, &unknown, &done]),
        (b'D', &[&failure]),
        (b'S', &[&unknown, &done, &done]),
        (b'P', &[&info(24), &done]),
        (b'R', &[&done]),
        (b'V', &[&failure]),
        (
            b'A',
            &[&advertise(1), &advertise(1), &advertise(2), b"ADV\n"],
        ),
    ];
    let joined = conversations.map(|(choice, said)| [vec![choice], said.join(&b'|')].concat());
    joined.into()
}

/// Each request's name with the options that many need, and the options with a syntax of their own.
pub fn requests() -> Result<Vec<Vec<u8>>> {
    let guid = "{0a1b2c3d-0000-4000-8000-123456789abc}";
    let mut requests = vec![
        json!({
            "request": "collectTrace", "processName": "app", "profiles": ["gc-collect"],
            "providers": ["Shop:0x4:Verbose:a=\"b,c\";d=e,Other::5"], "clrEvents": "gc+jit",
            "clrEventLevel": "4", "stoppingEventProvider": "Shop", "stoppingEventName": "Sold",
            "stoppingEventPayloadFilter": "item:a,count:1",
        }),
        json!({
            "request": "collectCounters", "diagnosticPort": format!("port,listen={guid}"),
            "counters": "System.Runtime[a,b.c],EventCounters\\Shop", "refreshIntervalSeconds": 1,
        }),
        json!({
            "request": "sendCommand", "diagnosticPort": "port,connect", "path": "a",
            "command": "attachProfiler", "guid": guid, "clientData": "AA==",
        }),
        json!({ "request": "streamEvents", "pid": 1, "providers": ["Shop:0x4:5:a=b"] }),
        json!({ "request": "findPaths", "type": "Shop.Box<System.Int32>", "top": 1 }),
        json!({ "request": "findPaths", "address": "0x1000", "ignoreTypeIndex": 1 }),
        json!({ "request": "findLeaks", "ignore": ["a"], "minGrowthBytes": 1 }),
        json!({ "request": "exportProfile", "format": "pprof", "path": "a", "wall": true }),
    ];
    let handlers = fs::read_to_string(harness::root().join("src/request/mod.rs"))?;
    for name in quoted_words(&handlers) {
        requests.push(json!({ "request": name, "path": "a" }));
        requests.push(json!({ "request": name, "pid": 1 }));
    }
    Ok(requests.iter().map(|it| it.to_string().into()).collect())
}

/// The names of requests and options come from the source, so that new ones are covered.
pub fn dictionary(target: &str) -> Result<String> {
    let mut entries = BTreeSet::from([r#""\xff\xff\xff\x7f""#.to_owned()]);
    if target == "request" {
        let files = fs::read_dir(harness::root().join("src/request"))?.flatten();
        for source in files.filter_map(|file| fs::read_to_string(file.path()).ok()) {
            for word in quoted_words(&source) {
                entries.insert(format!(r#""{word}""#));
                let values = ["1", r#"\"a\""#, "true"];
                entries.extend(values.map(|value| format!(r#"",\"{word}\":{value}""#)));
            }
        }
    }
    Ok(Vec::from_iter(entries).join("\n") + "\n")
}

fn quoted_words(source: &str) -> impl Iterator<Item = &str> {
    let is_word = |text: &&str| !text.is_empty() && text.chars().all(|it| it.is_ascii_alphabetic());
    source.split('"').filter(is_word)
}
