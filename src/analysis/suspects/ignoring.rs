//! Which suspects an ignore list means, by their ids of this release or of the first.

use super::{Described, Scene, standing::Shown};
use crate::{
    analysis::{
        Heap, Pattern, Work,
        holders::{Candidate, Form, Rooting},
        naming::{Items, ReleasedIds},
    },
    error::Result,
};

pub(super) struct IgnoreList<'a> {
    ids: &'a [String],
    released: Option<ReleasedIds<'a>>,
}

impl<'a> IgnoreList<'a> {
    /// The first release's ids cost a search of the heap, so only an id that fits nothing gets one.
    pub fn new(
        ids: &'a [String],
        found: &[Described],
        heap: &'a Heap,
        work: Work<'_>,
    ) -> Result<Self> {
        let is_current = |id: &String| {
            found
                .iter()
                .any(|it| it.suspect.id.eq_ignore_ascii_case(id))
        };
        let may_be_released = !found.is_empty() && !ids.iter().all(is_current);
        let released = may_be_released
            .then(|| ReleasedIds::new(heap, work))
            .transpose()?;
        Ok(Self { ids, released })
    }

    pub fn has(&self, found: &Described) -> bool {
        let is_listed = |id: &String| {
            self.ids
                .iter()
                .any(|listed| listed.eq_ignore_ascii_case(id))
        };
        let released = |ids: &ReleasedIds<'_>| {
            found
                .objects
                .iter()
                .flat_map(|&it| ids.of(it))
                .any(|id| is_listed(&id))
        };
        is_listed(&found.suspect.id)
            || found.other_ids.iter().any(is_listed)
            || self.released.as_ref().is_some_and(released)
    }
}

impl Scene<'_> {
    /// Objects from whose root paths the first release may have made this suspect's id. It named
    /// whichever of the holders it came to first, and of assemblies it named their types.
    pub(super) fn released_objects(&self, shown: &Shown<'_>) -> Vec<u32> {
        let (candidates, mut objects) = (&self.measured.members.candidates, Vec::new());
        for &index in &shown.holding.0.members {
            let Candidate { row, place, .. } = candidates[index];
            match row.form {
                Form::Buffer => objects.extend([place.node].into_iter().chain(place.owner)),
                _ => objects.extend(
                    Items::of(index, (self.holders, self.measured), shown.holding).objects(),
                ),
            }
        }
        if shown
            .pile
            .is_some_and(|pile| pile.cause.pattern() == Pattern::Assemblies)
        {
            let in_tables = (0..candidates.len())
                .filter(|&it| candidates[it].row.form == Form::Roots(Rooting::Table));
            objects.extend(
                in_tables
                    .flat_map(|index| self.measured.members.items(index, self.holders).take(64)),
            );
        }
        objects
    }
}
