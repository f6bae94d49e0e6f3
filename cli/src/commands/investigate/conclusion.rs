//! What a run ends with. The names in its JSON are stable.

use indicatif::HumanCount;
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Verdict {
    Cause,
    NoLeak,
    OutsideGcHeap,
    CouldNotTell,
}

impl Verdict {
    pub fn words(self) -> &'static str {
        match self {
            Self::Cause => "Cause found",
            Self::NoLeak => "No leak",
            Self::OutsideGcHeap => "Outside the GC heap",
            Self::CouldNotTell => "Could not tell",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Growth {
    Confirmed,
    /// It grew, but too briefly or too unevenly to be sure that it goes on.
    Unconfirmed,
    Steady,
    NotMeasured,
}

#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub kind: String,
    pub growth: Growth,
    pub message: String,
    pub bytes: Option<u64>,
    pub count: Option<u64>,
    /// The root chain, where objects are to blame.
    pub path: Vec<String>,
    #[serde(skip)]
    pub outline: Vec<String>,
    pub advice: Option<String>,
}

impl Finding {
    pub fn chain(&self) -> Option<String> {
        let (last, holders) = self.outline.split_last()?;
        let counted = format!("{} x {last}", HumanCount(self.count?));
        Some([holders, &[counted]].concat().join(" -> "))
    }
}

#[derive(Debug, Serialize)]
pub struct Conclusion {
    pub verdict: Verdict,
    /// The kind of the first finding, if the verdict rests on it.
    pub cause: Option<String>,
    pub message: String,
    pub findings: Vec<Finding>,
    pub next: Vec<String>,
}

impl Conclusion {
    /// For a terminal, once they are made printable.
    pub fn lines(&self) -> Vec<String> {
        let mut lines = vec![format!("{}. {}", self.verdict.words(), self.message)];
        for finding in &self.findings {
            lines.extend([String::new(), finding.message.clone()]);
            let details = finding.chain().into_iter().chain(finding.advice.clone());
            lines.extend(details.map(|detail| format!("   {detail}")));
        }
        if !self.next.is_empty() {
            lines.push(String::new());
        }
        lines.extend(self.next.iter().map(|next| format!("Next: {next}")));
        lines
    }
}
