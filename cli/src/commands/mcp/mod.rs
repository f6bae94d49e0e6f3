//! `mcp`: the requests as tools for an agent, over stdio.

mod arguments;
mod cache;
mod call;
mod catalog;
mod reply;
mod server;
mod tools;

use std::{
    fs, io,
    path::{self, PathBuf},
    sync::Arc,
};

use clap::Args;
use memory_introspect::ErrorKind;
use rmcp::{ServiceExt, service::ServerInitializeError, transport};

use self::{call::Shared, server::Server};
use crate::{
    console::Console,
    failure::{Failure, Outcome},
    jobs::POLL_INTERVAL,
};

#[derive(Args)]
pub struct Mcp {
    /// Let tools dump a live process, which freezes it and copies all its secrets to a file
    #[arg(long)]
    allow_dump: bool,
    /// Where captures are kept [default: a temp folder that is removed at exit]
    #[arg(long, value_name = "FOLDER")]
    output_dir: Option<PathBuf>,
    /// The memory for files that stay loaded between calls. The latest always stays
    #[arg(long, value_name = "MB", default_value_t = 1024)]
    cache_mb: u32,
    /// For dumps: the folder of the runtime that they were taken on, if that is not installed
    #[arg(long, value_name = "FOLDER")]
    runtime_dir: Option<String>,
}

fn cannot_start(error: io::Error) -> Failure {
    Failure::new(ErrorKind::Io, format!("Cannot start: {error}."))
}

impl Mcp {
    pub fn run(self, console: &Console) -> Outcome {
        let mut temporary = None;
        let folder = match &self.output_dir {
            Some(folder) => fs::create_dir_all(folder).and_then(|()| path::absolute(folder)),
            None => tempfile::tempdir().map(|made| temporary.insert(made).path().to_owned()),
        };
        let folder = folder.map_err(|error| {
            let message = format!("Cannot make a folder for captures: {error}. Set --output-dir.");
            Failure::new(ErrorKind::Io, message)
        })?;
        let shared = Arc::new(Shared::new(self, folder));
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .map_err(cannot_start)?;
        let outcome = runtime.block_on(async {
            let interrupted = async {
                while !console.is_interrupted() {
                    tokio::time::sleep(POLL_INTERVAL).await;
                }
            };
            let outcome = tokio::select! {
                outcome = serve(Server(shared.clone())) => outcome,
                () = interrupted => Ok(()),
            };
            shared.close().await;
            outcome
        });
        // A read of stdin cannot be interrupted.
        runtime.shutdown_background();
        outcome
    }
}

async fn serve(server: Server) -> Outcome {
    let failed = |error: &dyn std::error::Error| {
        let message = format!("The session failed: {error}. Start this from an MCP client.");
        Failure::new(ErrorKind::Protocol, message)
    };
    match server.serve(transport::stdio()).await {
        Ok(session) => (session.waiting().await.map(drop)).map_err(|error| failed(&error)),
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(error) => Err(failed(&error)),
    }
}
