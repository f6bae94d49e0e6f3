//! The samples of a trace that is of many processes, each with addresses of its own.

use rustc_hash::FxHashMap;

use super::symbols::Symbols;
use crate::{
    events::{method::MethodCode, universal::Universal},
    nettrace::Event,
};

/// A process's own addresses have no more. The kernel's, which all share, have the highest set.
const ADDRESS_BITS: u32 = 48;
const MOST_PROCESSES: usize = (1 << (63 - ADDRESS_BITS)) - 1;
/// The root of a process's stacks, which is named after it.
const ROOT_ADDRESS: u64 = 1;

#[derive(Default)]
pub(super) struct Processes {
    /// Counted from 1, by id.
    numbers: FxHashMap<u32, u64>,
}

impl Processes {
    /// For a sample, gives its stack and its weight.
    pub fn learn(
        &mut self,
        universal: Universal,
        event: &Event<'_>,
        symbols: &mut Symbols,
    ) -> Option<(Vec<u64>, u64)> {
        // Process 0 is a core that has nothing to do.
        let (id, count) = (event.process_id, self.numbers.len());
        if id == 0 || count == MOST_PROCESSES && !self.numbers.contains_key(&id) {
            return None;
        }
        let number = *self.numbers.entry(id).or_insert(count as u64 + 1);
        let placed = |address: u64| match address >> ADDRESS_BITS {
            0 => address | number << ADDRESS_BITS,
            _ => address,
        };
        match universal {
            Universal::Sample(weight) => {
                let stack = event.stack.iter().chain([&ROOT_ADDRESS]);
                return Some((stack.map(|&it| placed(it)).collect(), weight));
            }
            Universal::Process { name } => {
                let root = MethodCode {
                    start: placed(ROOT_ADDRESS),
                    size: 1,
                    name: format!("[process {id}, {name}]"),
                    ..MethodCode::default()
                };
                symbols.add_symbol(root, Some(String::new()));
            }
            Universal::Mapping { start, end, file } => {
                symbols.add_mapping(placed(start)..placed(end), file);
            }
            Universal::Symbol(code, assembly) => {
                let start = placed(code.start);
                symbols.add_symbol(MethodCode { start, ..code }, assembly);
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use crate::{
        budget::Budget,
        nettrace::{
            Reader,
            test_writer::{Definition, Format, Writer, varint},
        },
        profile::{Basis, TraceReader, View},
    };

    fn payload(numbers: &[u64], text: &str) -> Vec<u8> {
        let mut bytes = Vec::from_iter(numbers.iter().flat_map(|&it| varint(it)));
        bytes.extend((text.len() as u16).to_le_bytes());
        bytes.extend(text.bytes().chain([0]));
        bytes
    }

    #[test]
    fn two_processes_have_their_own_names_for_one_address() {
        let mut writer = Writer::new(Format {
            version: 6,
            ..Format::default()
        });
        let [cpu, process, mapping, symbol] =
            ["cpu", "ExistingProcess", "ProcessMapping", "ProcessSymbol"].map(|name| {
                let provider = if name == "cpu" {
                    "Universal.Events"
                } else {
                    "Universal.System"
                };
                writer.define(&Definition {
                    name,
                    ..Definition::new(provider, 1)
                })
            });
        let method = "instance class [System.Runtime]System.String [Shop] Shop.Cart+<AddAsync>d__1::MoveNext()[OptimizedTier1]";
        for (id, name, weight) in [(7, method, 3), (8, "deflate", 1)] {
            writer.process_id = id;
            writer.event(process, id, 2000, &[], &payload(&[id], "app"));
            writer.event(
                mapping,
                id,
                2000,
                &[],
                &payload(&[1, 0x1000, 0x1FFF, 0], "/lib/libz.so"),
            );
            writer.event(
                symbol,
                id,
                2000,
                &[],
                &payload(&[id, 1, 0x1100, 0x11FF], name),
            );
            writer.event(cpu, id, 3000, &[0x11FF, 0x1200], &[weight]);
        }
        writer.process_id = 0;
        writer.event(cpu, 0, 3000, &[0x1100], &[50]);

        let budget = Budget::unlimited();
        let (mut reader, mut sink) = (Reader::new(&budget), TraceReader::new(&budget));
        reader.feed(&writer.finish(), &mut sink).unwrap();
        let (basis, profile) = sink.finish(&reader).profile(&View::default()).unwrap();
        let named = |&method: &u32| {
            let method = &profile.methods[method as usize];
            format!("{}!{}", method.module, method.display_name)
        };
        let stacks = profile
            .stacks
            .iter()
            .map(|(path, weight)| (Vec::from_iter(path.iter().map(named)).join(" > "), *weight));
        let expected = [
            (
                "![process 7, app] > libz.so![libz.so] > Shop!Cart.AddAsync".to_owned(),
                3,
            ),
            (
                "![process 8, app] > libz.so![libz.so] > libz.so!deflate".to_owned(),
                1,
            ),
        ];
        assert_eq!(
            (basis, Vec::from_iter(stacks)),
            (Basis::Cpu, expected.into())
        );
    }
}
