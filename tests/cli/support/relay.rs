//! A port in front of a real runtime, which meddles with what the runtime sends.

use std::{
    fs,
    io::{self, Read, Write},
    net::Shutdown,
    os::unix::net::{UnixListener, UnixStream},
    path::PathBuf,
    sync::{Arc, mpsc},
    thread::{self, JoinHandle},
};

use harness::Fixture;
use tempfile::TempDir;

pub fn socket_of(fixture: &Fixture) -> PathBuf {
    let prefix = format!("dotnet-diagnostic-{}-", fixture.pid());
    let entries = fs::read_dir(std::env::temp_dir()).unwrap().flatten();
    let ours = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(&prefix));
    let newest = ours.max_by_key(|entry| entry.metadata().unwrap().modified().unwrap());
    newest.unwrap().path()
}

pub struct Relay {
    pub port: PathBuf,
    /// Each ends with whether the client hung up in the middle of what the runtime sent.
    connections: mpsc::Receiver<JoinHandle<bool>>,
    _folder: TempDir,
}

impl Relay {
    /// `meddle` sees each piece before it is passed on, with how much its connection has carried.
    pub fn new(
        fixture: &Fixture,
        meddle: impl Fn(usize, &mut [u8]) + Send + Sync + 'static,
    ) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let port = folder.path().join("port");
        let listener = UnixListener::bind(&port).unwrap();
        let (socket, meddle) = (socket_of(fixture), Arc::new(meddle));
        let (opened, connections) = mpsc::channel();
        thread::spawn(move || -> io::Result<()> {
            loop {
                let (mut client, mut runtime) =
                    (listener.accept()?.0, UnixStream::connect(&socket)?);
                let (mut commands, mut onward) = (client.try_clone()?, runtime.try_clone()?);
                thread::spawn(move || io::copy(&mut commands, &mut onward));
                let meddle = meddle.clone();
                let _ = opened.send(thread::spawn(move || {
                    let (mut piece, mut carried) = ([0; 8192], 0);
                    while let Ok(count @ 1..) = runtime.read(&mut piece) {
                        meddle(carried, &mut piece[..count]);
                        if client.write_all(&piece[..count]).is_err() {
                            return carried > 0;
                        }
                        carried += count;
                    }
                    let _ = client.shutdown(Shutdown::Both);
                    false
                }));
            }
        });
        Self {
            port,
            connections,
            _folder: folder,
        }
    }

    /// How many streams the client left before their end.
    pub fn cut_streams(&self) -> usize {
        let ends = self.connections.try_iter().map(|it| it.join().unwrap());
        ends.filter(|&is_cut| is_cut).count()
    }
}
