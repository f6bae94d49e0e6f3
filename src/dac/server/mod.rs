//! What runs in the helper process: loads the DAC, and answers each query with it.

mod abi;
mod com;
mod fields;
mod layout;
mod lifetime;
mod load;
mod loaded_types;
mod loader_heaps;
mod methods;
mod roots;
mod statics;
mod target;
mod tokens;
mod types;

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Write},
    os::fd::AsFd,
};

use self::load::Dac;
use super::{
    program::Task,
    protocol::{BATCH, GREETING, Query, Reply, Request},
};

fn file_of(stream: impl AsFd) -> io::Result<File> {
    stream.as_fd().try_clone_to_owned().map(File::from)
}

/// Until the caller closes the socket, which is the standard output.
pub(super) fn serve(task: Task) -> Option<()> {
    lifetime::leave_no_core_file();
    // A copy's helper dies with the copy.
    if task.dump.is_some() {
        lifetime::end_with_the_caller();
    }
    let socket = file_of(io::stdout()).ok()?;
    let caller = Caller(&socket);
    (&socket).write_all(GREETING.as_bytes()).ok()?;
    let dac = Dac::load(task);
    lifetime::restart_after_a_crash();
    for line in BufReader::new(&socket).lines() {
        match &dac {
            Ok(dac) => answer(dac, serde_json::from_str(&line.ok()?).ok()?, &caller)?,
            Err(why) => caller.send(&Reply::<()>::Refused(why.clone()))?,
        }
    }
    None
}

fn answer(dac: &Dac, request: Request, caller: &Caller<'_>) -> Option<()> {
    match &request {
        Request::HeapLayout(query) => caller.rows(query, [dac.layout()]),
        Request::Types(query) => caller.rows(query, query.0.iter().map(|&it| dac.type_info(it))),
        Request::Fields(query) => caller.rows(query, query.0.iter().map(|&it| dac.fields(it))),
        Request::ListedHandles(query) => caller.rows_of("GC handles", query, dac.handles()),
        Request::ComWrappers(query) => {
            caller.rows(query, query.0.iter().map(|&it| dac.com_wrappers(it)))
        }
        Request::StackRoots(query) => caller.rows_of("stacks", query, dac.stack_roots(query.0)),
        Request::Statics(query) => caller.rows(query, dac.statics(&dac.threads())),
        Request::Modules(query) => caller.rows_of("modules", query, dac.modules()),
        Request::Loader(query) => caller.rows(query, dac.loader(query.0)),
        Request::ArrayAt(query) => caller.rows(query, dac.array(query.0)),
        Request::MethodTableOf(query) => {
            caller.rows(query, dac.sos.GetMethodTableForEEClass(query.0))
        }
        Request::Methods(query) => caller.rows_of("metadata", query, dac.methods(query.0)),
        Request::Il(query) => caller.rows(query, dac.il(&query.0)),
        Request::Tokens(query) => {
            let name = |&token| tokens::name(dac.metadata(query.0), token);
            caller.rows(query, query.1.iter().map(name))
        }
        Request::Frames(query) => caller.rows(query, dac.frames(query.0).unwrap_or_default()),
        Request::MethodAt(query) => caller.rows(query, dac.method(query.0)),
        Request::MethodOfCode(query) => caller.rows(query, dac.method_of_code(query.0)),
        Request::IlOffset(query) => caller.rows(query, dac.il_offset(query.0, query.1)),
        Request::TypesOf(query) => caller.rows(query, dac.types_of([query.0])),
        Request::EnumOf(query) => caller.rows(query, dac.enum_of(query.0)),
        Request::LoadContextOf(query) => {
            caller.rows(query, dac.sos8.GetAssemblyLoadContext(query.0))
        }
        Request::LoaderHeaps(query) => caller.rows_of("loader heaps", query, dac.loader_heaps()),
        Request::SyncBlocks(query) => caller.rows_of("sync blocks", query, dac.sync_blocks()),
    }
}

/// Each method gives `None` once the caller has gone.
struct Caller<'a>(&'a File);

impl Caller<'_> {
    fn send(&self, reply: &Reply<impl serde::Serialize>) -> Option<()> {
        let mut line = serde_json::to_vec(reply).ok()?;
        line.push(b'\n');
        { self.0 }.write_all(&line).ok()
    }

    fn rows<Q: Query>(&self, _: &Q, rows: impl IntoIterator<Item = Q::Row>) -> Option<()> {
        let mut rows = rows.into_iter().peekable();
        loop {
            let batch = rows.by_ref().take(BATCH).collect();
            match rows.peek() {
                Some(_) => self.send(&Reply::More(batch))?,
                None => return self.send(&Reply::Last(batch)),
            }
        }
    }

    /// For what a dump may lack.
    fn rows_of<Q: Query>(
        &self,
        what: &str,
        query: &Q,
        rows: Option<impl IntoIterator<Item = Q::Row>>,
    ) -> Option<()> {
        let Some(rows) = rows else {
            let why = format!("The dump's {what} cannot be read. Capture a Heap or Full dump.");
            return self.send(&Reply::<()>::Refused(why));
        };
        self.rows(query, rows)
    }
}
