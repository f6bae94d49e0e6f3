//! Records one EventPipe session, until its time is up, its observer has seen enough, it is
//! cancelled, or its target dies. In each case the observer and the file get a whole trace.

mod cpu_reader;
mod early_names;
mod file;
mod splice;
mod ticks;

use std::{cell::Cell, future::pending, pin::pin, time::Duration};

use serde::Serialize;
use tokio::time::{Instant, MissedTickBehavior, interval, sleep, sleep_until};

pub(crate) use self::file::TraceFile;
use self::{cpu_reader::CpuReader, early_names::EarlyNames, splice::Splice};
use super::{
    Peer, block_on,
    startup::FIRST_BYTES_WAIT,
    timer::{self, Timer},
    turns,
};
use crate::{
    budget::Budget,
    context::{Context, Phase},
    error::{ErrorKind, Result, Warning, WarningKind},
    events::cpu::SAMPLE_PROVIDER,
    ipc::{Endpoint, Rundown, Session, SessionConfig, Startup},
    nettrace::{Reader, Sink},
};

const READING_INTERVAL: Duration = Duration::from_millis(10);
const READ_SIZE: usize = 128 << 10;
/// For the runtime to send the news of the code that the timer's last samples are in.
const NEWS_WAIT: Duration = Duration::from_millis(120);

pub(crate) struct Recording {
    pub endpoint: Endpoint,
    /// How long the target may be silent while it starts or stops the session.
    pub timeout: Duration,
    pub session: SessionConfig,
    /// `None`: until something else ends it.
    pub duration: Option<Duration>,
    /// If the timer is to sample: the budget for what it keeps.
    pub timer: Option<Budget>,
}

pub(crate) trait Observer: Sink {
    /// Asked after each piece of the stream.
    fn has_seen_enough(&self) -> bool {
        false
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Ending {
    Duration,
    Event,
    Cancelled,
    ProcessExited,
}

pub(crate) struct Recorded {
    pub ending: Ending,
    /// The one that fed the observer.
    pub reader: Reader,
    /// What reading the threads' CPU times cost this thread.
    pub reading_cost: Duration,
}

/// Cancelling is one way to end a recording, and fails it only before it has begun.
pub(crate) fn record(
    recording: &Recording,
    file: Option<&mut TraceFile>,
    observer: &mut impl Observer,
    context: &Context,
) -> Result<Recorded> {
    context.enter(Phase::Connecting);
    let peer = Peer {
        endpoint: recording.endpoint.clone(),
        timeout: recording.timeout,
    };
    let attached = (recording.timer.as_ref()).map(|budget| timer::attach(&peer, budget, context));
    let attached = attached.transpose()?;
    block_on(async {
        let mut timer = attached.map(Timer::new).transpose()?;
        let mut config = recording.session.clone();
        let starting = async {
            ticks::replace_if_stopped(&mut config, &peer, context).await;
            start(&peer, &config, timer.as_mut()).await
        };
        let (session, names, cpu) = context.cancel.unless_raised(starting).await?;
        context.enter(Phase::Recording);
        let recorder = Recorder {
            session,
            cpu,
            timer,
            splice: Splice::new(file, observer),
            buffer: vec![0; READ_SIZE],
            peer: &peer,
            context,
        };
        let recorded = recorder.run(recording.duration, names).await?;
        if matches!(recorded.ending, Ending::Duration | Ending::Event) {
            ticks::warn_if_stopped(&config, &peer, context).await;
        }
        Ok(recorded)
    })
}

async fn start(
    peer: &Peer,
    config: &SessionConfig,
    timer: Option<&mut Timer>,
) -> Result<(Session, EarlyNames, Option<CpuReader>)> {
    let _turn = turns::take(&peer.endpoint).await;
    peer.require_room_for_streaming()?;
    // A process cannot outlive itself, so its own names can wait until the end. A suspended one
    // has none yet. The timer needs to know where each method begins.
    let names = match config.rundown {
        _ if timer.is_some() => EarlyNames::ask(peer, timer).await?,
        Rundown::Full
            if peer.endpoint.pid != Some(std::process::id())
                && !peer.may_be_suspended().await? =>
        {
            EarlyNames::ask(peer, timer).await?
        }
        _ => EarlyNames::default(),
    };
    let samples = config
        .providers
        .iter()
        .any(|it| it.name.eq_ignore_ascii_case(SAMPLE_PROVIDER));
    let cpu = peer
        .endpoint
        .pid
        .filter(|_| samples)
        .and_then(CpuReader::before_session);
    let starting = Session::start(&peer.endpoint, config);
    let session = peer
        .within_timeout("starting an event session", starting)
        .await?;
    Ok((session, names, cpu))
}

struct Recorder<'a, O> {
    session: Session,
    cpu: Option<CpuReader>,
    timer: Option<Timer>,
    splice: Splice<'a, O>,
    buffer: Vec<u8>,
    peer: &'a Peer,
    context: &'a Context,
}

impl<O: Observer> Recorder<'_, O> {
    async fn run(mut self, duration: Option<Duration>, names: EarlyNames) -> Result<Recorded> {
        // The first reading takes new threads for the profiler's, so it comes before the app's.
        if let Some(cpu) = &mut self.cpu
            && self.peer.may_be_suspended().await?
        {
            cpu.read(&mut self.splice)?;
        }
        self.peer.resume().await?;
        if let Some(timer) = &mut self.timer {
            timer.begin(&mut self.splice.inserter);
        }
        let mut ending = self.until_ending(duration).await?;
        self.stop_timer(ending).await?;
        let reading_cost = self.cpu.take().map(|cpu| cpu.finish(&mut self.splice));
        if ending != Ending::ProcessExited {
            self.context.enter(Phase::Stopping);
            self.until_streaming(ending).await?;
            match self.stop().await {
                Err(error) if error.kind() == ErrorKind::Timeout => {
                    let message = format!("{error} The trace holds what arrived before.");
                    self.context
                        .warn(Warning::new(WarningKind::CutShort, message));
                }
                Err(error) if error.kind() == ErrorKind::ProcessExited => {
                    ending = Ending::ProcessExited
                }
                stopped => stopped?,
            }
        }
        if !self.splice.has_header() {
            return Err(self.peer.endpoint.disconnected().await);
        }
        if ending == Ending::ProcessExited {
            let message = format!(
                "The recording ended early, because {} exited or closed its port. The trace holds \
                 what arrived before.",
                self.peer.endpoint
            );
            self.context
                .warn(Warning::new(WarningKind::ProcessExited, message));
        }
        if !self.splice.source_ended() {
            names.add_to(&mut self.splice.inserter);
        }
        if let Some(timer) = &self.timer {
            timer.add_names(&mut self.splice.inserter);
        }
        Ok(Recorded {
            ending,
            reader: self.splice.finish()?,
            reading_cost: reading_cost.unwrap_or_default(),
        })
    }

    async fn until_ending(&mut self, duration: Option<Duration>) -> Result<Ending> {
        let mut time_is_up = pin!(async {
            match duration {
                Some(duration) => sleep_until(Instant::now() + duration).await,
                None => pending().await,
            }
        });
        let mut readings = interval(READING_INTERVAL);
        readings.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            // Biased, so that a flood of events holds up neither the end nor the readings.
            tokio::select! {
                biased;
                () = self.context.cancel.raised() => return Ok(Ending::Cancelled),
                () = &mut time_is_up => return Ok(Ending::Duration),
                _ = readings.tick(), if self.cpu.is_some() => {
                    if let Some(cpu) = &mut self.cpu {
                        cpu.read(&mut self.splice)?;
                    }
                }
                () = next_batch(&mut self.timer) => {
                    if let Some(timer) = &mut self.timer {
                        timer.add_due(&mut self.splice.inserter);
                    }
                    self.splice.flush()?;
                    self.context.advance(0, self.splice.written());
                }
                count = self.session.read(&mut self.buffer) => {
                    if !self.consume(count)? {
                        return Ok(Ending::ProcessExited);
                    }
                    if self.splice.observer().has_seen_enough() {
                        return Ok(Ending::Event);
                    }
                }
            }
        }
    }

    /// Its samples go before the rundown, which is when other readers name what they have seen.
    async fn stop_timer(&mut self, ending: Ending) -> Result<()> {
        let Some(timer) = &mut self.timer else {
            return Ok(());
        };
        timer.ask_to_stop();
        let (mut is_streaming, stopped) = (ending != Ending::ProcessExited, Instant::now());
        loop {
            let is_running = self.timer.as_ref().is_some_and(Timer::is_running);
            let patience = match (is_running, is_streaming) {
                (true, _) => FIRST_BYTES_WAIT,
                (false, true) => NEWS_WAIT,
                (false, false) => Duration::ZERO,
            };
            tokio::select! {
                biased;
                () = sleep_until(stopped + patience) => break,
                () = next_batch(&mut self.timer) => if let Some(timer) = &mut self.timer {
                    timer.add_due(&mut self.splice.inserter);
                },
                count = self.session.read(&mut self.buffer), if is_streaming => {
                    is_streaming = self.consume(count)?;
                }
            }
        }
        if let Some(timer) = &mut self.timer {
            timer.add_rest(&mut self.splice.inserter);
        }
        Ok(())
    }

    /// A session that is stopped before its runtime is resumed corrupts the next one's stream. One
    /// that is only dropped ends by itself.
    async fn until_streaming(&mut self, ending: Ending) -> Result<()> {
        let patience = match ending {
            Ending::Cancelled => FIRST_BYTES_WAIT,
            _ => self.peer.timeout,
        };
        while self.peer.endpoint.startup != Startup::Past && !self.splice.has_header() {
            let read = tokio::time::timeout(patience, self.session.read(&mut self.buffer)).await;
            if !self.consume(read.map_err(|_| self.peer.never_resumed())?)? {
                break;
            }
        }
        Ok(())
    }

    async fn stop(&mut self) -> Result<()> {
        let (endpoint, request) = (&self.peer.endpoint, self.session.request_stop());
        let has_turn = Cell::new(false);
        let mut stopping = pin!(async {
            let turn = turns::take(endpoint).await;
            has_turn.set(true);
            Ok::<_, crate::Error>((turn, request.await?))
        });
        // The turn and the connection are held until the stream has ended.
        let mut held = None;
        loop {
            tokio::select! {
                biased;
                count = self.session.read(&mut self.buffer) => {
                    if !self.consume(count)? {
                        break;
                    }
                }
                requested = &mut stopping, if held.is_none() => held = Some(requested),
                () = sleep(self.peer.timeout) => if has_turn.get() {
                    return Err(self.peer.timed_out("stopping the event session"));
                },
            }
        }
        if self.splice.source_ended() {
            return Ok(());
        }
        Err(endpoint.disconnected().await)
    }

    /// False at the end of the stream.
    fn consume(&mut self, count: usize) -> Result<bool> {
        self.splice
            .feed(&self.buffer[..count], self.timer.as_mut())?;
        self.context.advance(0, self.splice.written());
        Ok(count > 0 && !self.splice.source_ended())
    }
}

async fn next_batch(timer: &mut Option<Timer>) {
    match timer {
        Some(timer) if timer.is_running() => timer.receive().await,
        _ => pending().await,
    }
}
