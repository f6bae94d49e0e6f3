//! Where a command reads its file.

use std::path::Path;

use crate::{
    failure::{Failure, Outcome},
    output_path,
};

pub fn is_standard_input(path: &Path) -> bool {
    path == "-" && !path.exists()
}

/// The path as requests take it.
pub fn as_text(path: &Path) -> Outcome<&str> {
    match is_standard_input(path) {
        false => output_path::as_text(path),
        true if cfg!(unix) => Ok("/dev/stdin"),
        true => Err(Failure::usage(
            "The standard input cannot be read on Windows. Save it to a file, and name that.",
        )),
    }
}

pub fn is_pipe(path: &Path) -> bool {
    is_standard_input(path)
        || path
            .metadata()
            .is_ok_and(|it| !it.is_file() && !it.is_dir())
}
