//! Finds every container by its shape, and counts its items. No collection is known by name, and a
//! reference counts whoever else reaches its object.

use rustc_hash::FxHashMap;

use super::{
    Container, FamilyId, Form, Holders, Place, Row, RowKey, Rows,
    summary::{ANY_FAMILY, LISTED_CONTAINERS},
};
use crate::{
    analysis::{Work, bits::Bits},
    budget::Charge,
    column::Column,
    error::Result,
    limits,
};

/// Smaller strings and arrays cannot reach the floor of a suspect in a few doublings.
const BUFFER_BYTES: u64 = 16 << 10;
/// An array of this many references is filed under each of its referrers, so that a new way to it
/// hides nothing, and has a row for all of its items together.
const LARGE_ARRAY: usize = 16;
/// A hash table has at least this many buckets, and a bucket's chain fewer than `BUCKET_CHAIN`.
const BUCKET_ARRAY: usize = 8;
const BUCKET_CHAIN: u32 = 16;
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

/// A row, and where each of its listed containers is.
#[derive(Default)]
pub(super) struct PlacedRow {
    pub row: Row,
    pub places: Vec<Place>,
}

struct Tally {
    rows: FxHashMap<RowId, PlacedRow>,
    charge: Charge,
}

impl Tally {
    #[inline]
    fn add(&mut self, id: RowId, place: Place, container: Container) -> Result<()> {
        let PlacedRow { row, places } = self.rows.entry(id).or_default();
        if row.containers == 0 {
            self.charge.grow_for::<(RowId, PlacedRow)>(0)?;
        }
        row.containers += 1;
        row.items += container.items;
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

/// For large arrays and buffers: one referrer of each family beside that of their parent.
pub(super) struct OtherOwners {
    arrays: Bits,
    /// An array, a family and a referrer, in order.
    owners: Column<[u32; 3]>,
}

impl OtherOwners {
    pub fn none(graph: &crate::heap::Graph, work: Work<'_>) -> Result<Self> {
        Ok(Self {
            arrays: Bits::none(graph, work)?,
            owners: Column::new(work.budget),
        })
    }
}

impl Holders<'_> {
    pub(super) fn find_other_owners(&self, work: Work<'_>) -> Result<OtherOwners> {
        let (graph, families) = (self.graph, &self.families);
        let (mut large, mut found) = (Bits::none(graph, work)?, OtherOwners::none(graph, work)?);
        for array in self.arrays() {
            if graph.references(array).len() >= LARGE_ARRAY
                || graph.shape(array).size >= BUFFER_BYTES
            {
                large.insert(array);
            }
        }
        // Spares the list most repeats, as where a million objects refer to the same few arrays.
        let (mut recent, mut node) = ([[0; 2]; 256], 0);
        for (edge, &array) in graph
            .edges
            .iter()
            .enumerate()
            .filter(|pair| large.has(*pair.1))
        {
            work.cancel.check_at(edge)?;
            while graph.edge_ends[node as usize] as usize <= edge {
                node += 1;
            }
            let family = families.id(node);
            let is_parents = self
                .forest
                .parent(array)
                .is_some_and(|it| families.id(it) == family);
            let slot = &mut recent[(array ^ family.wrapping_mul(31)) as usize % 256];
            let is_repeat = std::mem::replace(slot, [array + 1, family]) == [array + 1, family];
            if !is_parents && !is_repeat && !self.roots.is_table(node) {
                found.arrays.insert(array);
                found.owners.push([array, family, node])?;
            }
        }
        found.owners.sort_unstable();
        Ok(found)
    }

    fn arrays(&self) -> impl Iterator<Item = u32> {
        let is_data = self.families.table(|family| family.class.is_data);
        (0..self.graph.node_count()).filter(move |&node| {
            is_data[self.families.id(node) as usize] && self.can_be_container(node)
        })
    }

    /// Of a string or an array.
    #[inline]
    pub(super) fn can_be_container(&self, node: u32) -> bool {
        (!self.graph.references(node).is_empty() || self.graph.shape(node).size >= BUFFER_BYTES)
            && !self.roots.is_table(node)
    }

    /// Each place that an array is filed at, with the owner's family.
    pub(super) fn places_of(&self, array: u32) -> impl Iterator<Item = (Place, FamilyId)> {
        let OtherOwners { arrays, owners } = &self.other_owners;
        let others = match arrays.has(array) {
            true => &owners[owners.partition_point(|row| row[0] < array)..],
            false => &[],
        };
        let others = &others[..others.partition_point(|row| row[0] == array)];
        let others = others
            .chunk_by(|one, other| one[1] == other[1])
            .map(|alike| Some(alike[0][2]));
        std::iter::once(self.forest.parent(array))
            .chain(others)
            .map(move |owner| {
                (
                    Place { node: array, owner },
                    owner.map_or(NO_FAMILY, |it| self.families.id(it)),
                )
            })
    }

    /// Arrays that hang on one chain, as the segments of a queue do, are one container.
    pub(super) fn segment_chain(&self, place: Place) -> Option<u32> {
        self.chains.index(place.owner?)
    }

    pub(super) fn find_rows(&self, work: Work<'_>) -> Result<Vec<(RowId, PlacedRow)>> {
        let mut tally = Tally {
            rows: FxHashMap::default(),
            charge: work.budget.charge(),
        };
        // For each short chain, the last array that has it in a slot, plus one.
        let mut counted_in = Column::<u32>::zeroed(self.chains.sets.len(), work.budget)?;
        self.add_arrays(&mut tally, &mut counted_in, work)?;
        let plain = |form, item| RowId {
            form,
            owner: NO_FAMILY,
            storage: NO_FAMILY,
            item,
        };
        // The top of a nest is its owner, and no item.
        for (form, links, owners) in [(Form::Chain, &self.chains, 0), (Form::Nest, &self.nests, 1)]
        {
            for (step, set) in links.sets.iter().enumerate() {
                work.cancel.check_at(step)?;
                if form == Form::Chain && counted_in[step] != 0 {
                    continue;
                }
                let family = self.families.id(set.entry);
                let items = self.families[family].scaled(u64::from(set.size) - owners);
                let place = Place {
                    node: set.entry,
                    owner: None,
                };
                tally.add(plain(form, family), place, Container::of(items, 0))?;
            }
        }
        let mut rooted = FxHashMap::default();
        for (rooting, node) in self.roots.multiplying(&self.families) {
            rooted
                .entry((rooting, self.families.id(node)))
                .or_insert((node, 0))
                .1 += 1;
        }
        for ((rooting, family), (node, count)) in rooted {
            let container = Container::of(self.families[family].scaled(count), 0);
            tally.add(
                plain(Form::Roots(rooting), family),
                Place { node, owner: None },
                container,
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

    fn add_arrays(&self, tally: &mut Tally, counted_in: &mut [u32], work: Work<'_>) -> Result<()> {
        let (graph, families) = (self.graph, &self.families);
        let (mut counts, mut met) = (families.table(|_| 0u64), Vec::new());
        let mut segmented = FxHashMap::<(RowId, u32), (Place, Container)>::default();
        let mut found = Vec::new();
        for (step, array) in self.arrays().enumerate() {
            work.cancel.check_at(step)?;
            let (targets, shape) = (graph.references(array), graph.shape(array));
            let (storage, bytes) = (families.id(array), shape.size);
            for &target in targets {
                let family = families.id(target);
                if counts[family as usize] == 0 {
                    met.push(family);
                }
                counts[family as usize] += 1;
            }
            let chained = match met[..] {
                [_] => self.chained_in_buckets(array, counted_in),
                _ => 0,
            };
            found.clear();
            found.extend(met.drain(..).map(|family| {
                let count = std::mem::take(&mut counts[family as usize]) + chained;
                (Form::Array, family, families[family].scaled(count))
            }));
            if targets.len() >= LARGE_ARRAY {
                found.push((Form::Array, NO_FAMILY, found.iter().map(|it| it.2).sum()));
            }
            if bytes >= BUFFER_BYTES {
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
                        tally.add(id, place, container)?;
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
        (segmented.into_iter())
            .try_for_each(|((id, _), (place, whole))| tally.add(id, place, whole))
    }

    /// The items that hang behind those in a hash table's slots. Each chain is in one slot, which tells
    /// buckets from a list whose items refer to each other.
    fn chained_in_buckets(&self, array: u32, counted_in: &mut [u32]) -> u64 {
        let (slots, mut chained) = (self.graph.references(array), 0);
        if slots.len() < BUCKET_ARRAY {
            return 0;
        }
        for chain in slots.iter().filter_map(|&slot| self.chains.index(slot)) {
            let size = self.chains.sets[chain as usize].size;
            if size >= BUCKET_CHAIN {
                continue;
            }
            if std::mem::replace(&mut counted_in[chain as usize], array + 1) == array + 1 {
                return 0;
            }
            chained += u64::from(size) - 1;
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
            families: self
                .families
                .all
                .iter()
                .map(|it| (it.key, it.total))
                .collect(),
            rows: rows.collect(),
        }
    }
}
