//! From a thread's registers and a copy of its stack to its call stack.
//!
//! Frame pointers alone would lose the caller of each method that makes no frame, and the rest of the
//! stack wherever libc uses that register for something else.

mod image;
mod managed;
mod space;

use agent::sampling::{MOST_STACK_BYTES, Sample};

pub(crate) use self::space::Space;

const IS_ARM64: bool = cfg!(target_arch = "aarch64");
/// Arm64 may sign a return address in its other bits.
const ADDRESS_BITS: u64 = (1 << 48) - 1;

/// Where a frame keeps what its caller had. Offsets are from the caller's stack pointer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Layout {
    /// Whether `size` counts from the frame pointer, and not from the stack pointer.
    has_frame_pointer: bool,
    size: i64,
    /// `None` while it is in the link register.
    return_address: Option<i64>,
    /// `None` while it is in its register.
    frame_pointer: Option<i64>,
}

impl Layout {
    const FRAME_POINTER: Self = Self {
        has_frame_pointer: true,
        size: 16,
        return_address: Some(-8),
        frame_pointer: Some(-16),
    };
    const JUST_CALLED: Self = Self {
        has_frame_pointer: false,
        size: if IS_ARM64 { 0 } else { 8 },
        return_address: if IS_ARM64 { None } else { Some(-8) },
        frame_pointer: None,
    };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Rule {
    Known(Layout),
    /// A loop that was compiled again as it ran. Its frame lies under the one that it replaced.
    OnStackReplacement,
    Root,
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum End {
    Root,
    /// The stack is deeper than its copy.
    Truncated,
    Broken,
}

pub(crate) struct Frame {
    /// For native code, one address stands for all that has the same name.
    pub address: u64,
    pub is_native: bool,
}

#[derive(Clone, Copy)]
struct Registers {
    ip: u64,
    sp: u64,
    fp: u64,
}

struct Stack<'a> {
    sample: &'a Sample,
    bytes: &'a [u8],
}

impl Stack<'_> {
    fn word(&self, address: u64) -> Option<u64> {
        let offset = usize::try_from(address.checked_sub(self.sample.stack_start)?).ok()?;
        Some(u64::from_ne_bytes(
            *self.bytes.get(offset..)?.first_chunk()?,
        ))
    }

    fn caller(&self, frame: Registers, layout: Layout) -> Result<Registers, End> {
        let base = match layout.has_frame_pointer {
            true => frame.fp,
            false => frame.sp,
        };
        let sp = base.wrapping_add_signed(layout.size);
        let is_rising = sp > frame.sp || sp == frame.sp && layout.return_address.is_none();
        if !is_rising || !sp.is_multiple_of(8) {
            return Err(End::Broken);
        }
        let saved = |offset: Option<i64>, otherwise| match offset {
            Some(offset) => self.word(sp.wrapping_add_signed(offset)).ok_or(self.end()),
            None => Ok(otherwise),
        };
        Ok(Registers {
            ip: saved(layout.return_address, self.sample.lr)? & ADDRESS_BITS,
            sp,
            fp: saved(layout.frame_pointer, frame.fp)?,
        })
    }

    /// What it means that a word is not in the copy.
    fn end(&self) -> End {
        match self.bytes.len() {
            MOST_STACK_BYTES => End::Truncated,
            _ => End::Broken,
        }
    }

    /// Both frames hold the frame pointer of the method's caller. Only the older has its return address.
    fn replaced(&self, frame: Registers, space: &mut Space) -> Result<Registers, End> {
        let callers = self.word(frame.fp).ok_or(self.end())?;
        let words = (frame.fp + 16..).step_by(8);
        let mut words = words.map_while(|at| Some((at, self.word(at)?, self.word(at + 8)?)));
        let found = words.find(|it| it.1 == callers && space.follows_call(it.2));
        let (fp, ..) = found.ok_or(self.end())?;
        self.caller(Registers { fp, ..frame }, Layout::FRAME_POINTER)
    }
}

/// The frames are from the leaf outwards. There is at least one.
pub(crate) fn unwind(sample: &Sample, bytes: &[u8], space: &mut Space) -> (Vec<Frame>, End) {
    let (stack, mut frames) = (Stack { sample, bytes }, Vec::new());
    let Sample { ip, sp, fp, .. } = *sample;
    let mut at = Registers { ip, sp, fp };
    space.begin(sample.time);
    loop {
        let is_leaf = frames.is_empty();
        let Some(site) = space.site(at.ip, is_leaf) else {
            return (frames, End::Broken);
        };
        frames.push(Frame {
            address: site.address,
            is_native: site.is_native,
        });
        let rule = match site.rule {
            // There a frame pointer does not say how large its frame is, so no later rule could count from that.
            Rule::Known(_) if IS_ARM64 && !is_leaf => Rule::Unknown,
            rule => rule,
        };
        let caller = match rule {
            Rule::Known(layout) => stack.caller(at, layout),
            Rule::OnStackReplacement => stack.replaced(at, space),
            Rule::Root => Err(End::Root),
            Rule::Unknown if at.fp == 0 && !is_leaf => Err(End::Root),
            // A leaf with no rules is most often a stub, which makes no frame.
            Rule::Unknown => (stack.caller(at, Layout::JUST_CALLED).ok())
                .filter(|it| is_leaf && space.follows_call(it.ip))
                .map_or_else(|| stack.caller(at, Layout::FRAME_POINTER), Ok),
        };
        match caller {
            Ok(caller) => at = caller,
            Err(end) => return (frames, end),
        }
    }
}
