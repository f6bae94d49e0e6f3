//! The HTML pages, in a real browser.

use std::{
    fs,
    path::{Path, PathBuf},
};

use harness::Fixture;
use serde_json::json;

use crate::{
    support::browser::Browser,
    support::{request, run},
};

const FIRST_ROW: &str = "#table .row code";

/// A heap whose linked list has `length` nodes.
fn capture(folder: &Path, length: u32) -> PathBuf {
    let length = length.to_string();
    let fixture = Fixture::builder("heap").args(["--list", &length]).start();
    let (pid, file) = (fixture.pid().to_string(), folder.join(length + ".gcdump"));
    run("gcdump collect -p {} -o {}", &[&pid, &file]).text();
    file
}

#[track_caller]
fn assert_quiet(browser: &mut Browser, page: &Path) {
    assert_eq!(browser.problems(), [""; 0]);
    assert_eq!(browser.requests(), [format!("file://{}", page.display())]);
}

/// As on a phone, with a row open: nothing scrolls sideways, and no name or label is cut or shrunk.
fn check_narrow(browser: &mut Browser) {
    let screen = json!({ "width": 420, "height": 800, "deviceScaleFactor": 1, "mobile": false });
    browser.call("Emulation.setDeviceMetricsOverride", screen);
    browser.eval(
        "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(() => done(1))))",
    );
    let misfits = "[...document.querySelectorAll('html, .panel, .opener, td, .path li, svg, svg text')].filter((it) =>
        it.getBoundingClientRect().right > 420 || (it instanceof HTMLElement && it.scrollWidth > it.clientWidth + 1)
            || (it.tagName == 'text' && it.getBoundingClientRect().height < 11)).map((it) => it.outerHTML.slice(0, 200))";
    assert!(!browser.texts(".details").is_empty());
    assert_eq!(browser.eval(misfits), json!([]));
    browser.call("Emulation.clearDeviceMetricsOverride", json!({}));
}

/// Of the picture's width.
fn marked_share(browser: &mut Browser) -> f64 {
    let width = |selector| format!("document.querySelector('{selector}').offsetWidth");
    let share = format!("{} / {}", width(".box.marked"), width(".boxes"));
    browser.eval(&share).as_f64().unwrap()
}

fn check_zooming(browser: &mut Browser) {
    assert!(marked_share(browser) < 0.99);
    browser.click(".box.marked");
    assert_eq!(marked_share(browser), 1.0);
    let above = browser.texts(".box.above").len();
    browser.press("Escape");
    assert_eq!(browser.texts(".box.above").len(), above - 1);
    browser.click(".reset");
    assert!(marked_share(browser) < 0.99);

    let top = browser.text(":focus");
    ["ArrowDown", "ArrowRight", "ArrowLeft", "Enter"]
        .into_iter()
        .for_each(|key| browser.press(key));
    assert_eq!(browser.texts(".box.above"), [top]);
    browser.press("Home");
    assert_eq!(browser.texts(".box.above"), [""; 0]);
}

fn check_sorting(browser: &mut Browser) {
    let counts = |browser: &mut Browser| -> Vec<u64> {
        let cells = browser.texts("#table .row td:nth-child(4)");
        cells
            .iter()
            .map(|cell| cell.replace(',', "").parse().unwrap())
            .collect()
    };
    browser.click("[data-key=count] button");
    let falling = counts(browser);
    assert!(
        falling[0] == 300_000 && falling.iter().rev().is_sorted(),
        "{falling:?}"
    );
    browser.press("Enter");
    let rising = counts(browser);
    assert!(rising[0] <= 1 && rising.is_sorted(), "{rising:?}");
    assert_eq!(browser.text("[aria-sort=ascending]"), "Count");
}

#[test]
fn the_page_of_a_series_names_the_leak_and_sorts_searches_opens_and_zooms_needs_browser() {
    let mut browser = Browser::start();
    let folder = tempfile::tempdir().unwrap();
    let [a, b, c] = [100_000, 200_000, 300_000].map(|length| capture(folder.path(), length));
    let page = folder.path().join("leaks.html");
    let report = run("leaks {} {} {} --json --html {}", &[&a, &b, &c, &page]).json();
    browser.open_file(&page);

    assert!(browser.text("h1").ends_with("suspect is ListNode."));
    let id = report["suspects"][0]["id"].as_str().unwrap();
    assert_eq!(browser.text(".suspect .id"), format!("id {id}"));
    assert_eq!(
        browser.texts(".suspect .path li"),
        ["static ListHead", "300,000 × ListNode"]
    );
    assert_eq!(browser.texts("#growth .line1 circle").len(), 3);
    assert_eq!(browser.text(FIRST_ROW), "Fixture.ListNode");
    assert_eq!(browser.text("#table .row td:nth-child(2)"), "+200,000");
    check_sorting(&mut browser);
    check_zooming(&mut browser);

    browser.press("/");
    browser.type_text("fixture.SUBSCR");
    assert_eq!(browser.texts(FIRST_ROW), ["Fixture.Subscriber"]);
    browser.click("#table .row");
    assert_eq!(
        browser.texts(".details .path li"),
        ["static Published", "Action", "500 × Subscriber"]
    );
    browser.press("Enter");
    assert_eq!(browser.texts(".details"), [""; 0]);
    browser.click(".suspect .link");
    assert_eq!(browser.text(".details .path li"), "static ListHead");
    check_narrow(&mut browser);

    let [light, dark] = ["light", "dark"].map(|scheme| {
        let features = json!([{ "name": "prefers-color-scheme", "value": scheme }]);
        browser.call(
            "Emulation.setEmulatedMedia",
            json!({ "features": features }),
        );
        browser.eval("getComputedStyle(document.body).backgroundColor")
    });
    assert_ne!(light, dark);
    assert_quiet(&mut browser, &page);

    // The wrong way round: a diff that shrinks, under a warning.
    let page = folder.path().join("diff.html");
    run("gcdump report {} -b {} --html {}", &[&a, &c, &page]).text();
    browser.open_file(&page);
    assert!(browser.text("h1").ends_with("No suspect."));
    assert!(browser.text(".warning").contains("oldest first"));
    browser.click("[data-key=bytesDelta] button");
    assert_eq!(browser.text("#table .row td:nth-child(2)"), "−200,000");
    assert_quiet(&mut browser, &page);
}

#[test]
fn the_page_says_what_it_leaves_out_and_its_links_work_in_any_order_needs_browser() {
    let mut browser = Browser::start();
    let folder = tempfile::tempdir().unwrap();
    let mut caches = Fixture::builder("TwinCaches")
        .app(harness::app("Gallery"))
        .start();
    let [a, b] = ["a.gcdump", "b.gcdump"].map(|name| {
        let (file, pid) = (folder.path().join(name), caches.pid().to_string());
        assert_eq!(caches.ask("load"), "done");
        run("gcdump collect -p {} -o {}", &[&pid, &file]).text();
        file
    });
    let page = folder.path().join("leaks.html");
    let open = |browser: &mut Browser, flags: &str| {
        let report = run(
            &format!("leaks {{}} {{}} --json --html {{}} {flags}"),
            &[&a, &b, &page],
        )
        .json();
        browser.open_file(&page);
        report
    };
    let report = open(&mut browser, "--top 2");
    let [first, second] = [0, 1].map(|rank| report["suspects"][rank]["id"].as_str().unwrap());

    open(&mut browser, "--top 1");
    assert!(browser.text("h1").contains("first of 2 suspects"));
    assert!(
        browser
            .text("#verdict")
            .contains("leaves out 1 smaller suspect")
    );

    open(&mut browser, &format!("--ignore {first} --ignore {second}"));
    assert_eq!(browser.texts(".healthy"), [""; 0]);
    assert!(
        browser
            .text("#verdict")
            .contains(&format!("Ignored on request: {first}, {second}"))
    );

    // Many names contain that of the suspect, and in rising order it is the last of them.
    let mut strings = Fixture::builder("RenderedPages")
        .app(harness::app("Gallery"))
        .start();
    (0..4).for_each(|_| assert_eq!(strings.ask("load"), "done"));
    run(
        "leaks -p {} --html {}",
        &[&strings.pid().to_string(), &page],
    )
    .text();
    browser.open_file(&page);
    browser.click("[data-key=count] button");
    browser.press("Enter");
    browser.click(".suspect .link");
    assert!(browser.texts("#table .row").len() > 30);
    assert_eq!(browser.text(":focus code"), "string");
    assert!(browser.text(".details").contains("PageStore"));
}

#[test]
fn markup_in_names_stays_text_needs_browser() {
    const NAME: &str = "Fixture.CacheEntry";
    const MARKUP: &str = "</script><hr id=x>";
    const TITLE: &str = "<!-- <b id=x>&amp;\"";
    let mut browser = Browser::start();
    let folder = tempfile::tempdir().unwrap();
    let file = capture(folder.path(), 1);
    let mut bytes = fs::read(&file).unwrap();
    while let Some(at) = bytes
        .windows(NAME.len())
        .position(|part| part == NAME.as_bytes())
    {
        bytes[at..at + NAME.len()].copy_from_slice(MARKUP.as_bytes());
    }
    fs::write(&file, bytes).unwrap();
    let (_, graph) = request(json!({ "request": "loadGraph", "path": file }), &[]);
    let (result, job) = request(
        json!({ "request": "saveHeapPage", "title": TITLE }),
        &[&graph],
    );
    assert_eq!(result, json!({ "path": null, "bytes": job.text().len() }));
    let page = folder.path().join("markup.html");
    fs::write(&page, job.text()).unwrap();

    browser.open_file(&page);
    browser.press("/");
    browser.type_text("/script fixture");
    browser.click("#table .row");
    assert_eq!(browser.text(FIRST_ROW), MARKUP);
    assert_eq!(
        browser.text(".details li:last-child"),
        format!("1,000 × {MARKUP}")
    );
    assert_eq!(browser.eval("document.title"), TITLE);
    assert_eq!(browser.texts("#x"), [""; 0]);
    assert_quiet(&mut browser, &page);
    // The policy refuses even a fetch that needs no network, and the test would have noticed.
    assert_eq!(
        browser.eval("fetch('data:,').then(() => 'allowed', () => 'refused')"),
        "refused"
    );
    assert!(browser.problems()[0].contains("Content Security Policy"));
}

#[test]
fn markup_in_a_real_heaps_names_stays_text_needs_browser_needs_shared_data() {
    let (data, mut browser) = (harness::needs::SHARED_DATA.require(), Browser::start());
    let folder = tempfile::tempdir().unwrap();
    let (file, page) = (
        data.join("public/perfview/test1.gcdump"),
        folder.path().join("dom.html"),
    );
    run("gcdump report {} --html {}", &[&file, &page]).text();
    browser.open_file(&page);
    browser.press("/");
    browser.type_text("tagName:SCRIPT");
    assert!(browser.text(FIRST_ROW).contains("<|tagName:SCRIPT|>"));
    assert_quiet(&mut browser, &page);
}

#[test]
fn the_page_of_a_profile_names_the_hottest_method_and_zooms_needs_browser() {
    let mut browser = Browser::start();
    let folder = tempfile::tempdir().unwrap();
    let (file, page) = (
        harness::recorded("cpu-net10.nettrace"),
        folder.path().join("cpu.html"),
    );
    let report = run("trace report {} --json --html {}", &[&file, &page]).json();
    browser.open_file(&page);

    let hottest = &report["methods"][0];
    let share = 100.0 * hottest["samples"].as_f64().unwrap() / report["samples"].as_f64().unwrap();
    assert_eq!(
        browser.text("h1"),
        format!("Cpu.Hot75 takes {share:.1}% of the estimated CPU time.")
    );
    assert!((100.0 * marked_share(&mut browser) - share).abs() < 1.0);
    check_zooming(&mut browser);
    browser.click(".hot .link");
    assert_eq!(browser.text(FIRST_ROW), "Cpu.Hot75");
    assert_eq!(
        browser.eval("document.querySelector('.opener').title"),
        hottest["name"]
    );
    assert_eq!(
        browser.text(".calls code"),
        hottest["callers"][0]["displayName"]
    );
    assert!(browser.text(".box.found").starts_with("Cpu.Hot75"));
    check_narrow(&mut browser);

    browser.click(".calls .link");
    assert_ne!(browser.text(":focus code"), "Cpu.Hot75");
    browser.eval(
        "new Promise((done) => (addEventListener('popstate', () => done(1)), history.back()))",
    );
    assert_eq!(browser.texts("#table .row code"), ["Cpu.Hot75"]);
    let source = browser.text(".source");
    assert!(
        source.contains(", process ") && source.contains(" UTC"),
        "{source}"
    );
    assert_quiet(&mut browser, &page);

    let (file, page) = (
        harness::recorded("heap-net10.nettrace"),
        folder.path().join("none.html"),
    );
    run("trace report {} topN --html {}", &[&file, &page]).text();
    browser.open_file(&page);
    assert!(browser.text("h1").starts_with("The trace holds no"));
    assert_quiet(&mut browser, &page);
}

#[test]
fn a_deep_profile_opens_at_its_hottest_box_and_finds_each_name_that_it_shows_needs_browser() {
    let (mut browser, folder) = (Browser::start(), tempfile::tempdir().unwrap());
    let page = folder.path().join("deep.html");
    let (_, trace) =
        crate::profiling::timer::sample(&crate::profiling::cpu::workload("deep", 0, 10), 500);
    request(
        json!({ "request": "saveProfilePage", "path": page }),
        &[&trace],
    );
    browser.open_file(&page);
    let is_in_view = "{ const [box, view] = ['.box.marked', '.view'].map((it) => document.querySelector(it).getBoundingClientRect()); \
        box.top >= view.top && box.bottom <= view.bottom }";
    assert_eq!(browser.eval(is_in_view), true);
    let missed = "[...document.querySelectorAll('.box:not(.rest) span')].slice(1).map((it) => it.textContent.split(' · ')[0]).filter((name) => { \
        const search = document.querySelector('input'); search.value = name; search.oninput(); \
        return ![...document.querySelectorAll('.row code')].some((it) => it.textContent === name) })";
    assert_eq!(browser.eval(missed), json!([]));
    assert_quiet(&mut browser, &page);
}

#[test]
fn a_page_never_replaces_a_capture_and_needs_a_folder_that_exists() {
    let folder = tempfile::tempdir().unwrap();
    let (stored, file) = (
        harness::root().join("tests/stored/graph-v1.gcdump"),
        folder.path().join("a.gcdump"),
    );
    fs::copy(&stored, &file).unwrap();
    run("leaks --html {} {}", &[&file, &file]).text();
    assert_eq!(fs::read(&file).unwrap(), fs::read(&stored).unwrap());
    assert!(folder.path().join("a.gcdump.html").is_file());

    let nowhere = folder.path().join("missing/page.html");
    run("leaks {} --json --html {}", &[&file, &nowhere]).fails("io", &["Choose a folder"]);
}
