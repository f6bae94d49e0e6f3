use proptest::{
    collection::vec,
    prelude::*,
    sample::{Index, select},
};

use super::*;
use crate::error::{Error, ErrorKind};
use crate::limits::{NETTRACE_BLOCK_BYTES, NETTRACE_METADATA_COUNT};
use crate::nettrace::test_writer::Type;

/// Has every kind of block, and ends with its end marker.
fn sample(format: Format) -> Vec<u8> {
    let mut writer = Writer::new(format);
    let inner = Type::Struct(vec![("n", Type::Code(8)), ("s", Type::Code(18))]);
    let kind = writer.define(&Definition {
        fields: vec![("outer", inner)],
        ..Definition::new("Test", 1)
    });
    for thread in 1..4 {
        writer.event(kind, thread, 15, &[thread, 2], &[1, 0, b'a', 0, 0, 0]);
        writer.event(kind, thread, 16, &[], &[2, 0, 0, 0]);
        writer.sequence_point();
        writer.end_thread(thread);
    }
    writer.finish()
}

fn failure(stream: &[u8]) -> Error {
    read(stream).err().expect("the stream should be refused")
}

proptest! {
    #![proptest_config(seeded(4000))]

    #[test]
    fn a_mutated_stream_never_panics_and_fares_the_same_in_any_chunks(
        format in select(formats()),
        edits in vec((any::<Index>(), prop_oneof![any::<u8>(), 0..26u8, Just(0xff)]), 1..4),
        chunk in 1..64usize,
    ) {
        let mut stream = sample(format);
        for (place, byte) in edits {
            *place.get_mut(&mut stream) = byte;
        }
        let [whole, chunked] = [usize::MAX, chunk].map(|size| {
            let (reader, sink, outcome) = read_in_chunks(&stream, size);
            (sink.events, reader.ended(), reader.events_lost(), outcome.map_err(|e| e.to_string()))
        });
        prop_assert_eq!(whole, chunked);
    }
}

#[test]
fn a_stream_cut_anywhere_gives_its_whole_blocks_and_can_be_closed() {
    for format in formats() {
        let stream = sample(format);
        let all = read(&stream).unwrap().1.events;
        let end_marker = &stream[stream.len() - if format.version == 6 { 4 } else { 1 }..];
        for length in 0..stream.len() {
            let (reader, sink) = read(&stream[..length]).unwrap();
            assert!(!reader.ended() && all.starts_with(&sink.events));
            if reader.header().is_some() {
                let closed = [&stream[..reader.whole_bytes() as usize], end_marker].concat();
                let (again, resunk) = read(&closed).unwrap();
                assert!(again.ended());
                assert_eq!(resunk.events, sink.events);
            }
        }
    }
}

#[test]
fn a_block_that_claims_a_huge_size_allocates_nothing_for_it() {
    let claiming = |size: usize| {
        let mut stream = writer(4).flush().to_vec();
        stream.extend(b"\x05\x05\x01\x02\0\0\0\x02\0\0\0\x0a\0\0\0EventBlock\x06");
        stream.extend((size as u32).to_le_bytes().into_iter().chain([0; 50]));
        stream
    };
    assert_eq!(
        failure(&claiming(NETTRACE_BLOCK_BYTES + 1)).kind(),
        ErrorKind::TooLarge
    );
    let largest_v6 = [writer(6).flush(), &[0xff, 0xff, 0xff, 2, 0, 0]].concat();
    for stream in [claiming(NETTRACE_BLOCK_BYTES), largest_v6] {
        assert!(read(&stream).unwrap().0.buffer_capacity() < 256);
    }
}

#[test]
fn newer_formats_and_other_files_are_told_apart() {
    let mut newer_objects = writer(4).finish();
    newer_objects[39] = 6;
    for stream in [writer(7).finish(), newer_objects] {
        assert_eq!(failure(&stream).kind(), ErrorKind::Unsupported);
    }
    let serialized = |name: &str| {
        let start = b"\x14\0\0\0!FastSerialization.1\x04\x04\x01\x03\0\0\0\0\0\0\0";
        [
            &start[..],
            &(name.len() as u32).to_le_bytes(),
            name.as_bytes(),
        ]
        .concat()
    };
    for name in ["Trace", "Microsoft.DotNet.Runtime.EventPipeFile"] {
        assert!(failure(&serialized(name)).to_string().contains(".netperf"));
    }
    for stream in [serialized("GCHeapDump"), b"{\"some\": \"json\"}".to_vec()] {
        assert!(failure(&stream).to_string().contains("not a .nettrace"));
    }
}

#[test]
fn a_sequence_point_forgets_stacks_and_in_format_6_what_its_flags_say() {
    for (flags, stack, complaint) in [
        (0, &[5][..], "stack"),
        (1, &[], "thread"),
        (2, &[], "description"),
    ] {
        let mut writer = writer(6);
        writer.event(1, 7, 0, stack, &[]);
        // The writer holds the event back, so it lands after this block.
        writer.block("", 4, &[&[0; 8][..], &[flags, 0, 0, 0], &[0; 4]].concat());
        assert!(failure(&writer.finish()).to_string().contains(complaint));
    }
}

#[test]
fn too_many_kinds_of_event_are_refused() {
    let mut writer = writer(6);
    for _ in 0..NETTRACE_METADATA_COUNT {
        writer.define(&Definition::new("Test", 1));
    }
    assert_eq!(failure(&writer.finish()).kind(), ErrorKind::TooLarge);
}

#[test]
fn an_error_from_the_sink_stops_the_reader_for_good() {
    struct Cancel;
    impl Sink for Cancel {
        fn event(&mut self, _: &Event<'_>) -> Result<()> {
            Err(Error::new(ErrorKind::Cancelled, "Cancelled."))
        }
    }
    let mut reader = Reader::new(&Budget::unlimited());
    for bytes in [sample(Format::default()), vec![1]] {
        assert_eq!(
            reader.feed(&bytes, &mut Cancel).unwrap_err().kind(),
            ErrorKind::Cancelled
        );
    }
    assert_eq!(reader.events(), 1);
}
