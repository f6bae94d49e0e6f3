//! The source lines of a dump's frames, from the PDBs of assemblies that are still at their paths.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;
use serde_json::json;

use super::{Answer, Session, hex};
use crate::{
    dac::{
        model::{Method, Module},
        protocol::{IlOffset, Modules},
    },
    error::Result,
    heap::type_name,
    profile::source::Lines,
};

pub(super) struct Source<'a> {
    session: &'a Session<'a>,
    modules: Option<Vec<Module>>,
    lines: FxHashMap<u64, Option<Lines>>,
}

impl<'a> Source<'a> {
    pub fn new(session: &'a Session<'a>) -> Self {
        Self {
            session,
            modules: None,
            lines: FxHashMap::default(),
        }
    }

    /// A frame, with its line where that is known. `code` lies within the instruction that it is at.
    /// One with no method is given as the words that stand for it.
    pub fn site(&mut self, method: Result<&Method, &str>, code: u64) -> Result<Answer> {
        let (name, method) = (method.map_or_else(|it| it, |it| &it.name), method.ok());
        let found = method.map(|it| self.line(it, code)).transpose()?.flatten();
        let text = (found.as_ref()).map_or(name.to_owned(), |(file, line)| {
            format!("{name} [{file} @ {line}]")
        });
        let (method, (file, line)) = (method.map(|it| hex(it.address)), found.unzip());
        let json = json!({ "name": name, "methodDesc": method, "ip": hex(code), "file": file, "line": line });
        Ok(Answer { json, text })
    }

    fn line(&mut self, method: &Method, code: u64) -> Result<Option<(String, u32)>> {
        let session = self.session;
        let lines = match self.lines.entry(method.module) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let modules = match &mut self.modules {
                    Some(known) => known,
                    // A Mini dump may not list them.
                    unknown => unknown.insert(
                        session
                            .runtime()
                            .try_list(Modules, session.work())?
                            .unwrap_or_default(),
                    ),
                };
                new.insert(
                    modules
                        .iter()
                        .find(|it| it.address == method.module)
                        .and_then(|it| lines_of(it, session)),
                )
            }
        };
        let Some(lines) = lines else {
            return Ok(None);
        };
        let offset = session.list(IlOffset(method.address, code))?.pop();
        let found = offset.and_then(|it| lines.find(method.token, it));
        Ok(found.map(|(file, line)| (file.to_owned(), line)))
    }
}

/// A PE header's time stamp, which a deterministic build fills with a hash.
fn stamp(read: impl Fn(u64) -> Option<u32>) -> Option<u32> {
    read(u64::from(read(0x3C)?) + 8)
}

fn lines_of(module: &Module, session: &Session<'_>) -> Option<Lines> {
    let in_dump = stamp(|at| {
        session
            .runtime()
            .memory()
            .u32(module.image_base.checked_add(at)?)
    });
    let in_file = || {
        let file = std::fs::File::open(&module.path).ok()?;
        stamp(|at| {
            let mut bytes = [0; 4];
            (crate::os::read_at(&file, &mut bytes, at) == 4).then(|| u32::from_le_bytes(bytes))
        })
    };
    let why = match Lines::of_assembly(&module.path, session.budget) {
        Ok(Some(_)) if in_dump.is_none() => "cannot be matched with the dump",
        Ok(Some(_)) if in_dump != in_file() => "is of another build",
        Ok(lines) => return lines,
        Err(why) => why,
    };
    session
        .context
        .warn(Lines::warning(type_name::assembly(&module.path), why));
    None
}
