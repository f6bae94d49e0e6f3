//! The commands that look inside a dump, with the names, flags and columns of SOS.

mod arguments;
mod code;
mod dumpheap;
mod duplicates;
mod evidence;
mod gc_tables;
mod gcroot;
mod il;
mod modules;
mod objects;
mod session;
mod statistics;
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
    Command { names: &["eeheap"], usage: "[-gc]", purpose: "The GC heap's segments and size", run: gc_tables::eeheap },
    Command { names: &["dumpheap"], usage: "[-stat] [-short] [-min N] [-max N] [-mt MT] [-type TEXT] [-live] [-dead]", purpose: "Objects, and their totals by type", run: dumpheap::run },
    Command { names: &["dumpobj", "do"], usage: "ADDRESS", purpose: "An object's fields", run: objects::dumpobj },
    Command { names: &["dumparray", "da"], usage: "[-start N] [-length N] ADDRESS", purpose: "An array's elements", run: objects::dumparray },
    Command { names: &["gcroot"], usage: "[-nostacks] ADDRESS", purpose: "What keeps an object alive", run: gcroot::run },
    Command { names: &["objsize"], usage: "ADDRESS", purpose: "The size of all that an object reaches", run: objects::objsize },
    Command { names: &["gchandles"], usage: "[-stat] [-type KIND]", purpose: "The GC handles", run: gc_tables::gchandles },
    Command { names: &["finalizequeue", "fq"], usage: "[-allready] [-short]", purpose: "Objects with finalizers, and those that wait for theirs", run: gc_tables::finalizequeue },
    Command { names: &["dumpmt"], usage: "[-md] MT", purpose: "A type's size, and its methods", run: types::dumpmt },
    Command { names: &["dumpclass"], usage: "CLASS|MT", purpose: "A type's fields and statics", run: types::dumpclass },
    Command { names: &["dumpil"], usage: "METHODDESC", purpose: "A method's IL", run: code::dumpil },
    Command { names: &["clrthreads"], usage: "", purpose: "The managed threads", run: code::clrthreads },
    Command { names: &["setthread", "threads"], usage: "INDEX", purpose: "Choose the thread for clrstack", run: code::setthread },
    Command { names: &["clrstack"], usage: "[-all]", purpose: "A thread's managed stack", run: code::clrstack },
    Command { names: &["clrmodules"], usage: "", purpose: "The loaded assemblies", run: modules::clrmodules },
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
    let mut table = Table::new(&[
        ("Command", Align::Left),
        ("Shows", Align::Left),
        ("Arguments", Align::Left),
    ]);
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
