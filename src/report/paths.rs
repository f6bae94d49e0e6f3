//! What holds some objects.

use serde::Serialize;

use super::{
    Report,
    text::{counted_path, grouped, size},
};
use crate::{
    analysis::{Cause, Pattern, Total, paths::Holder},
    heap::RootKind,
};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct PathRow {
    path: Vec<String>,
    root_kind: Option<RootKind>,
    #[serde(flatten)]
    total: Total,
    /// These objects are on an earlier path too, and stay alive when that one is cut.
    also_holds: bool,
    pattern: Option<Pattern>,
    advice: Option<String>,
}

impl From<Holder> for PathRow {
    fn from(holder: Holder) -> Self {
        Self {
            path: holder.path,
            root_kind: holder.root_kind,
            total: holder.total,
            also_holds: !holder.is_first,
            pattern: holder.cause.map(Cause::pattern),
            advice: holder.cause.map(super::likely),
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct PathsReport {
    #[serde(flatten)]
    pub total: Total,
    pub retained_bytes: u64,
    pub paths: Vec<PathRow>,
}

impl Report for PathsReport {
    fn text(&self) -> String {
        let (count, bytes, retained) = (
            grouped(self.total.count),
            size(self.total.bytes),
            size(self.retained_bytes),
        );
        let mut text = format!("{count} objects of {bytes}, which retain {retained}\n");
        for rows in self
            .paths
            .chunk_by(|one, other| one.also_holds == other.also_holds)
        {
            text += if rows[0].also_holds {
                "\nThese hold some of them too:\n"
            } else {
                "\n"
            };
            text.extend(
                rows.iter()
                    .map(|row| format!("  {}\n", counted_path(&row.path, row.total.count))),
            );
            let shown: u64 = rows.iter().map(|row| row.total.count).sum();
            if !rows[0].also_holds && shown < self.total.count {
                text += &format!(
                    "  ... and {} on other paths\n",
                    grouped(self.total.count - shown)
                );
            }
        }
        text
    }
}
