//! Which counters were asked for: `Provider,Provider[name,name]`.

use crate::error::{Error, Result};

const RUNTIME: &str = "System.Runtime";

/// The two ways in which a .NET program publishes numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Source {
    EventCounters,
    Meters,
}

/// A provider, or one counter of it.
#[derive(Debug)]
pub(crate) struct Wanted {
    pub provider: String,
    pub name: Option<String>,
    /// `None`: whichever answers.
    only: Option<Source>,
    seen: bool,
}

impl Wanted {
    fn new(provider: &str, name: Option<&str>, prefix: Option<Source>) -> Self {
        // .NET 9 added a meter of this name. Its instruments have dots in their names, and without
        // one of those the name means the same counters on every runtime.
        let of_runtime = match name {
            Some(name) if name.contains('.') => Source::Meters,
            _ => Source::EventCounters,
        };
        Self {
            provider: provider.to_owned(),
            name: name.map(str::to_owned),
            only: prefix.or(provider.eq_ignore_ascii_case(RUNTIME).then_some(of_runtime)),
            seen: false,
        }
    }

    fn allows(&self, source: Source) -> bool {
        self.only.is_none_or(|only| only == source)
    }
}

#[derive(Debug)]
pub(crate) struct Selection(Vec<Wanted>);

impl Selection {
    /// An empty list means the runtime's own counters.
    pub fn parse(list: &str) -> Result<Self> {
        let mut in_brackets = false;
        let parts = list.split(|character| {
            in_brackets = character == '[' || (in_brackets && character != ']');
            character == ',' && !in_brackets
        });
        let mut wanted = Vec::new();
        for part in parts.map(str::trim).filter(|part| !part.is_empty()) {
            wanted.extend(parse_provider(part).map_err(|problem| {
                Error::invalid_argument(format!(
                    "In the list of counters, `{part}` {problem}. Write Provider or \
                     Provider[name,name], with commas between them."
                ))
            })?);
        }
        if wanted.is_empty() {
            wanted.push(Wanted::new(RUNTIME, None, None));
        }
        Ok(Self(wanted))
    }

    pub fn of(&self, source: Source) -> impl Iterator<Item = &Wanted> {
        self.0.iter().filter(move |wanted| wanted.allows(source))
    }

    /// Whether the counter was asked for. If so, it counts as seen from now on.
    pub(super) fn admit(&mut self, source: Source, provider: &str, name: &str) -> bool {
        let mut admitted = false;
        for wanted in &mut self.0 {
            if wanted.allows(source)
                && wanted.provider.eq_ignore_ascii_case(provider)
                && (wanted.name.as_ref()).is_none_or(|own| own.eq_ignore_ascii_case(name))
            {
                (wanted.seen, admitted) = (true, true);
            }
        }
        admitted
    }

    pub(super) fn unseen(&self) -> impl Iterator<Item = String> {
        let unseen = self.0.iter().filter(|wanted| !wanted.seen);
        unseen.map(|wanted| match &wanted.name {
            Some(name) => format!("{}[{name}]", wanted.provider),
            None => wanted.provider.clone(),
        })
    }
}

fn parse_provider(part: &str) -> Result<Vec<Wanted>, &'static str> {
    let (provider, names) = match part.split_once('[') {
        Some((provider, rest)) => {
            let names = rest.strip_suffix(']').ok_or("does not end with ]")?;
            (provider, names)
        }
        None => (part, ""),
    };
    let (prefix, provider) = match provider.split_once('\\') {
        None => (None, provider),
        Some((prefix, provider)) => match prefix.to_ascii_lowercase().as_str() {
            "eventcounters" => (Some(Source::EventCounters), provider),
            "meters" => (Some(Source::Meters), provider),
            _ => return Err("has a prefix other than EventCounters\\ and Meters\\"),
        },
    };
    let provider = provider.trim();
    if provider.is_empty() {
        return Err("names no provider");
    }
    // These would end the name inside the arguments that the runtime gets.
    let is_reserved = |character: char| character.is_control() || "[];=\"\\".contains(character);
    if provider.contains(is_reserved) || names.contains(is_reserved) {
        return Err("has one of [ ] ; = \" \\ or a control character in a name");
    }
    let names = names.split(',').map(str::trim).filter(|it| !it.is_empty());
    let mut wanted: Vec<_> = names
        .map(|name| Wanted::new(provider, Some(name), prefix))
        .collect();
    if wanted.is_empty() {
        wanted.push(Wanted::new(provider, None, prefix));
    }
    Ok(wanted)
}

#[cfg(test)]
mod tests {
    use super::{Source::*, *};

    #[test]
    fn a_list_admits_what_it_names_and_remembers_what_never_came() {
        let list = r"A[x, y], EventCounters\B, Meters\C, System.Runtime";
        let mut selection = Selection::parse(list).unwrap();
        for (source, provider, name, admitted) in [
            (Meters, "a", "X", true),
            (Meters, "A", "z", false),
            (Meters, "B", "any", false),
            (EventCounters, "B", "any", true),
            (EventCounters, "C", "any", false),
            (Meters, RUNTIME, "dotnet.gc.collections", false),
            (EventCounters, RUNTIME, "gc-heap-size", true),
        ] {
            assert_eq!(
                selection.admit(source, provider, name),
                admitted,
                "{provider} {name}"
            );
        }
        assert!(selection.unseen().eq(["A[y]", "C"]));
    }

    #[test]
    fn a_malformed_list_names_its_bad_part() {
        for part in ["A[x", "A[x]y", "[x]", "A]", "A[[x]]", r"Other\A", "A;B=1"] {
            let error = Selection::parse(&format!("Good[a,b],{part}")).unwrap_err();
            assert!(error.to_string().contains(&format!("`{part}`")), "{error}");
        }
    }
}
