//! The request that writes a dump.

use serde_json::json;

use super::{Output, Request};
use crate::{
    capture::{self, DumpOptions},
    error::Result,
    ipc::DumpConfig,
};

pub(super) fn collect(mut request: Request<'_>) -> Result<Output> {
    let options = DumpOptions {
        target: request.target()?,
        timeout: request.timeout()?,
        path: request.path("path")?,
        config: DumpConfig {
            dump_type: request.optional("type")?.unwrap_or_default(),
            logging: request.flag("logging")?,
            verbose_logging: request.flag("verboseLogging")?,
            crash_report: request.flag("crashReport")?,
        },
        skip_space_check: request.flag("skipSpaceCheck")?,
    };
    let dump = capture::collect_dump(&options, request.begin()?)?;
    Output::json(&json!({
        "path": dump.path,
        "type": options.config.dump_type,
        "bytes": dump.bytes,
        "crashReportPath": dump.crash_report,
    }))
}
