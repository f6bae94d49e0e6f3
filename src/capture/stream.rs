//! An EventPipe session whose bytes go to the job's owner as they are, through the column `live`.

use std::{cell::Cell, pin::pin, time::Duration};

use tokio::time::{Instant, sleep};

use super::{Peer, block_on, startup::FIRST_BYTES_WAIT, turns};
use crate::{
    context::{Context, Phase},
    error::{Error, ErrorKind, Result},
    ipc::{Endpoint, Session, StreamConfig},
};

const READ_SIZE: usize = 64 << 10;
const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// Cancelling stops the session. Returns how many bytes the stream had.
pub(crate) fn stream_events(
    endpoint: Endpoint,
    timeout: Duration,
    config: &StreamConfig,
    context: &Context,
) -> Result<u64> {
    let peer = Peer { endpoint, timeout };
    block_on(async {
        let starting = async {
            let _turn = turns::take(&peer.endpoint).await;
            peer.require_room_for_streaming()?;
            let session = Session::start_as(&peer.endpoint, config);
            peer.within_timeout("starting an event session", session)
                .await
        };
        let session = context.cancel.unless_raised(starting).await?;
        context.enter(Phase::Recording);
        relay(session, &peer, context).await
    })
}

async fn relay(mut session: Session, peer: &Peer, context: &Context) -> Result<u64> {
    let (bytes, last_progress) = (Cell::new(0), Cell::new(Instant::now()));
    let request = session.request_stop();
    let mut copying = pin!(async {
        let mut buffer = vec![0; READ_SIZE];
        while let count @ 1.. = session.read(&mut buffer).await {
            // While we do not read, events wait in the runtime's buffer, which drops what is over.
            while !context.offer(&buffer[..count]) {
                sleep(POLL_INTERVAL).await;
            }
            bytes.set(bytes.get() + count as u64);
            context.advance(0, bytes.get());
            last_progress.set(Instant::now());
        }
    });
    let stopping = async {
        context.cancel.raised().await;
        context.enter(Phase::Stopping);
        // As for a recording: a suspended runtime must not be asked to stop.
        let asked = Instant::now();
        while bytes.get() == 0 {
            let waited = asked.elapsed();
            if waited > peer.timeout || (waited > FIRST_BYTES_WAIT && context.is_abandoned()) {
                return Err(Error::new(
                    ErrorKind::Timeout,
                    peer.never_resumed().to_string(),
                ));
            }
            sleep(POLL_INTERVAL).await;
        }
        let _turn = turns::take(&peer.endpoint).await;
        last_progress.set(Instant::now());
        let mut answer = pin!(async { request.await?.answered().await });
        while last_progress.get().elapsed() < peer.timeout {
            let deadline = last_progress.get() + peer.timeout;
            if let Ok(answer) = tokio::time::timeout_at(deadline, &mut answer).await {
                return answer;
            }
        }
        let message = "Timed out while stopping the event session. The runtime ends it only as \
                       fast as its stream is read, so go on reading while it stops.";
        Err(Error::new(ErrorKind::Timeout, message))
    };
    let mut stopping = pin!(stopping);
    tokio::select! {
        () = &mut copying => {
            // The runtime closes the stream before it turns the providers off, and answers after.
            if context.cancel.is_raised() && bytes.get() > 0 {
                let _ = stopping.await;
            }
            return Ok(bytes.get());
        }
        stopped = &mut stopping => match stopped {
            Err(error) if error.kind() == ErrorKind::Timeout => return Err(error),
            // A runtime that cannot be reached has most likely exited, and its stream ends too.
            Err(error) => {
                let rest = tokio::time::timeout(peer.timeout, copying).await;
                return rest.map(|()| bytes.get()).map_err(|_| error);
            }
            Ok(()) => {}
        },
    }
    // The last bytes may still be waiting for the reader to make room.
    context.enter(Phase::Reading);
    while tokio::time::timeout(10 * POLL_INTERVAL, &mut copying)
        .await
        .is_err()
    {
        if context.is_abandoned() {
            break;
        }
    }
    Ok(bytes.get())
}
