//! What a walk may take without getting its target killed.
//!
//! Beside the event buffer, the runtime copies the references of each object that it lists. For a
//! leaking `List` that copy can be as large as the heap.

use super::{Capture, side_session::SideSession};
use crate::{
    budget::MB,
    clr,
    error::{Error, ErrorKind, Result},
    events::{
        gc::{GenerationRange, is_step_of_collection},
        keyword,
    },
    image::Image,
    nettrace::{Event, Sink},
    os::{cgroup, memory, process},
};

/// The runtime's event machinery and our own code, on their first use.
const FIXED_BYTES: u64 = 8 * MB;
/// Of the headroom, for the collection's own tables and for what the app takes meanwhile.
const MARGIN_DIVISOR: u64 = 8;
/// With less for its buffer, even a new process loses events.
const LEAST_ROOM: u64 = 4 * MB;
/// Of the process, for what a collection commits as it compacts the items of a large array.
const COLLECTION_DIVISOR: u64 = 4;
/// Holds the ranges of a heap of 100 GB.
const RANGES_BUFFER_MB: u32 = 4;

#[derive(Clone, Copy)]
pub(super) struct Allowance {
    /// For the graph and the runtime's buffer together.
    pub budget: u64,
    pub buffer: u64,
}

impl Capture<'_> {
    /// Costs a collection, but only where the whole process would not fit into its headroom.
    pub(super) async fn allowance(&self) -> Result<Allowance> {
        let pid = self.peer.endpoint.pid;
        let budget = || (self.options.budget_bytes).unwrap_or_else(|| memory::default_budget(pid));
        let Some(pid) = pid else {
            let (budget, buffer) = (budget(), u64::MAX);
            return Ok(Allowance { budget, buffer });
        };
        let room = |headroom: u64, copy: u64| {
            headroom.saturating_sub(copy + FIXED_BYTES + headroom / MARGIN_DIVISOR)
        };
        let mut headroom = memory::headroom(pid);
        let private = process::anonymous_bytes(pid).or_else(|| process::resident_bytes(pid));
        let mut copy = private.unwrap_or(0);
        let wanted = budget().min(headroom / 4 * 3).max(LEAST_ROOM);
        let for_collection = copy / COLLECTION_DIVISOR;
        if room(headroom, 0) < LEAST_ROOM || headroom < for_collection {
            return Err(refusal(pid, headroom, (0, for_collection)));
        }
        if room(headroom, copy) < wanted {
            copy = copy.min(self.largest_copy(pid).await?);
            headroom = memory::headroom(pid);
        }
        let buffer = room(headroom, copy);
        if buffer < LEAST_ROOM {
            return Err(refusal(pid, headroom, (copy, for_collection)));
        }
        let budget = match cgroup::is_shared_with(pid) {
            true => budget().min(buffer),
            false => budget(),
        };
        Ok(Allowance { budget, buffer })
    }

    async fn largest_copy(&self, pid: u32) -> Result<u64> {
        let session = self.collect(keyword::GC | keyword::HEAP_SURVIVAL, RANGES_BUFFER_MB);
        let session = SideSession::new(session.await?, LargeRanges::default(), self);
        let (mut found, events_lost) = session.finish().await?;
        found.end_list();
        // A full buffer drops what comes last, and the first list comes before the collection.
        let ranges = if events_lost == 0 {
            found.last
        } else {
            found.first
        };
        let Some(ranges) = ranges else {
            return Ok(u64::MAX);
        };
        let image = Image::of_process(pid).filter(|_| clr::is_tested(self.info.major_version()));
        match image {
            Some(image) => Ok(8 * clr::most_references(&image, &ranges, &self.context.cancel)?),
            // No object is larger than its region.
            None => Ok(ranges.iter().map(|it| it.1 - it.0).max().unwrap_or(0)),
        }
    }
}

fn refusal(pid: u32, headroom: u64, (copy, for_collection): (u64, u64)) -> Error {
    let limit = memory::container(pid).map(|it| format!(" of its limit of {} MB", it.limit / MB));
    let array = (copy >= MB).then(|| {
        format!(
            " Up to {} MB of that is the runtime's copy of the largest array's references, which a \
             dump does without.",
            copy.div_ceil(MB)
        )
    });
    let needed = (copy + FIXED_BYTES + LEAST_ROOM) * MARGIN_DIVISOR / (MARGIN_DIVISOR - 1);
    let message = format!(
        "The heap was not walked, since that could get process {pid} killed: it has {} MB left{}, \
         and a walk needs at least {} MB there.{} Capture earlier, or raise the limit.",
        headroom / MB,
        limit.unwrap_or_default(),
        needed.max(for_collection).div_ceil(MB),
        array.unwrap_or_default(),
    );
    Error::new(ErrorKind::OverBudget, message)
}

type Ranges = Vec<(u64, u64)>;

/// The runtime lists all regions before and after each collection. This keeps the large and pinned ones.
#[derive(Default)]
struct LargeRanges {
    first: Option<Ranges>,
    last: Option<Ranges>,
    arriving: Option<Ranges>,
}

impl LargeRanges {
    fn end_list(&mut self) {
        if let Some(ranges) = self.arriving.take() {
            self.first.get_or_insert_with(|| ranges.clone());
            self.last = Some(ranges);
        }
    }
}

impl Sink for LargeRanges {
    fn event(&mut self, event: &Event<'_>) -> Result<()> {
        if let Some(range) = GenerationRange::parse(event)? {
            let ranges = self.arriving.get_or_insert_default();
            ranges.extend(range.is_large.then_some((range.start, range.end)));
        } else if is_step_of_collection(event) {
            self.end_list();
        }
        Ok(())
    }
}
