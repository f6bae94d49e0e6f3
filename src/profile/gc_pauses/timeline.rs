//! From steps in time order to pauses, and to the collections that they belong to.
//!
//! Times are nanoseconds from the start of the trace. A pause that is not seen whole is left out.

use std::collections::{BTreeMap, VecDeque};

use crate::{
    budget::{Budget, Charge},
    events::collection::{CollectionKind, Purpose, Step},
    limits::{COLLECTIONS_IN_A_PAUSE, LISTED_COLLECTIONS},
};

/// What a collection takes in a report, and in a caller that parses that.
const ROW_TEXT_BYTES: usize = 2000;

pub(super) struct Moment {
    pub time: i64,
    pub thread: u64,
    pub step: Step,
    /// Why and when this thread began to suspend the runtime.
    pub began: Option<(Purpose, i64)>,
}

pub(crate) struct Collection {
    pub number: u32,
    pub generation: u32,
    pub reason: &'static str,
    pub kind: CollectionKind,
    pub start: i64,
    pub end: Option<i64>,
    pub paused: u64,
    pub pauses: u32,
}

pub(crate) struct GcPauses {
    /// The latest ones.
    pub collections: VecDeque<Collection>,
    /// All of them, by generation.
    pub counts: [u64; 3],
    pub total: u64,
    pub longest: u64,
    /// How many pauses had each length, to three digits, which bounds the entries.
    lengths: BTreeMap<u64, u64>,
    charge: Charge,
}

impl GcPauses {
    pub fn pause_count(&self) -> u64 {
        self.lengths.values().sum()
    }

    /// By nearest rank. 0 when there was no pause.
    pub fn percentile(&self, percent: u64) -> u64 {
        let (rank, mut seen) = ((self.pause_count() * percent).div_ceil(100), 0);
        let reached = self.lengths.iter().find(|(_, count)| {
            seen += **count;
            seen >= rank
        });
        reached.map_or(0, |(length, _)| *length)
    }

    fn add_pause(&mut self, length: u64) {
        self.total = self.total.saturating_add(length);
        self.longest = self.longest.max(length);
        let unit = 10u64.pow(length.max(1).ilog10().saturating_sub(2));
        *self.lengths.entry(length / unit * unit).or_default() += 1;
    }

    fn add_collection(&mut self, collection: Collection) {
        self.counts[collection.generation.min(2) as usize] += 1;
        if self.collections.len() >= LISTED_COLLECTIONS
            || self.charge.grow_for::<Collection>(ROW_TEXT_BYTES).is_err()
        {
            self.collections.pop_front();
        }
        self.collections.push_back(collection);
    }
}

struct Pause {
    start: i64,
    purpose: Purpose,
    started: Vec<Collection>,
    /// Which thread began to restart the runtime, and when.
    restarting: Option<(u64, i64)>,
}

pub(super) struct Timeline {
    pub pauses: GcPauses,
    open: Option<Pause>,
    last_end: i64,
    /// The number of the background collection that is under way.
    background: Option<u32>,
}

fn between(start: i64, end: i64) -> u64 {
    end.saturating_sub(start).max(0) as u64
}

impl Timeline {
    pub fn new(budget: &Budget) -> Self {
        let pauses = GcPauses {
            collections: VecDeque::new(),
            counts: [0; 3],
            total: 0,
            longest: 0,
            lengths: BTreeMap::new(),
            charge: budget.charge(),
        };
        Self {
            pauses,
            open: None,
            last_end: i64::MIN,
            background: None,
        }
    }

    pub fn advance(
        &mut self,
        Moment {
            time,
            thread,
            step,
            began,
        }: Moment,
    ) {
        let restarting = self.open.as_ref().and_then(|pause| pause.restarting);
        match (step, &mut self.open) {
            (Step::Suspended, _) => {
                // The thread that restarts the others can be slow to say that it has.
                if let Some((_, since)) = restarting {
                    self.close(since.max(began.map_or(time, |began| began.1)));
                }
                self.open = began.map(|(purpose, since)| Pause {
                    start: since.max(self.last_end),
                    purpose,
                    started: Vec::new(),
                    restarting: None,
                });
            }
            (
                Step::Start {
                    number,
                    generation,
                    reason,
                    kind,
                },
                Some(pause),
            ) if restarting.is_none() && pause.started.len() < COLLECTIONS_IN_A_PAUSE => {
                pause.started.push(Collection {
                    number,
                    generation,
                    reason,
                    kind,
                    start: time,
                    end: None,
                    paused: 0,
                    pauses: 1,
                });
            }
            (Step::End { number }, open) => {
                let mut started = open.iter_mut().flat_map(|pause| &mut pause.started);
                if let Some(collection) = started.find(|it| it.number == number) {
                    collection.end = Some(time);
                    // The runtime can announce a background collection and then do a blocking one.
                    if collection.kind == CollectionKind::Background && restarting.is_none() {
                        collection.kind = CollectionKind::Blocking;
                    }
                } else if self.background == Some(number)
                    && let Some(collection) = self.running_background()
                {
                    collection.end = Some(time);
                }
            }
            (Step::Restarting, Some(pause)) => _ = pause.restarting.get_or_insert((thread, time)),
            (Step::Restarted, _) if restarting.is_some_and(|by| by.0 == thread) => self.close(time),
            _ => {}
        }
    }

    fn running_background(&mut self) -> Option<&mut Collection> {
        let number = self.background?;
        let mut latest_first = self.pauses.collections.iter_mut().rev();
        let found = latest_first.find(|it| it.number == number && it.end.is_none());
        self.background = found.as_ref().map(|it| it.number);
        found
    }

    fn close(&mut self, end: i64) {
        let Some(mut pause) = self.open.take() else {
            return;
        };
        let length = between(pause.start, end);
        self.last_end = end;
        self.pauses.add_pause(length);
        if let Some((first, others)) = pause.started.split_first_mut() {
            // Each later collection gets its own time, and the first gets the rest.
            first.paused = length;
            for other in others {
                other.paused = between(other.start, other.end.unwrap_or(end)).min(first.paused);
                first.paused -= other.paused;
            }
        } else if pause.purpose == Purpose::Background
            && let Some(collection) = self.running_background()
        {
            collection.paused = collection.paused.saturating_add(length);
            collection.pauses = collection.pauses.saturating_add(1);
        }
        for collection in pause.started {
            if collection.kind == CollectionKind::Background {
                self.background = Some(collection.number);
            }
            self.pauses.add_collection(collection);
        }
    }
}
