//! Speaks to `mcp`: directly, or through the official client SDK.

use std::{
    collections::BTreeSet,
    io::{BufRead, BufReader, Write},
    process::{Child, ChildStdout, Command, Stdio},
};

use serde_json::{Value, json};

use crate::support::{command, wait_until};

const SDK: (&str, &str) = ("@modelcontextprotocol/client", "2.6.0");

pub struct Client {
    child: Child,
    stdout: BufReader<ChildStdout>,
    last_id: u64,
    /// The parameters of each notification of progress.
    pub progress: Vec<Value>,
    /// The tools that have succeeded.
    pub used: BTreeSet<String>,
}

impl Client {
    fn spawn(command: &mut Command) -> Self {
        command.env("DOTNET_ROOT", harness::dotnet_root());
        let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = piped.spawn().unwrap();
        Self {
            stdout: BufReader::new(child.stdout.take().unwrap()),
            child,
            last_id: 0,
            progress: Vec::new(),
            used: BTreeSet::new(),
        }
    }

    pub fn direct(flags: &[&str]) -> Self {
        let mut client = Self::spawn(command("mcp", &[]).args(flags));
        let hello = json!({
            "protocolVersion": "2025-06-18",
            "capabilities": {},
            "clientInfo": { "name": "tests", "version": "1" },
        });
        let welcome = client.ask("initialize", hello);
        assert_eq!(welcome["result"]["serverInfo"]["name"], "dotnet-introspect");
        client.notify("notifications/initialized", json!({}));
        client
    }

    pub fn official(flags: &[&str]) -> Self {
        let folder = harness::npm_package(SDK.0, SDK.1);
        // Imports are looked for from the working folder.
        let mut node = Command::new("node");
        node.current_dir(folder).arg("--input-type=module");
        node.args(["--eval", include_str!("mcp_sdk.mjs"), "--"]);
        Self::spawn(node.arg(harness::cli_path()).arg("mcp").args(flags))
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn write(&mut self, line: &str) {
        writeln!(self.child.stdin.as_ref().unwrap(), "{line}").unwrap();
    }

    pub fn notify(&mut self, method: &str, params: Value) {
        self.write(&json!({ "jsonrpc": "2.0", "method": method, "params": params }).to_string());
    }

    /// Returns the request's id, which is also its progress token.
    pub fn send(&mut self, method: &str, mut params: Value) -> u64 {
        self.last_id += 1;
        let id = self.last_id;
        params["_meta"] = json!({ "progressToken": id });
        let request = json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params });
        self.write(&request.to_string());
        id
    }

    pub fn receive(&mut self) -> Value {
        let mut line = String::new();
        self.stdout.read_line(&mut line).unwrap();
        let message: Value = serde_json::from_str(&line).expect("a message");
        if message["method"] == "notifications/progress" {
            self.progress.push(message["params"].clone());
        }
        message
    }

    pub fn ask(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params);
        let mut messages = std::iter::repeat_with(|| self.receive());
        messages.find(|message| message["id"] == id).unwrap()
    }

    #[track_caller]
    fn outcome(&mut self, tool: &str, arguments: Value, is_error: bool) -> Value {
        let answer = self.ask(
            "tools/call",
            json!({ "name": tool, "arguments": arguments }),
        );
        let result = &answer["result"];
        assert_eq!(result["isError"], is_error, "{tool} {arguments}: {answer}");
        let text = result["content"][0]["text"].as_str().unwrap();
        assert!(text.len() <= 32 << 10);
        let reply: Value = serde_json::from_str(text).unwrap();
        assert!(result["structuredContent"]["cut"].is_array());
        assert_eq!(reply["cut"], result["structuredContent"]["cut"]);
        result["structuredContent"].clone()
    }

    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> Value {
        self.used.insert(tool.to_owned());
        self.outcome(tool, arguments, false)
    }

    #[track_caller]
    pub fn fails(&mut self, tool: &str, arguments: Value, kind: &str, words: &str) {
        let error = self.outcome(tool, arguments, true)["error"].take();
        assert_eq!(error["kind"], kind, "{tool}: {error}");
        assert!(
            error["message"].as_str().unwrap().contains(words),
            "{error}"
        );
    }

    pub fn exit_code(&mut self) -> Option<i32> {
        wait_until("the end", || self.child.try_wait().unwrap().is_some());
        self.child.wait().unwrap().code()
    }

    pub fn hang_up(&mut self) {
        self.child.stdin.take();
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.hang_up();
        let _ = self.child.wait();
    }
}
