//! Locks, awaits, timers and crashes.

use super::*;

impl Inside {
    pub fn check_stuck_work(&self) {
        let [threads, locks, stacks, merged, totals, awaits, timers] = self.all([
            "threads",
            "syncblk",
            "clrstack -all",
            "pstacks",
            "dumpasync --stats",
            "dumpasync --coalesce",
            "timerinfo",
        ]);
        let thread = |name| {
            rows(&threads, "threads")
                .iter()
                .find(|it| it["name"] == name)
                .unwrap()
        };
        let (left, right) = (thread("Left"), thread("Right"));
        assert_eq!(
            locks["deadlocks"],
            json!([[left["index"], thread("Middle")["index"], right["index"]]]),
            "{locks}"
        );
        let (timed, untimed) = (&thread("Timed")["index"], &thread("Untimed")["index"]);
        let shown = self.dump.text("syncblk");
        let (_, ring) = shown
            .split_once("Stuck until a TryEnter times out:")
            .unwrap();
        for words in [
            format!("Thread {timed} waits in TryEnter for"),
            format!("Thread {untimed} waits for"),
        ] {
            assert!(ring.contains(&words), "{shown}");
        }
        let lefts = rows(&locks, "syncBlocks")
            .iter()
            .find(|it| it["thread"] == left["index"])
            .unwrap();
        assert_eq!(
            json!([lefts["name"], lefts["waiting"]]),
            json!(["Fixture.Inside.Gate", [right["index"]]])
        );
        let stack = rows(&stacks, "threads")
            .iter()
            .find(|it| it["index"] == left["index"])
            .unwrap();
        assert_eq!(
            named(stack, "frames", "InsideScenario.Lock")["line"].to_string(),
            self.ask("line lock")
        );
        assert_eq!(
            merged["threadCount"],
            rows(&merged, "stacks")
                .iter()
                .map(|it| rows(it, "osIds").len())
                .sum::<usize>()
        );
        assert_eq!(
            rows(&merged, "stacks")
                .iter()
                .filter(|it| it.to_string().contains("InsideScenario.Lock"))
                .flat_map(|it| rows(it, "osIds"))
                .count(),
            3
        );
        let [_, on_stack] = self.all([format!("setthread {}", left["index"]), "dso".into()]);
        assert!(
            rows(&on_stack, "objects")
                .iter()
                .any(|it| it["address"] == lefts["object"])
        );

        assert_eq!(totals["count"], 240, "{totals}");
        let stack = &awaits["stacks"][0];
        let frames = rows(stack, "frames").iter().map(|it| {
            format!(
                "{} {}",
                it["state"],
                text(&it["name"]).split(['<', '>']).nth(1).unwrap()
            )
        });
        assert_eq!(
            json!([
                stack["count"],
                stack["awaiting"]["name"],
                Vec::from_iter(frames)
            ]),
            json!([120, "System.Threading.Tasks.Task", ["1 Inner", "0 Outer"]])
        );
        let outer = text(&stack["frames"][1]["address"]);
        let [one] = self.all([format!("dumpasync --fields --address {outer}")]);
        assert_eq!(rows(&one, "stacks").len(), 1);
        assert_eq!(
            named(&one["stacks"][0]["frames"][0], "fields", "order")["text"],
            "order 7"
        );
        let timer = &timers["timers"][0];
        assert_eq!(
            json!([
                timers["count"],
                timer["dueMs"],
                timer["periodMs"],
                timer["state"]
            ]),
            json!([3, 3_600_000, 60_000, "Fixture.Inside.Values"])
        );
        assert!(text(&timer["callback"]).contains("Values.Tick("), "{timer}");
    }

    pub fn check_verdict(&self) {
        let report = investigate(&self.dump);
        let [deadlock, awaits] = [0, 1].map(|it| &report["findings"][it]);
        assert_eq!(
            [&report["cause"], &awaits["kind"]],
            ["deadlock", "stuckAwaits"],
            "{report:#}"
        );
        let line = format!("InsideScenario.cs @ {}]", self.ask("line lock"));
        for words in [
            "\"Left\" waits in Fixture.Inside.InsideScenario.Lock(",
            &line,
            "Inside.Gate at",
            "\"Right\" holds",
        ] {
            assert!(text(&deadlock["message"]).contains(words), "{deadlock}");
        }
        assert!(
            text(&awaits["message"]).starts_with("120 calls of Fixture.Inside.InsideScenario."),
            "{awaits}"
        );
    }
}

fn investigate(dump: &Dumped) -> Value {
    run(
        "investigate --json {} -o {}",
        &[&dump.file, &dump.folder.path()],
    )
    .json()
}

fn crashed(runtime: u32, how: &str) -> Dumped {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("core");
    let fixture = scenario(runtime).args(["--crash", how]);
    let fixture = fixture
        .env("COMPlus_DbgEnableMiniDump", "1")
        .env("COMPlus_DbgMiniDumpName", &file);
    fixture
        .command()
        .current_dir(folder.path())
        .output()
        .unwrap();
    Dumped { file, folder }
}

#[test]
fn a_crash_is_blamed_on_its_exception_and_never_on_one_that_was_caught() {
    for (runtime, without_exception) in RUNTIMES
        .into_iter()
        .zip(["fail-fast", "abort"].iter().cycle())
    {
        let thrown = crashed(runtime, "throw");
        let report = investigate(&thrown);
        let message = text(&report["findings"][0]["message"]);
        assert_eq!(report["cause"], "crash", "{report:#}");
        for words in [
            "\"Doomed\" threw System.FormatException in Fixture.Inside.InsideScenario.Fail()",
            "Bad \x1b[2J input",
        ] {
            assert!(message.contains(words), "{runtime}: {message}");
        }
        assert_eq!(thrown.json("pe")["exceptions"][1]["message"], "the cause");
        assert!(thrown.text("clrstack").contains("InsideScenario.Fail("));

        let report = investigate(&crashed(runtime, without_exception));
        let message = text(&report["findings"][0]["message"]);
        assert!(
            message.contains("with SIGABRT on thread") && message.contains("Doomed"),
            "{runtime}: {message}"
        );
    }
}
