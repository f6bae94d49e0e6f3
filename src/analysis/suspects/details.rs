//! Sentences on what a suspect's path and figures leave unsaid.

use super::{Scene, Standing, standing::Shown};
use crate::{
    analysis::{
        Cause,
        holders::Form,
        naming::{self, Items},
    },
    figures::size,
    heap::type_name,
};

const SHOWN_METHODS: usize = 3;

impl Scene<'_> {
    pub(super) fn details(
        &self,
        shown: &Shown<'_>,
        items: &Items<'_>,
        cause: Option<Cause>,
    ) -> Vec<String> {
        let (leader, mut details) = (shown.leader, Vec::new());
        let class = |node: u32| self.holders.families.of(node).class;
        details.extend(self.pile_detail(shown));
        let methods = items.waiting_methods();
        if let [method, callers @ ..] = &methods[..methods.len().min(SHOWN_METHODS)] {
            let callers: String = callers
                .iter()
                .map(|caller| format!(", awaited by {caller}"))
                .collect();
            details.push(format!(
                "They are stuck in the async method {method}{callers}."
            ));
        }
        if shown.gap_bytes > shown.held_bytes {
            details.push(format!(
                "They are pinned, and keep {} of gaps that the GC cannot close. Pin briefly, or allocate such buffers as pinned.",
                size(shown.gap_bytes)
            ));
        }
        if leader.row.form == Form::Buffer && shown.way.steps.len() > 1 {
            let sizes: Vec<String> = leader.series.iter().map(|&bytes| size(bytes)).collect();
            let buffer = type_name::display(&class(leader.place.node).name);
            let field = naming::via(self.holders, shown.way.steps[1]).replacen('.', " in ", 1);
            details.push(format!(
                "Its {buffer}{field} took {}.",
                sizes.join(", then ")
            ));
        }
        let is_homemade = leader.row.form == Form::Chain && class(leader.place.node).is_library();
        if is_homemade && cause.is_none() {
            details.push(
                "They are a linked list or a tree of their own, in which each keeps others alive."
                    .to_owned(),
            );
        }
        let is_several = !matches!(leader.row.form, Form::Roots(_))
            && self.holders.graph.objects_in(leader.place.node) > 1;
        if leader.is_whole_row || is_several {
            details.push(
                "They are spread over several such holders, of which this is the largest."
                    .to_owned(),
            );
        }
        if leader.is_repeating {
            details.push("The same few objects are added again and again.".to_owned());
        }
        details.extend(reason(shown).map(str::to_owned));
        details
    }
}

/// Why it is only a note.
fn reason(shown: &Shown<'_>) -> Option<&'static str> {
    Some(match shown.standing {
        Standing::Leak => return None,
        Standing::Pool => {
            "This is a pool. It grows to the most that was in use at once, and may never shrink."
        }
        Standing::Filling => {
            "This array has a fixed length, as a cache or a ring has, and is still filling."
        }
        Standing::Slowing => {
            "Its growth slows, as that of a cache does when it is nearly full. A leak whose load fell looks the same: take another capture."
        }
        Standing::Resized => {
            "It grew in one leap, as a buffer does that is resized for a larger job. If it grows again, another capture shows it."
        }
        Standing::Finalizable => {
            "Their owners are dead, and release them when they are finalized. A snapshot forces no GC, so there they pile up until the next one."
        }
    })
}
