//! The collector's side of `agent::tracking`.

use std::{fs::File, time::Duration};

use agent::{
    protocol::{Ending, Report},
    tracking::{Ask, Event, MOST_FRAMES, MOST_SAMPLES, Module, PART_BYTES, Place, Sample},
};
use rustc_hash::FxHashMap;

use super::{no_sites, stacks};
use crate::{
    budget::{Budget, Charge},
    capture::{
        Peer, block_on,
        snapshot::{Door, Patient, readiness},
        turns,
    },
    context::{Context, Phase},
    error::{Error, ErrorKind, Result, Warning, WarningKind},
    heap::{Graph, Located},
    ipc::{ProcessInfo, Target},
    os::process::View,
};

/// The first whose profilers can make handles, and the first that samples at random.
const OLDEST_RUNTIME: u32 = 8;
const RANDOM_SINCE: u32 = 10;
const PHASE: &str = "waiting for its allocation tracker";

pub(super) type Owner = socket2::Socket;

fn unsupported(message: String) -> Error {
    Error::new(ErrorKind::Unsupported, message)
}

pub(super) fn start(target: &Target, timeout: Duration, context: &Context) -> Result<Owner> {
    context.enter(Phase::Connecting);
    let endpoint = target.locate()?;
    let peer = Peer { endpoint, timeout };
    let introduction = async {
        let turn = turns::take(&peer.endpoint).await;
        peer.introduce(context).await?;
        peer.require_room_for_streaming()?;
        Ok((turn, Patient::ask(peer).await?))
    };
    let (_turn, patient) = block_on(context.cancel.unless_raised(introduction))?;
    let event = match patient.major_version() {
        RANDOM_SINCE.. => Event::AllocationSampled,
        OLDEST_RUNTIME.. => Event::AllocationTick,
        older => {
            return Err(unsupported(format!(
                "Tracking needs .NET {OLDEST_RUNTIME} or later, and the process runs .NET {older}."
            )));
        }
    };
    let owner = ask_to_track(&patient, event, context);
    owner.map_err(|error| match error.kind() {
        ErrorKind::Unsupported => {
            unsupported(format!("Tracking needs what a snapshot needs. {error}"))
        }
        _ => error,
    })
}

fn ask_to_track(patient: &Patient, event: Event, context: &Context) -> Result<Owner> {
    readiness::check(patient)?;
    let door = Door::of(patient)?;
    let why = match door.ask(Ask::Track(event).bytes(), PHASE, context)? {
        Some((link, _, (Report::Tracking { .. }, _))) => return Ok(link.into_socket()),
        Some((.., (Report::Ended(Ending::NoSession, hresult), _))) => {
            format!("the runtime refused its event session (0x{hresult:08X})")
        }
        Some((.., (Report::Ended(_, number), _))) => {
            std::io::Error::from_raw_os_error(number as i32).to_string()
        }
        _ => "it closed the connection".to_owned(),
    };
    let message = format!("The agent could not begin to track allocations: {why}.");
    Err(Error::new(ErrorKind::Io, message))
}

pub(in crate::capture) async fn samples_at_random(peer: &Peer, context: &Context) -> bool {
    let info = peer.within_timeout("connecting", ProcessInfo::describe(&peer.endpoint));
    match info.await {
        Ok(info) if info.major_version() >= RANDOM_SINCE => {
            (Tracked::if_it_has_agent(peer, &info, context).await).is_some()
        }
        _ => false,
    }
}

/// What a tracker has sent.
pub(super) struct Table {
    pub samples: Vec<Sample>,
    pub places: Vec<Place>,
    /// Each with its path.
    pub modules: Vec<(Module, String)>,
    pub memory: Option<File>,
    pub view: View,
    _charge: Charge,
}

/// # Safety
/// Any bytes are a valid `T`.
unsafe fn records<T>(bytes: &[u8]) -> impl Iterator<Item = T> {
    // SAFETY: each chunk has the size of a `T`.
    let read = |chunk: &[u8]| unsafe { chunk.as_ptr().cast::<T>().read_unaligned() };
    bytes.chunks_exact(size_of::<T>()).map(read)
}

impl Table {
    /// `None` if the process is not tracked. No agent is attached for this.
    fn read(
        patient: &Patient,
        ask: Ask,
        budget: &Budget,
        context: &Context,
    ) -> Result<Option<Self>> {
        let door = Door::of(patient)?;
        let Some((link, view)) = door.knock(context)? else {
            return Ok(None);
        };
        link.send(ask.bytes());
        let Some((Report::Tracking { samples, places }, [memory, ..])) = link.next(PHASE)? else {
            return Ok(None);
        };
        let samples = (samples as usize).min(MOST_SAMPLES);
        let places = (places as usize).min(MOST_FRAMES);
        let mut charge = budget.charge();
        charge.grow((samples * size_of::<Sample>() + places * size_of::<Place>()) as u64)?;
        let mut table = Self {
            samples: Vec::with_capacity(samples),
            places: Vec::with_capacity(places),
            modules: Vec::new(),
            memory,
            view,
            _charge: charge,
        };
        let mut buffer = vec![0; PART_BYTES];
        while let Some(part) = link.next_part(PHASE, &mut buffer)? {
            // SAFETY: all three are made of integers.
            unsafe {
                if table.samples.len() < samples {
                    table.samples.extend(records::<Sample>(part));
                } else if table.places.len() < places {
                    table.places.extend(records::<Place>(part));
                } else if let Some(module) = records::<Module>(part).next()
                    && table.modules.len() < places
                {
                    let path = Vec::from_iter(records::<u16>(&part[size_of::<Module>()..]));
                    table._charge.grow_for::<Module>(part.len())?;
                    (table.modules).push((module, String::from_utf16_lossy(&path)));
                } else {
                    break;
                }
            }
        }
        Ok((table.samples.len() == samples && table.places.len() == places).then_some(table))
    }
}

/// The samples from before a capture. A handle is used again once its object has died, so only a
/// sample that is still there afterwards is known to be of the object that the capture found.
pub(in crate::capture) struct Tracked {
    patient: Patient,
    /// By handle.
    serials: FxHashMap<u64, u64>,
}

impl Tracked {
    /// For a walk, which has no other business with an agent.
    pub async fn if_it_has_agent(
        peer: &Peer,
        info: &ProcessInfo,
        context: &Context,
    ) -> Option<Self> {
        Door::has_socket(&peer.endpoint, info).then_some(())?;
        Self::before_capture(&Patient::ask(peer.clone()).await.ok()?, context)
    }

    /// `None` unless the process is tracked.
    pub fn before_capture(patient: &Patient, context: &Context) -> Option<Self> {
        // At most 2 MB, which is gone before the capture begins.
        let table = Table::read(patient, Ask::Samples, &Budget::new(u64::MAX), context).ok()??;
        Some(Self {
            patient: patient.clone(),
            serials: (table.samples.iter().map(|it| (it.handle, it.serial))).collect(),
        })
    }

    /// In order.
    pub fn handles(&self) -> Vec<u64> {
        let mut handles = Vec::from_iter(self.serials.keys().copied());
        handles.sort_unstable();
        handles
    }

    /// For a capture that knows where the handles' objects are.
    pub fn add_at(
        &self,
        graph: &mut Graph,
        objects: &Located<u64>,
        context: &Context,
    ) -> Result<()> {
        let nodes = graph.nodes_at(objects);
        self.add_to(graph, nodes, context)
    }

    /// A failure costs only the sites.
    pub fn add_to(&self, graph: &mut Graph, nodes: Located<u32>, context: &Context) -> Result<()> {
        if let Err(error) = self.try_add_to(graph, nodes, context) {
            graph.origin.warnings.push(no_sites(error));
        }
        context.cancel.check()
    }

    fn try_add_to(&self, graph: &mut Graph, nodes: Located<u32>, context: &Context) -> Result<()> {
        let table = Table::read(&self.patient, Ask::Stacks, &graph.budget, context)?;
        let table =
            table.ok_or_else(|| unsupported("Tracking ended during the capture.".into()))?;
        let nodes = FxHashMap::from_iter(nodes);
        let node_of = |sample: &Sample| {
            let is_same = self.serials.get(&sample.handle) == Some(&sample.serial);
            nodes.get(&sample.handle).copied().filter(|_| is_same)
        };
        let (sampled, warnings) = stacks::sampled(&table, node_of, &graph.budget, &context.cancel)?;
        drop(table);
        graph.set_sampled(Some(sampled))?;
        graph.origin.warnings.extend(warnings);
        if self.patient.major_version() < RANDOM_SINCE {
            graph.origin.warnings.push(Warning::new(
                WarningKind::RegularSamples,
                "On .NET 8 and 9, allocations are sampled at regular distances, which can pass over \
                 one line of a regular loop. A lack of samples does not clear a line.",
            ));
        }
        Ok(())
    }
}
