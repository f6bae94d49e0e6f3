//! What `trace collect` and `counters` observe: a process, a runtime that connects, or a new app.

use std::{ffi::OsString, path::Path, time::Duration};

use clap::Args;
use serde_json::{Value, json};

use crate::{
    console::Console, failure::Outcome, jobs::Finished, launch::Launched, listener::Listener,
    replies::Recording, target::Target,
};

const LAUNCH_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Args)]
pub struct Subject {
    #[command(flatten)]
    target: Target,
    /// Resume a runtime that is suspended at its start, once the session has begun [default: true,
    /// but not with -p or -n]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, default_missing_value = "true", ignore_case = true,
          value_parser = clap::builder::BoolishValueParser::new())]
    resume_runtime: Option<bool>,
    /// Give the launched app this terminal's input and output
    #[arg(long, requires = "app", conflicts_with = "Target")]
    show_child_io: bool,
    /// An app to launch and observe from its start, with its arguments
    #[arg(last = true, value_name = "APP", conflicts_with = "Target")]
    app: Vec<OsString>,
}

/// What has to stay for as long as the request runs.
pub enum Attachment {
    Direct,
    Listening { _listener: Listener },
    Launched(Launched),
}

impl Subject {
    /// Waits for the runtime if it has to come to us, and aims `request` at it.
    pub fn attach(
        &self,
        request: &mut Value,
        timeout: Option<Duration>,
        console: &Console,
    ) -> Outcome<Attachment> {
        request["resumeRuntime"] = json!(self.resume_runtime.or(self.target.port().map(|_| true)));
        if let Some((program, arguments)) = self.app.split_first() {
            let mut app = Launched::start(program, arguments, self.show_child_io)?;
            request["diagnosticPort"] =
                app.port(timeout.unwrap_or(LAUNCH_TIMEOUT), console)?.into();
            // The end of the app is the expected end of its recording.
            console.ignore_warning("processExited");
            return Ok(Attachment::Launched(app));
        }
        let Some(path) = self.target.port().and_then(path_to_listen_at) else {
            *request = self.target.aim(request.take())?;
            return Ok(Attachment::Direct);
        };
        let mut listener = Listener::open(path)?;
        let absolute = std::path::absolute(path).ok().filter(|_| cfg!(unix));
        console.note(&format!(
            "Waiting for a runtime. Start the app with DOTNET_DiagnosticPorts={}",
            absolute.as_deref().unwrap_or(Path::new(path)).display()
        ));
        let resumes_others = self.resume_runtime != Some(false);
        request["diagnosticPort"] = listener
            .first(resumes_others, timeout, || Ok(()), console)?
            .into();
        Ok(Attachment::Listening {
            _listener: listener,
        })
    }

    /// A part for a default file name.
    pub fn label(&self) -> String {
        match self.app.first().and_then(|app| Path::new(app).file_name()) {
            Some(program) => program.to_string_lossy().into_owned(),
            None => self.target.label(),
        }
    }
}

/// As in dotnet-trace and dotnet-counters, a bare path is one to listen at.
fn path_to_listen_at(port: &str) -> Option<&str> {
    let (path, tag) = port.rsplit_once(',').unwrap_or((port, ""));
    match tag.trim().to_ascii_lowercase().as_str() {
        "listen" => Some(path),
        // The library explains the last two.
        "connect" | "suspend" | "nosuspend" => None,
        _ => Some(port),
    }
}

impl Attachment {
    /// An app that ended by itself gives us its exit code. One that still runs is ended.
    pub fn finish(self, recording: &mut Finished, console: &Console) -> Outcome {
        if let Self::Launched(mut app) = self
            && recording.read::<Recording>()?.has_process_exited()
            && let Some(code) = app.wait(console)
        {
            recording.result["exitCode"] = json!(code);
            console.note(&format!("The app exited with code {code}."));
            console.exit_with(u8::try_from(code).unwrap_or(u8::MAX));
        }
        Ok(())
    }
}
