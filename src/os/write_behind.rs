//! Writes a file from a second thread. For a large graph the system's copying takes as long as our
//! encoding, so the two run side by side.

use std::{
    sync::mpsc::{self, Receiver, SyncSender},
    thread,
};

use super::OutputFile;
use crate::error::{Error, Result};

const BUFFERS_IN_FLIGHT: usize = 2;

pub(crate) struct WriteBehind {
    full: SyncSender<(u64, Vec<u8>)>,
    empty: Receiver<Vec<u8>>,
}

impl WriteBehind {
    /// Returns once all that `produce` handed over has been written.
    pub fn run<T>(file: &mut OutputFile, produce: impl FnOnce(&Self) -> Result<T>) -> Result<T> {
        let (full, to_write) = mpsc::sync_channel::<(u64, Vec<u8>)>(BUFFERS_IN_FLIGHT);
        let (written, empty) = mpsc::channel();
        let write = move || {
            to_write.into_iter().try_for_each(|(position, mut bytes)| {
                file.write_at(position, &bytes)?;
                bytes.clear();
                let _ = written.send(bytes);
                Ok(())
            })
        };
        thread::scope(|scope| {
            let builder = thread::Builder::new().name("mi-write".to_owned());
            let writer = builder
                .spawn_scoped(scope, write)
                .map_err(Error::no_thread)?;
            let produced = produce(&Self { full, empty });
            // The writer's failure is the cause of the producer's, if both failed.
            writer
                .join()
                .map_err(|_| Error::internal("a panic"))?
                .and(produced)
        })
    }

    /// Trades `bytes` for an empty buffer.
    pub fn write_at(&self, position: u64, bytes: &mut Vec<u8>) -> Result<()> {
        let spare =
            (self.empty.try_recv()).unwrap_or_else(|_| Vec::with_capacity(bytes.capacity()));
        let sent = self.full.send((position, std::mem::replace(bytes, spare)));
        sent.map_err(|_| Error::internal("the writer has stopped"))
    }
}
