//! Replays the requests and commands of `api/calls.json`, and holds each reply to the recorded one.
//!
//! A reply may gain fields. Where a call reads stored files, its figures are recorded too; in
//! other replies, and for prose and paths, a marker such as `<number>` stands for any of its type.

use std::{collections::HashMap, fs};

use harness::{Fixture, assert_listed, is_recording, root};
use memory_introspect::Job;
use serde_json::{Value, json};

use crate::{
    dumps::analysis::known_heap,
    support::{Ran, put_helper_beside_tests, report_of},
};

const FREE_TO_CHANGE: [&str; 8] = [
    "advice",
    "cachedBytes",
    "description",
    "message",
    "module",
    "nativeBytes",
    "path",
    "progress",
];
const RECORDED_ROWS: usize = 3;

fn marker(value: &Value) -> &'static str {
    match value {
        Value::Bool(_) => "<boolean>",
        Value::Number(_) => "<number>",
        Value::String(_) => "<string>",
        _ => "<any>",
    }
}

fn recording(value: &Value, is_exact: bool) -> Value {
    match value {
        Value::Object(fields) => (fields.iter())
            .map(|(name, field)| match name.as_str() {
                // Which of these a live process gives is up to its machine.
                "warnings" | "variables" | "generations" if !is_exact && field.is_array() => {
                    (name.clone(), json!([]))
                }
                "variables" | "generations" => (name.clone(), json!({})),
                "containerLimitBytes" | "containerUsedBytes" => (name.clone(), json!("<any>")),
                _ => {
                    let is_kept = field.is_array() || !FREE_TO_CHANGE.contains(&name.as_str());
                    (name.clone(), recording(field, is_exact && is_kept))
                }
            })
            .collect(),
        Value::Array(rows) => (rows.iter())
            .take(if is_exact { RECORDED_ROWS } else { 1 })
            .map(|row| recording(row, is_exact))
            .collect(),
        _ if is_exact => value.clone(),
        _ => marker(value).into(),
    }
}

/// The first difference that would break a reader of the recorded reply.
fn difference(recorded: &Value, found: &Value, is_exact: bool) -> Option<String> {
    match (recorded, found) {
        (Value::Object(fields), Value::Object(now)) => fields.iter().find_map(|(name, field)| {
            let below = now.get(name).map_or(Some(" is gone".into()), |it| {
                difference(field, it, is_exact)
            });
            Some(format!(".{name}{}", below?))
        }),
        (Value::Array(rows), Value::Array(now)) => {
            rows.iter().enumerate().find_map(|(index, row)| {
                let differs = |it| difference(row, it, is_exact);
                let below = match now.get(index) {
                    None => " is gone".into(),
                    Some(_) if !is_exact && now.iter().any(|it| differs(it).is_none()) => {
                        return None;
                    }
                    Some(it) => differs(it)?,
                };
                Some(format!("[{index}]{below}"))
            })
        }
        _ if recorded == found || recorded == marker(found) || recorded == "<any>" => None,
        _ => Some(format!(" was {recorded}, and is {found}")),
    }
}

/// The names that an error lists after `lead`.
fn names_in_refusal(request: &Value, inputs: &[&Job], lead: &str) -> Vec<String> {
    let refusal = Job::start(&request.to_string(), inputs)
        .wait()
        .unwrap_err()
        .to_string();
    let (_, names) = refusal.split_once(lead).expect(&refusal);
    names
        .trim_end_matches('.')
        .split(", ")
        .map(str::to_owned)
        .collect()
}

#[test]
fn recorded_calls_get_their_replies_and_requests_keep_their_options() {
    let (path, out) = (root().join("api/calls.json"), tempfile::tempdir().unwrap());
    let mut calls: Vec<Value> = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    put_helper_beside_tests();
    let quiet = known_heap().start();
    let busy = Fixture::builder("heap")
        .args(["--churn", "--collect"])
        .start();
    let fill = |text: &str| {
        let numbers = [("$pid", quiet.pid()), ("$busy", busy.pid())];
        let text = text.replace("$out", out.path().to_str().unwrap());
        numbers.iter().fold(text, |text, (name, pid)| {
            let pid = pid.to_string();
            text.replace(&format!("\"{name}\""), &pid)
                .replace(name, &pid)
        })
    };
    // Stored files are named from the checkout, which is where tests run.
    let mut jobs = HashMap::<String, Job>::new();
    let (mut lines, mut breaks) = (Vec::new(), Vec::new());
    for call in &mut calls {
        let name = call["name"].as_str().unwrap().to_owned();
        let reply = if let Some(words) = call["command"].as_array() {
            let words = words.iter().map(|word| fill(word.as_str().unwrap()));
            let ran = Ran::of(harness::cli().arg("--json").args(words));
            assert_eq!(ran.code, call["exitCode"], "{name}: {ran:?}");
            serde_json::from_str(&ran.stdout).expect(&name)
        } else {
            let mut request: Value = fill(&call["request"].to_string()).parse().unwrap();
            let inputs = call["inputs"].as_array().into_iter().flatten();
            let inputs: Vec<&Job> = inputs.map(|input| &jobs[input.as_str().unwrap()]).collect();
            let job = Job::start(&request.to_string(), &inputs);
            if call["runsUntilCancelled"] == true {
                job.cancel();
            }
            let _ = job.wait();
            request["noSuchOption"] = 1.into();
            let options = names_in_refusal(&request, &inputs, "This request takes: ");
            let kind = request["request"].as_str().unwrap();
            lines.extend(options.iter().map(|option| format!("{kind}.{option}")));
            let reply = report_of(&job);
            jobs.insert(name.clone(), job);
            reply
        };
        let is_exact = call["isExact"] == true;
        match call.get("reply") {
            Some(recorded) => {
                breaks.extend(difference(recorded, &reply, is_exact).map(|it| name + &it))
            }
            None if is_recording() => call["reply"] = recording(&reply, is_exact),
            None => breaks.push(format!(
                "{name} has no reply: run with MEMORY_INTROSPECT_RECORD=1"
            )),
        }
    }
    assert!(breaks.is_empty(), "{breaks:#?}");
    for request in names_in_refusal(&json!({ "request": "none" }), &[], "The requests are: ") {
        let is_called = lines.contains(&format!("{request}.request"));
        assert!(is_called, "add a call of {request} to {path:?}");
    }
    assert_listed("requests", lines);
    if is_recording() {
        let calls: Vec<String> = calls.iter().map(Value::to_string).collect();
        fs::write(path, format!("[\n{}\n]\n", calls.join(",\n"))).unwrap();
    }
}

#[test]
fn a_reply_may_gain_a_field_but_not_lose_or_retype_or_miscount_one() {
    let reply = json!({ "rows": [{ "count": 2, "message": "Two." }] });
    let differs =
        |is_exact, now: Value| difference(&recording(&reply, is_exact), &now, is_exact).is_some();
    assert!(!differs(
        true,
        json!({ "rows": [{ "count": 2, "message": "2.", "new": 1 }] })
    ));
    assert!(differs(
        true,
        json!({ "rows": [{ "count": 3, "message": "Two." }] })
    ));
    assert!(!differs(
        false,
        json!({ "rows": [{ "count": 3, "message": "" }] })
    ));
    assert!(differs(
        false,
        json!({ "rows": [{ "count": "2", "message": "" }] })
    ));
    assert!(differs(false, json!({ "rows": [{ "count": 2 }] })));
    assert!(differs(false, json!({ "rows": [] })));
}
