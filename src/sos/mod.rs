//! The commands that look inside a dump, with the names, flags and columns of SOS.

mod arguments;
mod async_methods;
mod code;
mod collections;
mod delegates;
mod dumpheap;
mod duplicates;
mod evidence;
mod exceptions;
mod gc_tables;
mod gcroot;
mod generations;
mod il;
mod literals;
mod loader;
mod locks;
mod modules;
mod objects;
mod reader;
mod session;
mod source;
mod stacks;
mod statistics;
mod stuck;
mod threads;
mod timers;
mod types;
mod values;

use serde_json::{Value, json};

use self::arguments::Arguments;
pub(crate) use self::{
    duplicates::{DuplicateOptions, DuplicateStrings},
    evidence::examine,
    session::{Dump, Session},
};
use crate::{
    error::{Error, Result},
    report::text::{Align, Table},
};

pub(crate) struct Answer {
    pub json: Value,
    pub text: String,
}

struct Command {
    /// The first is its own, and the others are aliases.
    names: &'static [&'static str],
    usage: &'static str,
    purpose: &'static str,
    run: fn(&Session<'_>, Arguments) -> Result<Answer>,
}

#[rustfmt::skip]
const COMMANDS: &[Command] = &[
    Command { names: &["eeheap"], usage: "[-gc] [-loader]", purpose: "The GC heap's segments, or the loader's heaps", run: gc_tables::eeheap },
    Command { names: &["gcheapstat"], usage: "", purpose: "Each generation's size, and its free space", run: generations::gcheapstat },
    Command { names: &["gcwhere"], usage: "ADDRESS", purpose: "The generation and segment of an address", run: generations::gcwhere },
    Command { names: &["dumpheap"], usage: "[-stat] [-short] [-strings] [-min N] [-max N] [-mt MT] [-type TEXT] [-live] [-dead]", purpose: "Objects, and their totals by type", run: dumpheap::run },
    Command { names: &["dumpgen", "dg"], usage: "gen0|gen1|gen2|loh|poh|foh [-type TEXT] [-mt MT]", purpose: "One generation's totals by type", run: dumpheap::dumpgen },
    Command { names: &["dumpobj", "do"], usage: "ADDRESS", purpose: "An object's fields", run: objects::dumpobj },
    Command { names: &["dumpvc"], usage: "MT ADDRESS", purpose: "A struct's fields", run: objects::dumpvc },
    Command { names: &["dumparray", "da"], usage: "[-start N] [-length N] ADDRESS", purpose: "An array's elements", run: objects::dumparray },
    Command { names: &["dumpcollection", "dumpconcurrentdictionary", "dcd"], usage: "[-start N] [-length N] ADDRESS", purpose: "The entries of a list, a set or a dictionary", run: collections::run },
    Command { names: &["dumpdelegate"], usage: "ADDRESS", purpose: "What a delegate calls", run: delegates::run },
    Command { names: &["printexception", "pe"], usage: "[ADDRESS]", purpose: "An exception, its stack and its inner exceptions", run: exceptions::run },
    Command { names: &["gcroot"], usage: "[-nostacks] [-full] ADDRESS", purpose: "What keeps an object alive", run: gcroot::run },
    Command { names: &["objsize"], usage: "ADDRESS", purpose: "The size of all that an object reaches", run: objects::objsize },
    Command { names: &["gchandles"], usage: "[-stat] [-type KIND]", purpose: "The GC handles", run: gc_tables::gchandles },
    Command { names: &["finalizequeue", "fq"], usage: "[-allready] [-short]", purpose: "Objects with finalizers, and those that wait for theirs", run: gc_tables::finalizequeue },
    Command { names: &["dumpmt"], usage: "[-md] MT", purpose: "A type's size, and its methods", run: types::dumpmt },
    Command { names: &["dumpclass"], usage: "CLASS|MT", purpose: "A type's fields and statics", run: types::dumpclass },
    Command { names: &["name2ee"], usage: "[ASSEMBLY!]TYPE[.METHOD]", purpose: "The MethodTable or MethodDesc of a name", run: types::name2ee },
    Command { names: &["dumpil"], usage: "METHODDESC", purpose: "A method's IL", run: code::dumpil },
    Command { names: &["clrthreads"], usage: "", purpose: "The managed threads", run: threads::clrthreads },
    Command { names: &["setthread", "threads"], usage: "[INDEX]", purpose: "Choose the thread for clrstack, dso and pe, or list them", run: threads::setthread },
    Command { names: &["clrstack"], usage: "[-all]", purpose: "A thread's managed stack", run: stacks::clrstack },
    Command { names: &["parallelstacks", "pstacks"], usage: "[--allthreads]", purpose: "All stacks, with like ones merged", run: stacks::parallelstacks },
    Command { names: &["dumpstackobjects", "dso"], usage: "", purpose: "The objects on a thread's stack", run: stacks::dumpstackobjects },
    Command { names: &["syncblk"], usage: "[-all]", purpose: "Who holds and who waits for each lock, and deadlocks", run: locks::syncblk },
    Command { names: &["dumpasync"], usage: "[--stats] [--coalesce] [--fields] [--type TEXT] [--methodtable MT] [--address ADDRESS]", purpose: "The async methods that have not ended", run: async_methods::run },
    Command { names: &["timerinfo", "ti"], usage: "", purpose: "The timers that are due to fire", run: timers::run },
    Command { names: &["clrmodules"], usage: "", purpose: "The loaded assemblies", run: modules::clrmodules },
    Command { names: &["dumpalc"], usage: "[ADDRESS]", purpose: "The AssemblyLoadContexts, or that of an object", run: loader::dumpalc },
    Command { names: &["savemodule"], usage: "ADDRESS FILE", purpose: "Write an assembly to a file", run: modules::savemodule },
    Command { names: &["help", "soshelp"], usage: "[COMMAND]", purpose: "This list", run: help },
];

pub(crate) fn run(line: &str, session: &Session<'_>) -> Result<Answer> {
    let mut words = arguments::split(line).into_iter();
    let command = find(&words.next().unwrap_or_default())?;
    let usage = format!("{} {}", command.names[0], command.usage);
    let mut answer = (command.run)(session, Arguments::new(words.collect(), usage))?;
    answer.json["command"] = json!(command.names[0]);
    Ok(answer)
}

fn find(name: &str) -> Result<&'static Command> {
    let wanted = name.trim_start_matches('!').to_ascii_lowercase();
    let found = COMMANDS
        .iter()
        .find(|command| command.names.contains(&wanted.as_str()));
    found.ok_or_else(|| {
        Error::invalid_argument(format!("There is no command {name:?}. `help` lists them."))
    })
}

fn help(_: &Session<'_>, mut arguments: Arguments) -> Result<Answer> {
    let commands = match arguments.optional_word() {
        Some(name) => std::slice::from_ref(find(&name)?),
        None => COMMANDS,
    };
    arguments.finish()?;
    let mut table = table(&[], &["Command", "Shows", "Arguments"]);
    commands.iter().for_each(|command| {
        table.row(&[&command.names.join(", "), command.purpose, command.usage])
    });
    let rows = commands
        .iter()
        .map(|it| json!({ "names": it.names, "usage": it.usage, "purpose": it.purpose }));
    Ok(Answer {
        json: json!({ "commands": rows.collect::<Value>() }),
        text: table.render(),
    })
}

/// An address, as SOS prints it and as every command takes it back.
fn hex(address: u64) -> String {
    format!("{address:016x}")
}

/// Its columns of figures and addresses, and then those of words.
fn table(right: &[&str], left: &[&str]) -> Table {
    let right = right.iter().map(|&name| (name, Align::Right));
    Table::new(&Vec::from_iter(
        right.chain(left.iter().map(|&name| (name, Align::Left))),
    ))
}
