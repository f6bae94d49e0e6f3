//! The requests that write a profile for another viewer.

use std::{
    io::{self, BufWriter, Write},
    path::Path,
};

use serde_json::json;

use super::{Output, Request};
use crate::{
    context::{Context, Phase},
    error::{Error, ErrorKind, Result},
    os::OutputFile,
    report::export::{Export, Format, write_heap},
};

pub(super) fn profile(mut request: Request<'_>) -> Result<Output> {
    let (trace, view) = (&request.trace()?.trace, request.profile_view()?);
    let (format, path): (Format, _) = (request.required("format")?, request.path("path")?);
    let context = request.begin()?;
    context.enter(Phase::Writing);
    let (basis, stacks) = trace.profile(&view)?;
    let samples = stacks.total();
    if samples == 0 {
        let message = if view.allocations {
            "The trace has no allocation samples to export. The profile `allocations` records them."
        } else if trace.is_timed {
            "The trace shows no CPU use to export. Record while the process is busy."
        } else if trace.has_samples(basis) {
            "The trace shows no CPU use to export. Export its wall time (--wall), or record \
             while the process is busy."
        } else {
            "The trace has no CPU samples to export. `trace collect` records them by default."
        };
        return Err(Error::new(ErrorKind::Unsupported, message));
    }
    let export = Export::new(basis, trace.duration, stacks);
    let bytes = save(&path, context, |output| export.write(format, output))?;
    Output::json(&json!({ "path": path, "bytes": bytes, "basis": basis, "samples": samples }))
}

pub(super) fn allocations(mut request: Request<'_>) -> Result<Output> {
    let (graph, path) = (&request.heap_or_survey()?.graph, request.path("path")?);
    let context = request.begin()?;
    let sampled = graph.sampled.as_ref().ok_or_else(|| {
        let message = "The capture has no allocations to export. Take one while they are tracked.";
        Error::new(ErrorKind::Unsupported, message)
    })?;
    let bytes = save(&path, context, |output| {
        write_heap(sampled, graph.origin.unix_ms, output)
    })?;
    Output::json(&json!({ "path": path, "bytes": bytes, "samples": sampled.samples.len() }))
}

/// Gives the file's length.
fn save(
    path: &Path,
    context: &Context,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<u64> {
    let mut stream = FileStream {
        file: OutputFile::create(path)?,
        length: 0,
        context,
    };
    let mut buffered = BufWriter::with_capacity(64 << 10, &mut stream);
    (write(&mut buffered).and_then(|()| buffered.flush()))
        .map_err(|error| error.downcast().unwrap_or_else(Error::internal))?;
    drop(buffered);
    stream.file.commit()?;
    Ok(stream.length)
}

/// Its I/O errors wrap an [`Error`].
struct FileStream<'a> {
    file: OutputFile,
    length: u64,
    context: &'a Context,
}

impl Write for FileStream<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        (self.context.cancel.check())
            .and_then(|()| self.file.write_at(self.length, bytes))
            .map_err(io::Error::other)?;
        self.length += bytes.len() as u64;
        self.context.advance(0, self.length);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
