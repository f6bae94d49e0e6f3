//! The helper process's side: loads the DAC, and answers each [`Query`] with it.

mod com;
mod fields;
mod layout;
mod methods;
mod roots;
mod statics;
mod target;
mod tokens;
mod types;

use std::{
    cell::RefCell,
    ffi::c_void,
    fs::File,
    io::{self, BufRead, BufReader, Write},
    os::fd::AsFd,
    path::Path,
};

use libloading::os::unix::Library;
use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use self::{
    com::{Iid, Interface, out},
    target::Target,
};
use super::{
    core_file::CoreFile,
    image::Image,
    installs::{DAC_LIBRARY, RUNTIME_LIBRARY},
    model::Query,
};

const DATA_PROCESS: Iid = Iid(0x5c552ab6_fc09_4cb3_8e36_22fa03c798b7);
const SOS: Iid = Iid(0x436f00f2_b42a_4b9f_870c_e73db66ae930);
const SOS_6: Iid = Iid(0x11206399_4b66_4edb_98ea_85654e59ad45);
const SOS_8: Iid = Iid(0xc12f35a9_e55c_4520_a894_b3dc5165dfce);
const SOS_14: Iid = Iid(0x9aa22aca_6dc6_4a0c_b4e0_70d2416b9837);

/// The text of a failure, for a person.
type Answer<T> = Result<T, String>;

struct Dac {
    target: &'static Target,
    process: Interface,
    sos: Interface,
    sos6: Option<Interface>,
    sos8: Interface,
    /// From .NET 9 on, which keeps statics in another way.
    sos14: Option<Interface>,
    metadata: RefCell<FxHashMap<u64, Option<Interface>>>,
}

pub(super) enum Subject<'a> {
    Dump(&'a Path),
    /// Its memory is the standard input.
    Copy {
        runtime_base: u64,
    },
}

fn file_of(stream: impl AsFd) -> io::Result<File> {
    stream.as_fd().try_clone_to_owned().map(File::from)
}

pub(super) fn serve(subject: Subject<'_>, runtime_dir: &Path) {
    // SAFETY: the limit is valid to read. A crash is reported, and needs no core file of its own.
    unsafe {
        libc::setrlimit(
            libc::RLIMIT_CORE,
            &libc::rlimit {
                rlim_cur: 0,
                rlim_max: 0,
            },
        )
    };
    let dac = Dac::load(subject, runtime_dir);
    let Ok(socket) = file_of(io::stdout()) else {
        return;
    };
    for line in BufReader::new(&socket).lines().map_while(Result::ok) {
        let query = serde_json::from_str(&line).map_err(|error| error.to_string());
        let answer = query.and_then(|query| dac.as_ref().map_err(String::clone)?.answer(query));
        if (&socket)
            .write_all(format!("{}\n", json!(answer)).as_bytes())
            .is_err()
        {
            break;
        }
    }
}

impl Dac {
    fn load(subject: Subject<'_>, runtime_dir: &Path) -> Answer<Self> {
        let (image, base) = match subject {
            Subject::Dump(path) => {
                let core = CoreFile::open(path).map_err(|error| error.to_string())?;
                let (base, _) = (core.library(RUNTIME_LIBRARY)).ok_or("The dump has changed.")?;
                (Image::Dump(core), base)
            }
            Subject::Copy { runtime_base } => {
                let memory = file_of(io::stdin()).map_err(|error| error.to_string())?;
                (Image::Copy(memory), runtime_base)
            }
        };
        let target = Target::leak(image, base, runtime_dir.to_owned());
        let path = runtime_dir.join(DAC_LIBRARY);
        let process = create_process(&path, target).map_err(|error| {
            format!(
                "Cannot load {}: {error}. Name a whole copy of the runtime with --runtime-dir.",
                path.display()
            )
        })?;
        let sos = process
            .and_then(|process| Some((process, process.query(&SOS)?, process.query(&SOS_8)?)));
        let (process, sos, sos8) = sos.ok_or(
            "The runtime's data access library cannot open this dump. It needs one of .NET 5 or later, taken after start-up.",
        )?;
        Ok(Self {
            target,
            process,
            sos,
            sos6: sos.query(&SOS_6),
            sos8,
            sos14: sos.query(&SOS_14),
            metadata: RefCell::default(),
        })
    }

    fn answer(&self, query: Query) -> Answer<Value> {
        Ok(match query {
            Query::Layout => json!(self.layout()),
            Query::Types(tables) => tables
                .into_iter()
                .map(|table| json!(self.type_info(table)))
                .collect(),
            Query::Fields(tables) => tables
                .into_iter()
                .map(|table| json!(self.fields(table)))
                .collect(),
            Query::Handles => json!(self.handles().ok_or_else(|| unreadable("GC handles"))?),
            Query::StackRoots => json!(self.stack_roots()),
            Query::Loader(table) => json!(self.loader(table)),
            Query::Array(address) => json!(self.array(address)),
            Query::TypeOfClass(class) => json!(self.type_of_class(class)),
            Query::Methods(table) => {
                json!(self.methods(table).ok_or_else(|| unreadable("metadata"))?)
            }
            Query::Il(address) => json!(
                self.method(address)
                    .map(|method| (method.clone(), self.il(&method)))
            ),
            Query::Tokens(module, list) => list
                .into_iter()
                .map(|token| json!(self.metadata(module).and_then(|it| tokens::name(it, token))))
                .collect(),
            Query::Stack(thread) => json!(self.stack(thread).unwrap_or_default()),
            Query::Statics => json!(self.statics()),
            Query::Modules => json!(self.modules().ok_or_else(|| unreadable("modules"))?),
        })
    }
}

fn unreadable(what: &str) -> String {
    format!("The dump's {what} cannot be read. Capture a Heap or Full dump.")
}

fn create_process(
    path: &Path,
    target: &'static Target,
) -> Result<Option<Interface>, libloading::Error> {
    type Main = unsafe extern "C" fn(*mut c_void, u32, usize) -> i32;
    type Create = unsafe extern "C" fn(u64, &'static Target, u64) -> i32;
    const PROCESS_ATTACH: u32 = 1;
    let mut process = 0;
    // SAFETY: the library is the DAC of an installed runtime, these are the signatures of its
    // exports, and it is never unloaded. It crashes or hangs unless `DllMain` is called first.
    unsafe {
        let library = Library::new(path)?;
        let (main, create) = (
            *library.get::<Main>(b"DllMain")?,
            *library.get::<Create>(b"CLRDataCreateInstance")?,
        );
        main(library.into_raw(), PROCESS_ATTACH, 0);
        create(out(&mut DATA_PROCESS.bytes()), target, out(&mut process));
    }
    Ok(Interface::new(process))
}
