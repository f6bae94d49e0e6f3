//! A dump's crash, deadlocks and waiting async methods, as evidence for a verdict.

use super::{Session, async_methods, exceptions, hex, locks::Locks, run, source::Source, threads};
use crate::{
    analysis::verdict::{Awaits, Crash, Waiter},
    dac::protocol::Frames,
    error::Result,
    heap::Graph,
};

/// Of an exception's message.
const MESSAGE_UNITS: usize = 300;

/// Each gives its evidence, and the text of the command that shows the same.
impl Session<'_> {
    pub(super) fn crash(&self, (index, signal): (usize, &'static str)) -> Result<(Crash, String)> {
        let (thread, mut source) = (self.thread_at(index)?, Source::new(self));
        let (mut exception, mut site) = (None, None);
        if let Some(last) = self.last_exception(thread) {
            let name = last.name()?;
            site = exceptions::sites(last, &mut source)?.into_iter().next();
            // For `FailFast` the runtime makes one that nothing has thrown.
            if site.is_some() || name != "System.ExecutionEngineException" {
                exception = Some((name, last.string("_message", MESSAGE_UNITS)?));
            }
        }
        let command = exception.as_ref().map_or("clrstack", |_| "pe");
        let crash = Crash {
            thread: threads::labels(self)?.swap_remove(index),
            signal,
            exception,
            site: match site {
                Some((_, site)) => Some(site.text),
                None => self.own_site(index, &mut source)?,
            },
        };
        Ok((crash, run(command, &self.on_thread(Some(index))?)?.text))
    }

    pub(super) fn deadlocks(&self) -> Result<(Vec<Vec<Waiter>>, String)> {
        let (locks, mut source) = (Locks::read(self, false)?, Source::new(self));
        let (rings, _) = locks.rings();
        let labels = (!rings.is_empty())
            .then(|| threads::labels(self))
            .transpose()?;
        let mut waiter = |&index: &usize| {
            let object = locks.awaited_by(index).map_or(0, |it| it.object);
            let name = self
                .instance(object)
                .map(|it| it.display_name())
                .transpose()?;
            Ok(Waiter {
                thread: labels
                    .as_ref()
                    .map_or(String::new(), |it| it[index].clone()),
                site: self.own_site(index, &mut source)?,
                object: format!(
                    "the {} at {}",
                    name.as_deref().unwrap_or("object"),
                    hex(object)
                ),
            })
        };
        let rings = rings
            .iter()
            .map(|ring| ring.iter().map(&mut waiter).collect());
        Ok((rings.collect::<Result<_>>()?, locks.answer(self)?.text))
    }

    /// One that nothing refers to will never resume, but costs nothing either.
    pub(super) fn awaits(&self, live: Option<&Graph>) -> Result<(Option<Awaits>, String)> {
        let is_live = |address| live.is_none_or(|it| it.addresses.find(address).is_some());
        let (most, text) = async_methods::most_numerous(self, is_live)?;
        Ok((most.filter(|it| it.count >= Awaits::LEAST), text))
    }

    /// The thread's innermost frame outside the framework, or else its innermost.
    fn own_site(&self, index: usize, source: &mut Source<'_>) -> Result<Option<String>> {
        let frames = self.list(Frames(self.thread_at(index)?.os_id))?;
        let mut methods = frames
            .iter()
            .filter_map(|it| Some((it.method.as_ref()?, it.code)));
        let own = methods.clone().find(|it| !it.0.name.starts_with("System."));
        let site = own
            .or(methods.next())
            .map(|(method, code)| source.site(Ok(method), code.wrapping_sub(1)));
        Ok(site.transpose()?.map(|it| it.text))
    }
}
