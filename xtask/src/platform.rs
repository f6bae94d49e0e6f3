//! The platforms that packages are made for, and how Cargo builds for each.

use std::env;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, bail, ensure};
use harness::{HELPER, cargo};

/// Each .NET runtime identifier, with its Rust target when built on another system.
const RELEASED: [(&str, &str); 8] = [
    ("linux-x64", "x86_64-unknown-linux-gnu"),
    ("linux-arm64", "aarch64-unknown-linux-gnu"),
    ("linux-musl-x64", "x86_64-unknown-linux-musl"),
    ("linux-musl-arm64", "aarch64-unknown-linux-musl"),
    ("osx-x64", "x86_64-apple-darwin"),
    ("osx-arm64", "aarch64-apple-darwin"),
    ("win-x64", "x86_64-pc-windows-gnu"),
    ("win-arm64", "aarch64-pc-windows-gnullvm"),
];
/// As old as .NET 6 needs. A plain build would need the building machine's.
const GLIBC: &str = "2.17";

pub const CLI: &str = "dotnet-introspect";

pub struct Platform {
    pub rid: String,
    /// `None` for a plain build.
    pub target: Option<&'static str>,
}

impl Platform {
    pub fn host() -> Self {
        Self::plain(harness::host_rid())
    }

    pub fn plain(rid: String) -> Self {
        Self { rid, target: None }
    }

    pub fn names() -> impl Iterator<Item = &'static str> {
        RELEASED.into_iter().map(|(rid, _)| rid).chain(["all"])
    }

    pub fn named(names: &[String]) -> Vec<Self> {
        let is_named = |rid| names.iter().any(|name| name == rid || name == "all");
        let named = RELEASED.into_iter().filter(|&(rid, _)| is_named(rid));
        let platform = |(rid, target): (&str, _)| Self {
            rid: rid.to_owned(),
            target: Some(match rid {
                "win-x64" if cfg!(windows) => "x86_64-pc-windows-msvc",
                "win-arm64" if cfg!(windows) => "aarch64-pc-windows-msvc",
                _ => target,
            }),
        };
        named.map(platform).collect()
    }

    pub fn library(&self) -> &'static str {
        match self.rid.split('-').next() {
            Some("win") => "memory_introspect.dll",
            Some("osx") => "libmemory_introspect.dylib",
            _ => "libmemory_introspect.so",
        }
    }

    pub fn programs(&self) -> &'static [&'static str] {
        match self.rid.as_str() {
            "linux-x64" | "linux-arm64" | "linux-musl-x64" | "linux-musl-arm64" => &[CLI, HELPER],
            _ => &[CLI],
        }
    }

    pub fn program_file(&self, name: &str) -> String {
        let suffix = if self.rid.starts_with("win-") {
            ".exe"
        } else {
            ""
        };
        format!("{name}{suffix}")
    }

    /// The names of all that the packages carry.
    pub fn files(&self) -> Vec<String> {
        let programs = self.programs().iter().map(|name| self.program_file(name));
        programs.chain([self.library().to_owned()]).collect()
    }

    /// Zig links for other systems, and for an old glibc on this one.
    fn needs_zig(&self) -> bool {
        self.target.is_some_and(|target| {
            !(target.ends_with("msvc") || target.ends_with("darwin") && cfg!(target_os = "macos"))
        })
    }

    /// `cargo build` or `cargo rustc`, for this platform.
    pub fn cargo(&self, verb: &str) -> Command {
        let mut command = cargo();
        if self.needs_zig() {
            let plain = std::mem::replace(&mut command, Command::new("cargo-zigbuild"));
            command.current_dir(harness::root());
            for (name, _) in plain.get_envs() {
                command.env_remove(name);
            }
        }
        command.arg(verb);
        match self.target {
            Some(target) if target.ends_with("linux-gnu") => {
                command.arg(format!("--target={target}.{GLIBC}"))
            }
            Some(target) => command.arg(format!("--target={target}")),
            None => &mut command,
        };
        if let Some(flag) = self.linkage() {
            // Cargo reads only the first source of flags that it finds.
            let variable = match self.target {
                Some(target) if env::var_os("RUSTFLAGS").is_none() => {
                    let target = target.to_uppercase().replace('-', "_");
                    format!("CARGO_TARGET_{target}_RUSTFLAGS")
                }
                _ => "RUSTFLAGS".to_owned(),
            };
            let others = env::var(&variable).unwrap_or_default();
            command.env(variable, format!("{others} {flag}"));
        }
        command
    }

    fn linkage(&self) -> Option<&'static str> {
        // A static musl can neither be loaded nor load. Windows may lack Visual C++'s runtime, or LLVM's unwinder.
        if self.rid.contains("musl") {
            return Some("-Ctarget-feature=-crt-static");
        }
        (self.rid.starts_with("win-") && self.target.is_none_or(|it| !it.ends_with("-gnu")))
            .then_some("-Ctarget-feature=+crt-static")
    }
}

/// Names all that is missing at once, before a long build finds the first of it.
pub fn check_tools(platforms: &[Platform]) -> Result<()> {
    let mut remedies = Vec::new();
    let mut missing = Vec::new();
    for target in platforms.iter().filter_map(|platform| platform.target) {
        if !has_std(target)? {
            missing.push(target);
        }
    }
    if !missing.is_empty() {
        let targets = missing.join(" ");
        remedies.push(format!(
            "Rust's standard library: rustup target add {targets}"
        ));
    }
    if platforms.iter().any(Platform::needs_zig) {
        if !succeeds(&["cargo-zigbuild", "--version"]) {
            remedies.push("cargo-zigbuild: pip install cargo-zigbuild, which brings Zig".into());
        } else if !has_zig() {
            remedies.push("Zig: put it on PATH, or pip install ziglang".into());
        }
    }
    if !remedies.is_empty() {
        bail!("this machine lacks\n  {}", remedies.join("\n  "));
    }
    Ok(())
}

fn has_std(target: &str) -> Result<bool> {
    let mut rustc = Command::new(env::var_os("RUSTC").unwrap_or_else(|| "rustc".into()));
    let asked = rustc.args(["--print", "target-libdir", "--target", target]);
    let output = asked.output()?;
    ensure!(output.status.success(), "rustc does not know {target}");
    Ok(Path::new(String::from_utf8(output.stdout)?.trim()).is_dir())
}

fn has_zig() -> bool {
    let is_named = |variable| env::var_os(variable).is_some();
    is_named("CARGO_ZIGBUILD_ZIG_PATH")
        || is_named("CARGO_ZIGBUILD_PYTHON_PATH")
        || succeeds(&["zig", "version"])
        || succeeds(&["python3", "-m", "ziglang", "version"])
}

fn succeeds(words: &[&str]) -> bool {
    let output = Command::new(words[0]).args(&words[1..]).output();
    output.is_ok_and(|output| output.status.success())
}
