//! One command of the diagnostics protocol, on behalf of a caller who knows what it is for.

use std::time::Duration;

use serde_json::{Map, Value, json};

use super::{Peer, block_on};
use crate::{
    context::{Context, Phase},
    error::{Error, ErrorKind, Result},
    ipc::{Endpoint, Guid, PerfMapType, ProcessInfo, Target},
};

const RETRY_INTERVAL: Duration = Duration::from_millis(50);

pub(crate) enum Command {
    WaitForConnection,
    ProcessInfo,
    Resume,
    GetEnvironment,
    SetVariable(String, Option<String>),
    AttachProfiler(Guid, String, Vec<u8>, Duration),
    SetStartupProfiler(Guid, String),
    EnablePerfMap(PerfMapType),
    DisablePerfMap,
    ApplyStartupHook(String),
}

/// The runtime may be suspended at its start, and stays so unless the command resumes it.
pub(crate) fn send_command(
    target: &Target,
    timeout: Duration,
    command: &Command,
    context: &Context,
) -> Result<Value> {
    context.enter(Phase::Connecting);
    let sending = async {
        let endpoint = match command {
            Command::WaitForConnection => return wait_for_connection(target, timeout).await,
            _ => target.locate_even_if_suspended()?,
        };
        let timeout = match command {
            Command::AttachProfiler(.., attach_timeout) => timeout + *attach_timeout,
            _ => timeout,
        };
        let peer = Peer { endpoint, timeout };
        peer.within_timeout("waiting for the answer", send(command, &peer.endpoint))
            .await
    };
    block_on(context.cancel.unless_raised(sending))
}

async fn send(command: &Command, endpoint: &Endpoint) -> Result<Value> {
    match command {
        Command::WaitForConnection => {}
        Command::ProcessInfo => {
            let info = ProcessInfo::describe(endpoint).await?;
            return serde_json::to_value(info).map_err(Error::internal);
        }
        Command::GetEnvironment => {
            let mut variables = Map::new();
            for (name, value) in endpoint.environment().await? {
                variables.insert(name, value.into());
            }
            return Ok(json!({ "variables": variables }));
        }
        Command::Resume => endpoint.resume().await?,
        Command::SetVariable(name, value) => endpoint.set_variable(name, value.as_deref()).await?,
        Command::AttachProfiler(guid, path, data, timeout) => {
            (endpoint.attach_profiler(*timeout, guid.0, path, data)).await?
        }
        Command::SetStartupProfiler(guid, path) => {
            endpoint.set_startup_profiler(guid.0, path).await?
        }
        Command::EnablePerfMap(kind) => endpoint.enable_perf_map(*kind).await?,
        Command::DisablePerfMap => endpoint.disable_perf_map().await?,
        Command::ApplyStartupHook(path) => endpoint.apply_startup_hook(path).await?,
    }
    Ok(json!({}))
}

/// A process that has just been started has no port yet.
async fn wait_for_connection(target: &Target, timeout: Duration) -> Result<Value> {
    let mut obstacle = String::new();
    let trying = async {
        loop {
            let answer = match target.locate_even_if_suspended() {
                Ok(endpoint) => ProcessInfo::ask(&endpoint).await,
                Err(error) => Err(error),
            };
            match answer {
                Err(error) if error.kind() == ErrorKind::NotReachable => {
                    obstacle = format!(" {error}");
                }
                answer => return answer.map(|_| json!({})),
            }
            tokio::time::sleep(RETRY_INTERVAL).await;
        }
    };
    let answer = tokio::time::timeout(timeout, trying).await;
    answer.unwrap_or_else(|_| {
        let message = format!("No runtime answered within {timeout:?}.{obstacle}");
        Err(Error::new(ErrorKind::Timeout, message))
    })
}
