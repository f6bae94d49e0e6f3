//! EventPipe sessions: start one, read its stream, stop it.

use tokio::io::AsyncReadExt;

use super::{
    Endpoint,
    message::{Command, Opcode, UNKNOWN_COMMAND},
    transport::Connection,
};
use crate::error::Result;

const NETTRACE_FORMAT: u32 = 1;
const STREAMING_SESSION: u32 = 0;
const BLOCKING_BUFFER: u32 = 1;
const MODULES_RUNDOWN_KEYWORD: u64 = 0x8;
/// What a runtime lists when it is only told to run down.
pub(crate) const FULL_RUNDOWN_KEYWORDS: u64 = 0x8002_0139;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Provider {
    pub name: String,
    pub keywords: u64,
    pub level: u32,
    pub arguments: String,
}

/// What the runtime lists at the end of the stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rundown {
    None,
    /// Before .NET 9 this brings the methods too.
    Modules,
    Full,
}

#[derive(Clone, Debug)]
pub(crate) struct SessionConfig {
    pub providers: Vec<Provider>,
    pub buffer_mb: u32,
    pub rundown: Rundown,
}

/// A session that starts exactly as asked, or not at all.
pub(crate) struct StreamConfig {
    pub providers: Vec<Provider>,
    pub buffer_mb: u32,
    pub rundown_keywords: u64,
    pub stacks: bool,
}

/// The oldest command that can say it all.
fn start_command(providers: &[Provider], buffer_mb: u32, rundown: u64, stacks: bool) -> Command {
    let begin = |opcode| Command::new(opcode).u32(buffer_mb).u32(NETTRACE_FORMAT);
    let command = match (rundown, stacks) {
        (0 | FULL_RUNDOWN_KEYWORDS, true) => begin(Opcode::CollectTracing2).bool(rundown != 0),
        (0 | FULL_RUNDOWN_KEYWORDS, false) => begin(Opcode::CollectTracing3)
            .bool(rundown != 0)
            .bool(stacks),
        _ => begin(Opcode::CollectTracing4).u64(rundown).bool(stacks),
    };
    let command = command.u32(providers.len() as u32);
    providers.iter().fold(command, with_provider)
}

fn with_provider(command: Command, provider: &Provider) -> Command {
    let command = command.u64(provider.keywords).u32(provider.level);
    command.string(&provider.name).string(&provider.arguments)
}

fn lossless_command(config: &SessionConfig) -> Command {
    let rundown = match config.rundown {
        Rundown::None => 0,
        Rundown::Modules => MODULES_RUNDOWN_KEYWORD,
        Rundown::Full => FULL_RUNDOWN_KEYWORDS,
    };
    let command = Command::new(Opcode::CollectTracing6)
        .u32(STREAMING_SESSION)
        .u32(config.buffer_mb)
        .u32(NETTRACE_FORMAT);
    let command = command
        .u64(rundown)
        .bool(false)
        .u32(config.providers.len() as u32);
    // Each provider's filter disables no event.
    let add = |command, provider| with_provider(command, provider).bool(false).u32(0);
    config
        .providers
        .iter()
        .fold(command, add)
        .u32(BLOCKING_BUFFER)
}

/// Dropping a session closes its stream. The runtime ends it when its next write fails.
///
/// One that was asked to stop has to be read to its end. Otherwise the runtime ends it twice, and
/// as an id is an address, the second time can hit a session that another tool has just started.
pub(crate) struct Session {
    endpoint: Endpoint,
    id: u64,
    stream: Connection,
}

impl Session {
    pub async fn start(endpoint: &Endpoint, config: &SessionConfig) -> Result<Self> {
        let start = |rundown, stacks| {
            let command = start_command(&config.providers, config.buffer_mb, rundown, stacks);
            Self::start_with(endpoint, command)
        };
        if config.rundown == Rundown::Modules {
            match start(MODULES_RUNDOWN_KEYWORD, false).await {
                Err(error) if error.hresult() == Some(UNKNOWN_COMMAND) => {}
                started => return started,
            }
        }
        let rundown = match config.rundown {
            Rundown::None => 0,
            _ => FULL_RUNDOWN_KEYWORDS,
        };
        start(rundown, true).await
    }

    /// With no stacks. Where its buffer is full the runtime waits, so it must be read without a break.
    /// A runtime that lacks the command starts an ordinary session.
    pub async fn start_lossless(endpoint: &Endpoint, config: &SessionConfig) -> Result<Self> {
        match Self::start_with(endpoint, lossless_command(config)).await {
            Err(error) if error.hresult() == Some(UNKNOWN_COMMAND) => {
                Self::start(endpoint, config).await
            }
            started => started,
        }
    }

    pub async fn start_as(endpoint: &Endpoint, config: &StreamConfig) -> Result<Self> {
        let (rundown, stacks) = (config.rundown_keywords, config.stacks);
        let command = start_command(&config.providers, config.buffer_mb, rundown, stacks);
        Self::start_with(endpoint, command).await
    }

    async fn start_with(endpoint: &Endpoint, command: Command) -> Result<Self> {
        let (reply, stream) = endpoint.exchange(&command).await?;
        Ok(Self {
            endpoint: endpoint.clone(),
            id: reply.accepted("start an event session")?.u64()?,
            stream,
        })
    }

    /// 0 at the end of the stream, whatever ended it. Safe to cancel.
    pub async fn read(&mut self, buffer: &mut [u8]) -> usize {
        self.stream.read(buffer).await.unwrap_or(0)
    }

    /// Asks the runtime to stop. It answers only once the stream has been read to its end.
    pub fn request_stop(&self) -> impl Future<Output = Result<StopRequest>> + use<> {
        let (endpoint, id) = (self.endpoint.clone(), self.id);
        async move {
            let command = Command::new(Opcode::StopTracing).u64(id);
            let connection = endpoint.send(&command).await?;
            Ok(StopRequest {
                endpoint,
                connection,
            })
        }
    }

    /// Stops a session whose events are not wanted.
    pub async fn close(mut self) -> Result<()> {
        let request = self.request_stop().await?;
        let discard = async {
            let mut buffer = vec![0; 16 << 10];
            while self.read(&mut buffer).await > 0 {}
            std::future::pending().await
        };
        tokio::select! {
            answer = request.answered() => answer,
            never = discard => never,
        }
    }
}

pub(crate) struct StopRequest {
    endpoint: Endpoint,
    connection: Connection,
}

impl StopRequest {
    pub async fn answered(mut self) -> Result<()> {
        let reply = self.endpoint.receive(&mut self.connection).await?;
        reply.accepted("stop an event session").map(drop)
    }
}
