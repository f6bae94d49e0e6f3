use proptest::{collection::vec, prelude::*, sample::select};

use super::*;
use crate::limits::NETTRACE_THREADS;
use crate::nettrace::{Header, Payload, Provider, test_writer};

#[derive(Clone, Debug)]
enum Step {
    Event(Seen),
    Lose(u64, u32),
    EndBlock,
    SequencePoint,
}

fn step() -> impl Strategy<Value = Step> {
    let thread = || select(vec![0, 1, 300, u64::MAX]);
    let stack = vec(select(vec![1, 0x7fff_1234_5678_9abc, u64::MAX]), 0..4);
    let event = (
        1..3u32,
        thread(),
        thread(),
        any::<i64>(),
        stack,
        vec(any::<u8>(), 0..6),
    );
    prop_oneof![
        8 => event.prop_map(|(event_id, thread, capture_thread, timestamp, stack, payload)| {
            Step::Event(Seen { event_id, thread, capture_thread, timestamp, stack, payload })
        }),
        1 => (thread(), 1..1000u32).prop_map(|(thread, count)| Step::Lose(thread, count)),
        1 => Just(Step::EndBlock),
        1 => Just(Step::SequencePoint),
    ]
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn events_and_losses_come_back_in_every_format_however_the_bytes_are_chunked(
        format in select(formats()),
        steps in vec(step(), 0..60),
        chunk in 2..300usize,
    ) {
        let mut writer = Writer::new(format);
        writer.define(&Definition::new("Test", 1));
        writer.define(&Definition::new("Test", 2));
        let (mut events, mut lost, mut points) = (Vec::new(), 0, 0);
        for step in steps.into_iter().chain([Step::SequencePoint]) {
            match step {
                Step::Event(mut e) => {
                    e.stack.iter_mut().for_each(|frame| *frame >>= 64 - 8 * format.pointer_size);
                    let Seen { capture_thread, event_id, thread, timestamp, .. } = e;
                    writer.event_from(capture_thread, event_id, thread, timestamp, &e.stack, &e.payload);
                    events.push(e);
                }
                Step::Lose(thread, count) => {
                    writer.lose(thread, count);
                    lost += u64::from(count);
                }
                Step::EndBlock => _ = writer.flush(),
                Step::SequencePoint => {
                    writer.sequence_point();
                    points += 1;
                }
            }
        }
        let whole_bytes = writer.flush().len() as u64;
        let stream = writer.finish();
        for size in [1, chunk, usize::MAX] {
            let (reader, sink, outcome) = read_in_chunks(&stream, size);
            outcome.unwrap();
            prop_assert_eq!(&sink.events, &events);
            prop_assert_eq!(sink.sequence_points, points);
            prop_assert_eq!((reader.events(), reader.events_lost()), (events.len() as u64, lost));
            prop_assert_eq!((reader.ended(), reader.whole_bytes()), (true, whole_bytes));
        }
    }
}

#[test]
fn the_header_and_metadata_come_back_in_every_format() {
    for format in formats() {
        let mut writer = Writer::new(format);
        let provider = "Microsoft-Windows-DotNETRuntimeRundown";
        let kind = writer.define(&Definition {
            name: "Größe",
            version: 3,
            keywords: 1 << 40,
            level: 5,
            opcode: 9,
            ..Definition::new(provider, 144)
        });
        writer.event(kind, 1, 0, &[], &[]);
        let (reader, sink) = read(&writer.finish()).unwrap();
        let header = Header {
            version: format.version,
            pointer_size: format.pointer_size,
            process_id: test_writer::PROCESS_ID,
            processors: test_writer::PROCESSORS,
            ticks_per_second: test_writer::TICKS_PER_SECOND,
            sync_ticks: test_writer::SYNC_TICKS,
            sync_unix_ms: test_writer::SYNC_UNIX_MS,
            sampling_interval_ns: test_writer::SAMPLING_INTERVAL_NS,
        };
        assert_eq!(reader.header(), Some(&header));
        let metadata = Metadata {
            provider: provider.into(),
            event_id: 144,
            name: "Größe".into(),
            version: 3,
            keywords: 1 << 40,
            level: 5,
            opcode: if format.version == 4 { 0 } else { 9 },
            fields: Vec::new(),
            known: Provider::Rundown,
        };
        assert_eq!(sink.last.unwrap().0, metadata);
    }
}

fn lost_so_far(writer: &mut Writer) -> u64 {
    read(writer.flush()).unwrap().0.events_lost()
}

#[test]
fn a_gap_counts_at_once_and_a_lost_tail_at_the_sequence_point() {
    for version in 4..=6 {
        let mut writer = writer(version);
        writer.event(1, 7, 0, &[], &[]);
        writer.lose(7, 2);
        writer.event(1, 7, 0, &[], &[]);
        writer.lose(7, 30);
        writer.lose(8, 400);
        assert_eq!(lost_so_far(&mut writer), 2);
        writer.sequence_point();
        assert_eq!(lost_so_far(&mut writer), 432);
    }
}

#[test]
fn sequence_numbers_that_wrap_around_lose_nothing_more() {
    for gap in [0, 5] {
        let mut writer = writer(4);
        for _ in 0..3 {
            writer.lose(7, u32::MAX / 3 - 2);
            writer.event(1, 7, 0, &[], &[]);
        }
        let before = lost_so_far(&mut writer);
        writer.lose(7, gap);
        (0..8).for_each(|_| writer.event(1, 7, 0, &[], &[]));
        writer.sequence_point();
        assert_eq!(lost_so_far(&mut writer) - before, u64::from(gap));
    }
}

#[test]
fn a_thread_that_reuses_an_id_counts_only_its_own_loss() {
    for (version, lost) in [(4, 0), (4, 3), (6, 0), (6, 3)] {
        let mut writer = writer(version);
        (0..9).for_each(|_| writer.event(1, 7, 0, &[], &[]));
        writer.end_thread(7);
        writer.lose(7, lost);
        writer.event(1, 7, 0, &[], &[]);
        writer.sequence_point();
        assert_eq!(lost_so_far(&mut writer), u64::from(lost));
    }
}

#[test]
fn a_removed_thread_reports_its_lost_tail() {
    let mut writer = writer(6);
    writer.event(1, 7, 0, &[], &[]);
    writer.lose(7, 4);
    writer.end_thread(7);
    assert_eq!(lost_so_far(&mut writer), 4);
}

#[test]
fn an_endless_run_of_short_lived_threads_stays_within_the_cap() {
    let mut writer = writer(4);
    for batch in 0..5 {
        let size = NETTRACE_THREADS as u64 / 4;
        let threads = 1 + batch * size..=(batch + 1) * size;
        writer.event(1, 0, 1, &[], &[]);
        threads
            .clone()
            .for_each(|thread| writer.event(1, thread, 1, &[], &[]));
        threads.for_each(|thread| writer.end_thread(thread));
        writer.sequence_point();
    }
    let mut reader = Reader::new(&Budget::unlimited());
    reader
        .feed(&writer.finish(), &mut Collector::default())
        .unwrap();
    assert_eq!((reader.ended(), reader.events_lost()), (true, 0));
}

#[test]
fn unknown_blocks_of_format_6_and_bytes_after_the_end_are_skipped() {
    let mut writer = writer(6);
    writer.block("", 99, b"from a later minor version");
    writer.event(1, 7, 0, &[], &[]);
    let (reader, _) = read(&[writer.finish(), vec![0xff; 9]].concat()).unwrap();
    assert_eq!((reader.ended(), reader.events()), (true, 1));
}

#[test]
fn a_payload_reads_pointers_by_width_and_refuses_to_pass_its_end() {
    let bytes = [1, 0, 0, 0, 0x00, 0xd8, b'a', 0, 0, 0, 9];
    assert_eq!(
        Payload::new(&bytes, 8).pointer().unwrap(),
        0x0061_d800_0000_0001
    );
    let mut payload = Payload::new(&bytes, 4);
    assert_eq!(payload.pointer().unwrap(), 1);
    assert_eq!(payload.utf16z().unwrap(), "\u{fffd}a");
    assert!(
        payload.u16().is_err() && payload.utf16z().is_err() && payload.skip(usize::MAX).is_err()
    );
    assert_eq!(payload.remaining(), 1);
}
