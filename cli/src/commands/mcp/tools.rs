//! Each tool turns its arguments into requests. Their results keep the fields of the CLI's JSON.

use std::{fs, num::NonZeroU16, time::Duration};

use serde_json::{Value, json};

use super::{
    arguments::{
        Analyze, Capture, Compare, DuplicatedStrings, Inspect, LONGEST_PROFILE_SECONDS,
        LONGEST_TRACKING_SECONDS, MOST_CAPTURES, Nothing, Process, Profile, Retained, RootPaths,
        Summarize, Suspects, Track,
    },
    call::Call,
    reply::Reply,
};
use crate::{
    failure::{Failure, Outcome},
    heap_capture::HeapCapture,
    jobs::Finished,
    replies::{Array, Graph, Object, Types, WrittenDump},
};

/// Far more than a reply holds, so that it can say how many it left out.
const PATHS_SEARCHED: usize = 1000;
const CALLS_SHOWN: usize = 3;
const FRAMES_SHOWN: usize = 8;

fn listing(finished: Finished, list: &str, top: NonZeroU16) -> Reply {
    Reply::new(finished.result).top(list, top.get().into())
}

fn one_of(first: &str, second: &str) -> Failure {
    Failure::usage(format!("Give either {first} or {second}, and not both."))
}

fn ask(call: &Call<'_>, request: Value) -> Outcome<Reply> {
    Ok(Reply::new(call.run(request, &[])?.result))
}

pub fn list_processes(call: &Call<'_>, _: Nothing) -> Outcome<Reply> {
    ask(call, json!({ "request": "listProcesses" }))
}

pub fn check_process(call: &Call<'_>, Process { pid }: Process) -> Outcome<Reply> {
    ask(call, json!({ "request": "checkProcess", "pid": pid }))
}

pub fn measure_memory(call: &Call<'_>, Process { pid }: Process) -> Outcome<Reply> {
    ask(call, json!({ "request": "measureMemory", "pid": pid }))
}

fn saved_capture(call: &Call<'_>, pid: u32, mode: HeapCapture) -> Outcome<(String, Finished)> {
    let path = call.new_file(pid, "gcdump")?;
    let request = json!({ "request": "collectGraph", "pid": pid, "heapCapture": mode });
    let graph = call.run(request, &[])?;
    call.run(json!({ "request": "saveGraph", "path": path }), &[&graph])?;
    Ok((path, graph))
}

pub fn track_allocations(call: &Call<'_>, asked: Track) -> Outcome<Reply> {
    let (pid, seconds) = (asked.pid.get(), asked.duration_seconds.get());
    if seconds > LONGEST_TRACKING_SECONDS {
        let message = format!("durationSeconds is at most {LONGEST_TRACKING_SECONDS}.");
        return Err(Failure::usage(message));
    }
    let tracking = call.run(json!({ "request": "trackAllocations", "pid": pid }), &[])?;
    let before = saved_capture(call, pid, HeapCapture::Auto)?.0;
    call.wait(Duration::from_secs(seconds.into()))?;
    let paths = [before, saved_capture(call, pid, HeapCapture::Auto)?.0];
    drop(tracking);
    let mut report = verdict_on(call, &paths[..1], &paths[1])?;
    report.result["paths"] = json!(paths);
    Ok(listed_suspects(report, asked.top))
}

pub fn capture_heap(call: &Call<'_>, Capture { pid, heap_capture }: Capture) -> Outcome<Reply> {
    let (path, graph) = saved_capture(call, pid.get(), heap_capture)?;
    let taken: Graph = graph.read()?;
    Ok(Reply::new(json!({
        "path": path,
        "objects": taken.objects,
        "references": taken.references,
        "bytes": taken.bytes,
        "pauseMs": graph.pause_ms,
        "heapCapture": taken.heap_capture,
        "heapCaptureReason": taken.heap_capture_reason,
    })))
}

pub fn capture_dump(call: &Call<'_>, Process { pid }: Process) -> Outcome<Reply> {
    Ok(Reply::new(call.write_dump(pid.get())?.result))
}

pub fn summarize_heap(call: &Call<'_>, asked: Summarize) -> Outcome<Reply> {
    let graph = call.graph(&asked.path)?;
    let request = json!({ "request": "reportHeap", "sort": asked.sort, "filter": asked.filter });
    Ok(listing(call.run(request, &[&graph])?, "types", asked.top))
}

pub fn show_retained(call: &Call<'_>, asked: Retained) -> Outcome<Reply> {
    let request = json!({
        "request": "reportRetained", "type": asked.r#type, "address": asked.address,
        "depth": asked.depth, "top": asked.top,
    });
    Ok(Reply::new(
        call.run(request, &[&*call.graph(&asked.path)?])?.result,
    ))
}

pub fn analyze_dump(call: &Call<'_>, asked: Analyze) -> Outcome<Reply> {
    if asked.command.to_ascii_lowercase().contains("savemodule") {
        return Err(Failure::usage(
            "A tool may not write where its caller chooses. Run savemodule in `dotnet-introspect dump analyze`.",
        ));
    }
    let request =
        json!({ "request": "analyzeDump", "command": asked.command, "thread": asked.thread });
    Ok(Reply::new(call.in_dump(&asked.dump_path, request)?.result))
}

pub fn compare_heaps(call: &Call<'_>, asked: Compare) -> Outcome<Reply> {
    let (baseline, graph) = (
        call.summary(&asked.baseline_path)?,
        call.graph(&asked.path)?,
    );
    let report = call.run(json!({ "request": "reportHeap" }), &[&baseline, &graph])?;
    Ok(listing(report, "types", asked.top))
}

pub fn find_leak_suspects(call: &Call<'_>, asked: Suspects) -> Outcome<Reply> {
    let series = asked.paths.split_last();
    let Some((latest, earlier)) = series.filter(|_| asked.paths.len() <= MOST_CAPTURES) else {
        let message = format!("Give from 1 to {MOST_CAPTURES} paths.");
        return Err(Failure::usage(message));
    };
    Ok(listed_suspects(
        verdict_on(call, earlier, latest)?,
        asked.top,
    ))
}

fn listed_suspects(report: Finished, top: NonZeroU16) -> Reply {
    listing(report, "suspects", top).top("suspects.allocationSites.stack", FRAMES_SHOWN)
}

fn verdict_on(call: &Call<'_>, earlier: &[String], latest: &str) -> Outcome<Finished> {
    let summaries = earlier.iter().map(|path| call.summary(path));
    let mut series = summaries.collect::<Outcome<Vec<_>>>()?;
    series.push(call.graph(latest)?);
    let inputs: Vec<&Finished> = series.iter().map(AsRef::as_ref).collect();
    let mut report = call.run(json!({ "request": "drawVerdict" }), &inputs)?;
    // These repeat other fields, or are for a caller that gathers evidence step by step.
    if let Some(fields) = report.result.as_object_mut() {
        fields.retain(|name, _| !matches!(name.as_str(), "evidence" | "checks" | "needs"));
    }
    for finding in report.result["findings"]
        .as_array_mut()
        .into_iter()
        .flatten()
    {
        finding
            .as_object_mut()
            .map(|it| it.shift_remove("allocationSites"));
    }
    Ok(report)
}

pub fn find_root_paths(call: &Call<'_>, asked: RootPaths) -> Outcome<Reply> {
    if asked.r#type.is_some() == asked.address.is_some() {
        return Err(one_of("type", "address"));
    }
    let request = json!({
        "request": "findPaths",
        "type": asked.r#type,
        "address": asked.address,
        "top": PATHS_SEARCHED,
    });
    let graph = call.graph(&asked.path)?;
    Ok(listing(call.run(request, &[&graph])?, "paths", asked.top))
}

pub fn inspect_object(call: &Call<'_>, asked: Inspect) -> Outcome<Reply> {
    let address = match (&asked.address, &asked.r#type) {
        (Some(address), None) => address.clone(),
        (None, Some(name)) => an_object_of(&*call.graph(&asked.dump_path)?, name, call)?,
        _ => return Err(one_of("address", "type")),
    };
    // As a number it cannot add words to the command.
    let digits = address.trim_start_matches("0x").trim_start_matches("0X");
    let address = u64::from_str_radix(digits, 16)
        .map_err(|_| Failure::usage(format!("{address} is not a hexadecimal address.")))?;
    let analyze = |command: String| {
        let request =
            json!({ "request": "analyzeDump", "command": format!("{command} {address:x}") });
        call.in_dump(&asked.dump_path, request)
    };
    let mut object = analyze("dumpobj".to_owned())?;
    let Object {
        length: Some(length),
        string: None,
    } = object.read()?
    else {
        return Ok(Reply::new(object.result));
    };
    let command = format!("dumparray -start {} -length {}", asked.start, asked.top);
    let Array { elements } = analyze(command)?.read()?;
    let shown = elements.len();
    object.result["elements"] = elements.into();
    Ok(Reply::new(object.result).part("elements", shown, length))
}

/// The address of the first live object whose type has that name.
fn an_object_of(graph: &Finished, name: &str, call: &Call<'_>) -> Outcome<String> {
    let Types { types } = call
        .run(json!({ "request": "listTypes" }), &[graph])?
        .read()?;
    let is_wanted = Vec::from_iter(
        types
            .iter()
            .map(|it| it.name == name || it.display_name == name),
    );
    let (mut piece, mut first_node) = (vec![0; 64 << 10], 0);
    while let count @ 1.. = graph.job.read("type", first_node * 4, &mut piece)? {
        let (indices, _) = piece[..count].as_chunks();
        let wanted =
            |index: &[u8; 4]| is_wanted.get(u32::from_ne_bytes(*index) as usize) == Some(&true);
        if let Some(place) = indices.iter().position(wanted) {
            let mut address = [0; 8];
            let offset = (first_node + place as u64) * 8;
            graph.job.read("address", offset, &mut address)?;
            return Ok(format!("{:x}", u64::from_ne_bytes(address)));
        }
        first_node += indices.len() as u64;
    }
    Err(Failure::usage(format!(
        "The dump has no live object of type {name}. Give a name as summarize_heap lists it."
    )))
}

pub fn get_duplicated_strings(call: &Call<'_>, asked: DuplicatedStrings) -> Outcome<Reply> {
    let request = json!({
        "request": "findDuplicateStrings",
        "minCount": asked.count_threshold,
        "minBytes": u64::from(asked.size_threshold_kb) << 10,
        "maxLength": asked.string_length_limit,
    });
    let found = match (asked.dump_path, asked.pid) {
        (Some(path), None) => call.in_dump(&path, request),
        (None, Some(pid)) => {
            call.require_right_to_values()?;
            asked.heap_capture.require_strings()?;
            let mut live = request.clone();
            live["pid"] = json!(pid);
            let reason = match call.run(live, &[]) {
                Err(failure) if asked.heap_capture.may_fall_back(&failure) => failure.message,
                found => return Ok(Reply::new(found?.result)),
            };
            let WrittenDump { path, .. } = &call.write_dump(pid.get())?.read()?;
            let mut found = (call.open_dump(path)).and_then(|dump| call.run(request, &[&dump]));
            let _ = fs::remove_file(path);
            if let Ok(found) = &mut found {
                found.result["heapCaptureReason"] = format!("A dump was taken. {reason}").into();
            }
            found
        }
        _ => Err(one_of("dumpPath", "pid")),
    };
    Ok(Reply::new(found?.result))
}

pub fn profile_cpu(call: &Call<'_>, asked: Profile) -> Outcome<Reply> {
    let seconds = asked.duration_seconds.get();
    let (trace, path) = match (asked.pid, asked.path) {
        (Some(_), None) if seconds > LONGEST_PROFILE_SECONDS => {
            let message = format!("durationSeconds is at most {LONGEST_PROFILE_SECONDS}.");
            return Err(Failure::usage(message));
        }
        (Some(pid), None) => {
            let (path, time) = (
                call.new_file(pid.get(), "nettrace")?,
                u64::from(seconds) * 1000,
            );
            let request =
                json!({ "request": "sample", "pid": pid, "durationMs": time, "path": path });
            (call.run(request, &[])?.into(), path)
        }
        (None, Some(path)) => (call.trace(&path)?, path),
        _ => return Err(one_of("pid", "path")),
    };
    let request =
        json!({ "request": "reportProfile", "wall": asked.wall, "inclusive": asked.inclusive });
    let mut report = call.run(request, &[&trace])?;
    report.result["path"] = path.into();
    Ok(listing(report, "methods", asked.top)
        .top("methods.callers", CALLS_SHOWN)
        .top("methods.callees", CALLS_SHOWN))
}
