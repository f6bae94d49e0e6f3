//! The NuGet packages, used as apps and people outside the checkout use them.
#![cfg(target_os = "linux")]

use std::fs::{self, Permissions};
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use harness::{Fixture, HELPER, run};
use serde_json::Value;
use tempfile::TempDir;

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// A folder outside the checkout, whose NuGet sources have our packages.
struct Outside(TempDir);

impl Outside {
    fn new() -> Self {
        let outside = Self(tempfile::tempdir().unwrap());
        // An SDK that lacks the older targeting packs needs its usual sources for them.
        let others = harness::offline_nuget_config().map_or("", |_| "<clear />");
        let feed = harness::packages();
        let source = format!(r#"<add key="packed" value="{}" />"#, feed.display());
        let config = format!(
            "<configuration><packageSources>{others}{source}</packageSources></configuration>"
        );
        fs::write(outside.path("nuget.config"), config).unwrap();
        outside
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn dotnet(&self, words: &str) -> Command {
        let mut command = harness::dotnet();
        // The shared cache would serve an earlier package of the same version.
        command.env("NUGET_PACKAGES", self.path("packages"));
        command.current_dir(&self.0).args(words.split(' '));
        command
    }

    fn program(&self, name: &str) -> Command {
        let mut command = Command::new(self.path(name));
        command.env("DOTNET_ROOT", harness::dotnet_root());
        command.env("DOTNET_LTTNG", "0").current_dir(&self.0);
        command
    }
}

fn forbid_executing(file: &Path) {
    fs::set_permissions(file, Permissions::from_mode(0o644)).unwrap();
}

fn assert_uses_all_packages(app: &mut Command, runtime: u32) {
    let capture = if cfg!(can_fork) { "Snapshot" } else { "Walk" };
    let output = run(app.arg(capture));
    let expected = [
        &format!("runtime: {runtime}"),
        "Walk: 1234 markers",
        &format!("{capture}: 1234 markers"),
        "site: in Program.cs",
        "leak check: names Marker",
        "endpoint: names Marker",
    ];
    let expected = (expected.iter()).filter(|it| cfg!(can_fork) || !it.starts_with("site"));
    assert_eq!(
        Vec::from_iter(output.lines()),
        Vec::from_iter(expected.copied())
    );
}

fn assert_warns_of_other_platforms(build: &dyn Fn(&str) -> String) {
    let host = harness::host_rid();
    let with_musl = host.replace("linux", "linux-musl");
    for (rid, problem) in [
        (&*host, None),
        ("win-x86", Some(", so")),
        (&with_musl, Some(", and the one for glibc")),
    ] {
        let output = build(&format!(
            "msbuild app -restore -target:ResolvePackageAssets -p:TargetFramework=net10.0 -p:UseAppHost=false -p:RuntimeIdentifier={rid}"
        ));
        let warning = problem.map(|it| {
            format!("MI0001: Memory.Introspect.Native has no native library for {rid}{it}")
        });
        assert!(
            warning.map_or(!output.contains("MI0001"), |it| output.contains(&it)
                && output.contains(&format!("is for {host}."))),
            "{output}"
        );
    }
}

fn file_in(package: &str, ending: &str, file: &str) -> String {
    let path = harness::packages().join(format!(
        "Memory.Introspect.Native{package}.{VERSION}.{ending}"
    ));
    let mut archive = zip::ZipArchive::new(fs::File::open(path).unwrap()).unwrap();
    let mut bytes = Vec::new();
    archive
        .by_name(file)
        .expect(file)
        .read_to_end(&mut bytes)
        .unwrap();
    String::from_utf8_lossy(&bytes).into_owned()
}

#[test]
fn the_packages_carry_notices_and_symbols_and_need_the_very_core_that_they_were_built_with() {
    let [library, tool] = ["", ".Tool"].map(|it| file_in(it, "nupkg", "THIRD-PARTY-NOTICES.txt"));
    assert!(library.contains("\ntokio v1.") && library.contains("Permission is hereby granted"));
    assert!(tool.contains("\nclap v4.") && !library.contains("\nclap v"));
    for (package, framework) in [("", 6), (".Testing", 6), (".AspNetCore", 8)] {
        let symbols = format!("lib/net{framework}.0/Memory.Introspect{package}.pdb");
        assert!(file_in(package, "snupkg", &symbols).starts_with("BSJB"));
        let manifest = file_in(
            package,
            "nupkg",
            &format!("Memory.Introspect.Native{package}.nuspec"),
        );
        let exact = format!(r#"<dependency id="Memory.Introspect.Native" version="[{VERSION}]""#);
        assert_eq!(manifest.contains(&exact), !package.is_empty(), "{manifest}");
    }
}

#[test]
fn an_app_uses_the_three_library_packages_on_8_and_10_as_built_and_as_a_single_file() {
    let outside = Outside::new();
    fs::create_dir(outside.path("app")).unwrap();
    for name in ["App.csproj", "Program.cs"] {
        let source = harness::root().join("tests/package_app").join(name);
        fs::copy(source, outside.path("app").join(name)).unwrap();
    }
    let build = |words: &str| run(outside.dotnet(words).env("PackedVersion", VERSION));
    build("build app --configuration Release");
    for runtime in [8, 10] {
        let app = format!("app/bin/Release/net{runtime}.0/App");
        assert_uses_all_packages(&mut outside.program(&app), runtime);
    }

    assert_warns_of_other_platforms(&build);

    // One keeps its native files beside it, and the other unpacks them when it starts.
    for (runtime, embeds) in [(8, false), (10, true)] {
        build(&format!(
            "publish app --framework net{runtime}.0 --use-current-runtime --output single{runtime} \
             -p:PublishSingleFile=true -p:IncludeNativeLibrariesForSelfExtract={embeds}"
        ));
    }
    for folder in ["app", "packages"] {
        fs::remove_dir_all(outside.path(folder)).unwrap();
    }
    assert!(!outside.path("single10").join(HELPER).exists());
    if cfg!(can_fork) {
        forbid_executing(&outside.path("single8").join(HELPER));
    }
    for runtime in [8, 10] {
        let mut app = outside.program(&format!("single{runtime}/App"));
        app.env("DOTNET_BUNDLE_EXTRACT_BASE_DIR", outside.path("unpacked"));
        assert_uses_all_packages(&mut app, runtime);
    }
}

#[test]
fn the_installed_tool_captures_a_heap_and_behaves_as_the_cli_does() {
    let outside = Outside::new();
    let install = format!("tool install Memory.Introspect.Native.Tool --version {VERSION}");
    run(outside.dotnet(&install).args(["--tool-path", "tools"]));
    let fixture = Fixture::builder("heap").args(["--objects", "1000"]).start();
    let pid = fixture.pid().to_string();

    let mut collect = outside.dotnet("introspect gcdump collect -p");
    collect.env("PATH", outside.path("tools"));
    run(collect.args([&pid, "-o", "my \"heap\".gcdump"]));
    let saved = outside.path("my \"heap\".gcdump").metadata().unwrap();
    assert_eq!(saved.permissions().mode() & 0o777, 0o600);

    fs::create_dir(outside.path("temp")).unwrap();
    let tool = |words: &str| {
        let mut command = outside.program("tools/dotnet-introspect");
        command.env("TMPDIR", outside.path("temp"));
        command.args(words.split(' '));
        command
    };
    let report = run(tool("gcdump report --json").arg("my \"heap\".gcdump"));
    let report: Value = serde_json::from_str(&report).unwrap();
    assert!(report["objects"].as_u64().unwrap() >= 1000);
    for (words, code) in [("no-such-command", 2), ("gcdump report absent.gcdump", 3)] {
        let output = tool(words).output().unwrap();
        assert_eq!(output.status.code(), Some(code));
        assert!(output.stdout.is_empty() && output.stderr.starts_with(b"error: "));
    }
    assert_an_interrupt_ends_a_trace(tool("trace collect -v -o cpu.nettrace -p").arg(&pid));
    run(&mut tool("trace report cpu.nettrace"));

    // As it is for every user but the one who installed it.
    let package = format!("memory.introspect.native.tool/{VERSION}");
    let store = format!("tools/.store/{package}/{package}/tools/net6.0/any/runtimes");
    let native = outside
        .path(&store)
        .join(harness::host_rid())
        .join("native");
    forbid_executing(&native.join("dotnet-introspect"));
    run(tool("dump collect --type Heap -o heap.dmp -p").arg(&pid));
    if cfg!(can_fork) {
        assert_reads_commands_from_its_input(&mut tool("dump analyze heap.dmp"));
    }
    let left: Vec<_> = outside.path("temp").read_dir().unwrap().collect();
    assert!(left.is_empty(), "{left:?}");
}

fn assert_an_interrupt_ends_a_trace(collect: &mut Command) {
    let collect = collect.stdout(Stdio::null()).stderr(Stdio::piped());
    let mut child = collect.spawn().unwrap();
    let mut phases = BufReader::new(child.stderr.take().unwrap()).lines();
    assert!(phases.any(|line| line.unwrap().starts_with("recording")));
    // SAFETY: the call takes no pointers, and the child has not been reaped.
    unsafe { libc::kill(child.id() as libc::pid_t, libc::SIGINT) };
    assert!(child.wait().unwrap().success());
}

fn assert_reads_commands_from_its_input(analyze: &mut Command) {
    let analyze = analyze.stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = analyze.spawn().unwrap();
    let mut input = child.stdin.take().unwrap();
    input.write_all(b"dumpheap -stat\n").unwrap();
    drop(input);
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success());
    assert!(String::from_utf8_lossy(&output.stdout).contains("System.String"));
}
