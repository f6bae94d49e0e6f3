//! The agent's socket and its thread, which serves collectors in turn and leaves when none comes.

use core::{
    ffi::{CStr, c_int},
    sync::atomic::{AtomicBool, AtomicI32, AtomicU8, AtomicUsize, Ordering::SeqCst},
};

use crate::{
    channel,
    protocol::{Ending, ORDER_BYTES, Order, Report},
    runtime::Runtime,
    sampling::{self, Sampler},
    snapshot,
    sys::{self, Descriptor, sockaddr_un},
    tracking::{Ask, Tracker},
};

/// Times are in microseconds. This one outlasts the rest between two tries at a snapshot.
const IDLE_TIME: u64 = 1_000_000;
/// For the order of a peer that has been greeted.
const ORDER_PATIENCE: u64 = 10_000_000;
/// A further peer takes the place of the one that has waited longest.
const MOST_PEERS: usize = 8;
const BACKLOG: c_int = 64;
/// That of the diagnostics socket.
const OWNER_ONLY: u32 = 0o600;

/// From the attach to the detach. The library can be attached again meanwhile, with the same statics.
static IS_OPEN: AtomicBool = AtomicBool::new(false);
static LISTENER: AtomicI32 = AtomicI32::new(-1);
/// Begins with a NUL once the socket is removed.
static PATH: [AtomicU8; 108] = [const { AtomicU8::new(0) }; _];
static THREAD: AtomicUsize = AtomicUsize::new(0);
/// The runtime takes calls from our thread only once the attach is complete.
static IS_ATTACHED: AtomicBool = AtomicBool::new(false);

/// The error is an `errno`.
pub fn open(runtime: Runtime, path: &CStr) -> Result<(), c_int> {
    if IS_OPEN.swap(true, SeqCst) {
        return Err(sys::EADDRINUSE);
    }
    let opened = listen_at(path).and_then(|listener| {
        let mut thread = 0;
        LISTENER.store(listener.0, SeqCst);
        // SAFETY: `run` takes the runtime, and the thread is joined before our code is unloaded.
        match unsafe { sys::pthread_create(&mut thread, 0, run, runtime.0) } {
            0 => THREAD.store(thread, SeqCst),
            number => return Err(number),
        }
        core::mem::forget(listener);
        Ok(())
    });
    opened.inspect_err(|_| {
        remove_socket();
        IS_OPEN.store(false, SeqCst);
    })
}

fn listen_at(path: &CStr) -> Result<Descriptor, c_int> {
    let mut address = sockaddr_un {
        sun_family: sys::AF_UNIX as u16,
        sun_path: [0; _],
    };
    for (place, &byte) in address
        .sun_path
        .iter_mut()
        .zip(path.to_bytes())
        .take(PATH.len() - 1)
    {
        *place = byte;
    }
    let kind = sys::SOCK_SEQPACKET | sys::SOCK_CLOEXEC | sys::SOCK_NONBLOCK;
    let listener = Descriptor::of(sys::socket(sys::AF_UNIX, kind, 0))?;
    // The file takes the socket's mode, so it is never open to others.
    let is_private = sys::fchmod(listener.0, OWNER_ONLY) == 0;
    // SAFETY: the address has that size.
    if !is_private || unsafe { sys::bind(listener.0, &address, size_of_val(&address) as u32) } != 0
    {
        return Err(sys::errno());
    }
    for (place, byte) in PATH.iter().zip(address.sun_path).rev() {
        place.store(byte, SeqCst);
    }
    match sys::listen(listener.0, BACKLOG) {
        0 => Ok(listener),
        _ => Err(sys::errno()),
    }
}

/// Also when the runtime shuts down.
pub extern "C" fn remove_socket() -> i32 {
    let mut path = PATH.each_ref().map(|byte| byte.load(SeqCst));
    path[0] = PATH[0].swap(0, SeqCst);
    // SAFETY: the last byte is a NUL.
    unsafe { sys::unlink(path.as_ptr().cast()) };
    0
}

pub extern "C" fn attach_complete() -> i32 {
    IS_ATTACHED.store(true, SeqCst);
    0
}

pub extern "C" fn detach_succeeded() -> i32 {
    // SAFETY: only that thread asks for a detach, it then ends, and it is joined once.
    unsafe { sys::pthread_join(THREAD.load(SeqCst), 0) };
    IS_ATTACHED.store(false, SeqCst);
    IS_OPEN.store(false, SeqCst);
    0
}

extern "C" fn run(runtime: usize) -> usize {
    // SAFETY: the name ends in a NUL.
    unsafe { sys::prctl(sys::PR_SET_NAME, c"mi-agent".as_ptr()) };
    let (runtime, listener) = (Runtime(runtime), Descriptor(LISTENER.load(SeqCst)));
    while !IS_ATTACHED.load(SeqCst) {
        channel::wait([], 1);
    }
    // Each with the end of our patience for it.
    let mut peers: [Option<(Descriptor, u64)>; MOST_PEERS] = Default::default();
    let (mut idle_at, mut tracker, mut sampler) = (sys::now() + IDLE_TIME, None, None);
    loop {
        let mut sockets = [listener.0; MOST_PEERS + 1];
        for (socket, peer) in sockets.iter_mut().zip(&peers) {
            *socket = peer.as_ref().map_or(-1, |peer| peer.0.0);
        }
        let [news @ .., has_caller] = channel::wait(sockets, IDLE_TIME / 4);
        // A snapshot below takes time, in which the others could not be heard.
        let now = sys::now();
        for (peer, has_news) in peers.iter_mut().zip(news) {
            if let Some((connection, _)) = peer.take_if(|peer| has_news || peer.1 < now) {
                has_news.then(|| serve(runtime, (&mut tracker, &mut sampler), connection.0));
                idle_at = sys::now() + IDLE_TIME;
            }
        }
        let oldest = peers
            .iter_mut()
            .min_by_key(|peer| peer.as_ref().map(|it| it.1));
        if let (true, Some(place)) = (has_caller, oldest) {
            match greet(&listener) {
                Some(connection) => *place = Some((connection, sys::now() + ORDER_PATIENCE)),
                // With no descriptor to be had, the caller is still there.
                None => _ = channel::wait([], IDLE_TIME / 100),
            }
        }
        let is_shut_down = PATH[0].load(SeqCst) == 0;
        Tracker::reap(&mut tracker, runtime);
        Sampler::reap(&mut sampler, runtime);
        let is_needed = tracker.is_some() || sampler.is_some() || sampling::is_installed();
        let is_idle = !is_needed && peers.iter().all(Option::is_none) && sys::now() >= idle_at;
        // An agent that may not leave has to go on serving, since it keeps others from its socket.
        if is_shut_down || is_idle && runtime.detach().is_ok() {
            remove_socket();
            return 0;
        }
    }
}

/// Does nothing for what is no request.
fn serve(
    runtime: Runtime,
    (tracker, sampler): (&mut Option<Tracker>, &mut Option<Sampler>),
    collector: c_int,
) -> Option<()> {
    let mut buffer = [0; ORDER_BYTES];
    let (bytes, lent) = channel::receive(collector, &mut buffer)?;
    match (Order::parse(bytes), Ask::parse(bytes)) {
        (Some(order), _) => snapshot::serve(runtime, (order, lent), collector),
        (_, ask @ Some(_)) => ask.map(|ask| Tracker::serve(tracker, runtime, ask, collector)),
        _ => (bytes == sampling::ASK).then(|| Sampler::serve(sampler, runtime, collector)),
    }
}

/// Lends the files that a collector without the right to trace could not open.
fn greet(listener: &Descriptor) -> Option<Descriptor> {
    let connection = Descriptor::of(sys::accept4(listener.0, 0, 0, sys::SOCK_CLOEXEC)).ok()?;
    let files = [
        Descriptor::open(c"/", sys::O_PATH),
        Descriptor::open(c"/proc/self", sys::O_PATH),
        Descriptor::open(c"/proc/self/maps", sys::O_RDONLY),
    ];
    match &files {
        [Ok(root), Ok(folder), Ok(maps)] => {
            Report::Hello.send(connection.0, &[root.0, folder.0, maps.0]);
            Some(connection)
        }
        [Err(number), ..] | [_, Err(number), _] | [.., Err(number)] => {
            Report::Ended(Ending::NoMemoryFile, *number as u64).send(connection.0, &[]);
            None
        }
    }
}
