//! Tells a whole ELF core from one that was cut short.

use std::io::{BufReader, Read, Seek, SeekFrom};

const TYPE_CORE: u64 = 4;
/// In place of a count of segments too large for the header. The first section then holds it.
const MANY_SEGMENTS: u64 = 0xFFFF;

/// Whether the file has segments, and all of them lie within its `length`.
pub(super) fn is_whole(file: impl Read + Seek, length: u64) -> bool {
    end_of_segments(&mut BufReader::new(file)).is_some_and(|end| 0 < end && end <= length)
}

fn end_of_segments(file: &mut (impl Read + Seek)) -> Option<u64> {
    let mut header = [0; 64];
    file.read_exact(&mut header).ok()?;
    // The two classes differ in the size of a word, and in the order of a segment's fields.
    let (word, segment_size) = match header.first_chunk()? {
        b"\x7fELF\x01" => (4, 32),
        b"\x7fELF\x02" => (8, 56),
        _ => return None,
    };
    let big_endian = header[5] == 2;
    let number = |bytes: &[u8], at: usize, size: usize| {
        let (digits, push) = (bytes[at..at + size].iter(), |sum: u64, digit: &u8| {
            sum << 8 | u64::from(*digit)
        });
        match big_endian {
            true => digits.fold(0, push),
            false => digits.rev().fold(0, push),
        }
    };
    if number(&header, 16, 2) != TYPE_CORE {
        return None;
    }
    let segments_at = number(&header, 24 + word, word);
    let sections_at = number(&header, 24 + 2 * word, word);
    let mut count = number(&header, 32 + 3 * word, 2);
    let mut entry = [0; 56];
    let entry = &mut entry[..segment_size];
    if count == MANY_SEGMENTS {
        file.seek(SeekFrom::Start(sections_at)).ok()?;
        file.read_exact(entry).ok()?;
        count = number(entry, 12 + 4 * word, 4);
    }
    file.seek(SeekFrom::Start(segments_at)).ok()?;
    (0..count).try_fold(0, |end: u64, _| {
        file.read_exact(entry).ok()?;
        let (offset, size) = (number(entry, word, word), number(entry, 4 * word, word));
        Some(end.max(offset.checked_add(size)?))
    })
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use super::*;

    /// 300 bytes, each `(position, value)` of `fields` a little-endian 16-bit number.
    fn core(class: u8, fields: &[(usize, u16)]) -> Vec<u8> {
        let mut bytes = vec![0; 300];
        bytes[..6].copy_from_slice(&[0x7f, b'E', b'L', b'F', class, 1]);
        for &(at, value) in [(16, 4)].iter().chain(fields) {
            bytes[at..at + 2].copy_from_slice(&value.to_le_bytes());
        }
        bytes
    }

    fn passes(bytes: &[u8]) -> bool {
        is_whole(Cursor::new(bytes), bytes.len() as u64)
    }

    #[test]
    fn a_core_is_whole_only_with_its_last_byte() {
        let narrow = core(1, &[(28, 52), (44, 1), (56, 200), (68, 100)]);
        let wide = core(2, &[(32, 64), (56, 1), (72, 200), (96, 100)]);
        let counted_apart = [(40, 64), (56, 0xFFFF), (108, 1)];
        let segment = [(32, 128), (136, 200), (160, 100)];
        for bytes in [narrow, wide, core(2, &[counted_apart, segment].concat())] {
            assert!(passes(&bytes));
            assert!((0..bytes.len()).all(|cut| !passes(&bytes[..cut])));
        }
    }

    #[test]
    fn a_program_or_a_core_without_segments_is_no_dump() {
        let program = core(2, &[(16, 2), (32, 64), (56, 1), (72, 200), (96, 100)]);
        assert!(!passes(&program) && !passes(&core(2, &[])));
    }
}
