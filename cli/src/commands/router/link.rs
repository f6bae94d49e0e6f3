//! One connection, and the little of the diagnostics protocol that routing needs.

use std::{future, io, net::SocketAddr, time::Duration};

use futures_util::FutureExt;
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader},
    net::TcpStream,
    time::timeout,
};

use super::header::{self, ACCEPTED, HEADER_BYTES, Header};

const ADVERTISE_MAGIC: &[u8] = b"ADVR_V1\0";
const PROCESS_INFO: u16 = 0x0400;
const PIECE_BYTES: usize = 32 << 10;
/// For a peer to finish a message or handshake.
const PATIENCE: Duration = Duration::from_secs(10);

trait Duplex: AsyncRead + AsyncWrite + Unpin {}

impl<T: AsyncRead + AsyncWrite + Unpin> Duplex for T {}

pub struct Link(BufReader<Box<dyn Duplex>>);

/// Which runtime is at the other end.
#[derive(Clone, Copy, PartialEq)]
pub struct Identity {
    pub cookie: u128,
    pub pid: u64,
}

fn violation(what: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, what)
}

/// Fails if `step` takes longer than any honest peer needs.
pub async fn promptly<T>(step: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    timeout(PATIENCE, step).await.unwrap_or_else(|_| {
        let what = format!("it sent no whole message in {} s", PATIENCE.as_secs());
        Err(io::Error::new(io::ErrorKind::TimedOut, what))
    })
}

impl Link {
    pub fn new(stream: impl AsyncRead + AsyncWrite + Unpin + 'static) -> Self {
        Self(BufReader::new(Box::new(stream)))
    }

    pub async fn dial(address: SocketAddr) -> io::Result<Self> {
        let stream = timeout(PATIENCE, TcpStream::connect(address)).await??;
        stream.set_nodelay(true)?;
        Ok(Self::new(stream))
    }

    pub async fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.0.write_all(bytes).await?;
        self.0.flush().await
    }

    /// Waits for the peer's next move, and consumes nothing. False if it hung up.
    pub async fn speaks(&mut self) -> bool {
        self.0.fill_buf().await.is_ok_and(|bytes| !bytes.is_empty())
    }

    /// A runtime that waits for a command neither speaks nor hangs up.
    pub fn is_waiting(&mut self) -> bool {
        self.speaks().now_or_never().is_none()
    }

    pub async fn hangs_up(&mut self) {
        if self.speaks().await {
            future::pending().await
        }
    }

    async fn fill(&mut self, bytes: &mut [u8]) -> io::Result<()> {
        match self.0.read_exact(bytes).await {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                Err(violation("it hung up before the end of its message"))
            }
            read => read.map(drop),
        }
    }

    /// A whole command or reply.
    pub async fn message(&mut self) -> io::Result<Vec<u8>> {
        Ok(self.opcode_and_message().await?.1)
    }

    async fn opcode_and_message(&mut self) -> io::Result<(u16, Vec<u8>)> {
        let mut start = [0; HEADER_BYTES];
        self.fill(&mut start).await?;
        let header = Header::parse(start)
            .ok_or_else(|| violation("what it sent is not a diagnostics message"))?;
        let mut message = start.to_vec();
        message.resize(HEADER_BYTES + header.payload_bytes, 0);
        self.fill(&mut message[HEADER_BYTES..]).await?;
        Ok((header.opcode, message))
    }

    /// Reads what a runtime sends first on each connection that it opens.
    pub async fn advertised(&mut self) -> io::Result<Identity> {
        let (mut magic, mut cookie, mut pid) = ([0; 8], [0; 16], [0; 8]);
        self.fill(&mut magic).await?;
        if magic != ADVERTISE_MAGIC {
            return Err(violation(
                "what it sent is not a runtime's advertise message",
            ));
        }
        for field in [&mut cookie[..], &mut pid, &mut [0; 2]] {
            self.fill(field).await?;
        }
        Ok(Identity {
            cookie: u128::from_le_bytes(cookie),
            pid: u64::from_le_bytes(pid),
        })
    }

    pub async fn advertise(&mut self, runtime: Identity) -> io::Result<()> {
        let (cookie, pid) = (runtime.cookie.to_le_bytes(), runtime.pid.to_le_bytes());
        let message = [ADVERTISE_MAGIC, &cookie, &pid, &[0; 2]].concat();
        self.send(&message).await
    }

    /// A runtime that listens does not advertise, so it is asked.
    pub async fn identify(mut self) -> io::Result<Identity> {
        self.send(&header::message(PROCESS_INFO, &[]).unwrap_or_default())
            .await?;
        let (opcode, reply) = promptly(self.opcode_and_message()).await?;
        let mut payload = &reply[HEADER_BYTES..];
        if opcode != ACCEPTED || payload.len() < 24 {
            return Err(violation("it would not say which process it is"));
        }
        Ok(Identity {
            pid: payload.read_u64_le().await?,
            cookie: payload.read_u128_le().await?,
        })
    }

    /// Passes bytes both ways until either side ends. A slow reader slows its own writer.
    pub async fn join(mut self, mut other: Self) -> io::Result<()> {
        let (from_one, to_one) = tokio::io::split(&mut self.0);
        let (from_other, to_other) = tokio::io::split(&mut other.0);
        let ended = tokio::select! {
            ended = pass_on(from_one, to_other) => ended,
            ended = pass_on(from_other, to_one) => ended,
        };
        let farewells = async { tokio::join!(self.0.shutdown(), other.0.shutdown()) };
        let _ = timeout(PATIENCE, farewells).await;
        ended
    }
}

/// Unlike `tokio::io::copy` it never reads ahead, so a reset cannot cost what came before it.
async fn pass_on(
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
) -> io::Result<()> {
    let mut piece = vec![0; PIECE_BYTES];
    while let count @ 1.. = from.read(&mut piece).await? {
        to.write_all(&piece[..count]).await?;
        to.flush().await?;
    }
    Ok(())
}
