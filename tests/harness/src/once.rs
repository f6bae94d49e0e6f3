//! Work that is done once for all test processes.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

/// Holds a lock across processes until the returned file is dropped.
pub fn lock(path: &Path) -> File {
    fs::create_dir_all(path.parent().expect("a folder")).expect("create the lock's folder");
    let file = File::create(path).unwrap_or_else(|error| panic!("create {path:?}: {error}"));
    file.lock().expect("take the lock");
    file
}

/// Runs `build`, unless it has made `output` already and no file under `inputs` has changed since.
pub fn when_stale(output: &Path, inputs: &[PathBuf], build: impl FnOnce()) {
    let _lock = lock(&output.with_added_extension("lock"));
    let stamp = output.with_added_extension("stamp");
    let mut hasher = DefaultHasher::new();
    inputs.iter().for_each(|path| hash_tree(path, &mut hasher));
    let fingerprint = hasher.finish().to_string();
    if output.exists() && fs::read_to_string(&stamp).is_ok_and(|last| last == fingerprint) {
        return;
    }
    let _ = fs::remove_file(&stamp);
    build();
    fs::write(&stamp, fingerprint).expect("write the stamp");
}

fn hash_tree(path: &Path, hasher: &mut DefaultHasher) {
    let Ok(metadata) = path.metadata() else {
        return;
    };
    if metadata.is_file() {
        (path, metadata.len(), metadata.modified().ok()).hash(hasher);
    }
    for name in crate::names_in(path) {
        // Editors build into these.
        if !matches!(name.as_str(), "bin" | "obj" | ".vs") {
            hash_tree(&path.join(name), hasher);
        }
    }
}

/// Writes a file so that another process never reads half of it.
pub fn write_whole(path: &Path, text: &str) {
    let is_current = || fs::read_to_string(path).is_ok_and(|old| old == text);
    if is_current() {
        return;
    }
    let _lock = lock(&path.with_added_extension("lock"));
    if !is_current() {
        let draft = path.with_added_extension("draft");
        fs::write(&draft, text).expect("write the draft");
        fs::rename(&draft, path).expect("rename the draft");
    }
}
