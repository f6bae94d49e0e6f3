//! Steady requests to the web fixture. Latency counts from when each was due, so that a stall of
//! the server is not hidden by the requests that it kept from being sent.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};

const CONNECTIONS: usize = 4;

pub struct Client(BufReader<TcpStream>);

impl Client {
    pub fn connect(address: &str) -> Result<Self> {
        let connection = TcpStream::connect(address)?;
        connection.set_nodelay(true)?;
        Ok(Self(BufReader::new(connection)))
    }

    /// Waits for the whole reply.
    pub fn get(&mut self, id: u32) -> Result<()> {
        let request = format!("GET /orders/{id} HTTP/1.1\r\nHost: localhost\r\n\r\n");
        self.0.get_mut().write_all(request.as_bytes())?;
        let mut reply = String::new();
        while !reply.ends_with("\r\n0\r\n\r\n") {
            let is_open = self.0.read_line(&mut reply)? > 0;
            ensure!(
                is_open && reply.starts_with("HTTP/1.1 200"),
                "the server said {reply:?}"
            );
        }
        Ok(())
    }
}

/// Sends requests while `work` runs, and for at least `least`. The latencies come sorted.
pub fn latencies_during<T>(
    address: &str,
    per_second: u32,
    least: Duration,
    work: impl FnOnce() -> T,
) -> Result<(T, Vec<Duration>)> {
    struct RaiseOnDrop<'a>(&'a AtomicBool);
    impl Drop for RaiseOnDrop<'_> {
        fn drop(&mut self) {
            self.0.store(true, Ordering::Relaxed);
        }
    }

    let interval = Duration::from_secs(CONNECTIONS as u64) / per_second;
    let is_done = AtomicBool::new(false);
    thread::scope(|scope| {
        let clients =
            [(); CONNECTIONS].map(|()| scope.spawn(|| send(address, interval, least, &is_done)));
        let done = RaiseOnDrop(&is_done);
        let made = work();
        drop(done);
        let mut latencies = Vec::new();
        for client in clients {
            latencies.extend(client.join().map_err(|_| anyhow!("a client panicked"))??);
        }
        latencies.sort_unstable();
        Ok((made, latencies))
    })
}

fn send(
    address: &str,
    interval: Duration,
    least: Duration,
    is_done: &AtomicBool,
) -> Result<Vec<Duration>> {
    let mut client = Client::connect(address)?;
    let (start, mut latencies) = (Instant::now(), Vec::new());
    for id in 0.. {
        if interval * id >= least && is_done.load(Ordering::Relaxed) {
            break;
        }
        let due = start + interval * id;
        thread::sleep(due.saturating_duration_since(Instant::now()));
        client.get(id)?;
        latencies.push(due.elapsed());
    }
    Ok(latencies)
}
