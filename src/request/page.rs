//! Requests that make an HTML page.

use std::path::PathBuf;

use serde_json::json;

use super::{Output, Request};
use crate::{
    analysis::Summary,
    context::{Context, Phase},
    error::Result,
    os::OutputFile,
    report::html::{self, HeapPage, Page, ProfilePage},
};

struct PageOptions {
    title: Option<String>,
    path: Option<PathBuf>,
}

impl PageOptions {
    fn take(request: &mut Request<'_>) -> Result<Self> {
        Ok(Self {
            title: request.optional("title")?,
            path: request.optional_path("path")?,
        })
    }

    /// The page shows all the warnings that the job has by now.
    fn deliver(self, page: &impl Page, usual_title: &str, context: &Context) -> Result<Output> {
        context.enter(Phase::Writing);
        let title = self.title.as_deref().unwrap_or(usual_title);
        let html = html::render(page, title, &context.status().warnings, &context.cancel)?;
        let mut output = Output::json(&json!({ "path": self.path, "bytes": html.len() }))?;
        match &self.path {
            Some(path) => {
                let mut file = OutputFile::create(path)?;
                file.write_at(0, html.as_bytes())?;
                file.commit()?;
            }
            None => output.text = html,
        }
        Ok(output)
    }
}

pub(super) fn heap(mut request: Request<'_>) -> Result<Output> {
    let ((earlier, heap), leak_options) = (request.series()?, request.leak_options()?);
    let options = PageOptions::take(&mut request)?;
    let analysis = request.begin_analysis()?;
    let earlier = analysis.summaries(&earlier)?;
    let earlier: Vec<&Summary> = earlier.iter().map(|summary| &**summary).collect();
    let page = HeapPage::new(&earlier, heap, &leak_options, analysis.work())?;
    for warning in &page.warnings {
        analysis.context.warn(warning.clone());
    }
    options.deliver(&page, "Heap report", analysis.context)
}

pub(super) fn profile(mut request: Request<'_>) -> Result<Output> {
    let (held, view) = (request.trace()?, request.profile_view()?);
    let ranking = request.ranking()?;
    let options = PageOptions::take(&mut request)?;
    let context = request.begin()?;
    let page = ProfilePage::new(&held.trace, &view, ranking)?;
    let title = match view.allocations {
        true => "Allocations",
        false => "CPU profile",
    };
    options.deliver(&page, title, context)
}
