//! Files that stay loaded between calls.

use std::{
    fs, io,
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::SystemTime,
};

use memory_introspect::ErrorKind;

use crate::failure::{Failure, Outcome};

const MOST_ENTRIES: usize = 8;

/// What a file was loaded as.
#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Graph,
    Summary,
    Dump,
    Trace,
}

#[derive(PartialEq)]
pub struct FileVersion {
    path: PathBuf,
    length: u64,
    modified: Option<SystemTime>,
    /// The inode and its change time, which a copy that keeps the other times cannot keep.
    #[cfg(unix)]
    inode: (u64, i64, i64),
}

impl FileVersion {
    pub fn of(path: &str) -> Outcome<Self> {
        #[cfg(unix)]
        use std::os::unix::fs::MetadataExt;

        let unreadable = |error: io::Error| {
            let kind = match error.kind() {
                io::ErrorKind::PermissionDenied => ErrorKind::PermissionDenied,
                _ => ErrorKind::Io,
            };
            let message = format!("Cannot read {path}: {error}. Give the file's full path.");
            Failure::new(kind, message)
        };
        let metadata = fs::metadata(path).map_err(unreadable)?;
        // Reading a pipe could block for ever, or take the client's own messages.
        if !metadata.is_file() {
            let message = format!("{path} is not a regular file.");
            return Err(Failure::new(ErrorKind::InvalidFile, message));
        }
        Ok(Self {
            path: fs::canonicalize(path).map_err(unreadable)?,
            length: metadata.len(),
            modified: metadata.modified().ok(),
            #[cfg(unix)]
            inode: (metadata.ino(), metadata.ctime(), metadata.ctime_nsec()),
        })
    }
}

struct Entry<T> {
    file: FileVersion,
    form: Form,
    bytes: u64,
    loaded: Arc<T>,
}

pub struct Cache<T> {
    most_bytes: u64,
    /// The latest used is last.
    entries: Mutex<Vec<Entry<T>>>,
}

impl<T> Cache<T> {
    pub fn new(most_bytes: u64) -> Self {
        let entries = Mutex::default();
        Self {
            most_bytes,
            entries,
        }
    }

    fn entries(&self) -> MutexGuard<'_, Vec<Entry<T>>> {
        self.entries.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn get(&self, file: &FileVersion, form: Form) -> Option<Arc<T>> {
        let mut entries = self.entries();
        entries.retain(|entry| entry.file.path != file.path || entry.file == *file);
        let index = (entries.iter()).position(|it| it.file == *file && it.form == form)?;
        entries[index..].rotate_left(1);
        entries.last().map(|entry| entry.loaded.clone())
    }

    /// `load` also says how much memory its result holds.
    pub fn get_or_load(
        &self,
        path: &str,
        form: Form,
        load: impl FnOnce() -> Outcome<(T, u64)>,
    ) -> Outcome<Arc<T>> {
        // Taken first, so that a change during the load shows at the next call.
        let file = FileVersion::of(path)?;
        if let Some(loaded) = self.get(&file, form) {
            return Ok(loaded);
        }
        let (loaded, bytes) = load()?;
        let (loaded, mut entries) = (Arc::new(loaded), self.entries());
        entries.retain(|entry| entry.file.path != file.path || entry.form != form);
        entries.push(Entry {
            file,
            form,
            bytes,
            loaded: loaded.clone(),
        });
        let total = |entries: &[Entry<T>]| entries.iter().map(|it| it.bytes).sum::<u64>();
        while entries.len() > MOST_ENTRIES
            || (entries.len() > 1 && total(&entries) > self.most_bytes)
        {
            entries.remove(0);
        }
        Ok(loaded)
    }

    pub fn forget(&self, is_unwanted: impl Fn(&Arc<T>) -> bool) {
        self.entries().retain(|entry| !is_unwanted(&entry.loaded));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_loaded_again_only_when_it_changed_or_made_room() {
        let (folder, cache) = (tempfile::tempdir().unwrap(), Cache::new(100));
        let path = |number: usize| folder.path().join(number.to_string());
        (0..=MOST_ENTRIES).for_each(|number| fs::write(path(number), "old").unwrap());
        let loads = |number: usize, bytes: u64| {
            let mut has_loaded = false;
            let load = || {
                has_loaded = true;
                Ok(((), bytes))
            };
            let file = path(number);
            (cache.get_or_load(file.to_str().unwrap(), Form::Graph, load)).unwrap();
            has_loaded
        };
        assert!(loads(0, 40) && loads(1, 40) && !loads(0, 40));
        assert!(loads(2, 40), "past the bytes, so the least recent goes");
        assert!(!loads(0, 40) && loads(1, 40));

        fs::write(path(1), "newer").unwrap();
        assert!(loads(1, 500) && !loads(1, 500), "the latest always stays");

        cache.forget(|_| true);
        assert!((0..=MOST_ENTRIES).all(|number| loads(number, 1)));
        assert!(!loads(1, 1) && loads(0, 1));
    }
}
