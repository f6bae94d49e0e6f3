//! The programs of `dotnet/tests/Gallery`, and their fixed twins, under load.

use std::{sync::Mutex, thread};

use harness::Fixture;
use memory_introspect::Job;
use serde_json::{Value, json};

use self::Mode::{Snapshot, Survey, Walk};
use crate::{
    capture::surveys,
    support::{request, rows},
};

/// A suspect's pattern or a note's kind, how its type's name ends, and what its paths and sentences
/// say. `;` stands between what must all be there, and `|` between what a snapshot and a walk say.
pub type Answer = [&'static str; 3];

#[derive(Clone, Copy)]
struct Case {
    name: &'static str,
    /// Of its suspects, which are the same in every run, runtime and kind of capture.
    ids: &'static str,
    answers: &'static [Answer],
    /// The fewest captures that give the answers.
    captures: usize,
    /// What release 0.1.0 called it.
    released_id: Option<&'static str>,
}

const fn case(name: &'static str, ids: &'static str, answers: &'static [Answer]) -> Case {
    Case {
        name,
        ids,
        answers,
        captures: 3,
        released_id: None,
    }
}

impl Case {
    const fn shown_by(self, captures: usize) -> Self {
        Self { captures, ..self }
    }

    const fn released_as(self, id: &'static str) -> Self {
        Self {
            released_id: Some(id),
            ..self
        }
    }
}

#[rustfmt::skip]
const CONSOLE: &[Case] = &[
    case("StaticEvent", "5879a997", &[["event", "Gallery.CartSession", "Changed > EventHandler;-="]]).released_as("5879a997").shown_by(1),
    case("StaticCollection", "58279ad5", &[["collection", "Gallery.Order", "Orders > Dictionary<int, Order> > Gallery.Order"]]).released_as("58279ad5").shown_by(1),
    case("GenericStatic", "f7cd0ba8", &[["collection", "Gallery.Invoice", "List<Invoice> > Gallery.Invoice"]]).released_as("f7cd0ba8").shown_by(1),
    case("ThreadStatic", "ab00447d", &[["collection", "Gallery.Draft", "List<Draft> > Gallery.Draft"]]).released_as("ab00447d").shown_by(1),
    case("UnreadQueue", "f3b3e5f8", &[["collection", "string", "Audit > ConcurrentQueue<string> > string"]]).released_as("f3b3e5f8").shown_by(1),
    case("UnreadChannel", "b28943d6", &[["collection", "Gallery.Email", "Outbox > UnboundedChannel<Email>"]]).released_as("0589ac2a").shown_by(1),
    case("RunningTimer", "a3adfd1c", &[["timer", "Gallery.Poller", "Instances > TimerQueue[];dispose each timer"]]).released_as("fcd0f419").shown_by(1),
    case("Registration", "81826a90", &[["cancellation", "Gallery.Download", "Shutdown > CancellationTokenSource;Register returns"]]).released_as("c4549616").shown_by(1),
    case("AmbientScope", "1e9d346b", &[["asyncLocal", "Gallery.LogScope", "ExecutionContext"]]).released_as("73d7a9db").shown_by(1),
    case("AmbientValues", "9784f035", &[["asyncLocal", "Gallery.Tenant", "ExecutionContext"]]).released_as("09869bf5").shown_by(1),
    case("PinnedHandle", "f701ee3c", &[["handle", "byte[]", "pinned handle > byte[]"]]).released_as("f701ee3c").shown_by(1),
    case("StrongHandle", "9d05d93e", &[["handle", "Gallery.NativeCallback", "strong handle > Gallery.NativeCallback"]]).released_as("9d05d93e").shown_by(1),
    case("BlockedFinalizer", "fe65695a", &[["finalizer", "Gallery.TempFile", "finalizer queue > Gallery.TempFile"]]).released_as("fe65695a").shown_by(1),
    case("TwinFields", "2fb527df", &[["collection", "Gallery.Order", "Book > Gallery.OrderBook;.History >| (field 2 of 2) >"]]).shown_by(1),
    case("TwinCaches", "3765b97a fe52a4bf", &[["collection", "byte[]", "Storefront.Prices|Storefront (field 1 of 2)"], ["collection", "byte[]", "Storefront.Stock|Storefront (field 2 of 2)"]]).shown_by(2),
    case("StuckWaiters", "c1f4b909", &[["waiters", "Gallery.Quote", "Gate > SemaphoreSlim;async method FetchPrice"]]).released_as("94df929f").shown_by(1),
    case("IdleThreads", "3a37174e", &[["threads", "Thread", "strong handle > Thread;Gallery.Job"]]).released_as("46f2389e").shown_by(2),
];

#[rustfmt::skip]
const WEB: &[Case] = &[
    case("SingletonEvent", "d843e65b", &[["event", "Gallery.PriceWatcher", "singleton Gallery.PriceFeed;-="]]).released_as("08a2df6e").shown_by(1),
    case("UnlimitedCache", "51f9046d", &[["collection", "Gallery.Product", "singleton Microsoft.Extensions.Caching.Memory.MemoryCache"]]).released_as("fa94857a").shown_by(1),
    case("RenderedPages", "988df8f2", &[["collection", "string", "singleton Gallery.PageStore"]]).released_as("988df8f2").shown_by(1),
    case("RootProvider", "b31dea61", &[["serviceProvider", "Gallery.Exporter", "ServiceProviderEngineScope"]]).released_as("55c1d3a6").shown_by(1),
    case("LinkedToken", "ee46955e", &[["cancellation", "Linked1CancellationTokenSource", "linked token sources"]]).released_as("ec170cde").shown_by(2),
    case("Shop", "6b83e5ab 2d004bc0 addf2ef1", &[["event", "Gallery.PricingService", "OptionsMonitor"], ["cancellation", "Gallery.OrderJob", "singleton Gallery.OrderWorker"], ["collection", "string", "singleton Gallery.PresenceTracker"]]),
];

#[rustfmt::skip]
const REPORTED: &[Case] = &[
    case("EndlessDelay", "5e625737", &[["cancellation", "DelayPromiseWithCancellation", "Stopping > CancellationTokenSource;Task.Delay"]]).released_as("76ee199d").shown_by(2),
    case("LoggerChain", "beb34831", &[["none", "EventSourceLogger", "EventSourceLoggerProvider;linked list"]]).released_as("49bf394c"),
    case("OptionsListener", "08ea23be", &[["event", "Gallery.TaxCalculator", "OptionsMonitor;dispose the subscription"]]).released_as("e93bfeca").shown_by(2),
    case("PinnedGaps", "f701ee3c", &[["handle", "byte[]", "pinned handle;MB of gaps"]]).released_as("f701ee3c").shown_by(1),
    case("SerializerPerCall", "b370701b", &[["assemblies", "RuntimeAssembly", "is native;keep one serializer"]]).shown_by(2),
    case("StuckPlugin", "bead7e82", &[["loadContexts", "LoaderAllocator", "HostJson;collectible contexts"]]).shown_by(1),
    case("ServerPool", "", &[["pool", "MemoryPoolBlock", "PinnedBlockMemoryPool;This is a pool"]]),
    case("UndisposedDeflate", "", &[["finalizable", "", "Deflater|ZLib"]]),
];

#[rustfmt::skip]
const SHAPES: &[Case] = &[
    case("GrowingStream", "8312e46e", &[["none", "MemoryStream", "Recording"]]).shown_by(1),
    case("GrowingNumbers", "19fdc50a", &[["collection", "List<long>", "Samples"]]).shown_by(1),
    case("GrowingText", "cf37f6af", &[["none", "StringBuilder", "Log"]]).released_as("cf37f6af").shown_by(1),
    case("GrowingStructs", "2d777d1a", &[["collection", "Dictionary<Guid, DateTime>", "Seen"]]),
    case("RepeatedHandler", "e90784a9", &[["event", "Action", "Ticked"]]).released_as("e90784a9").shown_by(2),
    case("RepeatedDelegate", "e90784a9", &[["event", "Action", "Ticked;again and again"]]),
    case("AlternatingChain", "00ec2a2b", &[["none", "Gallery.Revision", "s_latest"]]).shown_by(1),
    case("Trie", "5d14d508", &[["none", "Gallery.Prefix", "Words"]]).shown_by(2),
    case("Shards", "4959744b", &[["collection", "Gallery.Order", "Parts;several such holders"]]).shown_by(2),
    case("LruWithoutEviction", "0542f740", &[["collection", "Gallery.Product", "Index;Recency"]]).shown_by(1),
    case("DictionaryOfLists", "820605b3", &[["collection", "Gallery.Order", "ByCustomer"]]).shown_by(1),
    case("GrowingQueue", "6aa60150", &[["collection", "Gallery.Email", "Unsent"]]).shown_by(1),
    case("GrowingTree", "b48db840", &[["collection", "Gallery.Order", "ByTime"]]).shown_by(1),
    case("WhileAnotherShrinks", "2d36a775", &[["collection", "Gallery.Order", "Kept"]]),
    case("InsideALargeItem", "ef81187b", &[["collection", "Gallery.Draft", "Gallery.Workspace"]]).shown_by(2),
    case("SmallerOfTwoLists", "0dc78ac7", &[["collection", "Gallery.Invoice", "Ledger.Pending|Ledger (field 2 of 2)"]]).shown_by(2),
];

#[rustfmt::skip]
const HEALTHY: &[Case] = &[
    case("FillingRing", "", &[["filling", "Gallery.Order", "Ring"]]),
    case("MovingItems", "", &[]),
    case("ResizedOnce", "", &[["resized", "byte[]", "s_scratch"]]),
    case("RebuiltList", "", &[]),
];

#[derive(Clone, Copy, Debug)]
enum Mode {
    Walk,
    Snapshot,
    Survey,
}

/// A runtime, and how it is captured.
type Setting = (u32, Mode);

const ALL_SETTINGS: &[Setting] = &[(8, Walk), (8, Snapshot), (10, Walk), (10, Snapshot)];
const BOTH_MODES: &[Setting] = &[(8, Snapshot), (10, Walk)];

/// Three captures, each after a load, and the first after a warm-up too.
fn captures(name: &str, (runtime, mode): Setting, flags: &[&str]) -> [Job; 3] {
    let mut gallery = Fixture::builder(name).app(harness::app("Gallery"));
    if name != "PinnedGaps" {
        // The first generation's size follows the processor's cache, and decides when garbage goes.
        gallery = gallery.env("DOTNET_GCgen0size", "4000000");
    }
    let (mut process, folder) = (
        gallery.runtime(runtime).args(flags).start(),
        tempfile::tempdir().unwrap(),
    );
    assert_eq!(process.ask("load"), "done");
    [(); 3].map(|()| {
        assert_eq!(process.ask("load"), "done");
        let (pid, file) = (process.pid(), folder.path().join("heap.survey"));
        match mode {
            Walk => request(json!({ "request": "collectGraph", "pid": pid }), &[]).1,
            Survey => surveys::take(pid, &file),
            Snapshot => {
                let file = file.with_extension("gcdump");
                assert_eq!(process.ask(&format!("snapshot {}", file.display())), "done");
                request(json!({ "request": "loadGraph", "path": file }), &[]).1
            }
        }
    })
}

fn find_leaks(series: &[Job], ignored: Option<&str>) -> Value {
    let options = json!({ "request": "findLeaks", "ignore": Vec::from_iter(ignored) });
    request(options, &Vec::from_iter(series)).0
}

/// What a report says, unless its suspects and then its notes are these and no others.
pub fn mismatch(report: &Value, answers: &[Answer]) -> Option<String> {
    let describe = |row: &Value| {
        let label = row["kind"]
            .as_str()
            .or(row["pattern"].as_str())
            .unwrap_or("none");
        let words = json!([row["path"], row["alsoHeldBy"], row["detail"], row["advice"]]);
        assert!(
            row["bytesDelta"].as_u64() <= row["retainedBytes"].as_u64(),
            "{row}"
        );
        [
            label,
            row["displayName"].as_str().unwrap(),
            &words.to_string().replace("\",\"", " > "),
        ]
        .map(str::to_owned)
    };
    let found: Vec<_> = rows(report, "suspects")
        .iter()
        .chain(rows(report, "notes"))
        .map(describe)
        .collect();
    let is_right = |([label, name, words], answer): (&[String; 3], &Answer)| {
        let says = |either: &str| either.split('|').any(|part| words.contains(part));
        label == answer[0] && name.ends_with(answer[1]) && answer[2].split(';').all(says)
    };
    (found.len() != answers.len() || !found.iter().zip(answers).all(is_right))
        .then(|| format!("{found:?}"))
}

/// Runs each case in each setting, and reports every miss.
fn each(
    cases: &[Case],
    settings: &[Setting],
    misses_of: impl Fn(&Case, Setting) -> Vec<String> + Sync,
) {
    let runs = Mutex::new(
        cases
            .iter()
            .flat_map(|case| settings.iter().map(move |&it| (case, it))),
    );
    let (next, misses) = (|| runs.lock().unwrap().next(), Mutex::new(Vec::new()));
    let work = || {
        while let Some((case, setting)) = next() {
            let found = misses_of(case, setting).into_iter();
            misses
                .lock()
                .unwrap()
                .extend(found.map(|miss| format!("{} {setting:?}: {miss}", case.name)));
        }
    };
    thread::scope(|scope| (0..3).for_each(|_| _ = scope.spawn(work)));
    let misses = misses.into_inner().unwrap();
    assert!(misses.is_empty(), "{}", misses.join("\n"));
}

fn check(cases: &[Case], settings: &[Setting]) {
    each(cases, settings, |case, setting| {
        let (series, mut misses) = (captures(case.name, setting, &[]), Vec::new());
        for length in case.captures..=3 {
            let report = find_leaks(&series[3 - length..], None);
            let ids = Vec::from_iter(
                rows(&report, "suspects")
                    .iter()
                    .filter_map(|it| it["id"].as_str()),
            )
            .join(" ");
            let miss = mismatch(&report, case.answers).or((ids != case.ids).then_some(ids));
            misses.extend(miss.map(|miss| format!("from {length}: {miss}")));
        }
        if case.released_id.is_some()
            && find_leaks(&series, case.released_id)["ignored"] != json!([case.ids])
        {
            misses.push("its released id no longer ignores it".to_owned());
        }
        misses
    });
}

/// One capture cannot tell a leak from the shop's catalog.
fn check_fixed(cases: &[Case]) {
    each(cases, BOTH_MODES, |case, setting| {
        let series = captures(case.name, setting, &["--fixed"]);
        let lengths = if case.name == "Shop" { 2..=3 } else { 1..=3 };
        let reports = lengths.map(|length| find_leaks(&series[3 - length..], None));
        reports
            .filter_map(|report| mismatch(&report, &[]))
            .collect()
    });
}

#[test]
fn a_console_apps_leak_is_its_only_suspect() {
    check(CONSOLE, ALL_SETTINGS);
}

#[test]
fn a_web_apps_leaks_are_its_only_suspects() {
    check(WEB, ALL_SETTINGS);
}

#[test]
fn leaks_that_people_reported_get_their_answers() {
    check(REPORTED, ALL_SETTINGS);
}

#[test]
fn a_leak_is_found_whatever_the_shape_of_its_holder() {
    check(SHAPES, BOTH_MODES);
}

/// A survey knows neither gaps nor second holders, so only the suspects themselves are compared.
#[test]
fn surveys_give_the_same_suspects() {
    let cases = [CONSOLE, WEB, REPORTED, SHAPES, HEALTHY].concat();
    each(&cases, &[(10, Survey)], |case, setting| {
        let report = find_leaks(&captures(case.name, setting, &[]), None);
        let mut ids = Vec::from_iter(
            rows(&report, "suspects")
                .iter()
                .filter_map(|it| it["id"].as_str()),
        );
        if case.name == "StuckPlugin" {
            // The serializer's second cache holds the same contexts, and reaches some first.
            ids.truncate(1);
        }
        Vec::from_iter((ids.join(" ") != case.ids).then(|| report.to_string()))
    });
}

#[test]
fn a_fixed_app_has_no_suspect() {
    check_fixed(&[CONSOLE, WEB, REPORTED, &[case("DyingAssembly", "", &[])]].concat());
}

#[test]
fn what_only_looks_like_a_leak_is_a_note_at_most() {
    check(HEALTHY, BOTH_MODES);
    let dead_owners = [
        case(
            "ShortLivedBags",
            "",
            &[["finalizable", "Gallery.Draft", "owners are dead"]],
        ),
        case(
            "DroppedTimers",
            "",
            &[["finalizable", "Gallery.Draft", "owners are dead"]],
        ),
    ];
    check(&dead_owners, &[(8, Snapshot), (10, Snapshot)]);
    check(
        &dead_owners.map(|it| Case { answers: &[], ..it }),
        &[(10, Walk)],
    );
    check(&[case("DyingAssembly", "", &[])], &[(10, Snapshot)]);
}
