//! Inputs that really are past the limits of `docs/limits.md`. With little memory each is read or
//! refused, and never aborts. With enough, it ends as that page says.

use std::{fs, io::Write, path::Path};

use harness::Fixture;
use serde_json::Value;

use crate::{
    dumps::analysis::{Dumped, named},
    files::limits::{
        capped_at, ints, longs,
        writer::{Definition, Format, Type, Writer, utf16z},
    },
    support::{Ran, command, rows, warning_kinds},
};

const RUNTIME: &str = "Microsoft-Windows-DotNETRuntime";
const SAMPLER: &str = "Microsoft-DotNETCore-SampleProfiler";
const PROFILE: &str = "trace report {} --json";
const PAUSES: &str = "trace report {} gc-pauses --json";
const LEAKS: &str = "leaks {} --json";
const CPU_SECONDS: u64 = 60;

fn within(resource: u32, mb: u64, words: &str, path: &Path) -> Ran {
    let mut command = command(words, &[&path]);
    command.env("DOTNET_ROOT", harness::dotnet_root());
    capped_at(command, resource, mb << 20, CPU_SECONDS)
}

/// As under `ulimit -d` and `ulimit -v`, and then with room.
#[track_caller]
fn past_a_limit(words: &str, path: &Path) -> Ran {
    for (resource, mb) in [(libc::RLIMIT_DATA, 64), (libc::RLIMIT_AS, 160)] {
        let ran = within(resource, mb, words, path);
        assert!(
            ran.code == 0 || ran.code == 3 && !ran.stdout.contains(r#""internal""#),
            "{ran:?}"
        );
    }
    within(libc::RLIMIT_DATA, 2000, words, path)
}

fn trace(fill: impl FnOnce(&mut Writer)) -> tempfile::NamedTempFile {
    let (mut writer, mut file) = (
        Writer::new(Format::default()),
        tempfile::NamedTempFile::new().unwrap(),
    );
    fill(&mut writer);
    file.write_all(&writer.finish()).unwrap();
    file
}

/// `count` events, in blocks of a usual size.
fn each(writer: &mut Writer, count: u32, mut event: impl FnMut(&mut Writer, u32)) {
    for index in 0..count {
        event(writer, index);
        if index % 2000 == 0 {
            writer.flush();
        }
    }
}

fn with_fields(count: usize, kind: Type) -> Definition {
    Definition {
        fields: vec![("f", kind); count],
        ..Definition::new("Shop", 1)
    }
}

#[test]
fn a_trace_with_too_many_or_too_large_descriptions() {
    let file = trace(|writer| writer.block(&"N".repeat(65), 0, &[]));
    past_a_limit(PROFILE, file.path()).fails("invalidFile", &[]);
    let file = trace(|writer| writer.block("StackBlock", 0, &vec![0; (16 << 20) + 4]));
    past_a_limit(PROFILE, file.path()).fails("tooLarge", &["one block"]);
    let file = trace(|writer| {
        (0..=1 << 16).for_each(|_| _ = writer.define(&with_fields(4, Type::Code(9))))
    });
    past_a_limit(PROFILE, file.path()).fails("tooLarge", &["kinds of event"]);
    let file =
        trace(|writer| (0..300).for_each(|_| _ = writer.define(&with_fields(5000, Type::Code(9)))));
    past_a_limit(PROFILE, file.path()).fails("tooLarge", &["event descriptions"]);

    let deep = (0..17).fold(Type::Code(9), |inner, _| Type::Struct(vec![("f", inner)]));
    let file = trace(|writer| {
        let (kind, sample) = (
            writer.define(&with_fields(1, deep)),
            writer.define(&Definition::new(SAMPLER, 0)),
        );
        writer.event(kind, 1, 2000, &[], &[0; 4]);
        writer.event(sample, 1, 2000, &[0x1000], &ints(&[2]));
    });
    assert_eq!(past_a_limit(PROFILE, file.path()).json()["events"], 2);
}

#[test]
fn a_trace_with_too_many_threads() {
    let file = trace(|writer| {
        let sample = writer.define(&Definition::new(SAMPLER, 0));
        each(writer, (1 << 18) + 1, |writer, index| {
            writer.event(sample, index.into(), 2000, &[1], &[])
        });
    });
    past_a_limit(PROFILE, file.path()).fails("tooLarge", &["threads"]);
}

#[test]
fn a_trace_with_too_many_stacks() {
    let file = trace(|writer| {
        // Each of these is empty, and costs its place in a table.
        for block in 0..9 {
            writer.block(
                "StackBlock",
                0,
                &[ints(&[1 + (block << 20), 1 << 20]), vec![0; 4 << 20]].concat(),
            );
        }
    });
    past_a_limit(PROFILE, file.path()).fails("tooLarge", &["bytes of stacks"]);

    let file = trace(|writer| {
        let stacks = [ints(&[8000]), vec![1; 8000]].concat().repeat(1000);
        for block in 0..12 {
            writer.block(
                "StackBlock",
                0,
                &[ints(&[1 + block * 1000, 1000]), stacks.clone()].concat(),
            );
        }
    });
    for words in [
        "trace report {} --json --budget-mb 8",
        "leaks {} --json --budget-mb 8",
    ] {
        within(libc::RLIMIT_DATA, 48, words, file.path()).fails("overBudget", &["allows 8 MB"]);
    }
}

#[test]
fn a_trace_with_more_stack_ids_than_are_cached_in_methods_that_all_overlap() {
    const SAMPLES: u32 = (1 << 20) + 10;
    let file = trace(|writer| {
        let (sample, method) = (
            writer.define(&Definition::new(SAMPLER, 0)),
            writer.define(&Definition::new(RUNTIME, 143)),
        );
        each(writer, 10_000, |writer, index| {
            let place = [
                longs(&[1, 1, 0x1000 + u64::from(index)]),
                ints(&[1 << 24, 0, 0]),
            ];
            let names = ["Shop", "Run", "void ()"].map(utf16z);
            writer.event(
                method,
                1,
                1500,
                &[],
                &[place.concat(), names.concat()].concat(),
            );
        });
        each(writer, SAMPLES, |writer, index| {
            writer.event(sample, 1, 2000, &[0x10000 + u64::from(index)], &ints(&[2]));
        });
    });
    let report = past_a_limit("trace report {} --json --wall", file.path()).json();
    assert_eq!(report["samples"], SAMPLES);
}

#[test]
fn a_trace_whose_samples_or_cpu_readings_wait_in_vain() {
    for (samples, readings) in [((1 << 18) + 10, 1), (1, 4096 + 10)] {
        let file = trace(|writer| {
            let sample = writer.define(&Definition::new(SAMPLER, 0));
            let reading = writer.define(&Definition::new("Memory-Introspect-Cpu", 1));
            each(writer, readings, |writer, index| {
                let time = 2000 + u64::from(index);
                writer.event(
                    reading,
                    2,
                    2000,
                    &[],
                    &[longs(&[time]), vec![0; 21]].concat(),
                );
            });
            each(writer, samples, |writer, index| {
                writer.event(sample, 1, 10_000 + i64::from(index), &[0x1000], &ints(&[2]));
            });
        });
        assert_eq!(
            past_a_limit("trace report {} --json --wall", file.path()).json()["samples"],
            samples
        );
        past_a_limit(PROFILE, file.path());
    }
}

#[test]
fn a_trace_with_too_many_collections_in_all_or_in_one_pause() {
    let collections = |pauses: u32, in_each: u32| {
        trace(|writer| {
            let kinds = [9, 8, 1, 2, 7, 3].map(|id| writer.define(&Definition::new(RUNTIME, id)));
            let mut time = 2000;
            each(writer, pauses, |writer, pause| {
                let collection = |index| {
                    let number = pause * in_each + index + 1;
                    [(2, ints(&[number, 0, 0, 0])), (3, ints(&[number, 0]))]
                };
                let steps = [(0, ints(&[1])), (1, vec![])].into_iter();
                for (kind, payload) in steps
                    .chain((0..in_each).flat_map(collection))
                    .chain([(4, vec![]), (5, vec![])])
                {
                    time += 10;
                    writer.event(kinds[kind], 1, time, &[], &payload);
                }
            });
        })
    };
    let report = past_a_limit(PAUSES, collections(100_010, 1).path()).json();
    assert_eq!(
        (&report["pauses"], warning_kinds(&report)),
        (&100_010.into(), vec!["listShortened"])
    );
    let report = past_a_limit(PAUSES, collections(1, 50_000).path()).json();
    assert!(rows(&report, "collections").len() <= 4);
}

/// A walk of objects that each have a type, a size and references, by their places in the list.
/// The first is a root.
fn walk(objects: &[(u64, u64, Vec<u32>)], suspensions: u32) -> tempfile::NamedTempFile {
    let address = |index: u32| 0x1000 + 32 * u64::from(index);
    let nodes = (0..)
        .zip(objects)
        .map(|(at, it)| longs(&[address(at), it.1, 8 * it.0 + 8, it.2.len() as u64]));
    let edges = objects
        .iter()
        .flat_map(|it| &it.2)
        .map(|&to| [longs(&[address(to)]), ints(&[0])].concat());
    let root = [longs(&[address(0)]), vec![2], ints(&[0]), longs(&[0])].concat();
    trace(|writer| {
        let (suspend, end) = (
            writer.define(&Definition::new(RUNTIME, 9)),
            writer.define(&Definition::new(RUNTIME, 2)),
        );
        each(writer, suspensions, |writer, _| {
            writer.event(suspend, 1, 1500, &[], &ints(&[1]))
        });
        for (id, records) in [
            (16, vec![root]),
            (18, nodes.collect()),
            (19, edges.collect()),
        ] {
            let kind = writer.define(&Definition::new(RUNTIME, id));
            for (index, batch) in (0..).zip(records.chunks(2000)) {
                let payload = [
                    ints(&[index, batch.len() as u32]),
                    vec![0; 2],
                    batch.concat(),
                ];
                writer.event(kind, 1, 2000, &[], &payload.concat());
                writer.flush();
            }
        }
        writer.event(end, 1, 2000, &[], &ints(&[1, 2]));
    })
}

#[test]
fn a_heap_of_impossible_size_or_after_endless_suspensions() {
    let file = walk(&[(0, 1 << 48, vec![1]), (0, 1 << 48, vec![])], 0);
    past_a_limit(LEAKS, file.path()).fails("inconsistent", &["more than a process can hold"]);
    let file = trace(|writer| {
        let node = [ints(&[0, 1]), vec![0; 2], longs(&[8, 24, 1, 1 << 32])];
        for (id, payload) in [(18, node.concat()), (2, ints(&[1, 2]))] {
            let kind = writer.define(&Definition::new(RUNTIME, id));
            writer.event(kind, 1, 2000, &[], &payload);
        }
    });
    past_a_limit(LEAKS, file.path()).fails("tooLarge", &["references"]);
    let file = walk(&[(0, 24, vec![])], 500_000);
    assert_eq!(
        past_a_limit("gcdump report {} --json", file.path()).json()["objects"],
        1
    );
}

fn paths_to_last(objects: &[(u64, u64, Vec<u32>)]) -> Value {
    let words = format!(
        "paths {{}} --json --address {:x}",
        0x1000 + 32 * (objects.len() - 1)
    );
    past_a_limit(&words, walk(objects, 0).path()).json()
}

#[test]
fn a_heap_with_too_long_a_path_or_too_many_holders() {
    let mut line: Vec<_> = (0..5000)
        .map(|it| (u64::from(it), 24, vec![it + 1]))
        .collect();
    line.push((5000, 24, vec![]));
    let report = paths_to_last(&line);
    let steps = rows(&report["paths"][0], "path");
    assert!(
        steps.len() <= 101 && steps.contains(&"(more)".into()),
        "{report}"
    );

    let mut star = vec![(0, 24, (1..=50).collect())];
    star.extend((1..=50).map(|it| (it, 24, vec![51])));
    star.push((51, 24, vec![]));
    assert!(rows(&paths_to_last(&star), "paths").len() <= 5);
}

#[test]
fn a_heap_with_too_many_distinct_paths_for_a_report_and_its_page() {
    // Every object of a tree with 1,100 branches at each step is at the end of a path of its own.
    const WIDE: u32 = 1100;
    let mut tree = vec![(0, 24, (1..=WIDE).collect::<Vec<_>>())];
    tree.extend((1..=WIDE).map(|it| (it.into(), 24, (it * WIDE + 1..=it * WIDE + WIDE).collect())));
    tree.extend((0..WIDE * WIDE).map(|it| (u64::from(2000 + it % WIDE), 24, vec![])));
    let (file, folder) = (walk(&tree, 0), tempfile::tempdir().unwrap());
    let page = folder.path().join("page.html");
    let words = format!("gcdump report {{}} --json --html {}", page.display());
    assert_eq!(
        past_a_limit(&words, file.path()).json()["objects"],
        tree.len()
    );
    assert!(page.metadata().unwrap().len() <= 5_000_000);
}

#[test]
fn a_heap_with_too_many_kinds_of_container() {
    // Each is a list of a type of its own.
    let (kinds, mut heap) = (50_100u32, vec![(0, 24, vec![])]);
    for kind in 1..=kinds {
        let first = heap.len() as u32;
        heap[0].2.push(first);
        heap.extend((1..=4).map(|link| {
            (
                kind.into(),
                24,
                Vec::from_iter((link < 4).then_some(first + link)),
            )
        }));
    }
    let report = past_a_limit(LEAKS, walk(&heap, 0).path()).json();
    assert_eq!(report["snapshots"][0]["objects"], heap.len());
}

#[test]
fn a_core_file_with_too_many_notes() {
    let (file, size) = (tempfile::NamedTempFile::new().unwrap(), (256 << 20) + 4);
    let start = b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0\x04\0\x3e\0\x01\0\0\0";
    let headers = longs(&[
        0,
        64,
        0,
        64 << 32 | 56 << 48,
        1,
        4,
        120,
        0,
        0,
        size,
        size,
        4,
    ]);
    fs::write(&file, [&start[..], &headers].concat()).unwrap();
    file.as_file().set_len(120 + size).unwrap();
    past_a_limit(LEAKS, file.path()).fails("invalidFile", &["notes"]);
}

#[test]
fn a_dump_with_too_much_in_its_types_stacks_and_strings() {
    let folder = tempfile::tempdir().unwrap();
    let fixture = Fixture::builder("extremes").arg("--giant");
    let dump = Dumped::of(
        &fixture.arg(folder.path().join("Giant.dll")).start(),
        "Heap",
    );
    let run = |line: &str| {
        let mut command = command("dump analyze {} --json -c {}", &[&dump.file, &line]);
        command.env("DOTNET_ROOT", harness::dotnet_root());
        capped_at(command, libc::RLIMIT_DATA, 200 << 20, CPU_SECONDS)
    };
    let answer = |line: &str| run(line).json();
    let address = |filter: &str| {
        let listed = answer(&format!("dumpheap {filter}"));
        listed["instances"][0]["address"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    let stacks = answer("clrstack -all");
    let deepest = rows(&stacks, "threads")
        .iter()
        .map(|it| rows(it, "frames").len())
        .max();
    assert_eq!(deepest, Some(10_000));
    let heir = address("-type Heir299");
    assert_eq!(
        rows(&answer(&format!("dumpobj {heir}")), "fields").len(),
        256
    );
    assert_eq!(rows(&answer(&format!("gcroot {heir}")), "roots").len(), 100);
    let text = answer(&format!(
        "dumpobj {}",
        address("-type System.String -min 2000000")
    ));
    assert!((1 << 20..(1 << 20) + 10_000).contains(&text.to_string().len()));
    let tokens = answer(&format!("dumpobj {}", address("-type LongTokens")));
    let table = answer(&format!(
        "dumpmt -md {}",
        tokens["methodTable"].as_str().unwrap()
    ));
    let method = named(&table, "methods", "Load")["methodDesc"].as_str();
    let il = answer(&format!("dumpil {}", method.unwrap())).to_string();
    assert!(il.contains("int32[][]") && !il.contains("int64"), "{il}");
    assert!(
        il.contains("ldstr") && !il.contains(&"x".repeat(1025)),
        "{il}"
    );
    let modules = answer("clrmodules");
    assert!(rows(&modules, "modules").len() > 1100 && modules.to_string().contains("Giant.dll"));
    let giant = answer(&format!("dumpobj {}", address("-type Giant")));
    let table = answer(&format!(
        "dumpmt -md {}",
        giant["methodTable"].as_str().unwrap()
    ));
    assert_eq!(rows(&table, "methods").len(), 1100);
    for (name, kind) in [("Method0_", "tooLarge"), ("Method1_", "overBudget")] {
        let method = named(&table, "methods", name)["methodDesc"].as_str();
        run(&format!("dumpil {}", method.unwrap())).fails(kind, &[]);
    }
    let types = answer("dumpheap -stat");
    assert!(
        rows(&types, "types")
            .iter()
            .all(|it| it["name"].as_str().unwrap().len() <= 4096)
    );
}
