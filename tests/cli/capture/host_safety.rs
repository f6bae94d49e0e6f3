//! The states in which a capture could crash, hang or kill its target.

use std::{fs, path::Path, process::Command, thread, time::Duration};

use harness::{Fixture, FixtureBuilder, RUNTIMES};
use tempfile::TempDir;

use crate::{
    support::namespaces::wrap,
    support::{Ran, command, counts, run, set_limit, warning_kinds},
};

const WALK: &str = "gcdump report --json -p {}";

fn fragile() -> FixtureBuilder {
    Fixture::builder("fragile")
}

fn walk(fixture: &Fixture) -> Ran {
    run(WALK, &[&fixture.pid().to_string()])
}

fn collections(fixture: &mut Fixture) -> u32 {
    fixture.ask("gcs").parse().unwrap()
}

#[test]
fn an_assembly_that_is_about_to_die_is_collected_before_a_walk() {
    for runtime in RUNTIMES {
        let mut fixture = fragile().runtime(runtime).start();
        fixture.ask("drop 3");
        let report = walk(&fixture).json();
        assert_eq!(counts(&report, "Fixture.PluginState"), [0; 0]);
        assert_eq!(warning_kinds(&report), [""; 0]);

        fixture.ask("keep 2");
        fixture.ask("drop 3");
        let report = walk(&fixture).json();
        assert_eq!(counts(&report, "Fixture.PluginState"), [2]);
        assert_eq!(warning_kinds(&report), ["collectibleAssemblies"]);

        // From inside, the hold on the dropped ones does not show.
        fixture.ask("drop 3");
        assert_eq!(fixture.ask("walk 1"), "2");
    }
}

#[test]
fn an_app_with_no_collectible_assembly_has_only_the_walks_own_collection() {
    let mut fixture = fragile().start();
    let before = collections(&mut fixture);
    walk(&fixture).json();
    assert_eq!(fixture.ask("walk 1"), "0");
    assert_eq!(collections(&mut fixture), before + 2);
}

#[test]
fn an_app_that_keeps_dropping_assemblies_is_not_walked_from_outside() {
    for runtime in [8, 10] {
        let mut fixture = fragile()
            .runtime(runtime)
            .args(["--drop-every", "10"])
            .start();
        fixture.ask("drop 1");
        walk(&fixture).fails("unsupported", &["keeps dropping collectible", "snapshot"]);
        assert_eq!(fixture.ask("socket"), "ok");
    }
}

#[test]
fn a_dead_assembly_behind_a_blocked_finalizer_is_not_walked() {
    let mut fixture = fragile().start();
    fixture.ask("block");
    assert_eq!(fixture.ask("walk 1"), "0");
    fixture.ask("drop 1");
    walk(&fixture).fails("unsupported", &["finalizer"]);
    assert!(fixture.ask("walk 1").starts_with("Unsupported"));
}

fn survives_its_own_walks(runtime: u32) {
    let mut fixture = fragile()
        .runtime(runtime)
        .args(["--drop-every", "10"])
        .start();
    let outcomes = fixture.ask("walk 200");
    // The thread that drops them may hold its last two.
    assert!(
        outcomes
            .split(' ')
            .all(|it| it.parse().is_ok_and(|count: u32| count <= 2)),
        "{outcomes}"
    );
}

/// Side by side, since a walk of so small a heap mostly waits for the runtime's next flush.
#[test]
fn an_app_that_drops_an_assembly_every_10_ms_survives_200_walks_of_itself() {
    std::thread::scope(|scope| {
        for runtime in RUNTIMES {
            scope.spawn(move || survives_its_own_walks(runtime));
        }
    });
}

fn cgroup(files: &[(&str, u64)]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, number) in files {
        fs::write(folder.path().join(name), number.to_string()).unwrap();
    }
    folder
}

fn under(cgroup: &TempDir, words: &str, fixture: &Fixture, file: &Path) -> Ran {
    let mut command = command(words, &[&fixture.pid().to_string(), &file]);
    Ran::of(command.env("MEMORY_INTROSPECT_CGROUP", cgroup.path()))
}

fn peak_mb(fixture: &Fixture) -> u64 {
    let status = fs::read_to_string(format!("/proc/{}/status", fixture.pid())).unwrap();
    let (_, peak) = status.split_once("VmHWM:").unwrap();
    peak.split_whitespace()
        .next()
        .unwrap()
        .parse::<u64>()
        .unwrap()
        >> 10
}

#[test]
fn a_walk_whose_copy_of_an_array_would_not_fit_is_refused_with_the_figures() {
    let limit = cgroup(&[("memory.max", 280 << 20)]);
    let file = limit.path().join("heap.gcdump");
    for (runtime, is_server) in [(6, false), (8, true), (9, false), (10, false), (10, true)] {
        let builder = fragile().runtime(runtime).server_gc(is_server);
        let fixture = builder.clone().args(["--references", "16000000"]).start();
        let words = "gcdump collect --json -p {} -o {}";
        under(&limit, words, &fixture, &file)
            .fails("overBudget", &["limit of 280 MB", "Up to 123 MB"]);
        assert!(peak_mb(&fixture) < 220);

        // The runtime copies nothing of this one.
        let fixture = builder.args(["--bytes", "128000000"]).start();
        under(&limit, words, &fixture, &file).json();
        assert!(peak_mb(&fixture) < 280);
    }
}

#[test]
fn a_budget_above_the_headroom_does_not_let_the_runtimes_buffer_past_it() {
    let fixture = Fixture::builder("heap").args(["--list", "4000000"]).start();
    let limit_mb = peak_mb(&fixture) + 40;
    let limit = cgroup(&[("memory.max", limit_mb << 20)]);
    let words = "gcdump collect --json --budget-mb 2000 -p {} -o {}";
    under(&limit, words, &fixture, &limit.path().join("heap")).fails("overBudget", &[]);
    assert!(peak_mb(&fixture) < limit_mb);
}

const SESSIONS: [&str; 3] = [
    "gcdump collect --json -p {} -o {}",
    "trace collect --json --duration 00:00:01 -p {} -o {}",
    "counters collect --json --duration 00:00:01 -p {} -o {}",
];

#[test]
fn no_session_starts_in_the_last_megabytes() {
    let full = cgroup(&[("memory.max", 200 << 20), ("memory.current", 197 << 20)]);
    let fixture = fragile().start();
    for words in SESSIONS {
        under(&full, words, &fixture, &full.path().join("out")).fails("overBudget", &["3 MB left"]);
    }
}

/// The most private memory, in MB, that a child of the fixture is seen with until `is_over`.
fn peak_of_children(fixture: &Fixture, is_over: impl Fn() -> bool) -> u64 {
    let mut peak = 0;
    while !is_over() {
        let threads = fs::read_dir(format!("/proc/{}/task", fixture.pid())).unwrap();
        let lists =
            threads.filter_map(|it| fs::read_to_string(it.ok()?.path().join("children")).ok());
        for child in lists.collect::<String>().split_whitespace() {
            let status = fs::read_to_string(format!("/proc/{child}/status")).unwrap_or_default();
            let figure = status
                .split_once("RssAnon:")
                .filter(|it| it.0.contains("createdump"));
            let kb = figure.and_then(|it| it.1.split_whitespace().next()?.parse::<u64>().ok());
            peak = peak.max(kb.unwrap_or(0) >> 10);
        }
        thread::sleep(Duration::from_millis(1));
    }
    peak
}

#[test]
fn a_dump_is_refused_where_createdump_itself_would_not_fit() {
    let full = cgroup(&[("memory.max", 200 << 20), ("memory.current", 192 << 20)]);
    let file = full.path().join("core");
    for runtime in RUNTIMES {
        let fixture = fragile().runtime(runtime).start();
        for kind in ["Heap", "Full"] {
            let words = format!("dump collect --json --type {kind} -p {{}} -o {{}}");
            let refused = under(&full, &words, &fixture, &file);
            refused.fails("overBudget", &["8 MB left", "--skip-space-check"]);
            let (_, estimate) = refused.stderr.split_once("needs about ").unwrap();
            let estimate: u64 = estimate.split(' ').next().unwrap().parse().unwrap();
            let peak = thread::scope(|scope| {
                let anyway = words + " --skip-space-check";
                let (full, fixture, file) = (&full, &fixture, &file);
                let dump = scope.spawn(move || under(full, &anyway, fixture, file).json());
                peak_of_children(fixture, || dump.is_finished())
            });
            assert!(
                (peak + 1..4 * peak).contains(&estimate),
                "{kind} on {runtime}: {peak} MB, estimated as {estimate}"
            );
        }
    }
}

fn entries(fixture: &Fixture, folder: &str) -> u64 {
    fs::read_dir(format!("/proc/{}/{folder}", fixture.pid()))
        .unwrap()
        .count() as u64
}

#[test]
fn no_session_starts_without_room_for_descriptors() {
    let (mut fixture, none) = (fragile().start(), cgroup(&[]));
    let file = none.path().join("out");
    set_limit(
        fixture.pid(),
        libc::RLIMIT_NOFILE,
        entries(&fixture, "fd") + 7,
    );
    for words in SESSIONS {
        under(&none, words, &fixture, &file).fails("io", &["RLIMIT_NOFILE", "descriptors"]);
    }
    // The least that is let through is enough, once the runtime has opened its assemblies for events.
    set_limit(fixture.pid(), libc::RLIMIT_NOFILE, u64::MAX);
    for words in SESSIONS {
        set_limit(
            fixture.pid(),
            libc::RLIMIT_NOFILE,
            entries(&fixture, "fd") + 17,
        );
        under(&none, words, &fixture, &file).json();
    }
    set_limit(fixture.pid(), libc::RLIMIT_NOFILE, u64::MAX);
    assert_eq!(fixture.ask("socket"), "ok");
}

#[test]
fn no_session_starts_without_room_for_threads_in_the_cgroup() {
    let (fixture, full) = (
        fragile().start(),
        cgroup(&[("pids.max", 20), ("pids.current", 18)]),
    );
    for words in SESSIONS {
        under(&full, words, &fixture, &full.path().join("out"))
            .fails("io", &["pids.max of 20 leaves 2"]);
    }
}

#[test]
fn no_limit_on_a_users_threads_hangs_the_runtime_needs_root() {
    harness::needs::ROOT.require();
    let none = cgroup(&[]);
    for room in 2..=9 {
        // A user that has no other process, and may still read the build.
        let as_user = |inner: &Command| {
            let rights = "--inh-caps +dac_override --ambient-caps +dac_override --securebits +no_setuid_fixup";
            let mut outer = Command::new("setpriv");
            outer.args(["--reuid", &(3_000_000 + std::process::id()).to_string()]);
            outer.args(rights.split(' ')).arg(inner.get_program());
            wrap(outer, inner)
        };
        let mut fixture = Fixture::start(&mut as_user(&fragile().command()));
        let (pid, most) = (fixture.pid(), entries(&fixture, "task") + room);
        let limit = [format!("--pid={pid}"), format!("--nproc={most}:")];
        harness::run(&mut as_user(Command::new("prlimit").args(limit)));

        let outside = under(
            &none,
            SESSIONS[room as usize % 2],
            &fixture,
            &none.path().join("out"),
        );
        if outside.code != 0 || room < 4 {
            outside.fails("io", &["RLIMIT_NPROC"]);
        }
        let inside = fixture.ask("walk 1");
        assert!(
            inside == "0" && room >= 4 || inside.contains("thread"),
            "{room}: {inside}"
        );
        assert_eq!(fixture.ask("runtime"), "10");
    }
}
