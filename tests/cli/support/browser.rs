//! Drives headless Chromium, with real clicks and keys, through its DevTools protocol on a pipe.

use std::{
    io::{BufRead, BufReader, Write},
    path::Path,
    process::{Child, Command, Stdio},
    sync::mpsc::{self, Receiver},
    thread,
    time::Duration,
};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::wait_until;

/// Only a hang should reach this.
const LIMIT: Duration = Duration::from_secs(120);
const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run \
    --disable-background-networking --disable-component-update --disable-sync \
    --disable-dev-shm-usage --window-size=1280,900 --remote-debugging-pipe";

pub struct Browser {
    process: Child,
    messages: Receiver<Value>,
    session: Option<String>,
    last_id: u64,
    events: Vec<Value>,
    profile: TempDir,
}

impl Browser {
    pub fn start() -> Self {
        let (chromium, profile) = (
            harness::needs::BROWSER.require(),
            tempfile::tempdir().unwrap(),
        );
        // SAFETY: the call has no arguments and cannot fail.
        let is_root = unsafe { libc::geteuid() } == 0;
        // Chromium reads commands from descriptor 3, and answers on 4.
        let mut process = Command::new("sh")
            .args(["-c", r#"exec "$0" "$@" 3<&0 4>&1 </dev/null 1>&2"#])
            .arg(chromium)
            .args(FLAGS.split(' '))
            .args(is_root.then_some("--no-sandbox"))
            .arg(format!("--user-data-dir={}", profile.path().display()))
            .arg("about:blank")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(std::fs::File::create(profile.path().join("stderr")).unwrap())
            .spawn()
            .unwrap();
        let (sender, messages) = mpsc::channel();
        let answers = BufReader::new(process.stdout.take().unwrap()).split(0);
        thread::spawn(move || {
            for message in answers.map_while(Result::ok) {
                let _ = sender.send(serde_json::from_slice(&message).unwrap_or_default());
            }
        });
        let mut browser = Self {
            process,
            messages,
            session: None,
            last_id: 0,
            events: Vec::new(),
            profile,
        };
        let tab = browser.call("Target.createTarget", json!({ "url": "about:blank" }));
        let attach = json!({ "targetId": tab["targetId"], "flatten": true });
        let attached = browser.call("Target.attachToTarget", attach);
        browser.session = attached["sessionId"].as_str().map(str::to_owned);
        for domain in ["Runtime", "Log", "Network"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        browser
    }

    /// Any command of the protocol.
    #[track_caller]
    pub fn call(&mut self, method: &str, params: Value) -> Value {
        self.last_id += 1;
        let mut command = json!({ "id": self.last_id, "method": method, "params": params });
        if let Some(session) = &self.session {
            command["sessionId"] = json!(session);
        }
        // If this fails, so does the wait below, which says why.
        let _ = write!(self.process.stdin.as_ref().unwrap(), "{command}\0");
        loop {
            let Ok(mut message) = self.messages.recv_timeout(LIMIT) else {
                let log = std::fs::read_to_string(self.profile.path().join("stderr"));
                panic!("Chromium did not answer {method}:\n{}", log.unwrap());
            };
            if message["id"] == self.last_id {
                assert!(message["error"].is_null(), "{command}: {message}");
                return message["result"].take();
            }
            self.events.push(message);
        }
    }

    pub fn open_file(&mut self, path: &Path) {
        self.open(&format!("file://{}", path.display()));
    }

    pub fn open(&mut self, url: &str) {
        self.events.clear();
        let navigation = self.call("Page.navigate", json!({ "url": url }));
        assert!(navigation["errorText"].is_null(), "{navigation}");
        let is_loaded = format!(
            "location.href == {} && document.readyState == 'complete'",
            json!(url)
        );
        wait_until("the page loaded", || self.eval(&is_loaded) == true);
    }

    /// The value of a JavaScript expression, or of the promise that it gives.
    #[track_caller]
    pub fn eval(&mut self, expression: &str) -> Value {
        let params =
            json!({ "expression": expression, "returnByValue": true, "awaitPromise": true });
        let mut answer = self.call("Runtime.evaluate", params);
        assert!(
            answer["exceptionDetails"].is_null(),
            "{expression}: {answer}"
        );
        answer["result"]["value"].take()
    }

    /// The text of each element that a CSS selector finds.
    pub fn texts(&mut self, selector: &str) -> Vec<String> {
        let all = format!("[...document.querySelectorAll({})]", json!(selector));
        serde_json::from_value(self.eval(&format!("{all}.map(found => found.textContent)")))
            .unwrap()
    }

    #[track_caller]
    pub fn text(&mut self, selector: &str) -> String {
        let first = self.texts(selector).into_iter().next();
        first.unwrap_or_else(|| panic!("no {selector}; problems: {:?}", self.problems()))
    }

    /// With the mouse, so an element that something covers is not hit.
    #[track_caller]
    pub fn click(&mut self, selector: &str) {
        let place = self.eval(&format!(
            "{{ const found = document.querySelector({});
                found.scrollIntoView({{ block: 'center' }});
                const box = found.getBoundingClientRect();
                [box.x + box.width / 2, box.y + box.height / 2] }}",
            json!(selector)
        ));
        for kind in ["mousePressed", "mouseReleased"] {
            let event = json!({ "type": kind, "x": place[0], "y": place[1], "button": "left", "clickCount": 1 });
            self.call("Input.dispatchMouseEvent", event);
        }
    }

    /// A key by its name, such as `Enter`, `ArrowDown` or `a`.
    pub fn press(&mut self, key: &str) {
        let (text, code) = match key {
            "Enter" => ("\r", 13),
            "Tab" => ("", 9),
            _ if key.chars().count() == 1 => (key, 0),
            _ => ("", 0),
        };
        for kind in ["keyDown", "keyUp"] {
            let event =
                json!({ "type": kind, "key": key, "text": text, "windowsVirtualKeyCode": code });
            self.call("Input.dispatchKeyEvent", event);
        }
    }

    pub fn type_text(&mut self, text: &str) {
        self.call("Input.insertText", json!({ "text": text }));
    }

    /// Exceptions and console messages since `open`, those of the security policy included.
    pub fn problems(&mut self) -> Vec<String> {
        let kinds = [
            "Runtime.exceptionThrown",
            "Runtime.consoleAPICalled",
            "Log.entryAdded",
        ];
        self.events(&kinds).map(Value::to_string).collect()
    }

    /// The address of each request since `open`, the page's own included.
    pub fn requests(&mut self) -> Vec<String> {
        let events = self.events(&["Network.requestWillBeSent"]);
        let urls = events.filter_map(|event| event["request"]["url"].as_str());
        urls.filter(|url| !url.starts_with("data:"))
            .map(str::to_owned)
            .collect()
    }

    fn events(&mut self, kinds: &[&str]) -> impl Iterator<Item = &Value> {
        // Events arrive in order, so this collects those that are on their way.
        self.eval("0");
        let is_wanted = move |event: &&Value| kinds.iter().any(|kind| event["method"] == *kind);
        self.events
            .iter()
            .filter(is_wanted)
            .map(|event| &event["params"])
    }
}

impl Drop for Browser {
    /// Chromium shuts down, with its child processes, when its pipe closes.
    fn drop(&mut self) {
        drop(self.process.stdin.take());
        while self.messages.recv_timeout(Duration::from_secs(10)).is_ok() {}
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
