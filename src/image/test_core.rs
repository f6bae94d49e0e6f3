//! Writes a core file of 3 KB with a heap of six objects, for tests and as the fuzzer's seed.
//! `clr/runtime/stand_in.rs` gives the meaning of its answers.

const ANSWERS: u64 = 0x1000;
const METHOD_TABLES: u64 = 0x2000;
pub const ARRAY_TYPE: u64 = METHOD_TABLES + 8 * 11;
pub const HEAP: u64 = 0x3000;
const LIBRARY: u64 = 0x4000;
const HANDLE_MAP: u64 = 0x5000;
pub const HANDLE_SEGMENT: u64 = 0x1_0000;

pub const LOAD: u64 = 1;
const NOTE: u64 = 4;

pub fn bytes(words: &[u64]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

fn note(name: &[u8], kind: u32, body: &[u8]) -> Vec<u8> {
    let sizes = [name.len() as u32, body.len() as u32, kind].map(u32::to_le_bytes);
    let mut note = sizes.concat();
    for part in [name, body] {
        note.extend(part);
        note.resize(note.len().next_multiple_of(4), 0);
    }
    note
}

/// From each segment's kind, address and content.
pub fn elf(segments: &[(u64, u64, Vec<u8>)]) -> Vec<u8> {
    let mut file = b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0\x04\0\x3e\0\x01\0\0\0".to_vec();
    let count = segments.len() as u64;
    file.extend(bytes(&[0, 64, 0, 64 << 32 | 56 << 48, count]));
    let mut offset = 64 + 56 * count;
    for (kind, address, content) in segments {
        let size = content.len() as u64;
        file.extend(bytes(&[*kind, offset, *address, 0, size, size, 4]));
        offset += size;
    }
    file.extend(segments.iter().flat_map(|segment| &segment.2));
    file
}

/// The segments for `elf`: notes, answers, types, the heap, the runtime's library and the handles.
pub fn parts() -> Vec<(u64, u64, Vec<u8>)> {
    // Each type has its GCDesc, and then its flags and its base size.
    #[rustfmt::skip]
    let method_tables = [
        0, 0, 0, 22 << 32 | 0x8000_0002,
        -16i64 as u64, 8, 1, 32 << 32 | 0x0120_0000,
        1, 16, -1i64 as u64, 24 << 32 | 0x8100_0008,
        0, 0, 0, 24 << 32 | 0x8000_0001,
    ];
    let [string, class, free] = [3, 7, 15].map(|word| METHOD_TABLES + 8 * word);
    let [list, node, text, copy, gap, last, end] =
        [0, 40, 72, 96, 120, 168, 200].map(|at| HEAP + at);
    #[rustfmt::skip]
    let heap = [
        ARRAY_TYPE, 2, node, text, 0,
        class, copy, last, 0,
        string, 0x61 << 32 | 1, 0,
        string, 0x61 << 32 | 1, 0,
        0, 0, 0, free, 0, 0,
        class, list, 0, 0,
    ];
    let answers = [
        [string, free, 0x12, HANDLE_MAP],
        [gap, gap, 0, 0],
        [list + 16, list + 24, list + 24, list + 32],
        [node + 8, list, last, 0],
        [list, last, last, 0],
        [last, end, end, 1],
        [0; 4],
        [list, node, 0, 0],
    ];
    let files = bytes(&[1, 4096, LIBRARY, LIBRARY + 4096, 0]);
    let notes = [
        note(b"CORE\0", 1, &[0; 336]),
        note(b"CORE\0", 3, &[0; 28]),
        note(
            b"CORE\0",
            0x4649_4C45,
            &[&files[..], b"/10.0.0/libcoreclr.so\0"].concat(),
        ),
    ];
    let library = elf(&[(NOTE, 120, note(b"GNU\0", 3, &[7; 20]))]);
    let mut segments = vec![
        (NOTE, 0, notes.concat()),
        (LOAD, ANSWERS, bytes(answers.as_flattened())),
        (LOAD, METHOD_TABLES, bytes(&method_tables)),
        (LOAD, HEAP, bytes(&heap)),
        (LOAD, LIBRARY, library),
    ];
    segments.extend(handle_table(&[
        (2, node),
        (3, text),
        (5, node),
        (6, node),
        (11, last),
    ]));
    segments
}

/// With a block for each type and object. The last holds the others' data.
fn handle_table(blocks: &[(u8, u64)]) -> Vec<(u64, u64, Vec<u8>)> {
    // The map, its buckets, the first one, its list of tables, and the only table.
    let [buckets, bucket, tables, table] = [1, 2, 3, 4].map(|word| HANDLE_MAP + 8 * word);
    let map = [
        buckets,
        bucket,
        tables,
        table,
        1,
        1,
        1,
        1,
        1,
        1,
        HANDLE_SEGMENT,
    ];
    let count = blocks.len() as u8;
    let mut header: Vec<u8> = blocks.iter().map(|block| block.0).collect();
    header.resize(432, count - 1);
    header.extend(bytes(&[0, table, u64::from(count) << 16]));
    let block = |(index, &(_, object)): (u64, &(u8, u64))| {
        (LOAD, HANDLE_SEGMENT + 4096 + 512 * index, bytes(&[object]))
    };
    let parts = [
        (LOAD, HANDLE_MAP, bytes(&map)),
        (LOAD, HANDLE_SEGMENT + 1560, header),
    ];
    parts
        .into_iter()
        .chain((0..).zip(blocks).map(block))
        .collect()
}
