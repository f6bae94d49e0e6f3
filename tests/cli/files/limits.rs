//! Small inputs that claim to be huge, and the page that lists the limits.

#[expect(dead_code, reason = "the library's tests use the rest")]
#[path = "../../../src/nettrace/test_writer/mod.rs"]
pub mod writer;

use std::{
    collections::BTreeMap,
    fs,
    io::{Read, Write},
    os::unix::{net::UnixListener, process::CommandExt},
    path::Path,
    process::Command,
    thread,
};

use memory_introspect::{ErrorKind, Job};
use serde_json::json;
use writer::{Definition, Format, Writer};

use crate::support::{Ran, command};

const BILLION: u32 = 1_000_000_000;

/// With 64 MB and 5 seconds of CPU. An attempt to allocate more would abort, or be `overBudget`.
fn capped(words: &str, path: &Path) -> Ran {
    let mut command = command(words, &[&path]);
    command.arg("--json");
    capped_at(command, libc::RLIMIT_DATA, 64 << 20, 5)
}

pub fn capped_at(mut command: Command, memory: u32, bytes: u64, cpu_seconds: u64) -> Ran {
    let cap = move || {
        for (resource, most) in [(memory, bytes), (libc::RLIMIT_CPU, cpu_seconds)] {
            let limit = libc::rlimit {
                rlim_cur: most,
                rlim_max: most,
            };
            // SAFETY: the pointer is to a local that outlives the call.
            if unsafe { libc::setrlimit(resource, &limit) } != 0 {
                return Err(std::io::Error::last_os_error());
            }
        }
        Ok(())
    };
    // SAFETY: `cap` only makes system calls.
    Ran::of(unsafe { command.pre_exec(cap) })
}

#[track_caller]
fn refused(words: &str, bytes: &[u8], kind: &str, complaint: &str) {
    assert!(bytes.len() <= 1024);
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(file.path(), bytes).unwrap();
    capped(words, file.path()).fails(kind, &[complaint]);
}

pub fn ints(numbers: &[u32]) -> Vec<u8> {
    numbers.iter().flat_map(|it| it.to_le_bytes()).collect()
}

pub fn longs(numbers: &[u64]) -> Vec<u8> {
    numbers.iter().flat_map(|it| it.to_le_bytes()).collect()
}

#[test]
fn a_gcdump_that_claims_a_billion_of_anything_is_refused_in_little_memory() {
    let path = harness::root().join("tests/stored/graph-v1.gcdump");
    capped("gcdump report {}", &path).json();
    let (stored, name) = (fs::read(path).unwrap(), b"Graphs.MemoryGraph\x06");
    let at = stored.windows(name.len()).position(|it| it == name);
    let start = &stored[..at.unwrap() + name.len() + 12];
    // Types, the characters of a type's name, nodes, and the bytes of their records.
    for counts in [
        &[BILLION][..],
        &[1, BILLION],
        &[0, BILLION],
        &[0, 0, BILLION],
    ] {
        let mut file = [start, &ints(counts)].concat();
        file.resize(1020, 0);
        file.extend(ints(&[1016]));
        refused("gcdump report {}", &file, "invalidFile", "a length");
    }
}

#[test]
fn a_nettrace_that_claims_a_billion_of_anything_is_refused_in_little_memory() {
    let trace = |fill: &dyn Fn(&mut Writer)| {
        let mut writer = Writer::new(Format::default());
        fill(&mut writer);
        writer.finish()
    };
    let walk = |nodes: u32, edges: u32| {
        trace(&|writer| {
            let batch = [
                ints(&[0, nodes]),
                vec![0; 2],
                longs(&[8, 24, 1, edges.into()]),
            ];
            for (id, payload) in [(18, batch.concat()), (2, ints(&[1, 2]))] {
                let kind = writer.define(&Definition::new("Microsoft-Windows-DotNETRuntime", id));
                writer.event(kind, 1, 2000, &[], &payload);
            }
        })
    };
    let (heap, profile) = ("gcdump report {}", "trace report {}");
    refused(heap, &walk(BILLION, 0), "invalidFile", "damaged");
    refused(heap, &walk(1, BILLION), "inconsistent", "references");

    for (name, body) in [
        ("StackBlock", ints(&[1, BILLION])),
        ("StackBlock", ints(&[1, 1, BILLION])),
        ("SPBlock", ints(&[0, 0, BILLION])),
    ] {
        let file = trace(&|writer| writer.block(name, 0, &body));
        refused(profile, &file, "invalidFile", "damaged");
    }
    let mut file = trace(&|writer| writer.block("EventBlock", 0, &[0; 20]));
    let size = file.windows(11).position(|it| it == b"EventBlock\x06");
    file[size.unwrap() + 11..][..4].copy_from_slice(&BILLION.to_le_bytes());
    refused(profile, &file, "tooLarge", "bytes in one block");
}

#[test]
fn a_core_file_that_claims_a_billion_of_anything_is_refused_in_little_memory() {
    let core = |sections: u64, segments: u64, rest: &[Vec<u8>]| {
        let start = b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0\x04\0\x3e\0\x01\0\0\0";
        let header = longs(&[0, 64, sections, 64 << 32 | 56 << 48, 64 << 16 | segments]);
        let mut file = [&start[..], &header, &rest.concat()].concat();
        file.resize(1024, 0);
        file
    };
    let (words, billion) = ("dump analyze {} -c eeheap", u64::from(BILLION));
    // From 65,535 segments on, their number is in the first section's header.
    let segments = core(64, 0xFFFF, &[vec![0; 44], ints(&[BILLION])]);
    refused(words, &segments, "invalidFile", "cut short");
    let notes = |size| longs(&[4, 120, 0, 0, size, size, 4]);
    let note_bytes = core(0, 1, &[notes(billion)]);
    refused(words, &note_bytes, "invalidFile", "cut short");
    let list = [ints(&[5, 16, 0x4649_4C45]), b"CORE\0\0\0\0".to_vec()].concat();
    let files = core(0, 1, &[notes(36), list, longs(&[billion, 4096])]);
    refused(words, &files, "unsupported", "no .NET runtime");
}

/// Runs `client` against a port that accepts one command, with `payload`.
fn with_reply(payload: &[u8], client: impl FnOnce(&Path)) {
    let folder = tempfile::tempdir().unwrap();
    let port = folder.path().join("port");
    let listener = UnixListener::bind(&port).unwrap();
    let size = (20 + payload.len() as u16).to_le_bytes();
    let reply = [&b"DOTNET_IPC_V1\0"[..], &size, &[0xFF, 0, 0, 0], payload].concat();
    thread::spawn(move || {
        let (mut connection, _) = listener.accept().unwrap();
        connection.read_exact(&mut [0; 20]).unwrap();
        connection.write_all(&reply).unwrap();
    });
    client(&port);
}

#[test]
fn a_reply_that_claims_a_billion_characters_is_refused_in_little_memory() {
    with_reply(&[vec![0; 24], ints(&[BILLION])].concat(), |port| {
        capped("gcdump report --diagnostic-port {}", port).fails("protocol", &["cut short"]);
    });
    // The CLI has no command for this one.
    with_reply(&ints(&[BILLION, 0]), |port| {
        let request = json!({ "request": "sendCommand", "command": "getEnvironment", "diagnosticPort": port });
        let error = Job::start(&request.to_string(), &[]).wait().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Protocol);
        assert!(error.to_string().contains("announces"), "{error}");
    });
}

fn read(path: &str) -> String {
    fs::read_to_string(harness::root().join(path)).expect(path)
}

/// The numbers that a source file declares as constants.
fn constants(path: &str) -> BTreeMap<String, Option<u64>> {
    let number = |text: &str| match text.trim_end_matches(" as u64") {
        "i32::MAX" => Some(i32::MAX as u64),
        "u32::MAX" => Some(u32::MAX.into()),
        digits => Some(digits.replace('_', "").parse::<f64>().ok()? as u64),
    };
    let constant = |line: &str| {
        let (name, rest) = line.split_once("const ")?.1.split_once(':')?;
        let value = rest.split_once(" = ")?.1.trim_end_matches(';');
        let (base, shift) = value.split_once(" << ").unwrap_or((value, "0"));
        let value = number(base).zip(number(shift));
        Some((name.to_owned(), value.map(|(base, shift)| base << shift)))
    };
    read(path).lines().filter_map(constant).collect()
}

#[test]
fn the_page_of_limits_has_each_limit_with_its_figure() {
    let mut unlisted = constants("src/limits.rs");
    assert!(!unlisted.is_empty());
    for row in read("docs/limits.md").lines() {
        let [_, _, figure, _, name, _] = row.split('|').map(str::trim).collect::<Vec<_>>()[..]
        else {
            continue;
        };
        let declared = match name.split('`').collect::<Vec<_>>()[..] {
            [_, name, _] => unlisted.remove(name),
            [_, name, _, file, _] => constants(&format!("cli/src/commands/{file}")).remove(name),
            _ => continue,
        };
        let (digits, unit) = figure.split_once(' ').unwrap_or((figure, ""));
        let power = ["", "KB", "MB", "GB", "TB"]
            .iter()
            .position(|&it| it == unit);
        let listed = digits.replace(',', "").parse::<u64>().expect(row) << (10 * power.expect(row));
        assert_eq!(declared.flatten(), Some(listed), "{row}");
    }
    assert!(unlisted.is_empty(), "not in docs/limits.md: {unlisted:?}");
}
