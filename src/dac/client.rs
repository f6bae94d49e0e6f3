//! The caller's side: puts a typed query to the helper, and hands on the rows of its answer.

use parking_lot::Mutex;

use super::{
    helper::Helper,
    protocol::{GREETING, Query, Reply},
};
use crate::{
    error::{Error, Result},
    image::{Image, Source},
    work::Work,
};

/// Its error is the DAC's refusal of one query, or its crash. The next query may still be answered.
pub(crate) type Answered = Result<()>;

/// A dump's helper starts with the first query, and again after one that was not answered in full.
#[derive(Default)]
pub(crate) struct Client(Mutex<Option<Helper>>);

impl Client {
    /// For a frozen copy, which starts its own helper.
    #[cfg(can_fork)]
    pub fn of(helper: Helper) -> Self {
        Self(Mutex::new(Some(helper)))
    }

    /// `visit` must not ask anything itself.
    pub fn ask<Q: Query>(
        &self,
        image: &Image,
        query: Q,
        work: Work<'_>,
        visit: &mut dyn FnMut(Q::Row) -> Result<()>,
    ) -> Result<Answered> {
        let mut slot = self.0.lock();
        let mut helper = match (slot.take(), &image.source) {
            (Some(helper), _) => helper,
            (None, Source::Dump(core)) => Helper::for_dump(core, &image.runtime, work)?,
            (None, Source::Copy(_)) => return Err(image.fault("Its helper has ended")),
        };
        helper.send(&query.into())?;
        let fault = |how| image.fault(&format!("The runtime's data access library {how}"));
        let answered = loop {
            let line = helper.receive(work)?.map_err(fault)?;
            if line == GREETING.as_bytes() {
                break Err(fault("crashed"));
            }
            match serde_json::from_slice(&line).map_err(Error::internal)? {
                Reply::More(rows) => rows.into_iter().try_for_each(&mut *visit)?,
                Reply::Last(rows) => break Ok(rows.into_iter().try_for_each(visit)?),
                Reply::Refused(why) => break Err(Error::malformed(why)),
            }
        };
        *slot = Some(helper);
        Ok(answered)
    }
}
