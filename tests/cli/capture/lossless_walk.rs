//! .NET 11's session that drops no event. No such runtime was to be had, so a port speaks for one, in front of .NET 10.

use std::{
    io::{self, Read, Write},
    net::Shutdown,
    os::unix::net::{UnixListener, UnixStream},
    path::Path,
    sync::mpsc::{self, Sender},
    thread,
};

use harness::Fixture;

use crate::{
    support::relay::socket_of,
    support::{counts, run},
};

const OPCODE: std::ops::Range<usize> = 16..18;
const PROCESS_INFO_2: [u8; 2] = [4, 4];
const COLLECT_TRACING_5: [u8; 2] = [2, 6];
const COLLECT_TRACING_6: [u8; 2] = [2, 7];

fn message(stream: &mut UnixStream) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; 20];
    stream.read_exact(&mut bytes)?;
    bytes.resize(u16::from_le_bytes([bytes[14], bytes[15]]).into(), 0);
    stream.read_exact(&mut bytes[20..]).map(|()| bytes)
}

/// The sixth command is the fifth with a mode at its end, so the real runtime checks all the rest.
fn serve(
    mut client: UnixStream,
    socket: &Path,
    knows_it: bool,
    modes: &Sender<Vec<u8>>,
) -> io::Result<()> {
    let (mut runtime, mut command) = (UnixStream::connect(socket)?, message(&mut client)?);
    if command[OPCODE] == COLLECT_TRACING_6 {
        let size = command.len() - 4;
        let _ = modes.send(command[size..].to_vec());
        if knows_it {
            command.truncate(size);
            command[14..16].copy_from_slice(&(size as u16).to_le_bytes());
            command[OPCODE].copy_from_slice(&COLLECT_TRACING_5);
        }
    }
    runtime.write_all(&command)?;
    let mut reply = message(&mut runtime)?;
    if command[OPCODE] == PROCESS_INFO_2 {
        let version = reply
            .windows(10)
            .rposition(|it| it == b"1\x000\0.\x000\0.\0");
        reply[version.unwrap() + 2] = b'1';
    }
    client.write_all(&reply)?;
    io::copy(&mut runtime, &mut client)?;
    client.shutdown(Shutdown::Both)
}

#[test]
fn only_the_session_that_is_read_blocks_and_a_preview_without_it_is_walked_as_before() {
    let fixture = Fixture::builder("heap").runtime(10).start();
    for knows_it in [true, false] {
        let folder = tempfile::tempdir().unwrap();
        let (port, socket) = (folder.path().join("port"), socket_of(&fixture));
        let (listener, (sender, modes)) = (UnixListener::bind(&port).unwrap(), mpsc::channel());
        thread::spawn(move || {
            for client in listener.incoming().map_while(Result::ok) {
                let (socket, sender) = (socket.clone(), sender.clone());
                thread::spawn(move || serve(client, &socket, knows_it, &sender));
            }
        });
        let report = run("gcdump report --json --dport {}", &[&port]).json();
        assert_eq!(counts(&report, "Fixture.CacheEntry"), [1000]);
        assert_eq!(Vec::from_iter(modes.try_iter()), [1_u32.to_le_bytes()]);
    }
}
