//! Where a command writes its file.

use std::path::{Path, PathBuf};

use memory_introspect::ErrorKind;

use crate::failure::{Failure, Outcome};

/// The path as requests take it.
pub fn as_text(path: &Path) -> Outcome<&str> {
    let not_unicode = || Failure::usage(format!("{} is not valid Unicode.", path.display()));
    path.to_str().ok_or_else(not_unicode)
}

/// `20260131_235959`, in local time.
pub fn timestamp() -> String {
    jiff::ZonedDateTime::now()
        .strftime("%Y%m%d_%H%M%S")
        .to_string()
}

/// Adds `extension` unless the name already ends with it, as Microsoft's tools do.
pub fn with_extension(path: &Path, extension: &str) -> PathBuf {
    let has_it = path
        .extension()
        .is_some_and(|own| own.eq_ignore_ascii_case(extension));
    if has_it || path.is_dir() {
        return path.to_owned();
    }
    path.with_added_extension(extension)
}

/// A capture pauses its target, so a path that cannot be written is refused before it.
pub fn check_writable(path: &Path) -> Outcome {
    let refuse = |reason: String| {
        let message = format!("Cannot write {}: {reason}", path.display());
        Failure::new(ErrorKind::Io, message)
    };
    if path.is_dir() {
        return Err(refuse("it is a folder. Name a file.".to_owned()));
    }
    let folder = path
        .parent()
        .filter(|folder| !folder.as_os_str().is_empty());
    match tempfile::tempfile_in(folder.unwrap_or(Path::new("."))) {
        Ok(_) => Ok(()),
        Err(error) => Err(refuse(format!(
            "{}. Choose a folder that exists and that this user may write to.",
            error.kind()
        ))),
    }
}
