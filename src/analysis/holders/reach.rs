//! What hangs on the candidates' items: the objects that no root reaches except through them.

use rustc_hash::FxHashMap;

use super::{FamilyId, Form, Holders, Members, Rows, containers::NO_FAMILY};
use crate::{
    analysis::{Total, Work, bits::Bits},
    budget::Charge,
    column::Column,
    error::Result,
    parallel::side_by_side,
};

/// A set of candidates, as bits.
pub(super) type Mask = u64;

type Cells = FxHashMap<(Mask, FamilyId), Total>;

pub(super) struct Reach {
    /// For each object, the candidates that it hangs on.
    pub masks: Column<Mask>,
    /// The objects that hang on the same candidates, by family.
    pub cells: Vec<(Mask, FamilyId, Total)>,
    /// For each candidate, those whose items its own storage hangs on.
    pub above: Vec<Mask>,
}

impl Holders<'_> {
    pub(super) fn reach(
        &self,
        members: &Members,
        first: Option<&Rows>,
        work: Work<'_>,
    ) -> Result<Reach> {
        let (graph, count) = (self.graph, members.candidates.len());
        // A family that is as numerous as at first is no growth, and may lead to all the rest of
        // the program. In one capture, singletons are the best guess at those.
        let is_settled = self.families.table(|family| {
            !family.class.is_data
                && match first {
                    Some(first) => first.total_of(family).count == family.total.count,
                    None => family.total.count == 1 && family.class.is_library(),
                }
        });
        let measured = || (members.candidates.iter().enumerate()).filter(|it| !it.1.is_repeating);
        let items = |index: usize| {
            let (family, is_settled) = (members.candidates[index].row.item, &is_settled);
            // Only the items of a mixture have to be looked up.
            let is_new = move |&item: &u32| match family {
                NO_FAMILY => !is_settled[self.families.id(item) as usize],
                _ => !is_settled[family as usize],
            };
            members.items(index, self).filter(is_new)
        };
        let fill = || {
            let mut masks = Column::<Mask>::zeroed(graph.node_count() as usize, work.budget)?;
            for (index, _) in measured() {
                work.cancel.check()?;
                items(index).for_each(|item| masks[item as usize] |= 1 << index);
            }
            Ok(masks)
        };
        let mark = || {
            let mut pending = Bits::none(graph, work)?;
            for (index, _) in measured() {
                work.cancel.check()?;
                items(index).for_each(|item| _ = pending.insert(item));
            }
            Ok((self.mark_around(&pending, work)?, pending))
        };
        let (mut masks, (rooted, mut pending)) = side_by_side(fill, mark)?;
        let mut inner = FxHashMap::<u32, Vec<FamilyId>>::default();
        let mut charge = work.budget.charge();
        for (index, candidate) in measured() {
            // A holder that grows by itself keeps its items, though it lies within another's item.
            if first.is_some() && candidate.has_constant_owners && candidate.row.form == Form::Array
            {
                for &array in members.storage(index) {
                    charge.grow_for::<(u32, Vec<FamilyId>)>(16)?;
                    inner.entry(array).or_default().push(candidate.row.item);
                }
            }
        }
        // The links of a chain lead mostly to each other, and two threads can tell that.
        let filled = &*masks;
        pending.retain(work, |node| {
            let mask = filled[node as usize];
            (graph.references(node).iter()).any(|&target| filled[target as usize] & mask != mask)
        })?;
        let is_data = self.families.table(|family| family.class.is_data);
        spread(&mut pending, graph.node_count(), work, |node, changed| {
            let (mask, targets) = (masks[node as usize], graph.references(node));
            let may_be_inner = !targets.is_empty() && is_data[self.families.id(node) as usize];
            let kept = may_be_inner
                .then(|| inner.get(&node))
                .flatten()
                .map_or(&[][..], Vec::as_slice);
            for &target in targets {
                if rooted.has(target) || masks[target as usize] & mask == mask {
                    continue;
                }
                let family = self.families.id(target);
                let is_kept = kept.iter().any(|&item| item == family || item == NO_FAMILY);
                if !is_settled[family as usize] && !is_kept {
                    masks[target as usize] |= mask;
                    // Most objects are leaves, which have nothing to pass on.
                    if !graph.edge_range(target).is_empty() {
                        changed(target)?;
                    }
                }
            }
            Ok(())
        })?;

        let storage_mask = |index| members.storage(index).first().map(|&it| masks[it as usize]);
        let above = (0..count)
            .map(|index| storage_mask(index).unwrap_or(0))
            .collect();
        for index in 0..count {
            members
                .storage(index)
                .iter()
                .for_each(|&array| masks[array as usize] |= 1 << index);
        }
        Ok(Reach {
            cells: self.cells(&masks, work)?,
            masks,
            above,
        })
    }

    /// The objects that stay alive without those that are `barred`.
    fn mark_around(&self, barred: &Bits, work: Work<'_>) -> Result<Bits> {
        let (mut marked, mut stack) = (Bits::none(self.graph, work)?, Column::new(work.budget));
        let mut step = 0;
        for root in self
            .roots
            .iter()
            .map(|root| root.node)
            .chain(self.forest.unrooted())
        {
            let mut targets = std::slice::from_ref(&root);
            loop {
                for &target in targets {
                    if !barred.has(target) && marked.insert(target) {
                        stack.push(target)?;
                    }
                }
                let Some(node) = stack.pop() else { break };
                step += 1;
                work.cancel.check_at(step)?;
                targets = self.graph.references(node);
            }
        }
        Ok(marked)
    }

    fn cells(&self, masks: &[Mask], work: Work<'_>) -> Result<Vec<(Mask, FamilyId, Total)>> {
        let (early, late) = masks.split_at(masks.len() / 2);
        let ((mut cells, _charge), (later, _)) = side_by_side(
            || self.cells_from(0, early, work),
            || self.cells_from(early.len() as u32, late, work),
        )?;
        later
            .into_iter()
            .for_each(|(key, total)| *cells.entry(key).or_default() += total);
        let cells = cells.into_iter().filter(|cell| cell.0.0 != 0);
        let mut cells: Vec<_> = cells
            .map(|((mask, family), total)| (mask, family, total))
            .collect();
        cells.sort_unstable_by_key(|cell| (cell.0, cell.1));
        Ok(cells)
    }

    fn cells_from(&self, first: u32, masks: &[Mask], work: Work<'_>) -> Result<(Cells, Charge)> {
        let (mut cells, mut charge) = (Cells::default(), work.budget.charge());
        let mut flush = |mask: Mask, family: FamilyId, total: Total| {
            let known = cells.len();
            *cells.entry((mask, family)).or_default() += total;
            match cells.len() > known {
                true => charge.grow_for::<(Mask, FamilyId, Total)>(0),
                false => Ok(()),
            }
        };
        // Neighbours of one family mostly hang on the same candidates.
        let mut runs = self.families.table(|_| (0, Total::default()));
        for (node, &mask) in (first..).zip(masks).filter(|pair| *pair.1 != 0) {
            work.cancel.check_at(node as usize)?;
            let family = self.families.id(node);
            let run = &mut runs[family as usize];
            if run.0 != mask {
                let (earlier, total) = std::mem::replace(run, (mask, Total::default()));
                flush(earlier, family, total)?;
            }
            run.1 += self.graph.shape(node).into();
        }
        (0..)
            .zip(runs)
            .try_for_each(|(family, (mask, total))| flush(mask, family, total))?;
        Ok((cells, charge))
    }
}

/// Visits each pending object, and each that a visit reports as changed, until none is left. While
/// many are pending it sweeps them in the order of memory, which is faster and merges their changes.
#[inline(always)]
fn spread(
    pending: &mut Bits,
    nodes: u32,
    work: Work<'_>,
    mut visit: impl FnMut(u32, &mut dyn FnMut(u32) -> Result<()>) -> Result<()>,
) -> Result<()> {
    // A sweep reads a word for every 64 objects.
    let (many, mut step) = (nodes as usize / 64 + 1, 0);
    let (mut queue, mut behind) = (Column::new(work.budget), Column::<u32>::new(work.budget));
    let mut sweep = Some(0);
    loop {
        let next = match sweep {
            Some(start) => pending.next(start),
            None => queue.pop(),
        };
        let Some(node) = next else {
            sweep = (behind.len() >= many).then_some(0);
            match sweep {
                Some(_) => behind.shrink_to(0)?,
                None if behind.is_empty() => return Ok(()),
                None => std::mem::swap(&mut queue, &mut behind),
            }
            continue;
        };
        step += 1;
        work.cancel.check_at(step)?;
        sweep = sweep.map(|_| node + 1);
        pending.remove(node);
        visit(node, &mut |changed| {
            let is_passed = sweep.is_none_or(|start| changed < start);
            match pending.insert(changed) && is_passed && behind.len() < many {
                true => behind.push(changed),
                false => Ok(()),
            }
        })?;
    }
}
