//! Compiles the code samples of every Markdown file. Errors in C and C# name the line of the page.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use harness::{root, run};

const COMPILED: [&str; 3] = ["csharp", "rust", "c"];
const NOT_COMPILED: [&str; 9] = [
    "",
    "text",
    "console",
    "sh",
    "powershell",
    "json",
    "yaml",
    "xml",
    "toml",
];
const PACKAGES: [&str; 3] = [
    "Memory.Introspect",
    "Memory.Introspect.AspNetCore",
    "Memory.Introspect.Testing",
];

struct Sample {
    page: String,
    first_line: usize,
    language: String,
    lines: Vec<String>,
}

impl Sample {
    /// The lines from `start` on, under a directive that tells the compiler where they are from.
    fn located(&self, start: usize) -> String {
        let (line, code) = (self.first_line + start, self.lines[start..].join("\n"));
        format!("#line {line} \"{}\"\n{code}\n", self.page)
    }

    /// A sample with `using` directives must have all that it needs. One without gets every package's.
    fn as_csharp(&self, number: usize) -> String {
        let is_directive = |line: &&String| {
            line.is_empty() || line.starts_with("using ") && !line.contains(['=', '('])
        };
        let start = self.lines.iter().take_while(is_directive).count();
        let usings = if start > 0 {
            self.lines[..start].join("\n")
        } else {
            let names = PACKAGES
                .iter()
                .chain(&["Memory.Introspect.Diagnostics", "Xunit"]);
            names.map(|name| format!("using {name};\n")).collect()
        };
        let mut code = self.located(start);
        let declares_types =
            ["[", "public ", "internal "].map(|it| self.lines[start].starts_with(it));
        if !declares_types.contains(&true) {
            code = format!("abstract class Sample : StandIns {{ async Task Run() {{\n{code}}} }}");
        }
        format!("{usings}\nnamespace DocSamples.Sample{number};\n{code}\n")
    }
}

fn samples_in(page: &Path) -> Vec<Sample> {
    let (mut samples, mut open) = (Vec::new(), None::<Sample>);
    for (index, line) in fs::read_to_string(page).unwrap().lines().enumerate() {
        match (line.trim_start().strip_prefix("```"), &mut open) {
            (Some(_), Some(_)) => samples.extend(open.take()),
            (Some(language), None) => {
                let is_known = COMPILED.contains(&language) || NOT_COMPILED.contains(&language);
                assert!(
                    is_known,
                    "{page:?} has a block of unknown kind {language:?}"
                );
                open = Some(Sample {
                    page: page.display().to_string(),
                    first_line: index + 2,
                    language: language.into(),
                    lines: Vec::new(),
                });
            }
            (None, Some(sample)) => sample.lines.push(line.into()),
            (None, None) => {}
        }
    }
    assert!(open.is_none(), "{page:?} ends inside a block");
    samples
}

fn samples(language: &str) -> Vec<Sample> {
    let (mut folders, mut samples) = (vec![root().to_owned()], Vec::new());
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
            let name = entry.file_name().to_string_lossy().into_owned();
            let is_ours = !name.starts_with('.') && !matches!(&*name, "target" | "artifacts");
            if is_ours && entry.file_type().unwrap().is_dir() {
                folders.push(entry.path());
            } else if is_ours && name.ends_with(".md") {
                samples.extend(samples_in(&entry.path()));
            }
        }
    }
    samples.retain(|sample| sample.language == language);
    assert!(!samples.is_empty(), "no page has a sample in {language}");
    samples
}

#[test]
fn the_csharp_samples_in_the_docs_compile() {
    let folder = tempfile::tempdir().unwrap();
    for (number, sample) in samples("csharp").iter().enumerate() {
        let file = folder.path().join(format!("{number}.cs"));
        fs::write(file, sample.as_csharp(number)).unwrap();
    }
    for package in PACKAGES {
        let copy = folder.path().join(format!("{package}.dll"));
        fs::copy(harness::assembly(package), copy).unwrap();
    }
    run(harness::solution()
        .dotnet()
        .args(["build", "tests/DocSamples"])
        .env("ArtifactsPath", folder.path().join("built"))
        .env("SampleFolder", folder.path()));

    // A project that missed the samples would build too. Names in an assembly are plain text.
    let assembly = folder
        .path()
        .join("built/bin/DocSamples/release/DocSamples.dll");
    let assembly = fs::read(assembly).unwrap();
    assert!(String::from_utf8_lossy(&assembly).contains("DocSamples.Sample0"));
}

#[test]
fn the_c_samples_in_the_docs_compile() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("sample.c");
    for sample in samples("c") {
        let opening = "#include <stdio.h>\n#include \"memory_introspect.h\"\nextern int32_t pid;\nextern mi_handle job;";
        let code = sample.located(0);
        fs::write(
            &file,
            format!("{opening}\nvoid sample(void) {{\n{code}}}\n"),
        )
        .unwrap();
        run(Command::new("cc")
            .current_dir(root())
            .args(["-std=c99", "-Wall", "-Werror", "-fsyntax-only", "-Iinclude"])
            .arg(&file));
    }
}

#[test]
fn the_rust_samples_in_the_docs_compile() {
    let folder = tempfile::tempdir().unwrap();
    let library = harness::native_library().with_file_name("libmemory_introspect.rlib");
    for sample in samples("rust") {
        println!("{}:{}", sample.page, sample.first_line);
        let opening = "fn main() -> Result<(), Box<dyn std::error::Error>> {";
        let code = format!("{opening}\n{}\nOk(()) }}\n", sample.lines.join("\n"));
        let file = folder.path().join("sample.rs");
        fs::write(&file, code).unwrap();
        run(Command::new(env::var_os("RUSTC").unwrap_or("rustc".into()))
            .current_dir(root())
            .args(["--edition=2024", "--emit=metadata", "-Dwarnings"])
            .arg(format!("--extern=memory_introspect={}", library.display()))
            .arg("-L")
            .arg(library.parent().unwrap())
            .arg("--out-dir")
            .args([folder.path(), &file]));
    }
}
