//! The event that ends a recording.

use serde_json::Value;

use crate::{
    capture::Observer,
    context::Context,
    error::{Error, Result, Warning, WarningKind},
    events::RUNTIME_PROVIDER,
    ipc::Provider,
    nettrace::{Event, Field, FieldType, Header, Metadata, Sink},
};

type Layout = &'static [(&'static str, FieldType)];

/// The stream neither names nor describes most of the runtime's own events. These are
/// TraceEvent's names for some, with their ids and first fields.
const RUNTIME_EVENTS: &[(&str, u32, Layout)] = {
    use FieldType::{String, U32, U64};
    &[
        ("GC/Start", 1, &[("Count", U32), ("Depth", U32)]),
        ("GC/Stop", 2, &[("Count", U32), ("Depth", U32)]),
        (
            "Exception/Start",
            80,
            &[("ExceptionType", String), ("ExceptionMessage", String)],
        ),
        ("Contention/Start", 81, &[]),
        ("Contention/Stop", 91, &[]),
        (
            "Method/JittingStarted",
            145,
            &[
                ("MethodID", U64),
                ("ModuleID", U64),
                ("MethodToken", U32),
                ("MethodILSize", U32),
                ("MethodNamespace", String),
                ("MethodName", String),
                ("MethodSignature", String),
            ],
        ),
        ("Loader/ModuleLoad", 152, &[]),
        ("Loader/AssemblyLoad", 154, &[]),
    ]
};

enum Which {
    Any,
    Named(String),
    Id(u32),
}

pub(crate) struct StoppingEvent {
    provider: String,
    which: Which,
    /// Stands in for the stream's description.
    layout: Option<Metadata>,
    filter: Vec<(String, String)>,
}

/// TraceEvent writes `RequestStart` as `Request/Start`.
fn same_name(one: &str, other: &str) -> bool {
    fn letters(name: &str) -> impl Iterator<Item = u8> {
        name.bytes()
            .filter(|&it| it != b'/')
            .map(|it| it.to_ascii_lowercase())
    }
    letters(one).eq(letters(other))
}

impl StoppingEvent {
    /// `name` may be an event's id. `filter` is `FIELD:VALUE,...`.
    pub fn new(
        provider: Option<String>,
        name: Option<String>,
        filter: Option<String>,
        recorded: &[Provider],
    ) -> Result<Option<Self>> {
        let refuse =
            |reason: &str| Error::invalid_argument(format!("The stopping event {reason}."));
        let provider = match (provider, &name, &filter) {
            (None, None, None) => return Ok(None),
            (None, ..) => return Err(refuse("needs the name of its provider")),
            (_, None, Some(_)) => return Err(refuse("needs an event name for its payload filter")),
            (Some(provider), ..) => provider,
        };
        if !recorded
            .iter()
            .any(|it| it.name.eq_ignore_ascii_case(&provider))
        {
            return Err(refuse(&format!(
                "would never come, as {provider:?} is not recorded. Add it to the providers"
            )));
        }
        let pair = |pair: &str| match pair.split_once(':') {
            Some((field, value)) if !field.trim().is_empty() => {
                Ok((field.trim().to_owned(), value.to_owned()))
            }
            _ => Err(refuse(&format!(
                "has the filter {pair:?}, which is not FIELD:VALUE"
            ))),
        };
        let pairs = filter.iter().flat_map(|filter| filter.split(','));
        let mut event = Self {
            filter: pairs.map(pair).collect::<Result<_>>()?,
            which: name.map_or(Which::Any, |name| {
                name.parse().map_or(Which::Named(name), Which::Id)
            }),
            layout: None,
            provider,
        };
        if event.provider.eq_ignore_ascii_case(RUNTIME_PROVIDER) {
            event
                .describe_runtime_event()
                .map_err(|reason| refuse(&reason))?;
        }
        Ok(Some(event))
    }

    fn describe_runtime_event(&mut self) -> Result<(), String> {
        let known = RUNTIME_EVENTS
            .iter()
            .find(|(name, id, _)| match &self.which {
                Which::Any => false,
                Which::Named(wanted) => same_name(wanted, name),
                Which::Id(wanted) => wanted == id,
            });
        if let Some((_, id, layout)) = known {
            let field = |(name, kind): &(&str, FieldType)| Field {
                name: (*name).to_owned(),
                kind: kind.clone(),
            };
            self.which = Which::Id(*id);
            self.layout = Some(Metadata {
                fields: layout.iter().map(field).collect(),
                ..Metadata::default()
            });
        } else if let Which::Named(name) = &self.which {
            let names: Vec<&str> = RUNTIME_EVENTS.iter().map(|known| known.0).collect();
            return Err(format!(
                "{name:?} is not known. Give the runtime's id for it, or one of: {}",
                names.join(", ")
            ));
        }
        Ok(())
    }

    /// An error says why no event of this kind can match.
    fn matches(&self, event: &Event<'_>) -> Result<bool, String> {
        let is_its_kind = match &self.which {
            Which::Any => true,
            Which::Named(name) => same_name(name, &event.metadata.name),
            Which::Id(id) => *id == event.metadata.event_id,
        } && event.metadata.provider.eq_ignore_ascii_case(&self.provider);
        if !is_its_kind || self.filter.is_empty() {
            return Ok(is_its_kind);
        }
        let metadata = self.layout.as_ref().unwrap_or(event.metadata);
        let values = Event { metadata, ..*event }
            .values()
            .map_err(|error| error.to_string())?;
        let mut all_match = true;
        for (field, wanted) in &self.filter {
            let found = values.iter().find(|it| it.0.eq_ignore_ascii_case(field));
            let (_, value) = found.ok_or_else(|| {
                let fields: Vec<&String> = values.keys().collect();
                format!("It has no field {field:?}, only {fields:?}.")
            })?;
            all_match &= match value {
                Value::String(text) => text == wanted,
                Value::Number(number) if number.is_f64() => number.as_f64() == wanted.parse().ok(),
                other => other.to_string().eq_ignore_ascii_case(wanted),
            };
        }
        Ok(all_match)
    }
}

/// Passes events on, and has seen enough at the stopping event.
pub(crate) struct Until<'a, S> {
    sink: &'a mut S,
    awaited: Option<StoppingEvent>,
    context: &'a Context,
    has_come: bool,
    has_warned: bool,
}

impl<'a, S> Until<'a, S> {
    pub fn new(awaited: Option<StoppingEvent>, sink: &'a mut S, context: &'a Context) -> Self {
        Self {
            sink,
            awaited,
            context,
            has_come: false,
            has_warned: false,
        }
    }
}

impl<S: Sink> Sink for Until<'_, S> {
    fn header(&mut self, header: &Header) {
        self.sink.header(header);
    }

    fn event(&mut self, event: &Event<'_>) -> Result<()> {
        match self.awaited.as_ref().map(|awaited| awaited.matches(event)) {
            Some(Ok(true)) => (self.has_come, self.awaited) = (true, None),
            Some(Err(reason)) if !self.has_warned => {
                let message = format!("The stopping event cannot match its filter. {reason}");
                self.context
                    .warn(Warning::new(WarningKind::StoppingEvent, message));
                self.has_warned = true;
            }
            _ => {}
        }
        self.sink.event(event)
    }

    fn sequence_point(&mut self) -> Result<()> {
        self.sink.sequence_point()
    }
}

impl<S: Sink> Observer for Until<'_, S> {
    fn has_seen_enough(&self) -> bool {
        self.has_come
    }
}
