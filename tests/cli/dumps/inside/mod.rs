//! Values, stuck work and the places of memory in a dump, on every runtime.

mod places;
mod stuck_work;
mod values;

use std::cell::RefCell;

use harness::{Fixture, FixtureBuilder, RUNTIMES};
use serde_json::{Value, json};

use crate::{
    dumps::analysis::{Dumped, named, run},
    support::{on_terminal, rows},
};

struct Inside {
    fixture: RefCell<Fixture>,
    dump: Dumped,
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

impl Inside {
    fn ask(&self, line: &str) -> String {
        let mut fixture = self.fixture.borrow_mut();
        let mut answer = fixture.ask(line);
        while answer.starts_with("[createdump]") {
            answer = fixture.next_line();
        }
        answer
    }

    fn all<const N: usize>(&self, lines: [impl AsRef<str>; N]) -> [Value; N] {
        let lines = lines.each_ref().map(AsRef::as_ref);
        let mut values: Vec<&dyn AsRef<std::ffi::OsStr>> = vec![&self.dump.file];
        values.extend(lines.iter().map(|it| it as &dyn AsRef<_>));
        let words = format!("dump analyze {{}} --json{}", " -c {}".repeat(N));
        let output = run(&words, &values).text();
        let answers = serde_json::Deserializer::from_str(&output).into_iter();
        let answers = Vec::from_iter(answers.map(Result::unwrap));
        answers.try_into().unwrap()
    }

    fn address_of(&self, class: &str) -> String {
        let [listed] = self.all([format!("dumpheap -type Fixture.Inside.{class}")]);
        text(&listed["instances"][0]["address"]).to_owned()
    }
}

fn scenario(runtime: u32) -> FixtureBuilder {
    Fixture::builder("inside")
        .runtime(runtime)
        .env("DOTNET_GCHeapHardLimit", "10000000")
}

fn inside(runtime: u32) -> Inside {
    let fixture = scenario(runtime).start();
    Inside {
        dump: Dumped::of(&fixture, "Heap"),
        fixture: fixture.into(),
    }
}

#[test]
fn values_are_as_csharp_prints_them_and_stuck_work_is_found_on_every_runtime() {
    for runtime in RUNTIMES {
        println!(".NET {runtime}");
        let inside = inside(runtime);
        let address = inside.address_of("Values");
        let [values] = inside.all([format!("do {address}")]);
        inside.check_values(&values);
        inside.check_stuck_work();
        inside.check_verdict();
        inside.check_places(&address);
        inside.check_loader(runtime, &address);
    }
}

#[test]
fn text_is_short_and_escaped_and_an_object_of_another_kind_is_refused() {
    let inside = inside(10);
    let (dump, [values, tail]) = (
        &inside.dump,
        ["Values", "Tail"].map(|it| inside.address_of(it)),
    );
    let [fields] = inside.all([format!("do {values}")]);
    let shown = dump.text(&format!("do {values}"));
    assert!(
        shown.contains(r#"{ From = { X = 3, Tint = Green, Label = "three" }, At = 2000-01-02T"#),
        "{shown}"
    );
    let error = dump.text(&format!(
        "pe {}",
        text(&named(&fields, "fields", "Error")["value"])
    ));
    assert!(
        error.contains(r"Bad \u{1b}[2J") && error.contains("InsideScenario.cs @ "),
        "{error}"
    );
    let lines = |flag: &str| dump.text(&format!("gcroot {flag} {tail}")).lines().count();
    assert!(lines("-nostacks") < 10 && lines("-full") > 500);
    assert!(
        dump.text(&format!("gcroot {tail}"))
            .contains("... 498 more of Fixture.Inside.Link\n")
    );
    let chain_to = |class| dump.text(&format!("gcroot -nostacks {}", inside.address_of(class)));
    let (turns, unlike) = (chain_to("EndOfTurns"), chain_to("EndOfUnlike"));
    assert!(
        turns.lines().count() < 15 && turns.contains(" more of "),
        "{turns}"
    );
    assert!(
        unlike.lines().count() < 110 && unlike.contains("... 53 more steps\n"),
        "{unlike}"
    );
    let seen = |line: &str| {
        let mut analyze = crate::support::command("dump analyze {} -c {}", &[&dump.file, &line]);
        on_terminal(analyze.env("DOTNET_ROOT", harness::dotnet_root()))
    };
    let (cut, whole) = (seen("dumpheap"), seen("dumpheap --whole"));
    assert_eq!(whole, dump.text("dumpheap"));
    let hidden = whole.lines().count() - 150;
    assert!(
        cut.replace(',', "")
            .contains(&format!("... {hidden} lines are left out")),
        "{cut}"
    );
    assert_eq!(
        (cut.lines().count(), cut.lines().last()),
        (151, whole.lines().last())
    );
    for (command, words) in [
        ("pe", "not an exception"),
        ("dumpdelegate", "not a delegate"),
        ("dumpcollection", "not a List"),
        (
            &format!("dumpvc {}", text(&fields["methodTable"])),
            "not a struct",
        ),
        ("dumpgen", "Name a generation"),
        ("name2ee", "No loaded type"),
    ] {
        dump.attempt(&format!("{command} {values}"))
            .fails("invalidArgument", &[words]);
    }
    let on = |command, name| {
        format!(
            "{command} {}",
            text(&named(&fields, "fields", name)["value"])
        )
    };
    let ring = dump.json(&on("pe", "Ring"));
    assert_eq!(rows(&ring, "exceptions").len(), 1);
    assert_eq!(text(&ring["exceptions"][0]["message"]).len(), 4096);
    assert_eq!(
        dump.json(&on("pe", "Many"))["exceptions"][0]["innerCount"],
        25
    );
    assert!(dump.text(&on("pe", "Many")).contains("` lists all 25."));
    (dump.attempt(&on("dumpcollection", "Unlike"))).fails("unsupported", &["has no field _count"]);
    dump.attempt("gcwhere 8")
        .fails("invalidArgument", &["outside the GC heap"]);
}
