//! Where a recording's bytes go.

use std::{
    fs::File,
    io::{self, Read, Seek, Write},
    path::Path,
};

use parking_lot::{Mutex, MutexGuard};

use crate::{
    cancel::Cancel,
    error::{Error, ErrorKind, Result},
    os::OutputFile,
};

pub(crate) struct TraceFile {
    place: Place,
    length: u64,
}

enum Place {
    Named(OutputFile),
    /// A nameless file, for a trace that may be saved later. The analysis goes on without it.
    Spool {
        file: Result<Mutex<File>>,
        limit: u64,
    },
}

impl TraceFile {
    pub fn named(path: &Path) -> Result<Self> {
        let place = Place::Named(OutputFile::create(path)?);
        Ok(Self { place, length: 0 })
    }

    /// The temp folder may be held in memory, so the spool takes at most `limit` bytes.
    pub fn spool(limit: u64) -> Self {
        let file = tempfile::tempfile().map(Mutex::new).map_err(spool_error);
        let place = Place::Spool { file, limit };
        Self { place, length: 0 }
    }

    pub(super) fn append(&mut self, bytes: &[u8]) -> Result<()> {
        let position = self.length;
        self.length += bytes.len() as u64;
        match &mut self.place {
            Place::Named(file) => file.write_at(position, bytes)?,
            Place::Spool { file, limit } => {
                let written = match file {
                    Ok(_) if self.length > *limit => Err(spool_too_large(*limit)),
                    Ok(open) => open.get_mut().write_all(bytes).map_err(spool_error),
                    Err(_) => Ok(()),
                };
                if let Err(error) = written {
                    *file = Err(error);
                }
            }
        }
        Ok(())
    }

    /// Puts a named file in its place. A spool is given back, to be kept.
    pub fn commit(self) -> Result<Option<Self>> {
        match self.place {
            Place::Named(file) => file.commit().map(|()| None),
            Place::Spool { .. } => Ok(Some(self)),
        }
    }

    pub fn length(&self) -> u64 {
        self.length
    }

    /// Why a spool cannot be saved.
    pub fn failure(&self) -> Option<&Error> {
        match &self.place {
            Place::Spool { file, .. } => file.as_ref().err(),
            Place::Named(_) => None,
        }
    }

    /// A spool, from its start.
    pub fn reread(&self) -> Result<MutexGuard<'_, File>> {
        let Place::Spool { file, .. } = &self.place else {
            return Err(Error::internal("only a spool is read again"));
        };
        let mut spool = file.as_ref().map_err(Error::clone)?.lock();
        spool.rewind().map_err(spool_error)?;
        Ok(spool)
    }

    pub fn save(&self, path: &Path, cancel: &Cancel) -> Result<()> {
        let (mut spool, mut output) = (self.reread()?, OutputFile::create(path)?);
        let (mut buffer, mut position) = (vec![0; 128 << 10], 0);
        while let count @ 1.. = spool.read(&mut buffer).map_err(spool_error)? {
            cancel.check()?;
            output.write_at(position, &buffer[..count])?;
            position += count as u64;
        }
        output.commit()
    }
}

fn spool_error(error: io::Error) -> Error {
    let message = format!(
        "The trace cannot be saved, because it could not be kept in {}: {error}. Point TMPDIR at a \
         folder with room.",
        std::env::temp_dir().display()
    );
    Error::new(ErrorKind::Io, message)
}

fn spool_too_large(limit: u64) -> Error {
    let message = format!(
        "The trace cannot be saved, because it outgrew the memory budget of {limit} bytes. Record \
         a long trace straight to a file, with CollectTraceAsync or `trace collect`."
    );
    Error::new(ErrorKind::OverBudget, message)
}
