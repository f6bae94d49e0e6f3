//! The latest values: redrawn in place on a terminal, and a block for each interval in a pipe.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use ::console::{Alignment, Term, measure_text_width, pad_str, truncate_str};
use indicatif::HumanCount;
use serde_json::Value;

use crate::console::{News, printable};

/// The values of one interval arrive in several pieces, which are closer together than this.
const QUIET: Duration = Duration::from_millis(300);
/// A series that has been silent for this many intervals has ended.
const STALE_INTERVALS: u32 = 3;
const WIDEST_ID: usize = 60;

struct Row {
    value: String,
    name: String,
    arrived: Instant,
}

pub struct Table {
    /// By provider, then by id with tags.
    rows: BTreeMap<(String, String), Row>,
    timestamp: String,
    interval: Duration,
    /// `None` in a pipe.
    terminal: Option<Term>,
    lines_drawn: usize,
}

impl Table {
    pub fn new(interval: Duration) -> Self {
        let can_redraw = std::env::var_os("TERM").is_none_or(|term| term != "dumb");
        Self {
            rows: BTreeMap::new(),
            timestamp: String::new(),
            interval,
            terminal: Some(Term::stdout()).filter(|terminal| terminal.is_term() && can_redraw),
            lines_drawn: 0,
        }
    }

    /// What to print.
    pub fn update(&mut self, news: News) -> String {
        match self.terminal.as_ref().map(Term::size) {
            Some((height, width)) => self.redraw(&news, height.into(), width.into()),
            None => self.blocks(&news),
        }
    }

    fn blocks(&mut self, news: &News) -> String {
        let mut text = String::new();
        for value in &news.lines {
            if self.rows.contains_key(&series(value)) {
                text += &self.take_block();
            }
            self.insert(value);
        }
        let is_quiet = self.rows.values().all(|row| row.arrived.elapsed() > QUIET);
        if !self.rows.is_empty() && (is_quiet || news.is_last) {
            text += &self.take_block();
        }
        text
    }

    fn take_block(&mut self) -> String {
        let block = self.lines().join("\n") + "\n\n";
        self.rows.clear();
        block
    }

    fn redraw(&mut self, news: &News, height: usize, width: usize) -> String {
        if news.warned {
            // The next table goes below the warning, not over it.
            self.lines_drawn = 0;
        }
        let (count, stale) = (self.rows.len(), self.interval * STALE_INTERVALS);
        self.rows.retain(|_, row| row.arrived.elapsed() < stale);
        if news.lines.is_empty() && self.rows.len() == count {
            return String::new();
        }
        news.lines.iter().for_each(|value| self.insert(value));
        // The cursor cannot go back over lines that have wrapped or scrolled away.
        let (mut lines, room) = (self.lines(), height.max(3) - 1);
        if lines.len() > room {
            let hidden = lines.split_off(room - 1).len();
            lines.push(format!("{hidden} more lines: choose some with --counters."));
        }
        let mut text = match std::mem::replace(&mut self.lines_drawn, lines.len()) {
            0 => String::new(),
            drawn => format!("\r\x1b[{drawn}A\x1b[J"),
        };
        for line in lines {
            text += &truncate_str(&line, width.max(2) - 1, "…");
            text.push('\n');
        }
        text
    }

    fn insert(&mut self, value: &Value) {
        let mut name = text(value, "name");
        if let Some(total) = value["total"].as_f64() {
            name += &format!(", {} in all", number(total));
        }
        let row = Row {
            value: number(value["value"].as_f64().unwrap_or(f64::NAN)),
            name,
            arrived: Instant::now(),
        };
        self.rows.insert(series(value), row);
        self.timestamp = text(value, "timestamp");
    }

    fn lines(&self) -> Vec<String> {
        let id_widths = self.rows.keys().map(|(_, id)| measure_text_width(id));
        let id_width = id_widths.max().unwrap_or(0).min(WIDEST_ID);
        let (mut lines, mut heading) = (vec![self.timestamp.clone()], None);
        for ((provider, id), row) in &self.rows {
            if heading.replace(provider) != Some(provider) {
                lines.push(format!("[{provider}]"));
            }
            let id = pad_str(id, id_width, Alignment::Left, None);
            lines.push(format!("{:>15}  {id}  {}", row.value, row.name));
        }
        lines
    }
}

fn text(value: &Value, field: &str) -> String {
    printable(value[field].as_str().unwrap_or_default())
}

fn series(value: &Value) -> (String, String) {
    let mut tags = Vec::from(["meterTags", "instrumentTags", "tags"].map(|it| text(value, it)));
    tags.retain(|tags| !tags.is_empty());
    let mut id = text(value, "id");
    if !tags.is_empty() {
        id += &format!("[{}]", tags.join(","));
    }
    (text(value, "provider"), id)
}

/// `1,234.568`, and an exponent where that form would be long or show zero.
fn number(value: f64) -> String {
    let size = value.abs();
    if size != 0.0 && !(1e-3..1e15).contains(&size) {
        return format!("{value:.3e}");
    }
    let thousandths = (size * 1e3).round() as u64;
    let sign = if value < 0.0 { "-" } else { "" };
    let fraction = format!(".{:03}", thousandths % 1000);
    let fraction = fraction.trim_end_matches('0').trim_end_matches('.');
    format!("{sign}{}{fraction}", HumanCount(thousandths / 1000))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_terminal_is_redrawn_in_place_within_its_size() {
        let value =
            |id| json!({ "provider": "P", "id": id, "name": "n".repeat(99), "value": 1234.5 });
        let news = News {
            lines: ["a", "b", "c", "d"].map(value).into(),
            warned: false,
            is_last: false,
        };
        let mut table = Table::new(Duration::from_secs(60));
        let first = table.redraw(&news, 5, 50);
        assert_eq!(first.lines().count(), 4);
        assert!(first.lines().all(|line| line.chars().count() < 50));
        assert!(first.contains("1,234.5  a") && first.contains("3 more lines"));
        assert_eq!(
            table.redraw(&news, 5, 50),
            format!("\r\x1b[4A\x1b[J{first}")
        );
    }
}
