//! The profiles that a trace can be recorded with.

use serde::Serialize;

use super::{
    Report,
    text::{Align, Table},
};
use crate::capture::PROFILES;

#[derive(Serialize)]
struct Row {
    name: &'static str,
    description: &'static str,
}

#[derive(Serialize)]
pub(crate) struct TraceProfileList {
    profiles: Vec<Row>,
}

impl TraceProfileList {
    pub fn new() -> Self {
        let rows = PROFILES.iter().map(|it| Row {
            name: it.name,
            description: it.description,
        });
        Self {
            profiles: rows.collect(),
        }
    }
}

impl Report for TraceProfileList {
    fn text(&self) -> String {
        let mut table = Table::new(&[("Profile", Align::Left), ("Records", Align::Left)]);
        for row in &self.profiles {
            table.row(&[row.name, row.description]);
        }
        table.render()
    }
}
