//! A verdict, with the suspects and the checks of a dump that this request added to its evidence.

use serde::Serialize;

use super::{
    LeakReport, Report,
    leaks::SuspectRow,
    text::{counted_path, printable},
};
use crate::{
    analysis::verdict::{Conclusion, Evidence, Verdict},
    error::Result,
};

/// One look into a dump.
#[derive(Serialize)]
pub(crate) struct Check {
    title: &'static str,
    /// The arguments with which the CLI does the same, but for the dump's path.
    command: Vec<String>,
    evidence: Option<String>,
    error: Option<String>,
}

impl Check {
    pub fn new(title: &'static str, command: &[&str], outcome: Result<String>) -> Self {
        Self {
            title,
            command: command.iter().map(|&word| word.to_owned()).collect(),
            error: outcome.as_ref().err().map(ToString::to_string),
            evidence: outcome.ok(),
        }
    }
}

#[derive(Serialize)]
pub(crate) struct VerdictReport {
    #[serde(flatten)]
    conclusion: Conclusion,
    #[serde(flatten)]
    leaks: Option<LeakReport>,
    /// The text of `leaks` without its advice, which is the verdict's to give.
    evidence: Option<String>,
    recent: Vec<SuspectRow>,
    checks: Vec<Check>,
}

impl VerdictReport {
    pub fn new(evidence: &Evidence, leaks: Option<LeakReport>, checks: Vec<Check>) -> Self {
        let whole = evidence.recent.iter().map(|suspect| suspect.weight()).sum();
        Self {
            conclusion: evidence.conclusion(),
            evidence: leaks.as_ref().map(|leaks| leaks.words(false)),
            leaks,
            recent: evidence
                .recent
                .iter()
                .map(|it| SuspectRow::new(it, whole))
                .collect(),
            checks,
        }
    }
}

impl Report for VerdictReport {
    fn text(&self) -> String {
        let Conclusion {
            verdict,
            message,
            findings,
            next,
            ..
        } = &self.conclusion;
        let headline = match verdict {
            Verdict::Cause => "Cause found",
            Verdict::NoLeak => "No leak",
            Verdict::OutsideGcHeap => "Outside the GC heap",
            Verdict::CouldNotTell => "Could not tell",
        };
        let mut lines = vec![format!("{headline}. {message}")];
        for finding in findings {
            lines.extend([String::new(), finding.message.clone()]);
            let chain = finding
                .count
                .map(|count| counted_path(&finding.outline, count));
            lines.extend(
                chain
                    .into_iter()
                    .chain(finding.sites.first().map(|it| it.description.clone()))
                    .chain(finding.advice.clone())
                    .map(|it| format!("   {it}")),
            );
        }
        lines.extend((!next.is_empty()).then(String::new));
        lines.extend(next.iter().map(|next| format!("Next: {next}")));
        lines.iter().map(|line| printable(line) + "\n").collect()
    }
}
