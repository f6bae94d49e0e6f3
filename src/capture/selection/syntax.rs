//! `NAME[:KEYWORDS[:LEVEL[:KEY=VALUE;...]]]`, and the names of levels and of the runtime's keywords.

use crate::{
    error::{Error, Result},
    events::level,
    ipc::Provider,
};

const LEVELS: [&str; 6] = [
    "logalways",
    "critical",
    "error",
    "warning",
    "informational",
    "verbose",
];

/// Each keyword's bit.
const CLR_KEYWORDS: &[(&str, u32)] = &[
    ("allocationsampling", 43),
    ("appdomainresourcemanagement", 11),
    ("assemblyloader", 2),
    ("codesymbols", 34),
    ("compilation", 36),
    ("compilationdiagnostic", 37),
    ("contention", 14),
    ("debugger", 32),
    ("endenumeration", 7),
    ("eventsource", 35),
    ("exception", 15),
    ("fusion", 2),
    ("gc", 0),
    ("gchandle", 1),
    ("gcheapandtypenames", 24),
    ("gcheapcollect", 23),
    ("gcheapdump", 20),
    ("gcheapsurvivalandmovement", 22),
    ("gcsampledobjectallocationhigh", 21),
    ("gcsampledobjectallocationlow", 25),
    ("interop", 13),
    ("jit", 4),
    ("jitinstrumentationdata", 40),
    ("jittedmethodiltonativemap", 17),
    ("jittracing", 12),
    ("loader", 3),
    ("managedheadcollect", 23),
    ("managedheapcollect", 23),
    ("methoddiagnostic", 38),
    ("monitoring", 33),
    ("ngen", 5),
    ("overrideandsuppressngenevents", 18),
    ("perftrack", 29),
    ("profiler", 41),
    ("security", 10),
    ("stack", 30),
    ("startenumeration", 6),
    ("threading", 16),
    ("threadtransfer", 31),
    ("type", 19),
    ("typediagnostic", 39),
    ("waithandle", 42),
];

/// The reason why a part is refused.
type Parsed<T> = Result<T, String>;

pub(super) fn providers(list: &str) -> Result<Vec<Provider>> {
    let parse = |text: &str| {
        provider(text).map_err(|reason| {
            Error::invalid_argument(format!(
                "Provider {text:?}: {reason}. Write it as NAME[:KEYWORDS[:LEVEL[:KEY=VALUE;...]]]."
            ))
        })
    };
    split_outside_quotes(list, ',').map(parse).collect()
}

fn provider(text: &str) -> Parsed<Provider> {
    let mut parts = text.splitn(4, ':').map(str::trim);
    let mut next = || parts.next().filter(|part| !part.is_empty());
    let name = next().ok_or("it has no name")?;
    if name.contains(['=', '"', '\0']) {
        return Err(format!(
            "{name:?} is not a name (put an argument that has a comma in quotes)"
        ));
    }
    let groups = name.trim_matches(['{', '}']).split('-');
    let hex_length = |group: &str| u64::from_str_radix(group, 16).map_or(0, |_| group.len());
    if groups.map(hex_length).eq([8, 4, 4, 4, 12]) {
        return Err("the runtime finds a provider by its name, and not by a GUID".to_owned());
    }
    Ok(Provider {
        name: name.to_owned(),
        keywords: next().map_or(Ok(0), keywords)?,
        level: next().map_or(Ok(level::INFORMATIONAL), event_level)?,
        arguments: next().map_or(Ok(String::new()), arguments)?,
    })
}

fn keywords(text: &str) -> Parsed<u64> {
    let digits = text.strip_prefix("0x").or(text.strip_prefix("0X"));
    u64::from_str_radix(digits.unwrap_or(text), 16)
        .map_err(|_| format!("the keywords {text:?} are not a hexadecimal number of 64 bits"))
}

fn event_level(text: &str) -> Parsed<u32> {
    let named = LEVELS.iter().position(|it| it.eq_ignore_ascii_case(text));
    let number = named.map(|at| at as u32).or(text.parse().ok());
    number
        .map(|number| number.min(level::VERBOSE))
        .ok_or_else(|| {
            format!(
                "the level {text:?} is not 0 to 5 or one of {}",
                LEVELS.join(", ")
            )
        })
}

/// The runtime splits the pairs and drops the quotes itself.
fn arguments(text: &str) -> Parsed<String> {
    let text = unescaped(text);
    if text.matches('"').count() % 2 == 1 {
        return Err(format!(
            "the arguments {text:?} have a quote that is not closed"
        ));
    }
    let pairs: Vec<&str> = split_outside_quotes(&text, ';')
        .filter(|it| !it.is_empty())
        .collect();
    for pair in &pairs {
        let sides: Vec<&str> = split_outside_quotes(pair, '=').collect();
        if sides.len() != 2 || sides[0].is_empty() || pair.contains('\0') {
            return Err(format!(
                "the argument {pair:?} is not KEY=VALUE (put a value that has = ; or , in quotes)"
            ));
        }
    }
    Ok(pairs.join(";"))
}

/// DiagnosticSource takes one filter a line, and a command line writes the break as `\n`.
fn unescaped(text: &str) -> String {
    let plain = |part: &str| {
        part.replace("\\n", "\n")
            .replace("\\r", "\r")
            .replace("\\\"", "\"")
    };
    text.split("\\\\").map(plain).collect::<Vec<_>>().join("\\")
}

fn split_outside_quotes(text: &str, separator: char) -> impl Iterator<Item = &str> {
    let mut is_quoted = false;
    text.split(move |character| {
        is_quoted ^= character == '"';
        character == separator && !is_quoted
    })
}

pub(super) fn clr_level(text: &str) -> Result<u32> {
    event_level(text).map_err(|reason| Error::invalid_argument(format!("CLR events: {reason}.")))
}

/// `gc+exception`
pub(super) fn clr_keywords(text: &str) -> Result<u64> {
    text.split('+').map(str::trim).try_fold(0, |mask, name| {
        let found = CLR_KEYWORDS
            .iter()
            .find(|it| it.0.eq_ignore_ascii_case(name));
        found.map(|(_, bit)| mask | 1 << bit).ok_or_else(|| {
            let names: Vec<&str> = CLR_KEYWORDS.iter().map(|it| it.0).collect();
            Error::invalid_argument(format!(
                "There are no CLR events named {name:?}. Join any of these with +: {}.",
                names.join(", ")
            ))
        })
    })
}
