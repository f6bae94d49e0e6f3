//! Recorded series of large programs, which are kept outside the checkout. Their answers are
//! model-labelled, from each program's source.

use std::{path::PathBuf, process::Command};

use serde_json::Value;
use tempfile::TempDir;

use crate::{
    leaks::gallery::{Answer, mismatch},
    support::{Ran, command, rows},
};

struct Series {
    files: [PathBuf; 3],
    _folder: TempDir,
}

impl Series {
    fn open(name: &str) -> Self {
        let archive = harness::needs::SHARED_DATA
            .require()
            .join(format!("../leaks/series/{name}.tar.xz"));
        let folder = tempfile::tempdir().unwrap();
        harness::run(
            Command::new("tar")
                .arg("-xf")
                .arg(archive)
                .arg("-C")
                .arg(folder.path()),
        );
        let files = [1, 2, 3].map(|number| folder.path().join(format!("{number}.gcdump")));
        Self {
            files,
            _folder: folder,
        }
    }

    #[track_caller]
    fn gives(&self, files: std::ops::Range<usize>, answers: &[Answer]) -> Value {
        let report = Ran::of(command("leaks --json", &[]).args(&self.files[files])).json();
        assert_eq!(mismatch(&report, answers), None);
        report
    }
}

#[test]
fn a_web_services_three_leaks_come_in_order_and_its_cache_is_a_note_needs_shared_data() {
    let shop = Series::open("shop");
    shop.gives(
        0..3,
        &[
            [
                "event",
                "Shop.PricingService",
                "singleton Microsoft.Extensions.Options.OptionsMonitor;dispose the subscription",
            ],
            [
                "cancellation",
                "Shop.OrderJob",
                "singleton Shop.OrderWorker._stoppingCts;linked token sources",
            ],
            [
                "collection",
                "string",
                "singleton Shop.PresenceTracker.online",
            ],
            ["slowing", "Shop.ProductPage", "MemoryCache"],
        ],
    );
}

#[test]
fn a_second_holder_or_a_shorter_way_takes_no_blame_needs_shared_data() {
    let (visits, two) = (Series::open("visits"), Series::open("two-holders"));
    for files in [0..3, 0..2] {
        visits.gives(
            files,
            &[["collection", "Classics.Visit", "Classics.Services"]],
        );
    }
    let report = two.gives(0..3, &[["collection", "Shop.Session", "static Sessions"]]);
    let suspect = &rows(&report, "suspects")[0];
    assert_eq!(suspect["alsoHeldBy"][0][0], "static Audit");
    assert_eq!(suspect["retainedBytes"].as_u64().unwrap() / 1_000_000, 30);
}

#[test]
fn leaks_in_powershell_and_msbuild_are_named_needs_shared_data() {
    let [runspaces, list, projects] = [
        Series::open("powershell-runspaces"),
        Series::open("powershell-list"),
        Series::open("msbuild-projects"),
    ];
    for files in [0..3, 2..3] {
        runspaces.gives(files, &[["collection", "PowerShell", "List<object>"]]);
    }
    list.gives(0..3, &[["collection", "PSObject", "List<object>"]]);
    projects.gives(
        0..3,
        &[
            [
                "collection",
                "Microsoft.Build.Evaluation.Project",
                "ProjectCollection",
            ],
            ["collection", "string", "WeakStringCache"],
        ],
    );
}

#[test]
fn stuck_contexts_and_waiters_are_named_with_what_holds_them_needs_shared_data() {
    let (plugins, waits) = (Series::open("roslyn-plugins"), Series::open("stuck-waits"));
    plugins.gives(
        0..3,
        &[[
            "loadContexts",
            "LoaderAllocator",
            "AppDomain;EventHandler;24 collectible contexts",
        ]],
    );
    waits.gives(0..3, &[["waiters", "TaskNode", "Gate;FetchPrice"]]);
}

#[test]
fn healthy_programs_have_no_suspect_needs_shared_data() {
    for (name, answers) in [
        (
            "compiler-server",
            &[["filling", "object", "static s_cache"]][..],
        ),
        ("powershell-healthy", &[]),
        ("roslyn-healthy", &[]),
    ] {
        let series = Series::open(name);
        series.gives(0..3, answers);
    }
}
