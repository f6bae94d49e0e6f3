//! Finds every container by its shape, and counts its items. No collection is known by name, and a
//! reference counts whoever else reaches its object.

use rustc_hash::FxHashMap;

use super::{
    Container, FamilyId, Form, Holders, Place, Regions, Row, RowKey, Rows,
    arrays::{BUFFER_BYTES, LARGE_ARRAY},
    summary::{ANY_FAMILY, LISTED_CONTAINERS},
};
use crate::{analysis::Work, budget::Charge, column::Column, error::Result, limits};

/// A hash table has at least this many buckets, and a bucket's chain fewer than `BUCKET_CHAIN`.
const BUCKET_ARRAY: u64 = 8;
const BUCKET_CHAIN: u64 = 16;
/// In place of the family of an owner or an item.
pub(crate) const NO_FAMILY: FamilyId = FamilyId::MAX;

/// A row of this graph. Its [`RowKey`] is good for other captures too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct RowId {
    pub form: Form,
    pub owner: FamilyId,
    pub storage: FamilyId,
    pub item: FamilyId,
}

impl RowId {
    /// Of a form that has no array.
    pub fn of(form: Form, item: FamilyId) -> Self {
        Self {
            form,
            owner: NO_FAMILY,
            storage: NO_FAMILY,
            item,
        }
    }
}

/// A row, and where each of its listed containers is.
#[derive(Default)]
pub(super) struct PlacedRow {
    pub row: Row,
    pub places: Vec<Place>,
}

struct Tally {
    rows: FxHashMap<RowId, PlacedRow>,
    /// For each short chain, the last array that has it in a slot, plus one.
    counted_in: Column<u32>,
    charge: Charge,
}

impl Tally {
    /// `container` has the sums of so many `alike`.
    #[inline]
    fn add(
        &mut self,
        id: RowId,
        place: Place,
        (mut container, alike): (Container, u64),
    ) -> Result<()> {
        let PlacedRow { row, places } = self.rows.entry(id).or_default();
        if row.containers == 0 {
            self.charge.grow_for::<(RowId, PlacedRow)>(0)?;
        }
        // Of arrays that are counted together, not each has every family.
        let alike = alike.min(container.items).max(1);
        row.containers += alike;
        row.items += container.items;
        if alike > 1 {
            container.alike = alike;
            container.items /= alike;
            container.storage_bytes /= alike;
        }
        match row.largest.get(LISTED_CONTAINERS - 1) {
            Some(least) if least.items >= container.items => return Ok(()),
            Some(_) => _ = (row.largest.pop(), places.pop()),
            None => self.charge.grow_for::<(Container, Place)>(0)?,
        }
        let rank = row
            .largest
            .partition_point(|other| other.items >= container.items);
        row.largest.insert(rank, container);
        places.insert(rank, place);
        Ok(())
    }
}

impl Holders<'_> {
    /// Arrays that hang on one chain, as the segments of a queue do, are one container.
    pub(super) fn segment_chain(&self, place: Place) -> Option<u32> {
        self.chains.index(place.owner?)
    }

    pub(super) fn find_rows(&self, work: Work<'_>) -> Result<Vec<(RowId, PlacedRow)>> {
        let mut tally = Tally {
            rows: FxHashMap::default(),
            counted_in: Column::zeroed(self.chains.sets.len(), work.budget)?,
            charge: work.budget.charge(),
        };
        self.add_arrays(&mut tally, work)?;
        for (form, links) in [(Form::Chain, &self.chains), (Form::Nest, &self.nests)] {
            for (step, set) in links.sets.iter().enumerate() {
                work.cancel.check_at(step)?;
                if form == Form::Chain && tally.counted_in[step] != 0 {
                    continue;
                }
                let family = self.families.id(set.entry);
                let heads = self.graph.objects_in(set.entry);
                let (alike, no_items) = match form {
                    Form::Chain => self
                        .chains_from(set.entry)
                        .map_or((heads, 0), |it| (it, heads - it)),
                    // The top of a nest is its owner, and no item.
                    _ => (heads, heads),
                };
                let items = self.families[family].scaled(links.objects_in(step as u32) - no_items);
                let place = Place {
                    node: set.entry,
                    owner: None,
                };
                tally.add(
                    RowId::of(form, family),
                    place,
                    (Container::of(items, 0), alike),
                )?;
            }
        }
        let mut rooted = FxHashMap::default();
        for (rooting, node) in self.roots.multiplying(&self.families) {
            rooted
                .entry((rooting, self.families.id(node)))
                .or_insert((node, 0))
                .1 += self.graph.references_to(node);
        }
        for ((rooting, family), (node, count)) in rooted {
            let container = Container::of(self.families[family].scaled(count), 0);
            tally.add(
                RowId::of(Form::Roots(rooting), family),
                Place { node, owner: None },
                (container, 1),
            )?;
        }

        let mut rows: Vec<_> = tally.rows.into_iter().collect();
        rows.sort_unstable_by_key(|(id, placed)| (std::cmp::Reverse(placed.row.items), *id));
        rows.truncate(limits::HOLDER_ROWS);
        for (id, PlacedRow { row, places }) in &mut rows {
            work.cancel.check()?;
            if row.containers > 1 {
                // Among several, one with a single item is not worth knowing again.
                row.largest.retain(|container| container.items > 1);
                places.truncate(row.largest.len());
            }
            if !matches!(id.form, Form::Roots(_)) {
                for (container, &place) in row.largest.iter_mut().zip(&*places) {
                    container.fingerprint = self.fingerprint(place);
                }
            }
        }
        Ok(rows)
    }

    /// How many of the objects in a survey's node start a chain. One long list may start among many
    /// lone objects, and must not be averaged with them.
    fn chains_from(&self, heads: u32) -> Option<u64> {
        let (graph, count) = (self.graph, self.graph.objects_in(heads));
        let is_link =
            |&&it: &&u32| it != heads && self.chains.index(it) == self.chains.index(heads);
        let links = (count > 1).then(|| graph.references(heads).iter().filter(is_link))?;
        let entered = links.map(|&it| graph.references_to(it)).max();
        entered.filter(|entered| (1..count).contains(entered))
    }

    fn add_arrays(&self, tally: &mut Tally, work: Work<'_>) -> Result<()> {
        let (graph, families) = (self.graph, &self.families);
        let (mut counts, mut met) = (families.table(|_| 0u64), Vec::new());
        let mut segmented = FxHashMap::<(RowId, u32), (Place, Container)>::default();
        let mut found = Vec::new();
        for (step, array) in self.arrays.all.iter().enumerate() {
            work.cancel.check_at(step)?;
            let (targets, shape) = (graph.references(array), graph.shape(array));
            let (storage, bytes) = (families.id(array), shape.size.max(shape.fold.bytes));
            let alike = graph.objects_in(array);
            for &target in targets {
                let (family, references) = (families.id(target), graph.references_to(target));
                if counts[family as usize] == 0 && references > 0 {
                    met.push(family);
                }
                counts[family as usize] += references;
            }
            let chained = match met[..] {
                [_] => self.chained_in_buckets(array, &mut tally.counted_in),
                _ => 0,
            };
            found.clear();
            found.extend(met.drain(..).map(|family| {
                let count = std::mem::take(&mut counts[family as usize]) + chained;
                (Form::Array, family, families[family].scaled(count))
            }));
            if graph.element_count(array) >= LARGE_ARRAY {
                found.push((Form::Array, NO_FAMILY, found.iter().map(|it| it.2).sum()));
            }
            if shape.size >= BUFFER_BYTES {
                found.push((Form::Buffer, NO_FAMILY, bytes));
            }
            for (place, owner) in self.places_of(array) {
                for &(form, item, items) in &found {
                    let id = RowId {
                        form,
                        owner,
                        storage,
                        item,
                    };
                    let container = Container {
                        has_buckets: chained > 0,
                        ..Container::of(items, bytes)
                    };
                    let Some(chain) = self.segment_chain(place).filter(|_| form == Form::Array)
                    else {
                        tally.add(id, place, (container, alike))?;
                        continue;
                    };
                    let whole = &mut segmented
                        .entry((id, chain))
                        .or_insert((place, Container::of(0, 0)))
                        .1;
                    if whole.items == 0 {
                        tally
                            .charge
                            .grow_for::<((RowId, u32), (Place, Container))>(0)?;
                    }
                    whole.items += items;
                    whole.storage_bytes += bytes;
                }
            }
        }
        segmented
            .into_iter()
            .try_for_each(|((id, chain), (place, whole))| {
                let alike = graph.objects_in(self.chains.sets[chain as usize].entry);
                tally.add(id, place, (whole, alike))
            })
    }

    /// The items that hang behind those in a hash table's slots. Each chain is in one slot, which tells
    /// buckets from a list whose items refer to each other.
    fn chained_in_buckets(&self, array: u32, counted_in: &mut [u32]) -> u64 {
        let (slots, mut chained) = (self.graph.references(array), 0);
        if self.graph.element_count(array) < BUCKET_ARRAY {
            return 0;
        }
        for (slot, chain) in slots
            .iter()
            .filter_map(|&it| Some((it, self.chains.index(it)?)))
        {
            let (size, buckets) = (self.chains.objects_in(chain), self.graph.objects_in(slot));
            if size >= BUCKET_CHAIN * buckets {
                continue;
            }
            if std::mem::replace(&mut counted_in[chain as usize], array + 1) == array + 1 {
                return 0;
            }
            chained += size - buckets;
        }
        chained
    }

    pub(super) fn key_of(&self, id: RowId) -> RowKey {
        let key = |family| match family {
            NO_FAMILY => ANY_FAMILY,
            _ => self.families[family].key,
        };
        RowKey {
            form: id.form,
            owner: key(id.owner),
            storage: key(id.storage),
            item: key(id.item),
        }
    }

    /// All that a later capture needs of this one.
    pub fn summary(&self) -> Rows {
        let rows = self
            .rows
            .iter()
            .map(|(id, placed)| (self.key_of(*id), placed.row.clone()));
        Rows {
            are_surveyed: self.graph.origin.is_survey,
            families: self
                .families
                .all
                .iter()
                .map(|it| (it.key, it.total))
                .collect(),
            rows: rows.collect(),
            regions: (self.regions.as_ref().map(Regions::totals)).unwrap_or_default(),
        }
    }
}
