//! Streams that a real runtime makes only by chance, or on platforms that we cannot run.

use super::*;
use crate::{
    events::RUNTIME_PROVIDER,
    heap::RootKind,
    nettrace::{
        Reader,
        test_writer::{Definition, Format, Writer},
    },
};

const TYPE_ID: u64 = 0x7000;

struct Stream {
    writer: Writer,
    pointer_size: usize,
    time: i64,
}

impl Stream {
    fn new(format: Format) -> Self {
        let mut stream = Self {
            pointer_size: format.pointer_size.into(),
            writer: Writer::new(format),
            time: 0,
        };
        let name = "Shop.Box`1[System.Int32]\0".encode_utf16();
        let mut payload = [&[1, 0, 0, 0, 0, 0], &TYPE_ID.to_le_bytes()[..], &[0; 17]].concat();
        payload.extend(name.flat_map(u16::to_le_bytes).chain([0; 4]));
        stream.event(15, 1, &payload);
        stream
    }

    fn event(&mut self, id: u32, thread: u64, payload: &[u8]) -> &mut Self {
        let kind = self.writer.define(&Definition::new(RUNTIME_PROVIDER, id));
        self.time += 1000;
        self.writer.event(kind, thread, self.time, &[], payload);
        self
    }

    fn batch(&mut self, id: u32, thread: u64, index: u32, rows: &[(u64, &[u8])]) -> &mut Self {
        let mut payload = [index.to_le_bytes(), (rows.len() as u32).to_le_bytes()].concat();
        payload.extend([0, 0]);
        for (address, rest) in rows {
            payload.extend(&address.to_le_bytes()[..self.pointer_size]);
            payload.extend(*rest);
        }
        self.event(id, thread, &payload)
    }

    /// A ring of `count` objects, held from a stack.
    fn ring(&mut self, thread: u64, index: u32, count: u64) -> &mut Self {
        let address = |node| 0x10_0000 + node % count * 24;
        let node = [24, TYPE_ID, 1].map(u64::to_le_bytes).concat();
        let nodes: Vec<_> = (0..count).map(|at| (address(at), &node[..])).collect();
        let edges: Vec<_> = (1..=count).map(|at| (address(at), &[0; 4][..])).collect();
        self.batch(16, thread, index, &[(address(0), &[0; 13])]);
        self.batch(18, thread, index, &nodes);
        self.batch(19, thread, index, &edges)
    }

    fn end(&mut self, thread: u64, generation: u8) -> &mut Self {
        self.event(2, thread, &[1, 0, 0, 0, generation, 0, 0, 0])
    }

    fn graph(&mut self) -> Result<Graph> {
        let mut walk = WalkReader::new(&Budget::unlimited(), None);
        Reader::new(&Budget::unlimited()).feed(self.writer.flush(), &mut walk)?;
        walk.finish(&Cancel::default())
    }

    fn failure(&mut self) -> ErrorKind {
        self.graph().err().unwrap().kind()
    }
}

fn stream() -> Stream {
    Stream::new(Format::default())
}

#[test]
fn every_format_and_pointer_size_gives_the_same_graph() {
    for (version, pointer_size) in [(4, 4), (4, 8), (5, 4), (6, 4), (6, 8)] {
        let mut stream = Stream::new(Format {
            version,
            pointer_size,
            ..Format::default()
        });
        let graph = stream.ring(1, 0, 3).end(1, 2).graph().unwrap();
        assert_eq!(*graph.edges, [1, 2, 0]);
        assert_eq!(graph.types[0].name, "Shop.Box<System.Int32>");
        assert_eq!(graph.roots[0].kind, RootKind::Stack);
        assert_eq!(graph.origin.is_32_bit, pointer_size == 4);
    }
}

#[test]
fn a_walk_in_a_young_collection_gives_way_to_the_full_one() {
    let mut stream = stream();
    stream.ring(1, 0, 9).end(1, 0);
    assert_eq!(
        stream.ring(2, 0, 4).end(2, 2).graph().unwrap().node_count(),
        4
    );
}

#[test]
fn a_walk_in_a_young_collection_alone_is_a_failure() {
    assert_eq!(
        stream().ring(1, 0, 9).end(1, 1).failure(),
        ErrorKind::Inconsistent
    );
}

#[test]
fn interleaved_walks_of_two_threads_are_not_mixed() {
    let mut stream = stream();
    stream.ring(1, 0, 3).ring(2, 0, 5).end(2, 2).end(1, 2);
    assert_eq!(stream.graph().unwrap().node_count(), 3);
}

#[test]
fn the_tail_of_a_walk_is_not_taken_for_a_heap() {
    assert_eq!(
        stream().ring(1, 7, 3).end(1, 2).failure(),
        ErrorKind::Inconsistent
    );
}

#[test]
fn a_walk_without_its_end_is_a_failure() {
    assert_eq!(stream().ring(1, 0, 3).failure(), ErrorKind::Inconsistent);
}

#[test]
fn a_collection_without_a_walk_is_no_heap() {
    assert_eq!(stream().end(1, 2).failure(), ErrorKind::NoHeap);
}

#[test]
fn the_pause_runs_from_the_walks_own_suspension_to_its_restart() {
    let (for_gc, for_profiler) = ([1, 0, 0, 0], [0; 4]);
    let mut stream = stream();
    stream
        .event(9, 5, &for_gc)
        .event(3, 5, &[])
        .event(9, 1, &for_gc);
    let start = stream.time;
    stream
        .event(9, 6, &for_profiler)
        .ring(1, 0, 3)
        .end(1, 2)
        .event(3, 1, &[]);
    let ticks = stream.time - start;
    stream.event(9, 5, &for_gc).event(3, 5, &[]);
    let (mut reader, mut walk) = (
        Reader::new(&Budget::unlimited()),
        WalkReader::new(&Budget::unlimited(), None),
    );
    reader.feed(stream.writer.flush(), &mut walk).unwrap();
    let seconds = ticks as f64 / reader.header().unwrap().ticks_per_second as f64;
    assert_eq!(walk.pause(), Some(Duration::from_secs_f64(seconds)));
}
