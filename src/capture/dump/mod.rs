//! A dump of a live process. The target's createdump writes it, and we vouch for it.

mod failure;
mod space;
mod staging;

use std::{
    path::PathBuf,
    pin::pin,
    time::{Duration, Instant},
};

pub(super) use self::failure::check_createdump;
use self::staging::{Staging, WrittenDump};
use super::{Peer, block_on, turns};
use crate::{
    context::{Context, Phase},
    error::{Error, ErrorKind, Result},
    ipc::{DumpConfig, DumpReply, Target},
    os::process,
};

const POLL_INTERVAL: Duration = Duration::from_millis(20);
const ATTEMPTS: u32 = 3;
const EARLY_FAILURE: Duration = Duration::from_secs(5);

pub(crate) struct DumpOptions {
    pub target: Target,
    /// How long the target may make no progress.
    pub timeout: Duration,
    pub path: PathBuf,
    pub config: DumpConfig,
    pub skip_space_check: bool,
}

pub(crate) fn collect_dump(options: &DumpOptions, context: &Context) -> Result<WrittenDump> {
    block_on(capture(options, context))
}

async fn capture(options: &DumpOptions, context: &Context) -> Result<WrittenDump> {
    context.enter(Phase::Connecting);
    let peer = Peer {
        endpoint: options.target.locate()?,
        timeout: options.timeout,
    };
    let staging = Staging::new(&options.path, peer.endpoint.pid)?;
    let introduction = async {
        // A dump inside one of our own heap walks would be a dump inside a GC.
        let turn = turns::take(&peer.endpoint).await;
        // A stopped runtime would obey the dump command when it wakes, long after we gave up.
        let answer = peer.introduce(context);
        answer.await.map(|info| (turn, info))
    };
    let (_turn, info) = context.cancel.unless_raised(introduction).await?;
    if let Some(pid) = peer.endpoint.pid {
        if let Some(Err(obstacle)) = check_createdump(pid) {
            return Err(obstacle.into_error());
        }
        if !options.skip_space_check {
            space::check(
                pid,
                info.major_version(),
                options.config.dump_type,
                &staging,
            )?;
        }
    }

    context.enter(Phase::Writing);
    let mut attempt = 1;
    loop {
        let asked = Instant::now();
        let reply = follow(&peer, &options.config, &staging, context).await;
        let pause = asked.elapsed();
        context.add_pause(pause);
        context.cancel.check()?;
        let DumpReply::Failed(words) = reply? else {
            return staging.commit(options.config.crash_report, context);
        };
        // createdump gives up if a thread ends while it attaches. .NET 6 does not say so, and
        // there any early failure may be that one.
        let early = pause < EARLY_FAILURE && staging.size().is_none();
        let unexplained = words.is_empty() && early && peer.endpoint.pid.is_some();
        if attempt == ATTEMPTS || !(unexplained || words.contains("No such process")) {
            return Err(failure::explain(
                &peer.endpoint,
                staging.written_folder(),
                &words,
            ));
        }
        attempt += 1;
    }
}

/// Waits for the reply for as long as the dump makes progress.
async fn follow(
    peer: &Peer,
    config: &DumpConfig,
    staging: &Staging,
    context: &Context,
) -> Result<DumpReply> {
    let mut reply = pin!(config.write(&peer.endpoint, staging.temporary()));
    let (mut size, mut work, mut silence) = (None, 0, Duration::ZERO);
    loop {
        tokio::select! {
            biased;
            reply = &mut reply => return reply,
            () = tokio::time::sleep(POLL_INTERVAL) => {}
        }
        // Counted in polls, not by the clock: a dump of this process stops this thread too.
        silence += POLL_INTERVAL;
        let size_now = staging.size();
        if size_now != size {
            (size, silence) = (size_now, Duration::ZERO);
            context.advance(0, size.unwrap_or(0));
        }
        // Nothing stops createdump. Once it has opened its file, though, removing the name is
        // enough to leave nothing behind. Windows allows that only when it has finished.
        if cfg!(unix) && size.is_some() {
            context.cancel.check()?;
        }
        if silence >= peer.timeout {
            // createdump can study a large heap for minutes before it writes a byte.
            let pid = peer.endpoint.pid;
            let work_now = pid.map_or(0, |pid| process::child_cpu_ticks(pid, "createdump"));
            if work_now == work {
                return Err(timed_out(peer, staging));
            }
            (work, silence) = (work_now, Duration::ZERO);
        }
    }
}

fn timed_out(peer: &Peer, staging: &Staging) -> Error {
    let mut message = peer.timed_out("waiting for the dump").to_string();
    if staging.size().is_none() {
        let temporary = staging.temporary();
        message += &format!(" If it goes on later, it leaves {temporary} behind.");
    }
    Error::new(ErrorKind::Timeout, message)
}
