//! A snapshot, a dump and a walk must agree on every type of a Kestrel app, and of the SDK's F# compiler.

use std::time::Duration;
use std::{fs, thread};

use anyhow::{Context, Result, ensure};
use harness::{LATEST_RUNTIME, Referee, Solution};

use crate::release;
use crate::web_load::latencies_during;

/// It makes the compiler check a few hundred declarations, and then waits.
fn script() -> String {
    let declare = |index| {
        format!(
            "type R{index} = {{ Id{index}: int; Tags{index}: Map<string, int list> }}\n\
             let f{index} (all: R{index} seq) = all |> Seq.countBy (fun r -> r.Id{index} % 7) |> dict\n"
        )
    };
    (0..300).map(declare).collect::<String>() + "printfn \"ready\"\nstdin.ReadToEnd()\n"
}

/// So that the thread pool's last work, and the compiling that follows it, are over.
const REST: Duration = Duration::from_secs(30);

pub fn run(solution: &Solution) -> Result<()> {
    let (cli, web) = (release::cli()?, solution.app("WebFixture"));
    let library = web
        .assembly()
        .with_file_name(harness::native_library_name());
    let folder = tempfile::tempdir()?;
    let script_path = folder.path().join("wait.fsx");
    fs::write(&script_path, script())?;
    let sdks = fs::read_dir(harness::dotnet_root().join("sdk"))?.flatten();
    let fsi = sdks
        .map(|sdk| sdk.path().join("FSharp/fsi.dll"))
        .filter(|it| it.exists())
        .max();
    let fsi = fsi.context("the SDK has no F#")?;

    let mut faults = 0;
    for (is_server, is_web) in [(false, true), (true, true), (false, false), (true, false)] {
        let mut program = match is_web {
            true => web.command(LATEST_RUNTIME),
            false => harness::dotnet(),
        };
        match is_web {
            true => program.arg("100000"),
            false => program.arg(&fsi).arg("--exec").arg(&script_path),
        };
        program.env("DOTNET_gcServer", u8::from(is_server).to_string());
        let mut referee = Referee::start(program, 64, &cli, &library);
        if is_web {
            let address = referee.fixture.next_line();
            latencies_during(&address, 1000, Duration::from_secs(5), || ())?;
        }
        thread::sleep(REST);
        let (differences, report) = (referee.differences(), referee.snapshot().report);
        println!(
            "{}, server GC {is_server}: {} objects of {} types; {} types differ",
            if is_web { "Kestrel" } else { "F#" },
            report["objects"],
            report["types"].as_array().map_or(0, Vec::len),
            differences.len()
        );
        differences.iter().for_each(|line| println!("    {line}"));
        faults += differences.len();
    }
    ensure!(faults == 0, "the captures disagree");
    Ok(())
}
