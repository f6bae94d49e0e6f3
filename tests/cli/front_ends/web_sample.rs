//! The web sample, and through it the endpoints' index page, in a real browser.

use std::{
    fs::{self, File},
    io::{Read, Write},
    net::TcpStream,
    process::Child,
};

use serde_json::json;
use tempfile::TempDir;

use crate::{
    support::browser::Browser,
    support::{run, wait_until},
};

/// `ops:secret`.
const CREDENTIALS: &str = "Basic b3BzOnNlY3JldA==";

struct WebApp {
    process: Child,
    address: String,
    folder: TempDir,
}

impl WebApp {
    fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let process = harness::app("WebApp")
            .command(harness::LATEST_RUNTIME)
            .args(["--urls=http://127.0.0.1:0", "--OpsPassword=secret"])
            .current_dir(folder.path())
            .stdout(File::create(folder.path().join("log")).unwrap())
            .spawn()
            .unwrap();
        let mut app = Self {
            process,
            address: String::new(),
            folder,
        };
        wait_until("the sample listening", || {
            assert_eq!(app.process.try_wait().unwrap(), None, "{}", app.log());
            app.log().contains("Application started")
        });
        let log = app.log();
        let (_, rest) = log.split_once("listening on: http://").unwrap();
        app.address = rest.lines().next().unwrap().to_owned();
        app
    }

    fn log(&self) -> String {
        fs::read_to_string(self.folder.path().join("log")).unwrap()
    }

    /// The whole response, with its status line.
    fn get(&self, path: &str, authorization: &str) -> String {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        let request = format!("GET {path} HTTP/1.0\r\nAuthorization: {authorization}\r\n\r\n");
        stream.write_all(request.as_bytes()).unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).unwrap();
        response
    }
}

impl Drop for WebApp {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

#[track_caller]
fn outcome(browser: &mut Browser) -> String {
    wait_until("the capture's end", || {
        browser.eval("document.getElementById('cancel').hidden") == true
    });
    browser.text("#status")
}

#[test]
fn the_web_sample_wants_its_password_and_its_index_page_leads_to_the_leak_needs_browser() {
    let app = WebApp::start();
    assert!(app.get("/health", "").ends_with("Healthy"));
    assert!(app.get("/diag", "Basic b3BzOg==").contains(" 401 "));
    assert!(app.get("/diag", CREDENTIALS).contains(" 200 "));
    for order in 0..300 {
        app.get(&format!("/orders/{order}"), "");
    }

    let mut browser = Browser::start();
    let headers = json!({ "headers": { "Authorization": CREDENTIALS } });
    browser.call("Network.setExtraHTTPHeaders", headers);
    browser.open(&format!("http://{}/diag", app.address));
    assert_eq!(browser.texts("form[hidden] h2"), ["Dump"]);

    let downloads = app.folder.path().join("downloads");
    let saving = json!({ "behavior": "allow", "downloadPath": downloads });
    browser.call("Browser.setDownloadBehavior", saving);
    let asks_before_leaving = "!dispatchEvent(new Event('beforeunload', { cancelable: true }))";
    browser.click("[value=gcdump]");
    assert_eq!(outcome(&mut browser), "Done.");
    let name = browser.eval("document.querySelector('.save').download");
    let (name, stem) = (
        name.as_str().unwrap(),
        format!("heap-WebApp-{}-20", app.process.id()),
    );
    assert!(
        name.starts_with(&stem) && name.ends_with("Z.gcdump"),
        "{name}"
    );
    wait_until("the download", || downloads.join(name).exists());
    run("gcdump report {}", &[&downloads.join(name)]).text();
    assert_eq!(browser.eval(asks_before_leaving), false);

    browser.click("[data-route=heap] [value=html]");
    assert_eq!(outcome(&mut browser), "Done.");
    assert!(browser.text(".unsaved").starts_with(&stem));
    assert_eq!(browser.eval(asks_before_leaving), true);
    browser.click(".save");
    assert_eq!(browser.eval(asks_before_leaving), false);
    assert_eq!(browser.problems(), [""; 0]);

    browser.eval("Object.assign(document.querySelector('input'), { max: 99, value: 61 }).value");
    browser.click("[value=pprof]");
    assert!(outcome(&mut browser).contains("from 1 to 60"));

    browser.eval("document.querySelector('input').value = 60");
    browser.click("[value=pprof]");
    wait_until("sampling", || app.log().contains("cpu capture for ops"));
    browser.click("#cancel");
    assert_eq!(outcome(&mut browser), "Cancelled.");
    wait_until("its end", || app.log().contains("capture was cancelled"));

    // With no challenge, which the browser would answer with a dialog.
    browser.eval("{ const real = fetch; fetch = async () => (fetch = real, new Response('', { status: 401 })) }; 0");
    browser.click("[value=gcdump]");
    assert!(outcome(&mut browser).starts_with("Your sign-in has expired"));
    drop(app);
    browser.click("[value=gcdump]");
    assert!(outcome(&mut browser).starts_with("The server did not answer."));

    // In this tab, since it is the only one that the test can see.
    browser.eval("document.querySelector('.open').target = ''");
    browser.click(".open");
    wait_until("the report", || !browser.texts(".suspect").is_empty());
    assert!(browser.text(".suspect .path").contains("Issued"));
}
