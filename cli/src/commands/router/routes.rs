//! Brings a tool's command and a runtime's connection together. Each connection has its own task.
//!
//! A runtime serves commands on one thread, which half a command would block. So it is given
//! only whole ones.

use std::{
    cell::{Cell, RefCell},
    collections::VecDeque,
    io,
    net::SocketAddr,
    rc::Rc,
    time::Duration,
};

use tokio::{
    net::{TcpListener, TcpStream},
    sync::Semaphore,
    task::{spawn_local, yield_now},
    time::sleep,
};

use super::{
    ipc,
    link::{Identity, Link, promptly},
    lobby::{Lobby, PLACES},
    log::Level,
    pool::Pool,
    websocket::Site,
};

const MOST_ROUTES: usize = 64;
const RETRY_TIME: Duration = Duration::from_millis(250);
/// How often a runtime that listens is asked whether it is still the same one.
const CHECK_TIME: Duration = Duration::from_secs(2);

/// Where runtimes connect.
pub struct Door {
    pub listener: TcpListener,
    pub websocket: Option<Site>,
}

pub struct Routes {
    pub log: Level,
    new_tools: Lobby,
    new_runtimes: Lobby,
    /// Tools that have sent a command, for a runtime that is not there yet.
    waiting_tools: Lobby,
    /// Runtimes that are offered to a listening tool.
    offered: Lobby,
    pool: Pool,
    free_routes: Semaphore,
    has_met: Cell<bool>,
    /// A route can open and close between two looks at the router.
    was_seen: Cell<bool>,
    /// The latest runtimes, so that each is announced once.
    known: RefCell<VecDeque<Identity>>,
}

impl Routes {
    pub fn new(log: Level) -> Self {
        Self {
            log,
            new_tools: Lobby::default(),
            new_runtimes: Lobby::default(),
            waiting_tools: Lobby::default(),
            offered: Lobby::default(),
            pool: Pool::default(),
            free_routes: Semaphore::new(MOST_ROUTES),
            has_met: Cell::new(false),
            was_seen: Cell::new(false),
            known: RefCell::default(),
        }
    }

    /// Whether one is there, or has been since the last call.
    pub fn has_runtime(&self) -> bool {
        let (is_pooled, was_seen) = (self.pool.has_runtime(), self.was_seen.take());
        is_pooled
            || was_seen
            || !self.offered.is_empty()
            || self.free_routes.available_permits() < MOST_ROUTES
    }

    pub fn has_met_runtime(&self) -> bool {
        self.has_met.get()
    }

    pub fn has_waiting_tool(&self) -> bool {
        !self.waiting_tools.is_empty()
    }

    /// Commands go to the runtime that listens at `runtime`, or else to one from the pool.
    pub async fn accept_tools(
        self: Rc<Self>,
        listener: ipc::Listener,
        runtime: Option<SocketAddr>,
    ) {
        loop {
            if let Some(tool) = self.accepted(ipc::accept(&listener).await).await {
                let routes = self.clone();
                spawn_local(async move {
                    routes.report("a tool", routes.serve_tool(tool, runtime).await);
                });
            }
        }
    }

    /// Runtimes are offered to the tool that listens at `tool`, or else join the pool.
    pub async fn accept_runtimes(self: Rc<Self>, door: Door, tool: Option<String>) {
        let shared = Rc::new((door.websocket, tool));
        loop {
            if let Some((stream, peer)) = self.accepted(door.listener.accept().await).await {
                let (routes, shared) = (self.clone(), shared.clone());
                spawn_local(async move {
                    let served =
                        routes.serve_runtime(stream, shared.0.as_ref(), shared.1.as_deref());
                    routes.report(&peer.to_string(), served.await);
                });
            }
        }
    }

    /// Plays a runtime that connects, for one that listens: an offer, and the next once it is taken.
    pub async fn dial_both(self: Rc<Self>, tool: String, address: SocketAddr) {
        loop {
            let ask = async || Link::dial(address).await?.identify().await;
            let runtime = self.retry(&address.to_string(), ask).await;
            self.meet(runtime);
            let replaced = async {
                loop {
                    sleep(CHECK_TIME).await;
                    match ask().await {
                        Ok(current) if current == runtime => {}
                        // It is busy, as while it writes a dump.
                        Err(error) if error.kind() == io::ErrorKind::TimedOut => {}
                        _ => return Ok(()),
                    }
                }
            };
            let offers = async {
                loop {
                    let (tool, command) = self.offer(&tool, runtime).await;
                    let routes = self.clone();
                    spawn_local(async move {
                        let route = async {
                            let link = Link::dial(address).await?;
                            routes.route(tool, &command, link).await
                        };
                        routes.report("a tool", route.await);
                    });
                }
            };
            let either = async {
                tokio::select! { ended = replaced => ended, never = offers => never }
            };
            self.report("a tool", self.offered.wait(either).await);
        }
    }

    async fn accepted<T>(&self, attempt: io::Result<T>) -> Option<T> {
        match &attempt {
            // Lets the last arrival take its place in the lobby before the next comes in.
            Ok(_) => yield_now().await,
            Err(error) => {
                self.log.warn(&format!("Cannot accept: {error}."));
                sleep(RETRY_TIME).await;
            }
        }
        attempt.ok()
    }

    async fn serve_tool(&self, mut tool: Link, runtime: Option<SocketAddr>) -> io::Result<()> {
        let command = promptly(async {
            // Tools also connect just to see whether anything listens.
            match tool.speaks().await {
                true => tool.message().await.map(Some),
                false => Ok(None),
            }
        });
        let Some(command) = self.new_tools.wait(command).await? else {
            return Ok(());
        };
        let find = async {
            let Some(address) = runtime else {
                let lease = self.pool.lease().await;
                return (lease.link, Some(lease.hold));
            };
            let dial = async || Link::dial(address).await;
            (self.retry(&address.to_string(), dial).await, None)
        };
        let left = async {
            tool.hangs_up().await;
            // A tool need not wait for its answer, and the runtime may be between two connections.
            sleep(RETRY_TIME).await;
        };
        let found = self.waiting_tools.wait(async {
            tokio::select! {
                () = left => Err(io::Error::other("it left before a runtime came")),
                found = find => Ok(found),
            }
        });
        let (link, _hold) = found.await?;
        self.route(tool, &command, link).await
    }

    async fn serve_runtime(
        &self,
        stream: TcpStream,
        site: Option<&Site>,
        tool: Option<&str>,
    ) -> io::Result<()> {
        stream.set_nodelay(true)?;
        let greeting = promptly(async {
            let mut link = match site {
                Some(site) => site.accept(stream).await?,
                None => Link::new(stream),
            };
            Ok((link.advertised().await?, link))
        });
        let (runtime, mut link) = self.new_runtimes.wait(greeting).await?;
        self.meet(runtime);
        let Some(tool) = tool else {
            self.pool.add(runtime, link);
            return Ok(());
        };
        let taken = self.offered.wait(async {
            tokio::select! {
                _ = link.speaks() => Ok(None),
                taken = self.offer(tool, runtime) => Ok(Some(taken)),
            }
        });
        match taken.await? {
            Some((tool, command)) => self.route(tool, &command, link).await,
            None => Ok(()),
        }
    }

    /// Advertises `runtime` to the tool that listens at `address`, until it sends a command.
    async fn offer(&self, address: &str, runtime: Identity) -> (Link, Vec<u8>) {
        loop {
            let mut tool = self
                .retry(address, async || ipc::connect(address).await)
                .await;
            if tool.advertise(runtime).await.is_ok() && tool.speaks().await {
                match promptly(tool.message()).await {
                    Ok(command) => return (tool, command),
                    Err(error) => self.report("a tool", Err(error)),
                }
            }
            drop(tool);
            sleep(RETRY_TIME).await;
        }
    }

    async fn route(&self, tool: Link, command: &[u8], mut runtime: Link) -> io::Result<()> {
        let full = |_| io::Error::other(format!("{MOST_ROUTES} routes are open already"));
        let _place = self.free_routes.try_acquire().map_err(full)?;
        self.has_met.set(true);
        self.was_seen.set(true);
        let name = format!("command {:02x} {:02x}", command[16], command[17]);
        self.log.debug(&format!("Opened a route for {name}."));
        promptly(runtime.send(command)).await?;
        match tool.join(runtime).await {
            Ok(()) => self.log.debug(&format!("Closed the route for {name}.")),
            Err(error) => self
                .log
                .debug(&format!("Lost the route for {name}: {error}.")),
        }
        Ok(())
    }

    async fn retry<T>(&self, peer: &str, attempt: impl AsyncFn() -> io::Result<T>) -> T {
        let mut has_said = false;
        loop {
            match attempt().await {
                Ok(done) => return done,
                Err(_) if has_said => {}
                Err(error) => self.log.info(&format!("Waiting for {peer}: {error}.")),
            }
            has_said = true;
            sleep(RETRY_TIME).await;
        }
    }

    fn meet(&self, runtime: Identity) {
        self.has_met.set(true);
        self.was_seen.set(true);
        let mut known = self.known.borrow_mut();
        if !known.contains(&runtime) {
            known.push_front(runtime);
            known.truncate(PLACES);
            let line = format!("The runtime of process {} is connected.", runtime.pid);
            self.log.info(&line);
        }
    }

    fn report(&self, peer: &str, served: io::Result<()>) {
        if let Err(error) = served {
            self.log.warn(&format!("Dropped {peer}: {error}."));
        }
    }
}
