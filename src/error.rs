//! The one error type, and the warnings that ride on a result that is still usable.

use std::{fmt, io, num::NonZeroU32, path::Path};

use serde::{Deserialize, Serialize};

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a job failed. Kinds are stable; messages are for people and may change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum ErrorKind {
    /// The request, or one of its options, is not valid.
    InvalidArgument,
    /// The job was cancelled.
    Cancelled,
    /// The target made no progress for the length of the timeout.
    Timeout,
    /// No process has that id.
    ProcessNotFound,
    /// The process exists, but no .NET runtime answers in it.
    NotReachable,
    /// The process or file belongs to someone else.
    PermissionDenied,
    /// The target ended while the job ran.
    ProcessExited,
    /// The target refused a command, or sent something that no runtime sends.
    Protocol,
    /// This runtime, platform or file format cannot do what was asked.
    Unsupported,
    /// The runtime dropped events, so the result would have been incomplete.
    EventsLost,
    /// What arrived contradicts itself, so the result would have been wrong.
    Inconsistent,
    /// There was no heap walk to read.
    NoHeap,
    /// The heap has more objects than the caller's cap.
    NodeLimit,
    /// The job needs more memory than its budget.
    OverBudget,
    /// The data is past a limit of this library or of the file format.
    TooLarge,
    /// The file is empty, cut, damaged or of another format.
    InvalidFile,
    /// Reading or writing failed.
    Io,
    /// A bug in this library.
    Internal,
}

/// A failure: a stable [`ErrorKind`], and a message that says what to do.
#[derive(Clone, Debug, Serialize)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    /// The code with which a runtime refused.
    #[serde(skip_serializing_if = "Option::is_none")]
    hresult: Option<NonZeroU32>,
}

impl Error {
    #[cold]
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        let message = message.into();
        Self {
            kind,
            message,
            hresult: None,
        }
    }

    pub(crate) fn with_hresult(mut self, code: u32) -> Self {
        self.hresult = NonZeroU32::new(code);
        self
    }

    pub(crate) fn hresult(&self) -> Option<u32> {
        self.hresult.map(NonZeroU32::get)
    }

    /// Bytes that break their format. The caller adds where they came from.
    #[cold]
    pub(crate) fn malformed(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::InvalidFile, message)
    }

    #[cold]
    pub(crate) fn invalid_argument(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::InvalidArgument, message)
    }

    #[cold]
    pub(crate) fn empty_file() -> Self {
        Self::malformed("The file is empty. Capture it again.")
    }

    #[cold]
    pub(crate) fn cut_file() -> Self {
        Self::malformed("The file is cut short. Copy all of it, or capture it again.")
    }

    #[cold]
    pub(crate) fn internal(cause: impl fmt::Display) -> Self {
        let message =
            format!("A bug in memory-introspect, which we would like to hear of: {cause}");
        Self::new(ErrorKind::Internal, message)
    }

    #[cold]
    pub(crate) fn no_thread(cause: io::Error) -> Self {
        let message = format!("Cannot start a thread: {cause}. Check the limit on threads.");
        Self::new(ErrorKind::Io, message)
    }

    /// A failure to `action` ("read", "write") the file at `path`.
    #[cold]
    pub(crate) fn file(action: &str, path: &Path, error: &io::Error) -> Self {
        use io::ErrorKind as Io;
        let (kind, advice) = match error.kind() {
            Io::NotFound if action == "write" => (ErrorKind::Io, " Create the folder first."),
            Io::NotFound => (ErrorKind::Io, " Check the path."),
            Io::IsADirectory => (ErrorKind::Io, " Name a file, not a folder."),
            Io::PermissionDenied | Io::ReadOnlyFilesystem => (
                ErrorKind::PermissionDenied,
                " Choose a place that this user may use.",
            ),
            Io::StorageFull | Io::QuotaExceeded | Io::FileTooLarge => (
                ErrorKind::Io,
                " The disk is full: free some space, or choose another folder.",
            ),
            _ => (ErrorKind::Io, ""),
        };
        let path = path.display();
        Self::new(kind, format!("Cannot {action} {path}: {error}.{advice}"))
    }

    /// The same failure, for bytes that came from a runtime and not from a file.
    pub(crate) fn blaming_peer(self) -> Self {
        match self.kind {
            ErrorKind::InvalidFile => Self::new(ErrorKind::Protocol, self.message),
            _ => self,
        }
    }

    /// The same failure, with the file that it is about in front.
    pub(crate) fn in_file(self, path: &Path) -> Self {
        match self.kind {
            ErrorKind::Cancelled | ErrorKind::Io | ErrorKind::PermissionDenied => self,
            kind => Self::new(kind, format!("{}: {}", path.display(), self.message)),
        }
    }

    /// What went wrong, for programs.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// The names are stable, and the docs say what each means.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum WarningKind {
    BadPeer,
    CollectibleAssemblies,
    Crowded,
    CutShort,
    DifferentPrograms,
    EventsLost,
    HeapDamaged,
    HistogramLimit,
    InsideGc,
    JustStarted,
    ListShortened,
    LiveDropped,
    MeterFailed,
    MetersBusy,
    Moved,
    NoAllocationSites,
    NoCrashReport,
    NoEvents,
    NoLines,
    NoStrings,
    NoValues,
    NotKept,
    OutOfOrder,
    OverBudget,
    ProcessExited,
    RegularSamples,
    Retried,
    Sampled,
    ScannedStacks,
    SharedNames,
    StoppingEvent,
    Surveyed,
    TagsDropped,
    TimeInWaits,
    TimeSeriesLimit,
    Truncated,
    UnnamedMethods,
    UnnamedTypes,
    UnreadableEvents,
    Unrooted,
    UntestedRuntime,
    WeakTableKeysLost,
    /// From a file that a later release wrote.
    #[serde(untagged)]
    Later(String),
}

/// Something that limits how far a result can be trusted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Warning {
    pub kind: WarningKind,
    pub message: String,
}

impl Warning {
    pub fn new(kind: WarningKind, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { kind, message }
    }
}

#[cfg(test)]
#[test]
fn a_warning_of_a_later_release_keeps_its_kind() {
    let stored = r#"["insideGc","notYetKnown"]"#;
    let kinds: [WarningKind; 2] = serde_json::from_str(stored).unwrap();
    assert_eq!(kinds[0], WarningKind::InsideGc);
    assert_eq!(serde_json::to_string(&kinds).unwrap(), stored);
}
