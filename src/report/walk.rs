//! The types of a heap walk that was streamed to a file.

use std::{cmp::Reverse, path::PathBuf};

use serde::Serialize;

use crate::{
    analysis::{Summary, Total, diff},
    error::Warning,
    heap::{Type, type_name},
};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct WalkReport {
    path: PathBuf,
    file_bytes: u64,
    objects: u64,
    bytes: u64,
    /// By growth where there is a baseline, and else by size.
    types: Vec<Row>,
    #[serde(skip)]
    pub warning: Option<Warning>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    name: String,
    display_name: String,
    module: String,
    #[serde(flatten)]
    total: Total,
    count_delta: Option<i64>,
    bytes_delta: Option<i64>,
}

impl Row {
    fn new(entry: &Type, total: Total, before: Option<Total>) -> Self {
        Self {
            name: entry.name.clone(),
            display_name: type_name::display(&entry.name),
            module: entry.module.clone(),
            total,
            count_delta: before.map(|before| total.count.wrapping_sub(before.count) as i64),
            bytes_delta: before.map(|before| total.bytes.wrapping_sub(before.bytes) as i64),
        }
    }
}

impl WalkReport {
    pub fn new(path: PathBuf, file_bytes: u64, now: &Summary, baseline: Option<&Summary>) -> Self {
        let (mut types, warning): (Vec<Row>, _) = match baseline {
            Some(baseline) => {
                let (changes, warning) = diff(baseline, now);
                let rows = changes
                    .iter()
                    .map(|it| Row::new(it.entry, it.after, it.before));
                (rows.collect(), warning)
            }
            None => {
                let rows = now.types.iter().map(|it| Row::new(&it.0, it.1, None));
                (rows.collect(), None)
            }
        };
        types.sort_by_cached_key(|row| {
            (
                Reverse((row.bytes_delta, row.total.bytes)),
                row.name.clone(),
            )
        });
        let total = now.total();
        Self {
            path,
            file_bytes,
            objects: total.count,
            bytes: total.bytes,
            types,
            warning,
        }
    }
}
