//! Folded stacks, as flame graph tools read them: `root;leaf weight` on each line.

use std::io::{self, Write};

use super::Export;
use crate::report::text::printable;

pub(super) fn write(export: &Export, output: &mut dyn Write) -> io::Result<()> {
    // The format has no quoting, and a name must not start another frame or line.
    let names: Vec<String> = (export.methods.iter())
        .map(|method| printable(&method.name).replace(';', r"\u{3b}"))
        .collect();
    for (path, weight) in &export.stacks {
        let frames: Vec<&str> = path.iter().map(|&at| &*names[at as usize]).collect();
        writeln!(output, "{} {weight}", frames.join(";"))?;
    }
    Ok(())
}
