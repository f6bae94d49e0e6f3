//! Which events a trace records and which one ends it, in dotnet-trace's words.

mod profiles;
mod stopping;
mod syntax;
#[cfg(test)]
mod tests;

pub(crate) use profiles::PROFILES;
pub(crate) use stopping::{StoppingEvent, Until};

use super::runtime_provider;
use crate::{
    error::{Error, Result},
    events::level,
    ipc::{Provider, Rundown},
};

#[derive(Default)]
pub(crate) struct Selection {
    /// Each may list several, with commas between.
    pub providers: Vec<String>,
    pub profiles: Vec<String>,
    pub clr_events: Option<String>,
    pub clr_event_level: Option<String>,
    pub rundown: Option<bool>,
}

impl Selection {
    /// Everything that any part asks for, with each provider once.
    pub fn resolve(&self) -> Result<(Vec<Provider>, Rundown)> {
        let mut asked = Vec::new();
        for list in &self.providers {
            asked.extend(syntax::providers(list)?);
        }
        match (&self.clr_events, &self.clr_event_level) {
            (Some(events), level) => asked.push(runtime_provider(
                syntax::clr_keywords(events)?,
                (level.as_deref()).map_or(Ok(level::INFORMATIONAL), syntax::clr_level)?,
            )),
            (None, Some(_)) => {
                return Err(Error::invalid_argument(
                    "A CLR event level needs CLR events. Name them with ClrEvents (--clrevents).",
                ));
            }
            (None, None) => {}
        }
        let mut names: Vec<&str> = self.profiles.iter().flat_map(|it| it.split(',')).collect();
        if names.is_empty() && asked.is_empty() {
            names.extend(profiles::DEFAULT);
        }
        let mut needs_rundown = !asked.is_empty();
        for name in names {
            let profile = profiles::named(name.trim())?;
            needs_rundown |= profile.needs_rundown;
            asked.extend((profile.providers)());
        }
        let rundown = match self.rundown.unwrap_or(needs_rundown) {
            true => Rundown::Full,
            false => Rundown::None,
        };
        Ok((merged(asked)?, rundown))
    }
}

pub(super) fn merged(asked: Vec<Provider>) -> Result<Vec<Provider>> {
    let mut providers: Vec<Provider> = Vec::new();
    for provider in asked {
        let same_name = |known: &&mut Provider| known.name.eq_ignore_ascii_case(&provider.name);
        let Some(known) = providers.iter_mut().find(same_name) else {
            providers.push(provider);
            continue;
        };
        known.keywords |= provider.keywords;
        // Level 0 lets everything through.
        known.level = match (known.level, provider.level) {
            (0, _) | (_, 0) => 0,
            (one, other) => one.max(other),
        };
        if known.arguments.is_empty() {
            known.arguments = provider.arguments;
        } else if !provider.arguments.is_empty() && provider.arguments != known.arguments {
            return Err(Error::invalid_argument(format!(
                "Provider {:?} is given twice, with different arguments. Give it once.",
                known.name
            )));
        }
    }
    Ok(providers)
}
