//! The latest values: redrawn in place on a terminal, and a block for each interval in a pipe.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use ::console::{Alignment, Term, measure_text_width, pad_str, truncate_str};

use crate::{
    console::{News, printable},
    failure::Outcome,
    figures::grouped,
    replies::{self, CounterValue},
};

/// The values of one interval arrive in several pieces, which are closer together than this.
const QUIET: Duration = Duration::from_millis(300);
/// A series that has been silent for this many intervals has ended.
const STALE_INTERVALS: u32 = 3;
const WIDEST_ID: usize = 60;

struct Row {
    value: String,
    /// Empty for a series' first value.
    delta: String,
    name: String,
    arrived: Instant,
}

pub struct Table {
    /// By provider, then by id with tags.
    rows: BTreeMap<(String, String), Row>,
    /// With `--showDeltas`, each series' latest value and when it came.
    previous: Option<BTreeMap<(String, String), (f64, Instant)>>,
    timestamp: String,
    interval: Duration,
    /// `None` in a pipe.
    terminal: Option<Term>,
    lines_drawn: usize,
}

impl Table {
    pub fn new(interval: Duration, show_deltas: bool) -> Self {
        let can_redraw = std::env::var_os("TERM").is_none_or(|term| term != "dumb");
        Self {
            rows: BTreeMap::new(),
            previous: show_deltas.then(BTreeMap::new),
            timestamp: String::new(),
            interval,
            terminal: Some(Term::stdout()).filter(|terminal| terminal.is_term() && can_redraw),
            lines_drawn: 0,
        }
    }

    /// What to print.
    pub fn update(&mut self, news: &News) -> Outcome<String> {
        let values: Vec<CounterValue> = news
            .lines
            .iter()
            .map(replies::read)
            .collect::<Outcome<_>>()?;
        if let Some(previous) = &mut self.previous {
            previous.retain(|_, it| it.1.elapsed() < self.interval * STALE_INTERVALS);
        }
        if news.warned {
            // The next table goes below the warning, not over it.
            self.lines_drawn = 0;
        }
        Ok(match self.terminal.as_ref().map(Term::size) {
            Some((height, width)) => self.redraw(&values, height.into(), width.into()),
            None => self.blocks(&values, news.is_last),
        })
    }

    fn blocks(&mut self, values: &[CounterValue], is_last: bool) -> String {
        let mut text = String::new();
        for value in values {
            if self.rows.contains_key(&series(value)) {
                text += &self.take_block();
            }
            self.insert(value);
        }
        let is_quiet = self.rows.values().all(|row| row.arrived.elapsed() > QUIET);
        if !self.rows.is_empty() && (is_quiet || is_last) {
            text += &self.take_block();
        }
        text
    }

    fn take_block(&mut self) -> String {
        let block = self.lines().join("\n") + "\n\n";
        self.rows.clear();
        block
    }

    fn redraw(&mut self, values: &[CounterValue], height: usize, width: usize) -> String {
        let (count, stale) = (self.rows.len(), self.interval * STALE_INTERVALS);
        self.rows.retain(|_, row| row.arrived.elapsed() < stale);
        if values.is_empty() && self.rows.len() == count {
            return String::new();
        }
        values.iter().for_each(|value| self.insert(value));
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

    fn insert(&mut self, value: &CounterValue) {
        let (mut name, arrived) = (printable(&value.name), Instant::now());
        if let Some(total) = value.total {
            name += &format!(", {} in all", number(total));
        }
        let previous = (self.previous.as_mut())
            .and_then(|it| it.insert(series(value), (value.value, arrived)));
        let delta = previous.map_or(String::new(), |(before, _)| {
            let sign = if value.value > before { "+" } else { "" };
            format!("{sign}{}", number(value.value - before))
        });
        let row = Row {
            value: number(value.value),
            delta,
            name,
            arrived,
        };
        self.rows.insert(series(value), row);
        self.timestamp.clone_from(&value.timestamp);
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
            let delta =
                (self.previous.as_ref()).map_or(String::new(), |_| format!("{:>13}", row.delta));
            lines.push(format!("{:>15}{delta}  {id}  {}", row.value, row.name));
        }
        lines
    }
}

fn series(value: &CounterValue) -> (String, String) {
    let mut tags = vec![&*value.meter_tags, &value.instrument_tags, &value.tags];
    tags.retain(|tags| !tags.is_empty());
    let mut id = value.id.clone();
    if !tags.is_empty() {
        id += &format!("[{}]", tags.join(","));
    }
    (printable(&value.provider), printable(&id))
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
    format!("{sign}{}{fraction}", grouped(thousandths / 1000))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn value(id: &str, value: f64) -> CounterValue {
        CounterValue {
            timestamp: String::new(),
            provider: "P".into(),
            id: id.into(),
            name: "n".repeat(99),
            meter_tags: String::new(),
            instrument_tags: String::new(),
            tags: String::new(),
            value,
            total: None,
        }
    }

    #[test]
    fn a_delta_is_the_change_since_the_block_before() {
        let mut table = Table::new(Duration::from_secs(60), true);
        let blocks = table.blocks(&[5.0, 7.5, 1.0].map(|it| value("a", it)), true);
        let rows = blocks
            .lines()
            .filter_map(|line| Some(line.split_once("  a  ")?.0));
        let rows = rows.map(|row| Vec::from_iter(row.split_whitespace()).join(" "));
        assert_eq!(Vec::from_iter(rows), ["5", "7.5 +2.5", "1 -6.5"]);
    }

    #[test]
    fn a_terminal_is_redrawn_in_place_within_its_size() {
        let news = ["a", "b", "c", "d"].map(|id| value(id, 1234.5));
        let mut table = Table::new(Duration::from_secs(60), false);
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
