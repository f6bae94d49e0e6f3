//! Each command of `dump analyze` on a dump of the compiler server, against the two that everyone runs.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::Bench;
use super::measure::{Run, interleave};
use super::table::Bound::AtMost;
use super::table::{Table, Targets, cell};

const SOURCE_CLASSES: usize = 3000;

/// After one large compilation.
fn dump_of_the_server(bench: &Bench) -> Result<PathBuf> {
    let sdks = fs::read_dir(harness::dotnet_root().join("sdk"))?;
    let is_latest = |it: &fs::DirEntry| {
        let major = format!("{}.", harness::LATEST_RUNTIME);
        it.file_name().to_string_lossy().starts_with(&major)
    };
    let sdk = sdks.flatten().find(is_latest).context("no SDK")?.path();
    let (compiler, pipe) = (
        sdk.join("Roslyn/bincore"),
        format!("bench-{}", std::process::id()),
    );
    let source = bench.new_file("Many.cs");
    let class =
        |n| format!("class C{n} {{ int M(int x) => x > {n} ? M(x - 1) : \"{n}\".Length; }}\n");
    fs::write(&source, String::from_iter((0..SOURCE_CLASSES).map(class)))?;
    let shared = fs::read_dir(harness::dotnet_root().join("shared/Microsoft.NETCore.App"))?;
    let runtime = shared
        .flatten()
        .find(is_latest)
        .context("no runtime")?
        .path();

    let mut server = harness::dotnet();
    server
        .arg(compiler.join("VBCSCompiler.dll"))
        .arg(format!("-pipename:{pipe}"));
    let mut server = server
        .env("DOTNET_GCHeapHardLimit", "40000000")
        .stdout(Stdio::null())
        .spawn()?;
    let mut compile = harness::dotnet();
    compile.arg(compiler.join("csc.dll")).args([
        &format!("-shared:{pipe}"),
        "-t:library",
        "-r:System.Private.CoreLib.dll",
    ]);
    compile
        .arg(format!("-lib:{}", runtime.display()))
        .arg(source)
        .current_dir(bench.scratch.path());
    // A client that finds no server starts its own.
    std::thread::sleep(std::time::Duration::from_secs(3));
    let dump = Run::of(&mut compile).and_then(|_| bench.heap_dump(server.id()));
    server.kill()?;
    server.wait()?;
    dump
}

fn analyze(bench: &Bench, dump: &Path, line: &str) -> Result<Run> {
    let mut cli = bench.cli();
    cli.env("DOTNET_ROOT", harness::dotnet_root())
        .current_dir(bench.scratch.path());
    Run::of(cli.args(["dump", "analyze", "-c", line]).arg(dump))
}

/// Each command, with the arguments that it needs.
fn lines(bench: &Bench, dump: &Path) -> Result<Vec<String>> {
    let json = |line: &str| -> Result<Value> {
        Ok(serde_json::from_str(
            &analyze(bench, dump, &format!("{line} --json"))?.stdout,
        )?)
    };
    let text = |it: &Value| {
        it.as_str()
            .map(str::to_owned)
            .context("the dump lacks an example")
    };
    let example = |class: &str| {
        let listed = json(&format!("dumpheap -stat -live -type {class}"))?;
        let types = listed["types"].as_array().into_iter().flatten();
        let mut names =
            types.map(|it| (it["name"].as_str().unwrap_or_default(), &it["methodTable"]));
        let found = names.find(|it| {
            it.0.starts_with(class)
                && !it.0.contains('+')
                && it.0.ends_with(']') == class.ends_with(']')
        });
        let objects = json(&format!(
            "dumpheap -live -mt {}",
            text(found.context(class.to_owned())?.1)?
        ))?;
        text(&objects["instances"][0]["address"])
    };
    let object = example("Microsoft.CodeAnalysis.AssemblyMetadata")?;
    let method = &json("name2ee System.Private.CoreLib!System.Version.Equals")?["matches"][0];
    let (class, method) = (text(&method["methodTable"])?, text(&method["methodDesc"])?);
    let number = text(&json("name2ee System.Int64")?["matches"][0]["methodTable"])?;
    let plain = "eeheap -gc -loader;gcheapstat;dumpheap;dumpheap -strings;dumpgen gen0;gchandles;finalizequeue;\
                 name2ee System.Version;clrthreads;setthread 0;clrstack -all;parallelstacks;dumpstackobjects;\
                 syncblk -all;dumpasync;dumpasync --stats;timerinfo;clrmodules;dumpalc;help";
    let mut lines = Vec::from_iter(plain.split(';').map(str::to_owned));
    lines.extend(["gcwhere", "dumpobj", "objsize"].map(|it| format!("{it} {object}")));
    lines.extend([
        format!("dumpvc {number} {object}"),
        format!("dumparray {}", example("System.Object[]")?),
        format!(
            "dumpcollection {}",
            example("System.Collections.Concurrent.ConcurrentDictionary<")?
        ),
        format!("dumpdelegate {}", example("System.Func<")?),
        format!("printexception {}", example("System.OutOfMemoryException")?),
        format!("dumpmt -md {class}"),
        format!("dumpclass {class}"),
        format!("dumpil {method}"),
        format!(
            "savemodule {} saved.dll",
            text(&json("clrmodules")?["modules"][0]["base"])?
        ),
        format!("gcroot {object}"),
    ]);
    for command in json("help")?["commands"].as_array().into_iter().flatten() {
        let name = text(&command["names"][0])?;
        ensure!(
            lines.iter().any(|it| it.split(' ').next() == Some(&name)),
            "{name} is not timed"
        );
    }
    Ok(lines)
}

pub fn run(bench: &Bench) -> Result<Targets> {
    let dump = dump_of_the_server(bench)?;
    let mut lines = lines(bench, &dump)?;
    let gcroot = lines.pop().unwrap_or_default();
    let totals = analyze(bench, &dump, "dumpheap -stat")?.stdout;
    println!(
        "The compiler server. {}\n",
        totals.lines().last().unwrap_or_default()
    );
    let (mut table, mut worst) = (Table::new(&["Command", "Wall s", "Share of the two"]), 0f64);
    for line in &lines {
        let time = |line| analyze(bench, &dump, line).map(Some);
        let [own, statistics, roots] = interleave(
            bench.options.runs,
            [&|| time(line), &|| time("dumpheap -stat"), &|| {
                time(&gcroot)
            }],
        )?;
        let share = (|| Some(own.seconds()? / (statistics.seconds()? + roots.seconds()?)))();
        worst = worst.max(share.context("no runs")?);
        table.row(&[
            line.clone(),
            cell(own.seconds(), 1.0, 2),
            cell(share, 1.0, 2),
        ]);
    }
    println!("{table}");
    let mut targets = Targets::new(true);
    let figure = "The slowest, in times of `dumpheap -stat` and one `gcroot`";
    targets.check(figure, AtMost(5.0), Some(worst));
    Ok(targets)
}
