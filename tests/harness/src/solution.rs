//! Builds the C# solution and runs its programs.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use serde_json::Value;

use crate::toolchain::offline_nuget_config;
use crate::{
    dotnet, dotnet_path, names_in, native_helper, native_library, once, root, run, say, target_dir,
};

/// The solution as the tests use it, built and up to date.
pub fn solution() -> &'static Solution {
    static SOLUTION: OnceLock<Solution> = OnceLock::new();
    SOLUTION.get_or_init(|| Solution::new("test", native_library(), native_helper()).built())
}

/// The program that the C# project `name` builds.
pub fn app(name: &str) -> App {
    solution().app(name)
}

/// The assembly that the C# project `name` builds.
pub fn assembly(name: &str) -> PathBuf {
    app(name).assembly
}

/// The names of the C# projects that hold tests.
pub fn test_projects() -> Vec<String> {
    let tests = root().join("dotnet/tests");
    let mut names = names_in(&tests);
    names.retain(|name| {
        name.ends_with(".Tests") && tests.join(name).join(format!("{name}.csproj")).exists()
    });
    names
}

/// The C# projects, with a folder for their output and a native library to carry.
pub struct Solution {
    output: PathBuf,
    native_library: PathBuf,
    helper: PathBuf,
}

impl Solution {
    /// The solution file.
    pub fn file() -> PathBuf {
        root().join("dotnet/MemoryIntrospect.slnx")
    }

    /// Builds for different purposes do not disturb each other.
    pub fn new(purpose: &str, native_library: PathBuf, helper: PathBuf) -> Self {
        Self {
            output: target_dir().join("dotnet").join(purpose),
            native_library,
            helper,
        }
    }

    /// A `dotnet` command with this build's properties.
    ///
    /// They are in the environment, because `dotnet format` takes none as arguments.
    pub fn dotnet(&self) -> Command {
        let mut command = dotnet_building_into(&self.output);
        command
            .env("NativeLibraryPath", &self.native_library)
            .env("NativeHelperPath", &self.helper);
        command
    }

    /// Builds every project, unless nothing has changed.
    pub fn built(self) -> Self {
        let inputs = [
            root().join("dotnet"),
            root().join("tests/c/profiler.c"),
            root().join(".editorconfig"),
            root().join("Cargo.toml"),
            self.native_library.clone(),
            self.helper.clone(),
            dotnet_path(),
        ];
        once::when_stale(&self.output, &inputs, || {
            say("Building the C# projects");
            run(self
                .dotnet()
                .args(["build", "--configuration", "Release"])
                .arg(Self::file()));
        });
        self
    }

    /// The program that the project `name` has built.
    pub fn app(&self, name: &str) -> App {
        let folder = self.output.join("bin").join(name).join("release");
        let assembly = folder.join(format!("{name}.dll"));
        assert!(
            assembly.exists(),
            "{assembly:?} was not built: is {name} in {:?}?",
            Self::file()
        );
        App { assembly }
    }
}

pub(crate) fn dotnet_building_into(output: &Path) -> Command {
    let mut command = dotnet();
    command
        .current_dir(root().join("dotnet"))
        .env("Configuration", "Release")
        .env("ArtifactsPath", output);
    if let Some(config) = offline_nuget_config() {
        command.env("RestoreConfigFile", config);
    }
    command
}

/// A built C# program.
#[derive(Clone, Debug)]
pub struct App {
    assembly: PathBuf,
}

impl App {
    /// The program's main assembly.
    pub fn assembly(&self) -> &Path {
        &self.assembly
    }

    /// The major version of .NET that it targets.
    pub fn oldest_runtime(&self) -> u32 {
        self.runtime_config()["runtimeOptions"]["tfm"]
            .as_str()
            .and_then(|tfm| tfm.strip_prefix("net")?.split('.').next()?.parse().ok())
            .expect("a target framework such as net6.0")
    }

    /// A command that runs it on the given major version of .NET, and on no other.
    pub fn command(&self, runtime: u32) -> Command {
        // `--fx-version` would move only the first framework, and ASP.NET Core apps have two.
        let mut config = self.runtime_config();
        let options = &mut config["runtimeOptions"];
        options["rollForward"] = "LatestPatch".into();
        let version = Value::from(format!("{runtime}.0.0"));
        match options.get_mut("frameworks").and_then(Value::as_array_mut) {
            Some(all) => all
                .iter_mut()
                .for_each(|it| it["version"] = version.clone()),
            None => options["framework"]["version"] = version,
        }
        let pinned = self.assembly.with_extension(format!("net{runtime}.json"));
        once::write_whole(&pinned, &config.to_string());

        let mut command = dotnet();
        command.env_remove("DOTNET_ROLL_FORWARD");
        command.args(["exec", "--runtimeconfig"]);
        command.arg(pinned).arg(&self.assembly);
        command
    }

    /// The standard output of a run that depends on the program alone, kept until it is rebuilt.
    pub fn cached_output(&self, flag: &str) -> String {
        let cache = self.assembly.with_extension(format!("{flag}.txt"));
        once::when_stale(&cache, std::slice::from_ref(&self.assembly), || {
            let output = run(self.command(crate::LATEST_RUNTIME).arg(flag));
            fs::write(&cache, output).expect("keep the output");
        });
        fs::read_to_string(&cache).expect("read the kept output")
    }

    fn runtime_config(&self) -> Value {
        let path = self.assembly.with_extension("runtimeconfig.json");
        let text = fs::read(&path).unwrap_or_else(|error| panic!("read {path:?}: {error}"));
        serde_json::from_slice(&text).expect("a runtime config")
    }
}
