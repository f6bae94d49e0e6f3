//! The NuGet package, used as an app outside the checkout uses it.

use std::env::consts::EXE_SUFFIX;
use std::fs;
use std::path::Path;
use std::process::Command;

use harness::{LATEST_RUNTIME, run};

const NUGET_CONFIG: &str = r#"<configuration>
  <packageSources><clear /><add key="packed" value="../feed" /></packageSources>
</configuration>"#;

const PROGRAM: &str = r#"
using Memory.Introspect;

var kept = Enumerable.Range(0, 1234).Select(_ => new Marker()).ToArray();
using var result = await MemoryIntrospector.Create().CollectMemoryGraphAsync(Environment.ProcessId);
if (!result.Success) throw result.Exception;
result.SaveToDisk(args[0]);
using var saved = MemoryGraph.Load(args[0]);
Console.WriteLine($"markers: {saved.Types.Single(type => type.DisplayName == "Marker").Count}");
GC.KeepAlive(kept);

class Marker { }
"#;

fn write_app(folder: &Path) {
    let version = env!("CARGO_PKG_VERSION");
    let project = format!(
        r#"<Project Sdk="Microsoft.NET.Sdk">
  <PropertyGroup>
    <OutputType>Exe</OutputType>
    <TargetFramework>net{LATEST_RUNTIME}.0</TargetFramework>
    <ImplicitUsings>enable</ImplicitUsings>
  </PropertyGroup>
  <ItemGroup><PackageReference Include="Memory.Introspect.Native" Version="[{version}]" /></ItemGroup>
</Project>"#
    );
    fs::create_dir(folder).unwrap();
    fs::write(folder.join("App.csproj"), project).unwrap();
    fs::write(folder.join("nuget.config"), NUGET_CONFIG).unwrap();
    fs::write(folder.join("Program.cs"), PROGRAM).unwrap();
}

fn assert_captures_itself(app: &mut Command, file: &Path) {
    let output = run(app.arg(file));
    assert_eq!(output.lines().last(), Some("markers: 1234"), "{output}");
}

#[test]
fn an_app_restores_the_package_and_captures_itself_when_run_and_when_published() {
    let scratch = tempfile::tempdir().unwrap();
    let path = |name: &str| scratch.path().join(name);
    harness::solution().pack(&path("feed"));
    write_app(&path("app"));
    let dotnet = |verb: &str| {
        let mut command = harness::dotnet();
        // The shared cache would serve an earlier package of the same version.
        command.env("NUGET_PACKAGES", path("packages"));
        command.current_dir(path("app"));
        command.args([verb, "--configuration", "Release"]);
        command
    };

    assert_captures_itself(dotnet("run").arg("--"), &path("run.gcdump"));

    run(dotnet("publish").args(["--no-build", "--output", "../published"]));
    // What was published must carry the native library itself.
    for folder in ["app", "packages"] {
        fs::remove_dir_all(path(folder)).unwrap();
    }
    let mut published = Command::new(path(&format!("published/App{EXE_SUFFIX}")));
    published.env("DOTNET_ROOT", harness::dotnet_path().parent().unwrap());
    published.env("DOTNET_LTTNG", "0");
    assert_captures_itself(&mut published, &path("published.gcdump"));
}
