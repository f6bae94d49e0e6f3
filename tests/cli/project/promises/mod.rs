//! What a program that was written against a release may rely on. `api/` holds the record.

mod replay;

use std::{fs, time::Duration};

use harness::{assert_listed, root};
use memory_introspect::{Error, ErrorKind, Job};
use serde_json::{Value, json};

use crate::{support::mcp_client::Client, support::rows};

#[test]
fn the_rust_api_is_as_listed_and_keeps_its_signatures() {
    fn is_shareable<T: Send + Sync + std::fmt::Debug + 'static>() {}
    type Read = fn(&Job, &str, u64, &mut [u8]) -> Result<usize, Error>;
    let _: fn(&str, &[&Job]) -> Job = Job::start;
    let _: fn(&Job) -> Result<(), Error> = Job::wait;
    let _: fn(&Job, Duration) -> Option<Result<(), Error>> = Job::wait_timeout;
    let _: fn(&Job) = Job::cancel;
    let _: fn(&Job) -> String = Job::report;
    let _: fn(&Job) -> &str = Job::text;
    let _: Read = Job::read;
    let _: fn(&Error) -> ErrorKind = Error::kind;
    let _: fn(Error) -> Box<dyn std::error::Error> = |error| error.clone().into();
    let _: fn() = memory_introspect::serve_as_helper;
    is_shareable::<(Job, Error, ErrorKind)>();

    let mut lines = Vec::new();
    for file in ["lib.rs", "request/job.rs", "error.rs"] {
        let source = fs::read_to_string(root().join("src").join(file)).unwrap();
        let source = source.replace("#[cfg(fuzzing)]\npub use", "use");
        let mut is_in_public_item = false;
        for line in source.lines() {
            if !line.starts_with(' ') && !line.is_empty() {
                is_in_public_item = ["pub enum", "impl Job", "impl Error "]
                    .iter()
                    .any(|it| line.starts_with(it));
            }
            let word = line.trim().trim_end_matches([',', '{', ' ', ';']);
            let is_variant = word.starts_with(char::is_uppercase)
                && line.ends_with(',')
                && !line.starts_with("     ");
            if line.starts_with("pub use")
                || is_in_public_item && (word.starts_with("pub ") || is_variant)
            {
                // The module that a name comes from is private.
                lines.push(
                    match word
                        .split_once("::")
                        .filter(|_| word.starts_with("pub use"))
                    {
                        Some((_, names)) => format!("pub use {names}"),
                        None => word.to_owned(),
                    },
                );
            }
        }
    }
    assert_listed("rust", lines);
}

#[test]
fn the_c_header_is_as_listed() {
    let header = fs::read_to_string(root().join("include/memory_introspect.h")).unwrap();
    let code = header.lines().filter(|line| !line.starts_with("//"));
    let (defines, rest): (Vec<_>, Vec<_>) = code.partition(|line| line.starts_with('#'));
    let rest = rest.join(" ").replace("extern \"C\" {", "");
    let declarations = rest
        .split(';')
        .map(|text| Vec::from_iter(text.split_whitespace()).join(" "));
    let defines = defines
        .into_iter()
        .filter(|line| line.starts_with("#define MI_"));
    let lines = declarations.filter(|line| line.contains("mi_"));
    assert_listed("c", lines.chain(defines.map(str::to_owned)));
}

#[test]
fn the_mcp_tools_are_as_listed() {
    let listed = Client::direct(&[]).ask("tools/list", json!({}))["result"].take();
    let mut lines = Vec::new();
    for tool in rows(&listed, "tools") {
        let (name, schema) = (tool["name"].as_str().unwrap(), &tool["inputSchema"]);
        lines.push(format!(
            "{name} readOnly={}",
            tool["annotations"]["readOnlyHint"]
        ));
        let required = schema["required"].as_array().map_or(&[][..], Vec::as_slice);
        for (argument, it) in schema["properties"].as_object().into_iter().flatten() {
            let default = match &it["default"] {
                _ if required.contains(&json!(argument)) => " (required)".to_owned(),
                Value::Null => String::new(),
                value => format!(" = {value}"),
            };
            lines.push(format!("{name}.{argument}: {}{default}", it["type"]));
        }
    }
    assert_listed("mcp", lines);
}

#[test]
fn the_csharp_packages_are_as_listed() {
    let lister = harness::app("ApiListing");
    for name in [
        "Memory.Introspect",
        "Memory.Introspect.Testing",
        "Memory.Introspect.AspNetCore",
        "web",
    ] {
        let printed = harness::run(lister.command(harness::LATEST_RUNTIME).arg(name));
        assert_listed(name, printed.lines().map(str::to_owned));
    }
}
