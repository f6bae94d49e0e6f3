//! Counter values as a file, in the shapes that dotnet-counters writes.

use std::{path::Path, time::SystemTime};

use serde::Deserialize;
use serde_json::Value;

use crate::{
    error::{Error, Result},
    os::OutputFile,
    profile::counters::{CounterSink, CounterValue, Timestamp},
};

const CSV_HEADER: &str = "Timestamp,Provider,Counter Name,Counter Type,Mean/Increment,Counter Id\n";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum CounterFormat {
    #[default]
    Csv,
    Json,
}

pub(crate) struct CounterFile {
    file: OutputFile,
    format: CounterFormat,
    length: u64,
    has_values: bool,
}

impl CounterFile {
    pub fn create(path: &Path, format: CounterFormat) -> Result<Self> {
        Ok(Self {
            file: OutputFile::create(path)?,
            format,
            length: 0,
            has_values: false,
        })
    }

    pub fn has_values(&self) -> bool {
        self.has_values
    }

    pub fn commit(mut self) -> Result<()> {
        if self.format == CounterFormat::Json {
            self.append("\n]}\n")?;
        }
        // A write that failed may have left a part of a row.
        self.file.truncate(self.length)?;
        self.file.commit()
    }

    fn append(&mut self, text: &str) -> Result<()> {
        self.file.write_at(self.length, text.as_bytes())?;
        self.length += text.len() as u64;
        Ok(())
    }
}

impl CounterSink for CounterFile {
    fn begin(&mut self, process: &str) -> Result<()> {
        if self.format == CounterFormat::Csv {
            return self.append(CSV_HEADER);
        }
        let (process, now) = (Value::from(process), Timestamp(SystemTime::now()));
        self.append(&format!(
            r#"{{"TargetProcess":{process},"StartTime":"{now}","Events":["#
        ))
    }

    fn value(&mut self, value: &CounterValue<'_>) -> Result<()> {
        self.append(&match self.format {
            CounterFormat::Csv => csv_row(value),
            CounterFormat::Json => {
                let separator = if self.has_values { ",\n" } else { "\n" };
                separator.to_owned() + &serde_json::to_string(value).map_err(Error::internal)?
            }
        })?;
        self.has_values = true;
        Ok(())
    }
}

fn csv_row(value: &CounterValue<'_>) -> String {
    let mut tags = vec![value.meter_tags, value.instrument_tags, value.tags];
    tags.retain(|tags| !tags.is_empty());
    let mut name = value.name.to_owned();
    if !tags.is_empty() {
        name += &format!("[{}]", tags.join(";").replace(',', ";"));
    }
    format!(
        "{},{},{},{:?},{},{}\n",
        value.timestamp,
        csv_text(value.provider),
        csv_text(&name),
        value.counter_type,
        value.value,
        csv_text(value.id),
    )
}

/// A cell that neither a CSV reader nor a spreadsheet takes for more than text.
fn csv_text(text: &str) -> String {
    let text = super::text::printable(text);
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@']);
    let guard = if is_formula { "'" } else { "" };
    // Where the decimal mark is a comma, spreadsheets split at semicolons.
    match text.contains([',', ';', '"']) {
        true => format!("\"{guard}{}\"", text.replace('"', "\"\"")),
        false => format!("{guard}{text}"),
    }
}
