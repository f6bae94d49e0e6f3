//! The protocol's side of a call: its turn, its progress, and its reply.

use std::{sync::Arc, time::Duration};

use memory_introspect::ErrorKind;
use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, Implementation, ListToolsResult,
        PaginatedRequestParams, ProgressNotificationParam, ServerCapabilities, ServerConfig,
    },
    service::RequestContext,
};
use serde_json::{Value, json};
use tokio::{sync::watch, task::spawn_blocking, time::timeout};

use super::{
    call::{Call, Shared, cancelled},
    catalog::{self, Entry},
    reply::Reply,
};
use crate::failure::{Failure, Outcome};

const PROGRESS_INTERVAL: Duration = Duration::from_millis(500);

pub struct Server(pub Arc<Shared>);

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        let identity = Implementation::new(env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION"));
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(identity)
            .with_instructions(catalog::INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let tools = catalog::entries().into_iter().map(|entry| entry.tool);
        Ok(ListToolsResult::with_all_items(tools.collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let mut entries = catalog::entries().into_iter();
        let Some(entry) = entries.find(|entry| entry.tool.name == request.name) else {
            let message = format!("There is no tool named {:.100}.", request.name);
            return Err(ErrorData::invalid_params(message, None));
        };
        let arguments = request.arguments.unwrap_or_default().into();
        let result = match self.run(entry, arguments, &context).await {
            Ok(reply) => CallToolResult::structured(reply),
            Err(Failure { kind, message }) => {
                let error = json!({ "error": { "kind": kind, "message": message } });
                CallToolResult::structured_error(Reply::new(error).finish(Vec::new()))
            }
        };
        Ok(result.into())
    }
}

impl Server {
    async fn run(
        &self,
        entry: Entry,
        arguments: Value,
        context: &RequestContext<RoleServer>,
    ) -> Outcome<Value> {
        let (progress, latest) = watch::channel("waiting for other calls".to_owned());
        let mut work = std::pin::pin!(async {
            let turn = context.ct.run_until_cancelled(self.0.turn()).await;
            let turn = turn.flatten().ok_or_else(cancelled)?;
            let (shared, token) = (self.0.clone(), context.ct.clone());
            let task = spawn_blocking(move || {
                let _turn = turn;
                let is_cancelled = || token.is_cancelled();
                let call = Call::new(&shared, &is_cancelled, progress);
                let reply = (entry.run)(&call, arguments)?;
                Ok(reply.finish(call.into_warnings()))
            });
            let crashed = |error| Failure::new(ErrorKind::Internal, format!("A bug: {error}."));
            task.await.map_err(crashed)?
        });
        let mut notices = 0.0;
        loop {
            if let Ok(outcome) = timeout(PROGRESS_INTERVAL, &mut work).await {
                return outcome;
            }
            if let Some(token) = context.meta.get_progress_token() {
                notices += 1.0;
                let message = latest.borrow().clone();
                let notice = ProgressNotificationParam::new(token, notices).with_message(message);
                let _ = context.peer.notify_progress(notice).await;
            }
        }
    }
}
