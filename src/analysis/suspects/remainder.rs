//! In graphs of used sizes: the regions that grow although no container there does. A memory guard
//! must not pass on these, however small they are.

use std::cmp::Reverse;

use rustc_hash::FxHashSet;

use super::{Described, Holding, Scene, Standing, Suspect};
use crate::{
    analysis::{
        Cause, Total,
        holders::{Above, Region, Regions, THREAD, is_steady},
        naming::{self, Path},
    },
    column::Column,
    error::Result,
    heap::{Root, RootKind},
};

/// In place of the growing region that an object lies below.
const NONE: u32 = 0;
const EXPLAINED: u32 = u32::MAX;
/// From an item up through an array to its collection.
const COLLECTION_STEPS: usize = 3;

struct Growing {
    series: Vec<Total>,
    /// If not, it has doubled.
    is_steady: bool,
    /// Of its objects that hang on a holder which is dealt with already.
    explained_bytes: u64,
    /// Of the others: whether it lies below another growing region, its size, and the object.
    best: Option<(bool, u64, u32)>,
}

/// A growing region, by one of its objects.
struct Part<'g> {
    growing: &'g Growing,
    top: u32,
    node: u32,
    owner: Option<u32>,
    /// Storage says little without its owner, and is named for that unless it is a closure.
    named: u32,
    is_storage: bool,
}

impl Growing {
    fn gain(&self) -> Total {
        self.series[self.series.len() - 1].saturating_sub(self.series[0])
    }
}

impl Scene<'_> {
    /// `explained` has the holders that were large enough to be judged, whatever came of that.
    pub(super) fn remainder(&self, explained: &[&Holding]) -> Result<Vec<Described>> {
        let Some(regions) = self.holders.regions.as_ref().filter(|_| {
            !self.earlier.is_empty() && self.earlier.iter().all(|it| it.origin.has_used_sizes)
        }) else {
            return Ok(Vec::new());
        };
        let (_, new_threads) = self.in_heap(THREAD);
        let growth = |it: &_| self.growing(it, new_threads);
        let mut growing = Vec::from_iter(regions.all.iter().map(growth));
        // What is no leak must be gone before the second weighing, or it would lead what lies below it.
        if growing.iter().any(Option::is_some) {
            self.weigh(regions, &mut growing, explained)?;
        }
        for region in &mut growing {
            region.take_if(|it| !self.may_leak(it));
        }
        if growing.iter().all(Option::is_none) {
            return Ok(Vec::new());
        }
        let tops = self.weigh(regions, &mut growing, explained)?;
        let mut parts = Vec::from_iter(
            growing
                .iter()
                .flatten()
                .filter_map(|it| self.part(it, &tops)),
        );
        // What grows below one region is one suspect. It is named as a container's items are.
        parts.sort_by_key(|it| {
            let is_own = self.holders.class_of(it.named).is_own;
            (
                it.top,
                it.is_storage,
                !is_own,
                Reverse(it.growing.gain().bytes),
            )
        });
        let alike = parts.chunk_by(|one, other| one.top == other.top);
        Ok(alike.map(|it| self.describe_parts(it)).collect())
    }

    fn may_leak(&self, growing: &Growing) -> bool {
        let unexplained = growing
            .best
            .filter(|_| growing.explained_bytes * 2 < growing.gain().bytes);
        unexplained
            .map(|best| self.holders.way_to(best.2))
            .is_some_and(|way| {
                // Literals and types come to the frozen heap as more code runs for the first time.
                let is_frozen = matches!(
                    way.top,
                    Above::Unrooted
                        | Above::Root(Root {
                            kind: RootKind::Other,
                            ..
                        })
                );
                !is_frozen
                    && !self.is_in_pool(&way)
                    && !self.is_in_runtimes_index(&way)
                    && !self.is_of_the_rig(&way)
            })
    }

    fn growing(&self, region: &Region, new_threads: u64) -> Option<Growing> {
        let past = self.earlier.iter().map(|it| it.holders.region(region.key));
        let series = Vec::from_iter(past.chain([region.total]));
        let bytes = Vec::from_iter(series.iter().map(|it| it.bytes));
        let (first, gain) = (series[0], region.total.saturating_sub(series[0]));
        let mean = |total: Total| total.bytes / total.count.max(1);
        let earliest = series.iter().find(|it| it.count > 0)?;
        let are_larger = mean(region.total) * 4 > mean(*earliest) * 5;
        // The framework keeps a few things on each thread, and the pool starts threads when it likes.
        let is_of_threads = (1..=2 * new_threads).contains(&gain.count) && !are_larger;
        // A collection whose count is not known shows only when it doubles.
        let has_doubled = bytes.is_sorted() && gain.bytes * 10 >= first.bytes * 9 && are_larger;
        let is_steady = is_steady(&bytes);
        let grows = gain.bytes >= self.options.thresholds.bytes && (is_steady || has_doubled);
        (grows && !is_of_threads).then_some(Growing {
            series,
            is_steady,
            explained_bytes: 0,
            best: None,
        })
    }

    /// Chooses an object of each region. Gives for each object the topmost growing region above it, plus one.
    fn weigh(
        &self,
        regions: &Regions,
        growing: &mut [Option<Growing>],
        explained: &[&Holding],
    ) -> Result<Column<u32>> {
        let (holders, candidates) = (self.holders, &self.measured.members.candidates);
        let members = explained.iter().flat_map(|it| &it.0.members);
        let owners = FxHashSet::from_iter(members.filter_map(|&it| candidates[it].place.owner));
        growing.iter_mut().flatten().for_each(|it| it.best = None);
        let at_first = |it: &Region| self.earlier[0].holders.region(it.key).count;
        let is_level = Vec::from_iter(regions.all.iter().map(|it| it.total.count <= at_first(it)));
        let mut tops = Column::<u32>::zeroed(holders.order.len(), self.work.budget)?;
        for (step, &node) in holders.order.iter().enumerate() {
            self.work.cancel.check_at(step)?;
            let (parent, region) = (holders.forest.parent(node), regions.of_node[node as usize]);
            let above = parent.map_or(NONE, |it| tops[it as usize]);
            // A hash table's buckets grow with its entries.
            let is_beside = holders.families.of(node).class.is_data
                && parent.is_some_and(|it| owners.contains(&it));
            let is_held = explained.iter().any(|it| self.measured.holds(&it.0, node));
            let (grown, size) = (
                &mut growing[region as usize],
                holders.graph.shape(node).size,
            );
            let top = match above {
                _ if is_beside || is_held => EXPLAINED,
                NONE if grown.is_some() => region + 1,
                // An object that was there from the start is nothing that the region above has gained.
                _ if grown.is_none() && is_level[region as usize] => NONE,
                _ => above,
            };
            tops[node as usize] = top;
            match grown {
                Some(grown) if top == EXPLAINED => grown.explained_bytes += size,
                Some(grown) => grown.best = grown.best.max(Some((top != region + 1, size, node))),
                None => {}
            }
        }
        Ok(tops)
    }

    fn part<'g>(&self, growing: &'g Growing, tops: &[u32]) -> Option<Part<'g>> {
        let (.., node) = growing.best?;
        let is_whole = |&node: &u32| {
            !self.holders.class_of(node).is_data && !self.holders.class_of(node).is_collection_part
        };
        let is_inside = (self.holders.forest.parent(node))
            .is_some_and(|it| is_whole(&it) && self.holders.class_of(it).is_base);
        let is_few = growing.gain().count < growing.series.len() as u64 * 2;
        let is_storage = !is_whole(&node) && (is_few || is_inside);
        let owner = self
            .holders
            .way_to(node)
            .steps
            .iter()
            .map(|it| it.node)
            .find(is_whole);
        Some(Part {
            growing,
            top: tops[node as usize],
            node,
            owner,
            named: (owner.filter(|&it| is_storage && !self.holders.class_of(it).is_generated()))
                .unwrap_or(node),
            is_storage,
        })
    }

    fn describe_parts(&self, parts: &[Part<'_>]) -> Described {
        let (leader, named) = (&parts[0], self.holders.class_of(parts[0].named));
        let id = |it: &Part<'_>| {
            naming::id(
                self.holders,
                Some(&self.holders.way_to(it.node)),
                self.holders.class_of(it.named),
            )
        };
        // A class of the program's may have several arrays.
        let way = self.holders.way_to(if named.is_base {
            leader.named
        } else {
            leader.node
        });
        let path = Path::new(self.holders, &way, &[]);
        let total = |(at, own): (usize, &Total)| Total {
            count: if leader.is_storage { 1 } else { own.count },
            bytes: parts.iter().map(|it| it.growing.series[at].bytes).sum(),
        };
        let series = Vec::from_iter(leader.growing.series.iter().enumerate().map(total));
        let Total { count, bytes } = series[series.len() - 1];
        let is_steady = parts.iter().any(|it| it.growing.is_steady);
        let is_collected = (way.steps.iter().take(COLLECTION_STEPS))
            .any(|it| self.holders.class_of(it.node).is_collection);
        Described {
            suspect: Suspect {
                id: id(leader),
                standing: if is_steady {
                    Standing::Leak
                } else {
                    Standing::Resized
                },
                type_name: named.name.clone(),
                count,
                retained_bytes: bytes,
                path: path.names(),
                outline: path.outline(),
                other_holders: Vec::new(),
                cause: is_collected.then_some(Cause::Collection),
                details: Vec::new(),
                series,
                gap_bytes: 0,
                sites: None,
            },
            // Another part may lead in another run.
            other_ids: parts[1..].iter().map(id).collect(),
            objects: (parts.iter())
                .flat_map(|it| {
                    it.owner
                        .filter(|_| it.is_storage)
                        .into_iter()
                        .chain([it.node])
                })
                .collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::tests::search;
    use crate::{
        analysis::{
            Heap,
            test_heap::{TestHeap, work},
        },
        heap::RootKind,
    };

    const STREAM: &str = "System.IO.MemoryStream";

    /// The paths of the suspects in three heaps, which `fill` makes from the number of their round.
    fn paths(fill: impl Fn(&mut TestHeap, u64)) -> Vec<String> {
        let heaps: [Heap; 3] = [1, 2, 3].map(|round| {
            let mut heap = TestHeap::default();
            fill(&mut heap, round);
            let mut heap = heap.build();
            heap.graph.origin.has_used_sizes = true;
            heap
        });
        let found = search(&heaps.each_ref(), &[], work()).unwrap().suspects;
        found.iter().map(|it| it.path.join(" ")).collect()
    }

    fn stream_under(heap: &mut TestHeap, owner: &str, bytes: u64) -> u32 {
        let owner = heap.add(owner, 24);
        heap.root(RootKind::Stack, owner);
        let stream = heap.add_under(owner, STREAM, 64);
        heap.add_under(stream, "System.Byte[]", bytes);
        stream
    }

    #[test]
    fn what_the_rig_keeps_is_left_out_but_not_a_closure_of_the_same_name() {
        let found = paths(|heap, round| {
            stream_under(heap, "Memory.Introspect.Check+[]c__DisplayClass1_0", 8);
            stream_under(heap, "Memory.Introspect.Readings", round * 90_000);
            stream_under(heap, "Xunit.Sdk.TestOutputHelper", round * 90_000);
            stream_under(heap, "Shop.Tests+[]c__DisplayClass1_0", round * 10_000);
        });
        assert_eq!(
            found,
            ["closure Shop.Tests+<>c__DisplayClass1_0 MemoryStream"]
        );
    }

    #[test]
    fn what_multiplies_above_a_variable_is_not_blamed_for_its_growth() {
        let found = paths(|heap, round| {
            let closure = heap.add("Shop.Tests+[]c__DisplayClass1_0", 24);
            let stream = heap.add_under(closure, STREAM, 64);
            heap.add_under(stream, "System.Byte[]", round * 900_000);
            for _ in 0..round {
                let stale = heap.add("System.Action", 10_000);
                heap.root(RootKind::Stack, stale);
                heap.link(stale, closure);
            }
        });
        assert!(found[0].ends_with("MemoryStream"), "{found:?}");
    }

    #[test]
    fn the_cache_of_casts_is_left_out_but_not_a_static_of_the_same_name() {
        let table_of = |bytes: fn(u64) -> u64| {
            paths(|heap, round| {
                let table = heap.add("System.Int32[]", bytes(round));
                heap.hold("s_table", table);
            })
        };
        assert_eq!(
            table_of(|round| [24_624, 49_200, 98_352][round as usize - 1]),
            [""; 0]
        );
        assert_eq!(
            table_of(|round| 24 + (16_384 << round)),
            ["static s_table int[]"]
        );
    }

    #[test]
    fn a_list_on_each_thread_is_one_leak_although_each_grows_in_one_round() {
        let found = paths(|heap, round| {
            for _ in 0..round {
                let list = heap.add("System.Collections.Generic.List<Shop.Order>", 32);
                heap.root(RootKind::ThreadStatic, list);
                let array = heap.add_under(list, "Shop.Order[]", 800);
                (0..100).for_each(|_| _ = heap.add_under(array, "Shop.Order", 200));
            }
        });
        assert_eq!(found, ["thread static List<Order> Shop.Order"]);
    }
}
