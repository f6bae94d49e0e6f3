//! The `--html` flag.

use std::path::{Path, PathBuf};

use clap::Args;
use serde_json::{Value, json};

use crate::{console::Console, failure::Outcome, jobs::Finished, output_path, replies::Page};

#[derive(Args)]
pub struct Html {
    /// Also write the report as one self-contained HTML page
    #[arg(long, global = true, value_name = "OUT")]
    html: Option<PathBuf>,
}

impl Html {
    /// `request`, with the page's path and with the name of `input` as its title; or `None`
    /// without the flag. Call it before the work, which a path that cannot be written would waste.
    pub fn request(&self, mut request: Value, input: Option<&Path>) -> Outcome<Option<Value>> {
        let Some(path) = &self.html else {
            return Ok(None);
        };
        // The extension also keeps `--html *.gcdump` from writing over the first capture.
        let path = output_path::with_extension(path, "html");
        output_path::check_writable(&path)?;
        request["path"] = json!(output_path::as_text(&path)?);
        request["title"] = json!(
            input
                .and_then(Path::file_name)
                .map(|name| name.to_string_lossy())
        );
        Ok(Some(request))
    }
}

pub fn announce(page: &Finished, console: &Console) -> Outcome {
    console.note(&format!("Wrote {}.", page.read::<Page>()?.path));
    Ok(())
}
