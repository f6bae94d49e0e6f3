//! The programs of `dotnet/tests/Gallery`, and their fixed twins, under load.

use std::{sync::Mutex, thread};

use harness::Fixture;
use memory_introspect::Job;
use serde_json::{Value, json};

use crate::support::{request, rows};

/// A case, its pattern, its id, and how its path ends. An id is the same in every run and runtime.
type Case = [&'static str; 4];

#[rustfmt::skip]
const CONSOLE: &[Case] = &[
    ["StaticEvent", "event", "5879a997", "static Changed > EventHandler > Gallery.CartSession"],
    ["StaticCollection", "collection", "58279ad5", "static Orders > Dictionary<int, Order> > Gallery.Order"],
    ["GenericStatic", "collection", "f7cd0ba8", "object[] > List<Invoice> > Gallery.Invoice"],
    ["ThreadStatic", "collection", "ab00447d", "object[] > List<Draft> > Gallery.Draft"],
    ["UnreadQueue", "collection", "f3b3e5f8", "static Audit > ConcurrentQueue<string> > string"],
    ["UnreadChannel", "collection", "0589ac2a", "static Outbox > UnboundedChannel<Email> > ConcurrentQueue<Email> > Gallery.Email"],
    ["RunningTimer", "timer", "fcd0f419", "static Instances > TimerQueue[] > TimerQueue > TimerQueueTimer > TimerCallback > Gallery.Poller"],
    ["Registration", "cancellation", "c4549616", "static Shutdown > CancellationTokenSource > Registrations > CallbackNode > Action > Gallery.Download"],
    ["AmbientScope", "asyncLocal", "73d7a9db", "ExecutionContext > OneElementAsyncLocalValueMap > Gallery.LogScope"],
    ["AmbientValues", "asyncLocal", "09869bf5", "ManyElementAsyncLocalValueMap > Entry<IAsyncLocal, object>[] > Gallery.Tenant"],
    ["PinnedHandle", "handle", "f701ee3c", "pinned handle > byte[]"],
    ["StrongHandle", "handle", "9d05d93e", "strong handle > Gallery.NativeCallback"],
    ["BlockedFinalizer", "finalizer", "fe65695a", "finalizer queue > Gallery.TempFile"],
];

#[rustfmt::skip]
const WEB: &[Case] = &[
    ["SingletonEvent", "event", "08a2df6e", "Gallery.PriceFeed > Gallery.PriceMoved > Gallery.PriceWatcher"],
    ["UnlimitedCache", "collection", "fa94857a", "Memory.CacheEntry > Gallery.Product"],
    ["RenderedPages", "collection", "988df8f2", "Gallery.PageStore > ConcurrentDictionary<string, string> > string"],
    ["RootProvider", "serviceProvider", "55c1d3a6", "ServiceProviderEngineScope > List<object> > Gallery.Exporter"],
    [SMALL_LEAK, "cancellation", "ec170cde", "ConsoleLifetime > CallbackNode"],
];

/// Too small a part of its heap to show in one snapshot.
const SMALL_LEAK: &str = "LinkedToken";

/// Three snapshots, each after a load, and the first after a warm-up too.
fn snapshots(name: &str, runtime: u32, flags: &[&str]) -> [Job; 3] {
    let gallery = Fixture::builder(name).app(harness::app("Gallery"));
    let mut process = gallery.runtime(runtime).args(flags).start();
    assert_eq!(process.ask("load"), "done");
    [(); 3].map(|()| {
        assert_eq!(process.ask("load"), "done");
        request(
            json!({ "request": "collectGraph", "pid": process.pid() }),
            &[],
        )
        .1
    })
}

/// Each as its pattern, id and path.
fn suspects(series: &[Job]) -> Vec<[String; 3]> {
    let (report, _) = request(
        json!({ "request": "findLeaks" }),
        &series.iter().collect::<Vec<_>>(),
    );
    let text = |value: &Value| value.as_str().unwrap_or("none").to_owned();
    let describe = |suspect: &Value| {
        let path: Vec<String> = rows(suspect, "path").iter().map(text).collect();
        [
            text(&suspect["pattern"]),
            text(&suspect["id"]),
            path.join(" > "),
        ]
    };
    rows(&report, "suspects").iter().map(describe).collect()
}

/// Judges all three snapshots, the last two, and the last alone. Reports every miss.
fn check(cases: &[Case], flags: &[&str]) {
    let runs = Mutex::new(cases.iter().flat_map(|case| [(case, 8), (case, 10)]));
    let (next, misses) = (|| runs.lock().unwrap().next(), Mutex::new(Vec::new()));
    let work = || {
        while let Some((&[name, pattern, id, end], runtime)) = next() {
            let series = snapshots(name, runtime, flags);
            for length in [3, 2, 1] {
                let found = suspects(&series[3 - length..]);
                let is_right = match &found[..] {
                    _ if flags == ["--fixed"] || (name, length) == (SMALL_LEAK, 1) => {
                        found.is_empty()
                    }
                    [only] => only[..2] == [pattern, id] && only[2].ends_with(end),
                    _ => false,
                };
                if !is_right {
                    let miss = format!("{name} on .NET {runtime}, from {length}: {found:?}");
                    misses.lock().unwrap().push(miss);
                }
            }
        }
    };
    thread::scope(|scope| (0..3).for_each(|_| _ = scope.spawn(work)));
    let misses = misses.into_inner().unwrap();
    assert!(misses.is_empty(), "{}", misses.join("\n"));
}

#[test]
fn a_console_apps_leak_is_its_only_suspect() {
    check(CONSOLE, &[]);
}

#[test]
fn a_fixed_console_app_has_no_suspect() {
    check(CONSOLE, &["--fixed"]);
}

#[test]
fn a_web_apps_leak_is_its_only_suspect() {
    check(WEB, &[]);
}

#[test]
fn a_fixed_web_app_has_no_suspect() {
    check(WEB, &["--fixed"]);
}
