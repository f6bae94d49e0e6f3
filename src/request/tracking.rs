//! The request that has a process's allocations tracked, for as long as its job is kept.

use serde_json::json;

use super::{Output, Request};
use crate::{capture, error::Result};

pub(super) fn start(mut request: Request<'_>) -> Result<Output> {
    let (target, timeout) = (request.target()?, request.timeout()?);
    let context = request.begin()?;
    let tracking = capture::track_allocations(&target, timeout, context)?;
    let output = Output::json(&json!({ "isTracking": tracking.is_some() }))?;
    Ok(output.holding(tracking, Vec::new(), context))
}
