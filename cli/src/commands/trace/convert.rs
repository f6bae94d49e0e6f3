//! `trace convert`

use std::path::{Path, PathBuf};

use clap::{
    Args, ValueEnum,
    builder::{PossibleValuesParser, TypedValueParser},
};
use serde_json::{Value, json};

use crate::{
    console::Console,
    failure::{Failure, Outcome},
    jobs::Finished,
    output_path,
};

#[derive(Args)]
pub struct Convert {
    /// A .nettrace with CPU samples
    file: PathBuf,
    /// The format to write
    #[arg(long, ignore_case = true)]
    format: Format,
    /// The file to write [default: FILE, with the format's extension]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Count every sample, waits included, in place of CPU time
    #[arg(long)]
    wall: bool,
    /// Write the allocated bytes in place of CPU time
    #[arg(long, conflicts_with = "wall")]
    allocations: bool,
    /// Drop the framework's frames and native ones, so that your own code is charged
    #[arg(long)]
    just_my_code: bool,
}

/// The `--format` of `trace collect`.
#[derive(Args)]
pub struct AlsoExport {
    /// Also write the CPU samples in this format, beside the .nettrace
    #[arg(long, ignore_case = true, default_value = "nettrace", value_parser = format_or_none())]
    // The full path makes `None` a value for clap to parse, and not an absent flag.
    format: std::option::Option<Format>,
}

fn format_or_none() -> impl TypedValueParser<Value = Option<Format>> {
    let names = Format::value_variants()
        .iter()
        .map(|it| it.name_and_extension().0);
    PossibleValuesParser::new(std::iter::once("nettrace").chain(names))
        .map(|name| Format::from_str(&name, true).ok())
}

impl AlsoExport {
    /// Exports `trace`, which was recorded to `path`, and notes that in its result.
    pub fn run(&self, trace: &mut Finished, path: &Path, console: &Console) -> Outcome {
        let Some(format) = self.format else {
            return Ok(());
        };
        let output = format.beside(path);
        let exported = refuse_to_replace(path, &output)
            .and_then(|()| format.export(trace, &output, json!({}), console));
        trace.result["export"] = exported.map_err(|mut failure| {
            failure.message += &format!(" The trace is saved in {}.", path.display());
            failure
        })?;
        console.note(&format!("Wrote {}.", output.display()));
        Ok(())
    }
}

fn refuse_to_replace(trace: &Path, output: &Path) -> Outcome {
    match (trace.canonicalize(), output.canonicalize()) {
        (Ok(trace), Ok(output)) if trace == output => Err(Failure::usage(
            "The export would replace the trace. Name another file with -o.",
        )),
        _ => Ok(()),
    }
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Speedscope,
    Chromium,
    Pprof,
    Folded,
}

impl Convert {
    pub fn run(self, console: &Console) -> Outcome {
        let path = match self.output {
            Some(output) if self.format.keeps_name(&output) => output,
            output => self.format.beside(output.as_ref().unwrap_or(&self.file)),
        };
        refuse_to_replace(&self.file, &path)?;
        let trace = super::load(&self.file, None, console)?;
        let view = json!({ "wall": self.wall, "allocations": self.allocations, "justMyCode": self.just_my_code });
        let result = self.format.export(&trace, &path, view, console)?;
        console.say(result, &format!("Wrote {}.", path.display()))
    }
}

impl Format {
    fn name_and_extension(self) -> (&'static str, &'static str) {
        match self {
            Self::Speedscope => ("speedscope", "speedscope.json"),
            Self::Chromium => ("chromium", "chromium.json"),
            Self::Pprof => ("pprof", "pb.gz"),
            Self::Folded => ("folded", "folded"),
        }
    }

    /// `path`, with this format's extension in place of its own.
    fn beside(self, path: &Path) -> PathBuf {
        path.with_extension(self.name_and_extension().1)
    }

    /// Scripts written for dotnet-trace count on its two formats getting their extension.
    fn keeps_name(self, output: &Path) -> bool {
        let ending = format!(".{}", self.name_and_extension().1);
        let is_kept = match self {
            Self::Speedscope | Self::Chromium => {
                (output.to_string_lossy().to_ascii_lowercase()).ends_with(&ending)
            }
            Self::Pprof | Self::Folded => output.extension().is_some(),
        };
        // A folder is refused by its own name.
        is_kept || output.is_dir()
    }

    /// `request` says which view.
    fn export(
        self,
        trace: &Finished,
        path: &Path,
        mut request: Value,
        console: &Console,
    ) -> Outcome<Value> {
        let (format, path) = (self.name_and_extension().0, output_path::as_text(path)?);
        request["request"] = "exportProfile".into();
        (request["format"], request["path"]) = (format.into(), path.into());
        Ok(console.run(&request, &[trace])?.result)
    }
}
