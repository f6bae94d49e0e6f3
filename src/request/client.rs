//! The requests that give callers the diagnostics protocol itself.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::json;

use super::{Output, Request};
use crate::{
    capture::{self, Command},
    context::Phase,
    error::{Error, Result},
    ipc::{Arrival, FULL_RUNDOWN_KEYWORDS, Guid, Provider, Server, StreamConfig},
};

const DEFAULT_STREAM_BUFFER_MB: u32 = 256;

pub(super) fn send_command(mut request: Request<'_>) -> Result<Output> {
    let (target, timeout) = (request.target()?, request.timeout()?);
    let command = command(&mut request)?;
    let answer = capture::send_command(&target, timeout, &command, request.begin()?)?;
    Output::json(&answer)
}

fn command(request: &mut Request<'_>) -> Result<Command> {
    Ok(match request.required::<String>("command")?.as_str() {
        "waitForConnection" => Command::WaitForConnection,
        "processInfo" => Command::ProcessInfo,
        "resume" => Command::Resume,
        "getEnvironment" => Command::GetEnvironment,
        "setVariable" => {
            let (name, value) = (text(request, "name")?, request.optional::<String>("value")?);
            if name.contains('=') || value.as_ref().is_some_and(|value| value.contains('\0')) {
                let message = "A variable's name cannot hold =, nor its value a NUL.";
                return Err(Error::invalid_argument(message));
            }
            Command::SetVariable(name, value)
        }
        "attachProfiler" => {
            let (guid, path) = profiler(request)?;
            let data: Option<String> = request.optional("clientData")?;
            let data = (BASE64_STANDARD.decode(data.unwrap_or_default()))
                .map_err(|_| Error::invalid_argument("Option clientData is not Base64."))?;
            let timeout = request.milliseconds("attachTimeoutMs")?;
            let timeout = timeout.unwrap_or(super::options::DEFAULT_TIMEOUT);
            Command::AttachProfiler(guid, path, data, timeout)
        }
        "setStartupProfiler" => {
            let (guid, path) = profiler(request)?;
            Command::SetStartupProfiler(guid, path)
        }
        "enablePerfMap" => Command::EnablePerfMap(request.required("type")?),
        "disablePerfMap" => Command::DisablePerfMap,
        "applyStartupHook" => Command::ApplyStartupHook(text(request, "path")?),
        other => {
            return Err(Error::invalid_argument(format!(
                "There is no command named {other:?}. The commands are: waitForConnection, \
                 processInfo, resume, getEnvironment, setVariable, attachProfiler, \
                 setStartupProfiler, enablePerfMap, disablePerfMap, applyStartupHook."
            )));
        }
    })
}

fn profiler(request: &mut Request<'_>) -> Result<(Guid, String)> {
    Ok((
        Guid::parse(&text(request, "guid")?)?,
        text(request, "path")?,
    ))
}

/// Empty text would reach the runtime as a null pointer, and it would cut any other at a NUL.
fn text(request: &mut Request<'_>, name: &'static str) -> Result<String> {
    let text: String = request.required(name)?;
    if text.is_empty() || text.contains('\0') {
        let message = format!("Option {name} is empty, or holds a NUL.");
        return Err(Error::invalid_argument(message));
    }
    Ok(text)
}

pub(super) fn stream_events(mut request: Request<'_>) -> Result<Output> {
    let (target, timeout) = (request.target()?, request.timeout()?);
    let mut providers = Vec::new();
    for text in request.required::<Vec<String>>("providers")? {
        providers.push(provider(&text).ok_or_else(|| {
            Error::invalid_argument(format!("{text:?} is not NAME:KEYWORDS:LEVEL[:ARGUMENTS]."))
        })?);
    }
    let config = StreamConfig {
        providers,
        buffer_mb: (request.positive("bufferMb")?).unwrap_or(DEFAULT_STREAM_BUFFER_MB),
        rundown_keywords: match request.optional::<String>("rundownKeywords")? {
            None => FULL_RUNDOWN_KEYWORDS,
            Some(text) => hexadecimal(&text).ok_or_else(|| {
                Error::invalid_argument("Option rundownKeywords is not hexadecimal.")
            })?,
        },
        stacks: request.optional("stacks")?.unwrap_or(true),
    };
    let context = request.begin()?;
    if config.providers.is_empty() {
        return Err(Error::invalid_argument("Name at least one provider."));
    }
    context.enter(Phase::Connecting);
    let endpoint = target.locate_even_if_suspended()?;
    let bytes = capture::stream_events(endpoint, timeout, &config, context)?;
    Output::json(&json!({ "bytes": bytes }))
}

/// Unlike a trace's providers, these are neither merged nor completed.
fn provider(text: &str) -> Option<Provider> {
    let mut parts = text.splitn(4, ':');
    Some(Provider {
        name: parts.next().filter(|name| !name.is_empty())?.to_owned(),
        keywords: hexadecimal(parts.next()?)?,
        level: parts.next()?.parse().ok()?,
        arguments: parts.next().unwrap_or_default().to_owned(),
    })
}

fn hexadecimal(text: &str) -> Option<u64> {
    u64::from_str_radix(text.strip_prefix("0x").unwrap_or(text), 16).ok()
}

pub(super) fn listen(mut request: Request<'_>) -> Result<Output> {
    let path = text(&mut request, "path")?;
    let context = request.begin()?;
    let server = Server::named(&path)?;
    context.enter(Phase::Listening);
    let announce = |runtime: &Arrival| {
        let port = server.port_of(runtime.cookie);
        let line = json!({ "pid": runtime.pid, "cookie": runtime.cookie, "diagnosticPort": port });
        context.publish(line.to_string().as_bytes());
    };
    server.follow(&announce, context);
    Output::json(&json!({}))
}
