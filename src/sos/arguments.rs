//! A command's words. Flags come in any order and any case.

use crate::error::{Error, Result};

/// At spaces, except inside double quotes.
pub(super) fn split(line: &str) -> Vec<String> {
    let parts = line
        .split('"')
        .enumerate()
        .flat_map(|(index, part)| match index % 2 {
            0 => part.split_whitespace().collect(),
            _ => vec![part],
        });
    parts.map(str::to_owned).collect()
}

pub(super) struct Arguments {
    words: Vec<String>,
    usage: String,
}

impl Arguments {
    pub fn new(words: Vec<String>, usage: String) -> Self {
        Self { words, usage }
    }

    fn wrong(&self, problem: String) -> Error {
        Error::invalid_argument(format!("{problem} Usage: {}", self.usage.trim_end()))
    }

    fn position(&self, flag: &str) -> Option<usize> {
        let is_it = |word: &String| {
            word.starts_with('-') && word.trim_start_matches('-').eq_ignore_ascii_case(flag)
        };
        self.words.iter().position(is_it)
    }

    fn take(&mut self, flag: &str) -> Option<usize> {
        self.position(flag)
            .inspect(|&index| _ = self.words.remove(index))
    }

    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    /// Leaves the flag to be taken.
    pub fn has(&self, flag: &str) -> bool {
        self.position(flag).is_some()
    }

    /// A word with no dash.
    pub fn keyword(&mut self, keyword: &str) -> bool {
        let found = self
            .words
            .iter()
            .position(|it| it.eq_ignore_ascii_case(keyword));
        found.map(|index| self.words.remove(index)).is_some()
    }

    pub fn flag(&mut self, flag: &str) -> bool {
        self.take(flag).is_some()
    }

    pub fn text(&mut self, flag: &str) -> Result<Option<String>> {
        match self.take(flag) {
            Some(index) if index < self.words.len() => Ok(Some(self.words.remove(index))),
            Some(_) => Err(self.wrong(format!("-{flag} needs a value."))),
            None => Ok(None),
        }
    }

    /// Decimal, unless it starts with `0x`.
    pub fn number(&mut self, flag: &str) -> Result<Option<u64>> {
        self.text(flag)?
            .map(|word| self.parse(&word, 10))
            .transpose()
    }

    pub fn address_of(&mut self, flag: &str) -> Result<Option<u64>> {
        self.text(flag)?
            .map(|word| self.parse(&word, 16))
            .transpose()
    }

    /// Take these after all the flags.
    pub fn optional_word(&mut self) -> Option<String> {
        let index = self.words.iter().position(|word| !word.starts_with('-'))?;
        Some(self.words.remove(index))
    }

    pub fn word(&mut self) -> Result<String> {
        self.optional_word()
            .ok_or_else(|| self.wrong("An argument is missing.".into()))
    }

    pub fn positional(&mut self, radix: u32) -> Result<u64> {
        let word = self.word()?;
        self.parse(&word, radix)
    }

    /// The last argument.
    pub fn address(mut self) -> Result<u64> {
        let address = self.positional(16)?;
        self.finish().map(|()| address)
    }

    pub fn optional_address(self) -> Result<Option<u64>> {
        (!self.is_empty()).then(|| self.address()).transpose()
    }

    fn parse(&self, word: &str, radix: u32) -> Result<u64> {
        // WinDbg puts a backtick in the middle of an address.
        let digits = word.to_ascii_lowercase().replace(['`', ','], "");
        let parsed = match digits.strip_prefix("0x") {
            Some(digits) => u64::from_str_radix(digits, 16),
            None => u64::from_str_radix(&digits, radix),
        };
        parsed.map_err(|_| {
            self.wrong(format!(
                "{word} is not a{} number.",
                if radix == 16 { " hexadecimal" } else { "" }
            ))
        })
    }

    pub fn finish(self) -> Result<()> {
        self.words.first().map_or(Ok(()), |extra| {
            Err(self.wrong(format!("{extra} is not understood.")))
        })
    }
}
