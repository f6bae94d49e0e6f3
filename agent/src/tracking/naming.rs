//! From a return address to its method's name, its module and its IL offset.

use super::{
    TABLE, il,
    table::{Key, MOST_FRAMES},
};
use crate::{
    list::{List, NoMemory},
    runtime::{Metadata, Runtime},
};

const NAME_BYTES: usize = 176;
const MOST_MAP_ENTRIES: usize = 1 << 14;
/// ReadyToRun, the tiers, and a version for each loop that was replaced on the stack.
const MOST_VERSIONS: usize = 32;
const MOST_NESTING: usize = 8;

/// What is known of a frame.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Place {
    /// A `ModuleID`. 0 once that has unloaded.
    pub module: u64,
    /// Of its MethodDef.
    pub token: u32,
    /// [`Place::NO_OFFSET`] where the runtime has no map.
    pub il_offset: u32,
    /// The end of `Shop.Outer+Inner::Method`, in UTF-8 after NULs.
    pub name: [u8; NAME_BYTES],
}

impl Place {
    pub const NO_OFFSET: u32 = u32::MAX;
    const UNKNOWN: Self = Self {
        module: 0,
        token: 0,
        il_offset: Self::NO_OFFSET,
        name: [0; _],
    };

    /// Puts as much of it as fits before the name.
    fn prepend(&mut self, units: &[u16]) {
        let mut start = self.name.iter().take_while(|&&it| it == 0).count();
        let length = units.iter().take_while(|&&it| it != 0).count();
        for &unit in units.iter().take(length).rev() {
            let (character, mut bytes) = (char::from_u32(unit.into()), [0; 4]);
            let bytes = character.unwrap_or('?').encode_utf8(&mut bytes).as_bytes();
            let Some(before) = start.checked_sub(bytes.len()) else {
                return;
            };
            self.name[before..start].copy_from_slice(bytes);
            start = before;
        }
    }

    fn learn_name(&mut self, metadata: &Metadata) -> Result<(), i32> {
        let (mut class, name) = metadata.method(self.token)?;
        self.prepend(&name);
        self.prepend(&[b':'.into(); 2]);
        for _ in 0..MOST_NESTING {
            self.prepend(&metadata.class_name(class)?);
            class = metadata.outer_class(class)?;
            self.prepend(&[b'+'.into()]);
        }
        Ok(())
    }
}

/// Its path follows it, in UTF-16.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Module {
    pub id: u64,
    /// Of its PE image, or 0.
    pub base: u64,
    /// `COR_PRF_MODULE_FLAGS`.
    pub flags: u64,
    /// The address of a word that holds `id` for as long as the module stays loaded.
    pub witness: u64,
}

pub struct Names {
    pub runtime: Runtime,
    /// By frame.
    pub places: List<Place>,
    /// An IL offset, and the start and the end of its code.
    map: List<[u32; 3]>,
}

impl Names {
    pub fn new(runtime: Runtime) -> Result<Self, NoMemory> {
        // SAFETY: both are made of integers.
        let (places, map) =
            unsafe { (List::zeroed(MOST_FRAMES)?, List::zeroed(MOST_MAP_ENTRIES)?) };
        Ok(Self {
            runtime,
            places,
            map,
        })
    }

    /// The runtime takes locks for this, so the table is not held meanwhile.
    pub fn name_new_frames(&mut self) {
        let mut next = 0;
        while let Some((id, key)) = take_unnamed(next) {
            // SAFETY: its code was on a stack, and each unload since has waited for it to be named.
            self.places[id] = unsafe { self.place_of(key) };
            next = id + 1;
        }
    }

    pub fn forget_module(&mut self, module: usize) {
        if let Some(table) = TABLE.lock().as_mut() {
            for (frame, place) in table.frames.iter_mut().zip(self.places.iter_mut()) {
                if place.module == module as u64 {
                    place.module = 0;
                    if frame.is_named {
                        frame.key.function = 0;
                    }
                }
            }
        }
    }

    /// # Safety
    /// The key's function is loaded.
    unsafe fn place_of(&mut self, key: Key) -> Place {
        let mut place = Place::UNKNOWN;
        // SAFETY: the function is loaded, and so its module is.
        unsafe {
            if let Ok((module, token)) = self.runtime.function_info(key.function) {
                (place.module, place.token) = (module as u64, token);
                place.il_offset = self
                    .il_offset(key, self.runtime.il(module, token))
                    .unwrap_or(Place::NO_OFFSET);
                // It ends with the failure to find one more outer class.
                let _ = (self.runtime.metadata(module)).and_then(|it| place.learn_name(&it));
            }
        }
        place
    }

    /// # Safety
    /// The key's function is loaded.
    unsafe fn il_offset(&mut self, key: Key, il: Option<&[u8]>) -> Option<u32> {
        // A return address may be the first of the next statement.
        let (call, mut starts) = (key.ip - 1, [0; MOST_VERSIONS]);
        // SAFETY: the function is loaded, and the starts are of its code.
        let (offset, map) = unsafe {
            let starts = self.runtime.code_starts(call, &mut starts).ok()?;
            let has_call = |&&start: &&usize| {
                (self.runtime.code_bytes(start)).is_ok_and(|it| call.wrapping_sub(start) < it)
            };
            let start = *starts.iter().find(has_call)?;
            (
                call - start,
                self.runtime.il_map(start, &mut self.map).ok()?,
            )
        };
        // The offsets that are negative stand for a prolog, an epilog or no IL at all.
        let begun = (map.iter()).filter(|it| it[0] as i32 >= 0 && it[1] as usize <= offset);
        let mapped = begun.max_by_key(|it| it[1]).map_or(0, |it| it[0]);
        let has_code = |offset| map.iter().any(|it| it[0] as usize == offset);
        let call = il.and_then(|il| il::call_from(il, mapped as usize, has_code));
        (!map.is_empty()).then(|| call.map_or(mapped, |it| it as u32))
    }
}

/// The first such frame from `start` on, which then counts as named.
fn take_unnamed(start: usize) -> Option<(usize, Key)> {
    let mut table = TABLE.lock();
    let mut frames = table.as_mut()?.frames.iter_mut().enumerate().skip(start);
    let (id, frame) = frames.find(|(_, it)| it.key.ip != 0 && !it.is_named)?;
    frame.is_named = true;
    Some((id, frame.key))
}
