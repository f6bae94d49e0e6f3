//! For fuzzing and tests: a runtime with no DAC, whose answers are words in the dump's own memory.
//!
//! The DAC passes on what it finds in damaged memory, so the walker must bear any answer.

use std::path::Path;

use serde_json::{Value, json};

use super::Runtime;
use crate::{
    clr::{
        core_file::CoreFile,
        image::Image,
        installs,
        model::{
            Field, FinalizerQueue, Generation, Handle, Layout, Query, Segment, StackRoot, Static,
            Storage, TypeInfo,
        },
    },
    error::Result,
};

/// Where the answers are: rows of four words, in the order of the constants below.
const ANSWERS: u64 = 0x1000;
const TYPES: u64 = 0;
const CONTEXTS: u64 = 1;
const QUEUE: u64 = 2;
const ROOTS: u64 = 3;
const SEGMENTS: [u64; 3] = [4, 5, 6];
const HANDLES: [u64; 3] = [7, 8, 9];

impl Runtime {
    /// The runtime's build is looked for in `empty_folder` alone, and nothing is started.
    pub fn open_without_dac(path: &Path, empty_folder: &Path) -> Result<Self> {
        let core = CoreFile::open(path)?;
        let _ = installs::find(&core, Some(empty_folder));
        let mut runtime = Self {
            image: Image::Dump(core),
            path: Default::default(),
            runtime_dir: Default::default(),
            origin: Default::default(),
            helper: Default::default(),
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
            segments: SEGMENTS.map(|row| segment(self.row(row))).into(),
            allocation_contexts: pairs(self.row(CONTEXTS)).into(),
            finalizer_queues: vec![FinalizerQueue { registered, ready }],
            ..Layout::default()
        };
        layout.put_in_order();
        layout
    }

    /// `None` for a runtime that has a DAC.
    pub(super) fn stand_in_answer(&self, query: &Query) -> Option<Value> {
        if self.is_copy() || self.path != Path::new("") {
            return None;
        }
        let [pointer, object, loader, _] = self.row(ROOTS);
        let handle = |[kind, is_strong, object, secondary]: [u64; 4]| Handle {
            address: 0,
            kind: kind as u32,
            is_strong: is_strong != 0,
            object,
            secondary,
        };
        let flags_of = |table: u64| self.memory().u32(table);
        let type_of = |&table: &u64| {
            flags_of(table).map(|flags| TypeInfo {
                name: format!("Type{table:x}"),
                component_size: flags & 0xFFFF,
                ..TypeInfo::default()
            })
        };
        let fields_of = |&table: &u64| {
            let [element_type, offset, ..] = flags_of(table).unwrap_or(0).to_le_bytes();
            [Field {
                name: "field".into(),
                token: 0,
                declaring_type: table,
                field_type: table,
                element_type,
                storage: Storage::Instance,
                offset: offset.into(),
                address: None,
            }]
        };
        Some(match query {
            Query::Types(tables) => json!(tables.iter().map(type_of).collect::<Vec<_>>()),
            Query::Fields(tables) => json!(tables.iter().map(fields_of).collect::<Vec<_>>()),
            Query::Handles => json!(HANDLES.map(|row| handle(self.row(row)))),
            Query::StackRoots => json!([StackRoot { thread: 1, pointer }]),
            Query::Statics => json!([Static {
                name: "Shop.Cache.All".into(),
                object,
                thread: None,
            }]),
            Query::Loader(_) => json!(loader),
            Query::Array(address) => json!((self.row(TYPES)[2] as u8, address.wrapping_add(16))),
            _ => Value::Null,
        })
    }
}
