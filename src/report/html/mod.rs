//! One self-contained page for a heap or a profile: the answer as JSON, and a script that draws it.

mod heap;
mod picture;
mod profile;
#[cfg(test)]
mod tests;

use rustc_hash::FxHashMap;
use serde_json::{Value, json};

pub(crate) use self::{heap::HeapPage, profile::ProfilePage};
use super::text::printable;
use crate::{
    cancel::Cancel,
    error::{Error, ErrorKind, Result, Warning},
    limits,
};

const TEMPLATE: &str = include_str!("assets/page.html");
const STYLE: &str = include_str!("assets/page.css");
/// The parts that all pages share. They and the page's own script form one module.
const SCRIPT: &str = concat!(
    include_str!("assets/base.js"),
    include_str!("assets/picture.js"),
    include_str!("assets/table.js"),
);

/// How much a page shows. It is lowered until the page fits.
#[derive(Clone, Copy)]
pub(crate) struct Detail {
    /// Of the table. The picture has twice as many boxes.
    rows: usize,
    name_chars: usize,
}

impl Detail {
    const FULL: Self = Self {
        rows: 16_384,
        name_chars: 1000,
    };

    fn lower(self) -> Option<Self> {
        (self.rows > 1).then_some(Self {
            rows: self.rows / 2,
            name_chars: (self.name_chars / 2).max(250),
        })
    }

    /// For lists of which nobody reads many: suspects and warnings.
    fn few(self) -> usize {
        self.rows.min(50)
    }

    /// Keeps both ends, since long names tend to differ at the last.
    fn clip(self, name: &str) -> String {
        let half = self.name_chars / 2;
        let mut starts = name.char_indices().map(|(start, _)| start);
        match (starts.nth(half), starts.nth_back(half)) {
            (Some(head), Some(tail)) => printable(&format!("{}…{}", &name[..head], &name[tail..])),
            _ => printable(name),
        }
    }
}

/// Each name is in the page once, and is referred to by its index.
pub(crate) struct Names {
    detail: Detail,
    indices: FxHashMap<String, usize>,
}

impl Names {
    fn index(&mut self, name: &str) -> usize {
        let next = self.indices.len();
        *self.indices.entry(self.detail.clip(name)).or_insert(next)
    }

    fn into_list(self) -> Vec<String> {
        let mut list = vec![String::new(); self.indices.len()];
        for (name, index) in self.indices {
            list[index] = name;
        }
        list
    }
}

pub(crate) trait Page {
    const SCRIPT: &str;

    /// A JSON object, which the typedef in `SCRIPT` describes.
    fn data(&self, detail: Detail, names: &mut Names) -> Value;
}

pub(crate) fn render<P: Page>(
    page: &P,
    title: &str,
    warnings: &[Warning],
    cancel: &Cancel,
) -> Result<String> {
    let frame = TEMPLATE
        .replace("/* style */", STYLE)
        .replace("/* script */", &[SCRIPT, P::SCRIPT].concat());
    for detail in std::iter::successors(Some(Detail::FULL), |detail| detail.lower()) {
        cancel.check()?;
        let mut names = Names {
            detail,
            indices: FxHashMap::default(),
        };
        let mut data = page.data(detail, &mut names);
        let messages = warnings.iter().take(Detail::FULL.few());
        data["warnings"] = messages
            .map(|warning| Detail::FULL.clip(&warning.message))
            .collect();
        data["title"] = json!(Detail::FULL.clip(title));
        data["names"] = names.into_list().into();
        // With no `<`, nothing in the data can end its element.
        let data = data.to_string().replace('<', "\\u003c");
        if frame.len() + data.len() < limits::PAGE_BYTES {
            return Ok(frame.replacen("\"data goes here\"", &data, 1));
        }
    }
    Err(Error::new(
        ErrorKind::TooLarge,
        "The series does not fit on one page. Give fewer captures.",
    ))
}
