//! The journal as Markdown.

use super::{
    journal::Journal,
    quoting::{block, prose},
    verdict::Verdict,
};

pub fn render(journal: &Journal<'_>, verdict: Option<&Verdict>) -> String {
    let mut text = format!("# Memory analysis\n\nStarted at {}.\n\n", journal.started);
    text += &format!("## Target\n\n{}", block(&journal.target));
    text += "## Symptom\n\n";
    text += &(journal.symptom.as_deref()).map_or("None was given.\n\n".to_owned(), block);
    text += "## Conclusion\n\n";
    text += &verdict.map_or(
        "None yet: the run is under way, or was killed. The steps below are what it found.\n\n"
            .to_owned(),
        conclusion_section,
    );
    let skipped = journal.skipped.iter().map(ToString::to_string);
    text += &list("## Skipped", skipped);
    let warnings = journal.console.warnings();
    let messages = warnings.into_iter().map(|it| it.message);
    text += &list("## Warnings", messages);
    text += "## Steps\n\n";
    for (number, step) in (1..).zip(&journal.steps) {
        text += &format!("### {number}. {}\n\n", prose(&step.title));
        text += &block(&step.command);
        text += &match (&step.evidence, &step.error) {
            (Some(evidence), _) => format!("Evidence:\n\n{}", block(evidence)),
            (_, Some(error)) => format!("It failed: {}\n\n", prose(error)),
            _ => "It has not finished.\n\n".to_owned(),
        };
    }
    text.trim_end().to_owned() + "\n"
}

fn conclusion_section(verdict: &Verdict) -> String {
    let (conclusion, headline) = (&verdict.conclusion, verdict.text().split('.').next());
    let mut text = format!(
        "**{}.** {}\n\n",
        headline.unwrap_or_default(),
        prose(&conclusion.message)
    );
    for finding in &conclusion.findings {
        text += &format!("{}\n\n", prose(&finding.message));
        text.extend(finding.chain().as_deref().map(block));
        text.extend(finding.sites().map(|it| prose(it) + "\n\n"));
        text.extend(finding.advice.iter().map(|it| prose(it) + "\n\n"));
    }
    text + &list("### Next", conclusion.next.iter().cloned())
}

fn list(heading: &str, items: impl Iterator<Item = String>) -> String {
    let items: String = items.map(|item| format!("- {}\n", prose(&item))).collect();
    match items.is_empty() {
        true => items,
        false => format!("{heading}\n\n{items}\n"),
    }
}
