//! The request that writes a profile for another viewer.

use std::io::{self, BufWriter, Write};

use serde_json::json;

use super::{Output, Request};
use crate::{
    context::{Context, Phase},
    error::{Error, ErrorKind, Result},
    os::OutputFile,
    report::export::{Export, Format},
};

pub(super) fn profile(mut request: Request<'_>) -> Result<Output> {
    let (trace, view) = (&request.trace()?.trace, request.profile_view()?);
    let (format, path): (Format, _) = (request.required("format")?, request.path("path")?);
    let context = request.begin()?;
    context.enter(Phase::Writing);
    let (basis, stacks) = trace.profile(view.wall, &view.excluded_modules);
    let samples = stacks.total();
    if samples == 0 {
        let message = if trace.has_samples() {
            "The trace shows no CPU use to export. Export its wall time (--wall), or record \
             while the process is busy."
        } else {
            "The trace has no CPU samples to export. `trace collect` records them by default."
        };
        return Err(Error::new(ErrorKind::Unsupported, message));
    }
    let mut stream = FileStream {
        file: OutputFile::create(&path)?,
        length: 0,
        context,
    };
    let export = Export::new(basis, trace.duration, stacks);
    let mut buffered = BufWriter::with_capacity(64 << 10, &mut stream);
    let written = export.write(format, &mut buffered);
    (written.and_then(|()| buffered.flush()))
        .map_err(|error| error.downcast().unwrap_or_else(Error::internal))?;
    drop(buffered);
    stream.file.commit()?;
    Output::json(&json!({
        "path": path, "bytes": stream.length, "basis": basis, "samples": samples,
    }))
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
