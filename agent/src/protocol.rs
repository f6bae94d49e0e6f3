//! What a collector and the agent say. One connection is one request of [`crate::tracking`] or
//! [`crate::sampling`], or one snapshot:
//!
//! | Agent | Collector |
//! |---|---|
//! | [`Report::Hello`] | An [`Order`] |
//! | [`Report::Paused`], then [`Report::Frozen`] | |
//! | [`Report::Grown`], again and again | [`GO_ON`] to each, and at last the end of its half |
//! | [`Report::Paused`] again, if a collection was held | [`HEAP_IS_READ`], in a survey |
//! | [`Report::Ended`], which can also come earlier | |

use core::ffi::{CStr, c_int};

use crate::channel::{self, Descriptors};

/// In the socket's name, so that collectors of other versions have other agents.
pub const VERSION: u32 = 1;
pub const GO_ON: &[u8] = b"+";
/// The copy has given up the heap, so no collection has to wait.
pub const HEAP_IS_READ: &[u8] = b"-";
/// The helper's program, if an order brings one.
pub const PROGRAM_PATH: &str = "/proc/self/fd/3";
pub(crate) const PROGRAM_DESCRIPTOR: c_int = 3;
/// A loader, a program and a folder, each of the longest path.
pub(crate) const ORDER_BYTES: usize = 16 << 10;
const ORDER_MARK: [u8; 8] = *b"mi-order";

/// What the attach gives back when `DOTNET_EnableDiagnostics_Profiler` is 0. Any other failure of the
/// agent's is this with an `errno` added.
pub const FORBIDDEN: u32 = 0xA04D_0000;
/// The attach's answer when an agent is there already.
pub const PRESENT: u32 = FORBIDDEN + crate::sys::EADDRINUSE as u32;

/// Comes with the helper's end of a socket, the surveyor's, and maybe the helper's program.
pub struct Order<'a> {
    /// The bytes that the helper and the doubled pages may take together.
    pub allowance: u64,
    /// The microseconds that the runtime may take to stop, and the collector to answer.
    pub patience: u64,
    /// The microseconds that a collection may wait for a survey. With 0, it runs beside the copy.
    pub hold: u64,
    /// The helper's command line. Each word ends in a NUL.
    pub words: &'a [u8],
}

impl<'a> Order<'a> {
    /// The words follow it.
    pub fn head(&self) -> [[u8; 8]; 4] {
        let [allowance, patience, hold] =
            [self.allowance, self.patience, self.hold].map(u64::to_le_bytes);
        [ORDER_MARK, allowance, patience, hold]
    }

    pub(crate) fn parse(bytes: &'a [u8]) -> Option<Self> {
        let (allowance, rest) = bytes.strip_prefix(&ORDER_MARK)?.split_first_chunk()?;
        let (patience, rest) = rest.split_first_chunk()?;
        let (hold, words) = rest.split_first_chunk()?;
        words.ends_with(&[0]).then_some(Self {
            allowance: u64::from_le_bytes(*allowance),
            patience: u64::from_le_bytes(*patience),
            hold: u64::from_le_bytes(*hold),
            words,
        })
    }
}

/// The words of an order, or of an attach: the paths of the socket and of the agent's file.
pub(crate) fn words(bytes: &[u8]) -> impl Iterator<Item = &CStr> {
    let words = bytes.split_inclusive(|&byte| byte == 0);
    words.filter_map(|word| CStr::from_bytes_until_nul(word).ok())
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Report {
    /// With the target's root, its folder in `/proc` and its `maps`.
    Hello,
    Paused {
        microseconds: u64,
    },
    /// With the copy's `mem`. From the copy to the agent, also with its `smaps` and the helper's `status`.
    Frozen {
        helper: u64,
    },
    /// In bytes.
    Grown {
        doubled: u64,
        helper: u64,
    },
    /// With what follows, and the target's `mem` if it can open that.
    Tracking {
        samples: u64,
        places: u64,
    },
    /// With the target's `mem` and `maps`.
    Sampling,
    /// Nothing of the copy is left.
    Ended(Ending, u64),
}

macro_rules! endings {
    ($($(#[$about:meta])* $name:ident,)*) => {
        /// Each with a figure, which is an `errno` unless it says otherwise.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Ending {
            $($(#[$about])* $name,)*
        }

        const ENDINGS: &[Ending] = &[$(Ending::$name,)*];
    };
}

endings! {
    /// With how many modules began to unload meanwhile.
    AsAsked,
    /// With the doubled bytes.
    Outgrown,
    /// By a collection, with the microseconds that it had waited.
    Overtaken,
    Killed,
    /// The collector did not answer.
    Abandoned,
    NoMemoryFile,
    NoDescriptor,
    /// With an HRESULT.
    NoSession,
    NoSuspension,
    NoFork,
    NoHelper,
    /// For a tracker or a sampler: a thread, its tables, or one more collector.
    NoRoom,
    NoTimer,
    NoStackCopy,
    /// The runtime's handler is not there to be wrapped.
    NoSignal,
}

impl Report {
    pub(crate) fn send(self, socket: c_int, descriptors: &[c_int]) -> bool {
        let words = match self {
            Self::Hello => [0, 0, 0],
            Self::Paused { microseconds } => [1, microseconds, 0],
            Self::Frozen { helper } => [2, helper, 0],
            Self::Grown { doubled, helper } => [3, doubled, helper],
            Self::Ended(ending, figure) => [4, ending as u64, figure],
            Self::Tracking { samples, places } => [5, samples, places],
            Self::Sampling => [6, 0, 0],
        };
        channel::send(
            socket,
            words.map(u64::to_le_bytes).as_flattened(),
            descriptors,
        )
    }

    /// `None` at the end of the connection, and for what is no report.
    pub fn receive(socket: c_int) -> Option<(Self, Descriptors)> {
        let mut words = [[0; 8]; 3];
        let (bytes, descriptors) = channel::receive(socket, words.as_flattened_mut())?;
        (bytes.len() == 3 * 8).then_some(())?;
        let report = match words.map(u64::from_le_bytes) {
            [0, ..] => Self::Hello,
            [1, microseconds, _] => Self::Paused { microseconds },
            [2, helper, _] => Self::Frozen { helper },
            [3, doubled, helper] => Self::Grown { doubled, helper },
            [4, ending, figure] => Self::Ended(*ENDINGS.get(ending as usize)?, figure),
            [5, samples, places] => Self::Tracking { samples, places },
            [6, ..] => Self::Sampling,
            _ => return None,
        };
        Some((report, descriptors))
    }
}
