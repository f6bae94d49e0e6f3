//! Replies that fit an agent's context, and say what was left out.

use serde::Serialize;
use serde_json::{Value, json};

use crate::replies::Warning;

const MOST_BYTES: usize = 32 << 10;

pub struct Reply {
    result: Value,
    cuts: Vec<Cut>,
}

/// Rows of a list or characters of a text. Those of a field that each row has are summed.
#[derive(Serialize)]
struct Cut {
    field: String,
    shown: usize,
    total: usize,
}

#[derive(Clone, Copy)]
struct Limits {
    rows: usize,
    /// For lists within rows, such as the steps of a path.
    inner_rows: usize,
    characters: usize,
}

impl Reply {
    pub fn new(result: Value) -> Self {
        let cuts = Vec::new();
        Self { result, cuts }
    }

    /// Keeps the first rows of the list `field`, or of `list.field` in each row, and so on.
    pub fn top(mut self, field: &str, rows: usize) -> Self {
        let mut steps = field.split('.');
        let mut lists = Vec::from_iter(steps.next().and_then(|it| self.result.get_mut(it)));
        for step in steps {
            let outer = lists.into_iter().filter_map(Value::as_array_mut).flatten();
            lists = outer.filter_map(|row| row.get_mut(step)).collect();
        }
        for list in lists.into_iter().filter_map(Value::as_array_mut) {
            note(&mut self.cuts, field, list.len().min(rows), list.len());
            list.truncate(rows);
        }
        self
    }

    /// Says that `field` holds `shown` rows of `total`.
    pub fn part(mut self, field: &str, shown: usize, total: usize) -> Self {
        note(&mut self.cuts, field, shown, total);
        self
    }

    /// Whole rows go first. Only a row that is too large alone is itself shortened.
    pub fn finish(mut self, warnings: Vec<Warning>) -> Value {
        self.result["warnings"] = json!(warnings);
        let members = self.result.as_object().into_iter().flatten();
        let lengths = members.filter_map(|(_, list)| Some(list.as_array()?.len()));
        let mut limits = Limits {
            rows: lengths.max().unwrap_or(0).clamp(1, 500),
            inner_rows: 100,
            characters: 4096,
        };
        loop {
            let mut cuts = Vec::new();
            let mut reply = shortened(&self.result, "", limits, &mut cuts);
            for earlier in &self.cuts {
                match cuts.iter_mut().find(|cut| cut.field == earlier.field) {
                    Some(cut) => cut.total += earlier.total - earlier.shown,
                    None => note(&mut cuts, &earlier.field, earlier.shown, earlier.total),
                }
            }
            reply["cut"] = json!(cuts);
            if reply.to_string().len() <= MOST_BYTES || limits.inner_rows == 0 {
                return reply;
            }
            if limits.rows > 1 {
                limits.rows = limits.rows * 3 / 4;
            } else {
                limits.inner_rows /= 2;
                limits.characters /= 2;
            }
        }
    }
}

fn note(cuts: &mut Vec<Cut>, field: &str, shown: usize, total: usize) {
    match cuts.iter_mut().find(|cut| cut.field == field) {
        _ if shown >= total => {}
        Some(cut) => (cut.shown, cut.total) = (cut.shown + shown, cut.total + total),
        None => cuts.push(Cut {
            field: field.to_owned(),
            shown,
            total,
        }),
    }
}

/// It recurses as deep as a report nests, which no input decides.
fn shortened(value: &Value, field: &str, limits: Limits, cuts: &mut Vec<Cut>) -> Value {
    match value {
        Value::String(text) => {
            note(cuts, field, limits.characters, text.chars().count());
            (text.chars().take(limits.characters).collect::<String>()).into()
        }
        Value::Array(rows) => {
            let is_inner = field.contains('.') || field == "warnings";
            let most = if is_inner {
                limits.inner_rows
            } else {
                limits.rows
            };
            note(cuts, field, most, rows.len());
            let kept = rows.iter().take(most);
            kept.map(|row| shortened(row, field, limits, cuts))
                .collect()
        }
        Value::Object(members) => {
            let member = |(name, value): (&String, &Value)| {
                let inner = format!("{field}.{name}");
                let value = shortened(value, inner.trim_start_matches('.'), limits, cuts);
                (name.clone(), value)
            };
            Value::Object(members.iter().map(member).collect())
        }
        other => other.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_go_before_their_contents_and_the_total_is_the_first_one() {
        let row = json!({ "path": vec!["x".repeat(100); 30] });
        let reply = Reply::new(json!({ "rows": vec![&row; 900] })).top("rows", 50);
        let reply = reply.finish(Vec::new());
        let rows = reply["rows"].as_array().unwrap();
        assert!(reply.to_string().len() <= MOST_BYTES && rows.len() > 5);
        assert!(rows.iter().all(|kept| *kept == row));
        let cut = json!([{ "field": "rows", "shown": rows.len(), "total": 900 }]);
        assert_eq!(reply["cut"], cut);
    }

    #[test]
    fn one_huge_row_is_shortened_and_a_small_reply_is_whole() {
        let huge = json!({ "rows": [{ "path": vec!["\u{1}€".repeat(3000); 120] }] });
        let reply = Reply::new(huge).finish(Vec::new());
        assert!(reply.to_string().len() <= MOST_BYTES);
        assert_eq!(reply["cut"][0]["field"], "rows.path");

        let reply = Reply::new(json!({ "rows": [1, 2] })).top("rows", 2);
        let whole = json!({ "rows": [1, 2], "warnings": [], "cut": [] });
        assert_eq!(reply.finish(Vec::new()), whole);
    }
}
