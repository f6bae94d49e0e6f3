//! The JIT drops the mark of a statement whose first step it has folded away. Its code then seems to
//! be of the statement before it, which for the body of a loop is the loop's head.

/// A statement and a loop's head are far shorter.
const MOST_STEPS: usize = 200;

/// What a return address in the code of `mapped` stands for: the first instruction from there that
/// can call. `None` if it lies past a statement that has code of its own, or if there could be two.
pub fn call_from(il: &[u8], mapped: usize, has_code: impl Fn(usize) -> bool) -> Option<usize> {
    let mut at = mapped;
    for _ in 0..MOST_STEPS {
        let code = il.get(at..)?;
        let (length, distance) = match *code {
            // `call`, `calli`, `callvirt`, `newobj`, `box` and `newarr`.
            [0x28 | 0x29 | 0x6F | 0x73 | 0x8C | 0x8D, ..] => return Some(at),
            // `jmp`, `ret`, `switch`, `throw` and `endfinally`.
            [] | [0x27 | 0x2A | 0x45 | 0x7A | 0xDC, ..] => return None,
            [0x2B..=0x37 | 0xDE, distance, ..] => (2, (distance as i8).into()),
            [0x38..=0x44 | 0xDD, a, b, c, d, ..] => (5, i32::from_le_bytes([a, b, c, d])),
            _ => (length_of(code), 0),
        };
        let next = at + length;
        let target = next.checked_add_signed(distance as isize)?;
        let always_jumps = matches!(code[0], 0x2B | 0x38 | 0xDD | 0xDE);
        at = match (has_code(next), has_code(target)) {
            (_, false) if always_jumps || distance <= 0 => target,
            (true, false) => target,
            (false, true) if !always_jumps => next,
            _ => return None,
        };
    }
    None
}

/// Of an instruction that neither calls nor branches.
fn length_of(code: &[u8]) -> usize {
    match code {
        [0x0E..=0x13 | 0x1F, ..] => 2,
        [0x20 | 0x22 | 0x70..=0x75 | 0x79 | 0x7B..=0x81 | 0x8F, ..] => 5,
        [0xA3..=0xA5 | 0xC2 | 0xC6 | 0xD0, ..] => 5,
        [0x21 | 0x23, ..] => 9,
        [0xFE, 0x06 | 0x07 | 0x15 | 0x16 | 0x1C, ..] => 6,
        [0xFE, 0x09..=0x0E, ..] => 4,
        [0xFE, 0x12 | 0x19, ..] => 3,
        [0xFE, ..] => 2,
        _ => 1,
    }
}
