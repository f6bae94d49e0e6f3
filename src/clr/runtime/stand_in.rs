//! For fuzzing and tests: a runtime with no DAC, whose answers are words in the dump's own memory.
//!
//! The DAC passes on what it finds in damaged memory, so the walker must bear any answer.

use std::path::Path;

use serde_json::{Value, json};

use super::{Dac, Runtime};
use crate::{
    dac::{
        model::{
            Array, Field, FinalizerQueue, Generation, Layout, Segment, Static, Storage, Thread,
            TypeInfo,
        },
        protocol::{Query, Request},
    },
    error::{Error, Result},
    image::{CoreFile, Image, Source},
};

/// Where the answers are: rows of four words, in the order of the constants below.
const ANSWERS: u64 = 0x1000;
const TYPES: u64 = 0;
const CONTEXTS: u64 = 1;
const QUEUE: u64 = 2;
const ROOTS: u64 = 3;
const SEGMENTS: [u64; 3] = [4, 5, 6];
const STACK: u64 = 7;

impl Runtime {
    /// The runtime's build is looked for in `empty_folder` alone, and nothing is started.
    pub fn open_without_dac(path: &Path, empty_folder: &Path) -> Result<Self> {
        let context = Default::default();
        let core = || {
            let input = crate::os::InputFile::open(path, crate::image::size_limit, &context)?;
            CoreFile::open(input)
        };
        let _ = Image::of_dump(core()?, Some(empty_folder));
        let mut runtime = Self {
            image: Image {
                source: Source::Dump(core()?),
                runtime: Default::default(),
            },
            origin: Default::default(),
            dac: Dac::StandIn,
            layout: Default::default(),
            types: Default::default(),
        };
        runtime.layout = runtime.stand_in_layout();
        Ok(runtime)
    }

    fn row(&self, index: u64) -> [u64; 4] {
        let word = |column: u64| self.memory().u64(ANSWERS + 32 * index + 8 * column);
        [0, 1, 2, 3].map(|column| word(column).unwrap_or(0))
    }

    fn stand_in_layout(&self) -> Layout {
        let segment = |[start, end, committed_end, kind]: [u64; 4]| Segment {
            address: start,
            heap: 0,
            generation: [Generation::Gen0, Generation::Frozen][kind as usize % 2],
            start,
            end,
            committed_end,
        };
        let pairs = |[a, b, c, d]: [u64; 4]| [(a, b), (c, d)];
        let [registered, ready] = pairs(self.row(QUEUE));
        let mut layout = Layout {
            string_type: self.row(TYPES)[0],
            free_type: self.row(TYPES)[1],
            has_statics_by_type: true,
            handle_table_map: self.row(TYPES)[3],
            segments: SEGMENTS.map(|row| segment(self.row(row))).into(),
            allocation_contexts: pairs(self.row(CONTEXTS)).into(),
            finalizer_queues: vec![FinalizerQueue { registered, ready }],
            threads: vec![Thread {
                os_id: 1,
                stack: pairs(self.row(STACK))[0],
                ..Thread::default()
            }],
            ..Layout::default()
        };
        layout.put_in_order();
        layout
    }

    /// `None` stands for a crash.
    pub(super) fn stand_in_rows<Q: Query>(&self, query: Q) -> Result<Option<Vec<Q::Row>>> {
        serde_json::from_value(self.stand_in_answer(query.into())).map_err(Error::internal)
    }

    fn stand_in_answer(&self, request: Request) -> Value {
        let [pointer, object, loader, wrapper] = self.row(ROOTS);
        let flags_of = |method_table: u64| self.memory().u32(method_table);
        let type_of = |&method_table: &u64| {
            flags_of(method_table).map(|flags| TypeInfo {
                name: format!("Type{method_table:x}"),
                component_size: flags & 0xFFFF,
                ..TypeInfo::default()
            })
        };
        let fields_of = |&method_table: &u64| {
            let [element_type, offset, ..] = flags_of(method_table).unwrap_or(0).to_le_bytes();
            [Field {
                name: "field".into(),
                token: 0,
                declaring_type: method_table,
                field_type: method_table,
                element_type,
                storage: Storage::Instance,
                offset: offset.into(),
                address: None,
            }]
        };
        match request {
            Request::Types(query) => query.0.iter().map(|it| json!(type_of(it))).collect(),
            Request::Fields(query) => query.0.iter().map(|it| json!(fields_of(it))).collect(),
            Request::ComWrappers(query) => json!(vec![[wrapper]; query.0.len()]),
            Request::StackRoots(_) if pointer == 0 => Value::Null,
            Request::StackRoots(_) => json!([pointer]),
            Request::Statics(_) => json!([Static {
                name: "Shop.Cache.All".into(),
                object,
                thread: None,
            }]),
            Request::Loader(_) => json!([loader]),
            Request::ArrayAt(query) => json!([Array {
                element_type: self.row(TYPES)[2] as u8,
                element_method_table: 0,
                first: query.0.wrapping_add(16),
            }]),
            _ => json!([]),
        }
    }
}
