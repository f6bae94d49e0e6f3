//! The frames of managed methods, read from their x64 code. The JIT has one kind of prolog and of epilog.

use std::ops::Range;

use super::Layout;

/// More than the pushes of every register that a callee saves, and what follows them.
pub(super) const PROLOG_BYTES: usize = 32;
const PUSH_RBP: u8 = 0x55;
const POP_RBP: u8 = 0x5D;

/// At `offset` bytes into the method that begins with `code`, outside its epilogs.
pub(super) fn by_prolog(code: &[u8], offset: u64) -> Layout {
    let (mut at, mut size, mut saved_at) = (0, 8, None);
    while (at as u64) < offset {
        let (length, grows_by) = match *code.get(at..).unwrap_or_default() {
            [PUSH_RBP, ..] => {
                saved_at = Some(-size - 8);
                (1, 8)
            }
            [0x50..=0x57, ..] => (1, 8),
            [0x41, 0x50..=0x57, ..] => (2, 8),
            // `sub rsp`, twice, and `vzeroupper`.
            [0x48, 0x83, 0xEC, bytes, ..] => (4, bytes.into()),
            [0x48, 0x81, 0xEC, a, b, c, d, ..] => (7, i32::from_le_bytes([a, b, c, d]).into()),
            [0xC5, 0xF8, 0x77, ..] => (3, 0),
            // The frame pointer is set next, so by `offset` it has been.
            _ if code.first() == Some(&PUSH_RBP) => return Layout::FRAME_POINTER,
            _ => break,
        };
        (at, size) = (at + length, size + grows_by);
    }
    Layout {
        size,
        frame_pointer: saved_at,
        ..Layout::JUST_CALLED
    }
}

/// If all that is left of the `method` at `ip` is to pop registers and leave. `code` begins there.
pub(super) fn by_epilog(code: &[u8], ip: u64, method: &Range<u64>) -> Option<Layout> {
    let (mut at, mut size, mut restored_from) = (0, 8, None);
    let leaves = |next: usize, distance: i64| {
        !method.contains(&(ip + next as u64).wrapping_add_signed(distance))
    };
    loop {
        at += match *code.get(at..)? {
            [POP_RBP, ..] => {
                restored_from = Some(size - 8);
                1
            }
            [0x58..=0x5F, ..] => 1,
            [0x41, 0x58..=0x5F, ..] => 2,
            // `ret`, and the jumps that are tail calls.
            [0xC3, ..] | [0xFF, 0x25, ..] => break,
            [0x48 | 0x49, 0xFF, operand, ..] if operand >> 3 & 7 == 4 => break,
            [0xE9, a, b, c, d, ..] if leaves(at + 5, i32::from_le_bytes([a, b, c, d]).into()) => {
                break;
            }
            _ => return None,
        };
        size += 8;
    }
    Some(Layout {
        size,
        frame_pointer: restored_from.map(|offset| offset - size),
        ..Layout::JUST_CALLED
    })
}

/// Whether `code` ends in a call, direct or through a register or memory.
pub(super) fn ends_in_call(code: [u8; 7]) -> bool {
    let is_indirect = |length: usize| code[7 - length] == 0xFF && code[8 - length] >> 3 & 7 == 2;
    code[2] == 0xE8 || [2, 3, 4, 6, 7].into_iter().any(is_indirect)
}

#[cfg(all(test, target_arch = "x86_64"))]
mod tests {
    use super::*;

    fn sized(size: i64, frame_pointer: Option<i64>) -> Layout {
        Layout {
            size,
            frame_pointer,
            ..Layout::JUST_CALLED
        }
    }

    #[test]
    fn a_prolog_counts_as_far_as_it_has_run() {
        // push rbp; push r15; sub rsp, 0x18; lea rbp, [rsp + 0x20]
        let framed = b"\x55\x41\x57\x48\x83\xEC\x18\x48\x8D\x6C\x24\x20";
        assert_eq!(by_prolog(framed, 0), sized(8, None));
        assert_eq!(by_prolog(framed, 3), sized(24, Some(-16)));
        assert_eq!(by_prolog(framed, 7), sized(48, Some(-16)));
        assert_eq!(by_prolog(framed, 12), Layout::FRAME_POINTER);
        // push rbx; push rax; mov rbx, rdi
        assert_eq!(by_prolog(b"\x53\x50\x48\x8B\xDF", 90), sized(24, None));
    }

    #[test]
    fn an_epilog_is_known_by_what_is_left_of_it() {
        let left = |code: &[u8]| by_epilog(code, 150, &(100..200));
        assert_eq!(left(b"\x5B\x41\x5F\x5D\xC3"), Some(sized(32, Some(-16))));
        assert_eq!(left(b"\xC3"), Some(sized(8, None)));
        assert_eq!(left(b"\xE9\x00\x10\x00\x00"), Some(sized(8, None)));
        assert_eq!(left(b"\xE9\x10\x00\x00\x00"), None, "a jump within it");
        assert_eq!(
            left(b"\x48\x83\xC4\x18\x5B\xC3"),
            None,
            "its frame is whole"
        );
    }
}
