//! The ways to look at one trace.

use serde::Serialize;

use super::{CallStacks, Method, Trace, frames::StackId, labels, waits};
use crate::error::{Error, ErrorKind, Result};

/// What a profile's numbers measure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Basis {
    /// Milliseconds of CPU, by the operating system's clocks.
    Cpu,
    /// Samples that look like work.
    Estimate,
    /// All samples.
    Wall,
    /// An estimate, from the runtime's allocation samples.
    AllocatedBytes,
}

#[derive(Default)]
pub(crate) struct View {
    /// With neither, it is CPU time or its best estimate.
    pub wall: bool,
    pub allocations: bool,
    pub excluded_modules: Vec<String>,
    pub just_my_code: bool,
}

impl View {
    /// The weight of any other frame goes to its caller.
    pub(crate) fn keeps(&self, method: &Method) -> bool {
        let is_excluded = |name: &String| name.eq_ignore_ascii_case(&method.module);
        (self.wall || !waits::is_safe_point(&method.name))
            && (method.module.is_empty() || !self.excluded_modules.iter().any(is_excluded))
            && (!self.just_my_code || method.is_own())
    }
}

impl Trace {
    pub(super) fn weights(&self, view: &View) -> Result<(Basis, Vec<(StackId, f64)>)> {
        Ok(match (view.wall, view.allocations) {
            (true, true) => return Err(Error::invalid_argument("Allocations have no wall time.")),
            (true, false) if self.is_timed => {
                let message = "A timer samples only threads that run, so the trace has no wall \
                    time. Record with the runtime's sampler.";
                return Err(Error::new(ErrorKind::Unsupported, message));
            }
            (true, false) => (Basis::Wall, self.wall.clone()),
            (false, true) => {
                let sites = self.allocations.sites.iter();
                let weights = sites.map(|(site, sum)| (site.stack, sum.bytes as f64));
                (Basis::AllocatedBytes, weights.collect())
            }
            _ if self.is_timed || self.profiler_cpu_ms.is_some() => (Basis::Cpu, self.busy.clone()),
            _ => (Basis::Estimate, self.busy.clone()),
        })
    }

    pub fn has_samples(&self, basis: Basis) -> bool {
        match basis {
            Basis::AllocatedBytes => !self.allocations.sites.is_empty(),
            _ => self.is_timed || !self.wall.is_empty(),
        }
    }

    pub fn profile(&self, view: &View) -> Result<(Basis, CallStacks)> {
        let (basis, weights) = self.weights(view)?;
        let rest = match view.just_my_code {
            true => labels::NOT_OWN,
            false => labels::EXCLUDED,
        };
        let stacks = CallStacks::new(&self.frames, &weights, |method| view.keeps(method), rest);
        Ok((basis, stacks))
    }
}
