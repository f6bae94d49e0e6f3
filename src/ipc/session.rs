//! EventPipe sessions: start one, read its stream, stop it.

use tokio::io::AsyncReadExt;

use super::{
    Endpoint,
    message::{Command, Opcode},
    transport::Connection,
};
use crate::error::Result;

const NETTRACE_FORMAT: u32 = 1;
const MODULES_RUNDOWN_KEYWORD: u64 = 0x8;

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

impl SessionConfig {
    /// The commands that can start this session, the most exact one first.
    fn commands(&self) -> Vec<Command> {
        let begin = |opcode| {
            let command = Command::new(opcode).u32(self.buffer_mb);
            command.u32(NETTRACE_FORMAT)
        };
        let mut commands = Vec::new();
        if self.rundown == Rundown::Modules {
            let command = begin(Opcode::CollectTracing4).u64(MODULES_RUNDOWN_KEYWORD);
            let with_stacks = false;
            commands.push(command.bool(with_stacks));
        }
        commands.push(begin(Opcode::CollectTracing2).bool(self.rundown != Rundown::None));
        let add_providers = |command: Command| {
            let command = command.u32(self.providers.len() as u32);
            self.providers.iter().fold(command, |command, provider| {
                let command = command.u64(provider.keywords).u32(provider.level);
                command.string(&provider.name).string(&provider.arguments)
            })
        };
        commands.into_iter().map(add_providers).collect()
    }
}

/// Dropping a session closes its stream. The runtime ends it when its next write fails.
pub(crate) struct Session {
    endpoint: Endpoint,
    id: u64,
    stream: Connection,
}

impl Session {
    pub async fn start(endpoint: &Endpoint, config: &SessionConfig) -> Result<Self> {
        let mut commands = config.commands();
        loop {
            let (reply, stream) = endpoint.exchange(&commands.remove(0)).await?;
            if reply.is_unknown_command() && !commands.is_empty() {
                continue;
            }
            return Ok(Self {
                endpoint: endpoint.clone(),
                id: reply.accepted("start an event session")?.u64()?,
                stream,
            });
        }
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
