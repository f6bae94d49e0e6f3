//! A heap walk and a profile in each format. A real one of either is too large to mutate quickly.

#[expect(dead_code, reason = "the library's tests use the rest")]
#[path = "../../../src/nettrace/test_writer/mod.rs"]
mod writer;

use writer::{Definition, Format, Type, Writer, utf16z};

const RUNTIME: &str = "Microsoft-Windows-DotNETRuntime";
const RUNDOWN: &str = "Microsoft-Windows-DotNETRuntimeRundown";
const MODULE: u64 = 0x500;
const TYPE: u64 = 0x7000;

/// A payload, from parts that are bytes already.
macro_rules! join {
    ($($part:expr),+) => { [$(&$part[..]),+].concat() };
}

fn ints<const N: usize>(numbers: [u32; N]) -> Vec<u8> {
    numbers.map(u32::to_le_bytes).concat()
}

fn longs<const N: usize>(numbers: [u64; N]) -> Vec<u8> {
    numbers.map(u64::to_le_bytes).concat()
}

struct Trace {
    writer: Writer,
    format: Format,
    kinds: Vec<(&'static str, u32)>,
    time: i64,
}

pub fn all() -> Vec<Vec<u8>> {
    let mut seeds = Vec::new();
    for (version, pointer_size, compressed) in [(4, 4, false), (5, 8, true), (6, 8, true)] {
        for fill in [Trace::heap_walk, Trace::profile, Trace::described_fields] {
            let format = Format {
                version,
                pointer_size,
                compressed,
            };
            let mut trace = Trace {
                writer: Writer::new(format),
                format,
                kinds: Vec::new(),
                time: 1000,
            };
            fill(&mut trace);
            trace.writer.sequence_point();
            trace.writer.end_thread(1);
            seeds.push(trace.writer.finish());
        }
    }
    seeds
}

impl Trace {
    fn event(&mut self, provider: &'static str, id: u32, stack: &[u64], payload: &[u8]) {
        let known = self.kinds.iter().position(|&kind| kind == (provider, id));
        let kind = known.map(|index| index as u32 + 1).unwrap_or_else(|| {
            self.kinds.push((provider, id));
            self.writer.define(&Definition {
                version: 2,
                ..Definition::new(provider, id)
            })
        });
        self.time += 1_000_000;
        self.writer.event(kind, 1, self.time, stack, payload);
    }

    fn runtime(&mut self, id: u32, payload: &[u8]) {
        self.event(RUNTIME, id, &[], payload);
    }

    fn pointer(&self, address: u64) -> Vec<u8> {
        address.to_le_bytes()[..self.format.pointer_size.into()].to_vec()
    }

    fn collection(&mut self, number: u32, kind: u32, during: fn(&mut Self)) {
        self.runtime(9, &ints([1]));
        self.runtime(8, &[]);
        self.runtime(1, &ints([number, 2, 1, kind]));
        during(self);
        self.runtime(2, &ints([number, 2]));
        self.runtime(7, &[]);
        self.runtime(3, &[]);
    }

    fn module(&mut self) {
        let module = join!(longs([MODULE, 0, 0]), utf16z("/app/Shop.dll"));
        self.event(RUNDOWN, 154, &[], &module);
    }

    fn heap_walk(&mut self) {
        self.collection(1, 0, Self::objects);
        self.module();
    }

    fn objects(&mut self) {
        let names = ["System.Object[]", "Shop.Box`1[[System.Int32, A]]+<>c"];
        for (id, name) in (TYPE..).zip(names) {
            let start = join!(ints([1]), [0; 2], longs([id, MODULE]), [0; 9]);
            self.runtime(15, &join!(start, utf16z(name), ints([0])));
        }
        let batch = |rows: &[Vec<u8>]| join!(ints([0, rows.len() as u32]), [0; 2], rows.concat());
        let [a, b, c, d] = [0x100, 0x120, 0x140, 0x160].map(|it| self.pointer(it));
        let roots = [join!(a, [2; 1], ints([1]), a), join!(b, [0; 5], b)];
        self.runtime(16, &batch(&roots));
        self.runtime(17, &batch(&[join!(b, d, b)]));
        let nodes = [(&a, 0, 2), (&b, 1, 1), (&c, 1, 1), (&d, 1, 0)];
        let nodes = nodes.map(|(at, kind, edges)| join!(at, longs([32, TYPE + kind, edges])));
        self.runtime(18, &batch(&nodes));
        self.runtime(19, &batch(&[&b, &c, &c, &a].map(|to| join!(to, [0; 4]))));
        let field = join!(longs([1, 0x140, TYPE]), ints([0]), utf16z("Cache"));
        self.runtime(38, &join!(ints([1]), [0; 10], field));
    }

    fn reading(&mut self, used_ns: u64) {
        let start = join!(self.time.to_le_bytes(), [1; 1], longs([1000]));
        let used = join!(ints([1, 1]), longs([used_ns]));
        let threads = join!(ints([1, 2]), utf16z("[profiler]"), ints([1, 3]));
        self.event(
            "Memory-Introspect-Cpu",
            1,
            &[],
            &join!(start, used, threads),
        );
    }

    fn profile(&mut self) {
        let method = |start, class, name| {
            let place = join!(longs([start, MODULE, start]), ints([0x100, 0, 0]));
            join!(place, utf16z(class), utf16z(name), utf16z("void (int32)"))
        };
        self.runtime(143, &method(0x1000, "Shop.Till", "Add"));
        // One format goes without readings, as another tool's trace does.
        let has_readings = self.format.version > 4;
        for stack in [&[0x1010, 0x2010][..], &[0x3010, 0x1020], &[0x2020], &[9]] {
            if has_readings {
                self.reading(900_000);
            }
            for state in [1, 2] {
                let provider = "Microsoft-DotNETCore-SampleProfiler";
                self.event(provider, 0, stack, &ints([state]));
            }
        }
        let amount = join!(ints([0, 1]), [0; 2], longs([100_000]));
        let tick = join!(amount, self.pointer(TYPE), utf16z("Shop.Box"));
        self.event(RUNTIME, 10, &[0x1010], &tick);
        self.collection(1, 1, |trace| trace.collection(2, 2, |_| {}));
        for (start, class, name) in [
            (0x2000, "Shop.Program", "Main"),
            (0x3000, "System.Threading.Monitor", "Wait"),
        ] {
            self.event(RUNDOWN, 144, &[], &method(start, class, name));
        }
        self.module();
    }

    fn described_fields(&mut self) {
        let pair = Type::Struct(vec![("n", Type::Code(9)), ("s", Type::Code(18))]);
        let mut fields = vec![("pair", pair.clone()), ("x", Type::Code(14))];
        if self.format.version > 4 {
            fields.push(("list", Type::Array(pair.into())));
        }
        let kind = self.writer.define(&Definition {
            fields,
            ..Definition::new("Shop", 1)
        });
        let pair = join!(ints([7]), utf16z("a"));
        let payload = join!(pair, longs([0]), [1u8, 0], pair);
        self.writer.event(kind, 1, 2000, &[], &payload);
    }
}
