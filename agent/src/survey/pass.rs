//! Marks each live object once, and counts it in the sketch.

use super::{
    Answer, Fault, Row,
    object::Object,
    sampled::Sampled,
    sketch::{LARGE_BYTES, Link, Node, Sketch, Step},
};
use crate::list::List;

/// No two objects start within so many bytes, so each has a mark bit of its own.
pub const MARK_BYTES: u64 = 24;
/// Objects whose references are yet to be read. Past `STACKED`, only large arrays, roots and keys join them.
pub const MOST_WAITING: usize = 1 << 20;
/// In a tangle, most objects would wait at once. Past these they are put off, at a bit for each word
/// of the heap, and the way to them is lost.
const STACKED: usize = 1 << 15;
/// While so many wait, the pass is breadth first, which finds short paths.
const QUEUED: usize = 1 << 14;
/// Past that it is depth first, with so many objects at a time. One at a time, a linked list would
/// leave the content of each link waiting.
const DEEP_BATCH: usize = 32;
const RECENT_SEGMENTS: usize = 256;
const REGION_SHIFT: u32 = 22;
/// Of a first array, and of all the roots. The runtime's tables get a link for each slot.
const LINKED_BYTES: u64 = 16 + 16 * 8;
const LINKED_ROOTS: u32 = 1 << 13;
const STEPS_BETWEEN_LOOKS: u32 = 1 << 14;

#[derive(Clone, Copy)]
struct Segment {
    start: u64,
    length: u64,
    first_bit: u64,
}

#[derive(Clone, Copy, Default)]
struct Waiting {
    address: u64,
    node: u32,
    /// For an array.
    first_element: u32,
}

impl Waiting {
    fn whole(address: u64, node: u32) -> Self {
        Self {
            address,
            node,
            first_element: 0,
        }
    }
}

/// Where a reference is.
#[derive(Clone, Copy)]
struct Referrer {
    parent: u32,
    step: u32,
    /// In an array or a root, which count their objects whoever marks them.
    is_counted: bool,
    /// It becomes a link, if its object is marked already.
    may_link: bool,
}

/// Objects that are marked, and yet to be counted.
struct PutOff {
    /// Three for each mark bit, so that each tells an address.
    bits: List<u64>,
    count: u64,
    next_word: usize,
    /// The nearest node that all of them lie below.
    below: u32,
}

/// Objects that refer to each other mostly lie together, and the processor's own prefetch ends with each page.
#[inline(always)]
fn prefetch_around(_address: u64) {
    #[cfg(target_arch = "x86_64")]
    for distance in [-2048, 2048] {
        use core::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        let near = _address.wrapping_add_signed(distance) as usize;
        // SAFETY: a prefetch reads nothing and cannot fault.
        unsafe { _mm_prefetch::<_MM_HINT_T1>(core::ptr::without_provenance(near)) };
    }
}

pub struct Pass {
    segments: List<Segment>,
    recent_segments: List<Segment>,
    marks: List<u64>,
    dependent_handles: List<[u64; 2]>,
    /// A ring, from `taken` to `queued`.
    queue: List<Waiting>,
    taken: usize,
    queued: usize,
    stack: List<Waiting>,
    put_off: PutOff,
    linked_roots: u32,
    sketch: Sketch,
    pub sampled: Sampled,
}

impl Pass {
    pub fn new([segments, dependent_handles, marks]: Row) -> Result<Self, Fault> {
        // SAFETY: all of these are made of integers.
        let (recent_segments, mark_words, bits, queue) = unsafe {
            (
                List::zeroed(RECENT_SEGMENTS)?,
                List::zeroed(marks.div_ceil(64) as usize)?,
                List::zeroed((3 * marks.div_ceil(64)) as usize)?,
                List::zeroed(QUEUED)?,
            )
        };
        Ok(Self {
            segments: List::new(segments as usize)?,
            recent_segments,
            marks: mark_words,
            dependent_handles: List::new(dependent_handles as usize)?,
            queue,
            taken: 0,
            queued: 0,
            stack: List::new(MOST_WAITING)?,
            put_off: PutOff {
                bits,
                count: 0,
                next_word: 0,
                below: Node::NONE,
            },
            linked_roots: 0,
            sketch: Sketch::new(marks.saturating_mul(MARK_BYTES))?,
            sampled: Sampled::new()?,
        })
    }

    pub fn answer(&self) -> Answer {
        Answer {
            fault: 0,
            nodes: self.sketch.nodes.address_and_length(),
            links: self.sketch.links.address_and_length(),
            marks: self.marks.address_and_length()[0],
            sampled: self.sampled.objects.address_and_length(),
        }
    }

    pub fn add_segment(&mut self, [start, length, first_bit]: Row) -> Result<(), Fault> {
        let segment = Segment {
            start,
            length,
            first_bit,
        };
        (self.segments.push(segment).then_some(())).ok_or(Fault::Broken)
    }

    pub fn add_handle(&mut self, [key, value, _]: Row) -> Result<(), Fault> {
        if let Ok(object) = self.object_at(key) {
            self.sketch.note_key(object.method_table)?;
        }
        (self.dependent_handles.push([key, value]).then_some(())).ok_or(Fault::Broken)
    }

    pub fn start_at(&mut self, [address, parent, step]: Row) -> Result<(), Fault> {
        // A record that the fork did not freeze may lead to an object that is newer than the copy.
        if self.object_at(address).is_err() {
            return Ok(());
        }
        let (parent, step) = (parent as u32, step as u32);
        let is_root = (Node::ROOTS..Node::NONE).contains(&parent);
        if parent < Node::ROOTS && parent as usize >= self.sketch.nodes.len() {
            return Err(Fault::Broken);
        }
        let is_crowded = is_root && step == Step::ELEMENT;
        self.linked_roots = self.linked_roots.saturating_add(is_crowded.into());
        let referrer = Referrer {
            parent,
            step,
            is_counted: is_root,
            may_link: parent != Node::NONE && (!is_crowded || self.linked_roots < LINKED_ROOTS),
        };
        self.reach(address, referrer)
    }

    pub fn spread(&mut self, is_to_end: impl Fn() -> bool) -> Result<(), Fault> {
        let (mut batch, mut steps) = ([Waiting::default(); DEEP_BATCH], 0u32);
        let (mut next, mut count) = (0, 0);
        loop {
            if next == count {
                (next, count) = (0, 0);
                while let Some(place) = batch.get_mut(count)
                    && let Some(waiting) = self.stack.pop()
                {
                    (*place, count) = (waiting, count + 1);
                }
            }
            // Read in place: copying what was just written field by field stalls the processor.
            let waiting = if next < count {
                next += 1;
                &batch[next - 1]
            } else if self.taken < self.queued {
                self.taken += 1;
                &self.queue[(self.taken - 1) % QUEUED]
            } else if self.put_off.count > 0 {
                self.take_up_again()?;
                continue;
            } else {
                return Ok(());
            };
            self.scan(*waiting)?;
            steps = steps.wrapping_add(1);
            if steps.is_multiple_of(STEPS_BETWEEN_LOOKS) && is_to_end() {
                return Err(Fault::Broken);
            }
        }
    }

    #[inline(never)]
    fn put_off(&mut self, bit: u64, referrer: Referrer, object: &Object) -> Result<(), Fault> {
        let Referrer { parent, step, .. } = referrer;
        let put_off = &mut self.put_off;
        *(put_off.bits.get_mut((bit / 64) as usize)).ok_or(Fault::Broken)? |= 1 << (bit % 64);
        put_off.below = match put_off.count {
            0 => parent,
            _ => self.sketch.above_both(put_off.below, parent),
        };
        put_off.count += 1;
        match referrer.is_counted {
            true => self.sketch.count_reference(parent, step, object),
            false => Ok(()),
        }
    }

    /// Fills half of the queue, and goes on from there the next time.
    #[inline(never)]
    fn take_up_again(&mut self) -> Result<(), Fault> {
        while self.put_off.count > 0 && self.queued - self.taken < QUEUED / 2 {
            let index = self.put_off.next_word;
            let word = self.put_off.bits[index];
            if word == 0 {
                self.put_off.next_word = (index + 1) % self.put_off.bits.len();
                continue;
            }
            self.put_off.bits[index] = word & (word - 1);
            self.put_off.count -= 1;
            let bit = 64 * index as u64 + u64::from(word.trailing_zeros());
            let after = self.segments.partition_point(|it| 3 * it.first_bit <= bit);
            let segment = (self.segments.get(after.wrapping_sub(1))).ok_or(Fault::Broken)?;
            let address = segment.start + 8 * (bit - 3 * segment.first_bit);
            let object = self.object_at(address)?;
            let node = self
                .sketch
                .count_far(self.put_off.below, address, &object)?;
            self.sampled.note(address, node);
            self.wait(Waiting::whole(address, node))?;
        }
        Ok(())
    }

    #[inline(always)]
    fn wait(&mut self, waiting: Waiting) -> Result<(), Fault> {
        if self.stack.is_empty() && self.queued - self.taken < QUEUED {
            self.queue[self.queued % QUEUED] = waiting;
            self.queued += 1;
            return Ok(());
        }
        (self.stack.push(waiting).then_some(())).ok_or(Fault::TooManyWaiting)
    }

    #[inline(always)]
    fn scan(&mut self, waiting: Waiting) -> Result<(), Fault> {
        // SAFETY: this is the copy, and the object was checked when it was marked.
        let object = unsafe { Object::at(waiting.address, u64::MAX)? };
        let node = &self.sketch.nodes[waiting.node as usize];
        let (is_first, is_key) = (node.address == waiting.address, node.is(Node::KEY));
        let referrer = |step: u32| Referrer {
            parent: waiting.node,
            step,
            is_counted: false,
            may_link: is_first,
        };
        if object.has_pointers() && object.is_array() {
            let is_table = node.parent >= Node::ROOTS && node.step & Step::PLACE == Step::ELEMENT;
            let next = object.slice_after(waiting.first_element);
            if let Some(first_element) = next {
                self.wait(Waiting {
                    first_element,
                    ..waiting
                })?;
            }
            object.elements((waiting.first_element, next), |offset, target| {
                let element = Referrer {
                    is_counted: true,
                    may_link: is_first && (is_table || offset < LINKED_BYTES),
                    ..referrer(Step::ELEMENT)
                };
                self.reach(target, element)
            })?;
        } else if object.has_pointers() {
            object.fields(|offset, target| self.reach(target, referrer(Step::field(offset))))?;
        }
        if is_key && waiting.first_element == 0 {
            self.reach_values(waiting.address, referrer(Step::DEPENDENT))?;
        }
        Ok(())
    }

    #[inline(never)]
    fn reach_values(&mut self, key: u64, referrer: Referrer) -> Result<(), Fault> {
        let mut index = self.dependent_handles.partition_point(|it| it[0] < key);
        while let Some(&[_, value]) = self.dependent_handles.get(index).filter(|it| it[0] == key) {
            self.reach(value, referrer)?;
            index += 1;
        }
        Ok(())
    }

    #[inline(always)]
    fn segment_of(&mut self, address: u64) -> Result<Segment, Fault> {
        let has = |it: &Segment| address.wrapping_sub(it.start) < it.length;
        let recent =
            &mut self.recent_segments[(address >> REGION_SHIFT) as usize % RECENT_SEGMENTS];
        if !has(recent) {
            let after = self.segments.partition_point(|it| it.start <= address);
            let found = self.segments.get(after.wrapping_sub(1)).copied();
            *recent = found.filter(has).ok_or(Fault::Stray)?;
        }
        Ok(*recent)
    }

    fn object_at(&mut self, address: u64) -> Result<Object, Fault> {
        let segment = self.segment_of(address)?;
        // SAFETY: this is the copy.
        unsafe { Object::at(address, segment.length - (address - segment.start)) }
    }

    #[inline(always)]
    fn reach(&mut self, address: u64, referrer: Referrer) -> Result<(), Fault> {
        let Referrer { parent, step, .. } = referrer;
        let segment = self.segment_of(address)?;
        let offset = address - segment.start;
        let bit = segment.first_bit.wrapping_add(offset / MARK_BYTES);
        let word = (self.marks.get_mut((bit / 64) as usize)).ok_or(Fault::Broken)?;
        let is_marked = *word >> (bit % 64) & 1 != 0;
        if is_marked && !referrer.is_counted && !referrer.may_link {
            return Ok(());
        }
        *word |= 1 << (bit % 64);
        prefetch_around(address);
        // SAFETY: this is the copy.
        let object = unsafe { Object::at(address, segment.length - offset)? };
        if is_marked {
            let link = Link {
                address,
                method_table: object.method_table,
                parent,
                step,
            };
            let is_linked = referrer.may_link && self.sketch.links.push(link);
            return match referrer.is_counted && !is_linked {
                true => self.sketch.count_reference(parent, step, &object),
                false => Ok(()),
            };
        }
        if self.stack.len() >= STACKED
            && object.has_pointers()
            && object.size < LARGE_BYTES
            && parent < Node::ROOTS
        {
            return self.put_off(3 * segment.first_bit + offset / 8, referrer, &object);
        }
        let node = self.sketch.count_object(parent, step, address, &object)?;
        self.sampled.note(address, node);
        if object.has_pointers() || self.sketch.nodes[node as usize].is(Node::KEY) {
            self.wait(Waiting::whole(address, node))?;
        }
        Ok(())
    }
}
