//! A runtime in a browser: who may connect, and its messages as a stream of bytes.

use std::{
    io,
    net::IpAddr,
    pin::Pin,
    task::{Context, Poll, ready},
};

use futures_util::{SinkExt, StreamExt};
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    net::TcpStream,
};
use tokio_tungstenite::{
    WebSocketStream, accept_hdr_async_with_config,
    tungstenite::{
        Bytes, Message,
        handshake::server::{Callback, ErrorResponse, Request, Response},
        http::{StatusCode, Uri, header::ORIGIN},
        protocol::WebSocketConfig,
    },
};

use super::link::Link;
use crate::failure::{Failure, Outcome};

/// A runtime sends a block of events at a time, of about 100 KB.
const LARGEST_MESSAGE: usize = 1 << 20;

pub struct Site {
    pub path: String,
    origins: Vec<String>,
}

impl Site {
    pub fn new(path: String, mut origins: Vec<String>) -> Outcome<Self> {
        for origin in &mut origins {
            let url: Uri = origin.parse().unwrap_or_default();
            let (Some(scheme), Some(host), "/") = (url.scheme_str(), url.authority(), url.path())
            else {
                return Err(Failure::usage(format!(
                    "{origin} is not an origin. Write it as https://app.example:8443."
                )));
            };
            *origin = format!("{scheme}://{host}");
        }
        Ok(Self { path, origins })
    }

    /// Any page that the user opens can reach loopback. Its browser says where it is from.
    fn trusts(&self, origin: &str) -> bool {
        let url: Uri = origin.parse().unwrap_or_default();
        let host = url.scheme().and(url.host()).unwrap_or_default();
        let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
        host == "localhost"
            || address.is_ok_and(|address| address.is_loopback())
            || (self.origins.iter()).any(|allowed| allowed.eq_ignore_ascii_case(origin))
    }

    fn objection(&self, request: &Request) -> Option<(StatusCode, String)> {
        let origins = request.headers().get_all(ORIGIN).iter();
        let mut origins = origins.map(|origin| String::from_utf8_lossy(origin.as_bytes()));
        if let Some(origin) = origins.find(|origin| !self.trusts(origin)) {
            let why = format!("its page is from {origin:.200}, which no --allow-origin names");
            return Some((StatusCode::FORBIDDEN, why));
        }
        let why = format!("it asked for another path than {}", self.path);
        (request.uri().path() != self.path).then_some((StatusCode::NOT_FOUND, why))
    }

    pub async fn accept(&self, stream: TcpStream) -> io::Result<Link> {
        let config = WebSocketConfig::default()
            .read_buffer_size(16 << 10)
            .write_buffer_size(0)
            .max_write_buffer_size(LARGEST_MESSAGE)
            .max_frame_size(Some(LARGEST_MESSAGE))
            .max_message_size(Some(LARGEST_MESSAGE));
        let mut refusal = None;
        let check = Check(self, &mut refusal);
        match accept_hdr_async_with_config(stream, check, Some(config)).await {
            Ok(socket) => Ok(Link::new(ByteStream {
                socket,
                unread: Bytes::new(),
            })),
            Err(error) => Err(io::Error::other(
                refusal.unwrap_or_else(|| error.to_string()),
            )),
        }
    }
}

/// Answers a handshake, and keeps the reason for a refusal.
struct Check<'a>(&'a Site, &'a mut Option<String>);

impl Callback for Check<'_> {
    fn on_request(self, request: &Request, welcome: Response) -> Result<Response, ErrorResponse> {
        let Some((status, why)) = self.0.objection(request) else {
            return Ok(welcome);
        };
        *self.1 = Some(why);
        let mut refusal = ErrorResponse::new(None);
        *refusal.status_mut() = status;
        Err(refusal)
    }
}

struct ByteStream {
    socket: WebSocketStream<TcpStream>,
    unread: Bytes,
}

impl AsyncRead for ByteStream {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        while self.unread.is_empty() {
            let message = ready!(self.socket.poll_next_unpin(context));
            match message.transpose().map_err(io::Error::other)? {
                Some(Message::Binary(bytes)) => self.unread = bytes,
                Some(Message::Text(_)) => {
                    return Poll::Ready(Err(io::Error::other("it sent text, as no runtime does")));
                }
                Some(Message::Close(_)) | None => return Poll::Ready(Ok(())),
                Some(_) => {}
            }
        }
        let count = self.unread.len().min(buffer.remaining());
        buffer.put_slice(&self.unread.split_to(count));
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for ByteStream {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        ready!(self.socket.poll_ready_unpin(context)).map_err(io::Error::other)?;
        let sent = self.socket.start_send_unpin(bytes.to_vec().into());
        Poll::Ready(sent.map(|()| bytes.len()).map_err(io::Error::other))
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        let flushed = self.socket.poll_flush_unpin(context);
        flushed.map_err(io::Error::other)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        let closed = self.socket.poll_close_unpin(context);
        closed.map_err(io::Error::other)
    }
}
