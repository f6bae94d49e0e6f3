//! How a COM method is called. `abi.rs` says which there are.

use std::ptr;

pub(super) use agent::Iid;
use bytemuck::Zeroable;

const MOST_ARGUMENTS: usize = 12;

/// The arguments of one call. Those that are not given are 0, which is null for a result that is
/// not wanted.
#[derive(Default)]
pub(super) struct Words([u64; MOST_ARGUMENTS], usize);

impl Words {
    pub fn with(mut self, argument: impl Argument) -> Self {
        argument.push(&mut self);
        self
    }

    fn push(&mut self, word: u64) {
        self.0[self.1] = word;
        self.1 += 1;
    }

    fn push_pointer<T: ?Sized>(&mut self, place: &mut T) {
        self.push(ptr::from_mut(place).cast::<u8>().expose_provenance() as u64);
    }
}

pub(super) trait Argument {
    fn push(self, words: &mut Words);
}

impl Argument for u64 {
    fn push(self, words: &mut Words) {
        words.push(self);
    }
}

impl Argument for u32 {
    fn push(self, words: &mut Words) {
        words.push(self.into());
    }
}

impl<T: Zeroable> Argument for &mut T {
    fn push(self, words: &mut Words) {
        words.push_pointer(self);
    }
}

/// A function for the callee to call. `C` is its pointer's type.
pub(super) struct Callback<C>(pub C);

impl<A, B, C> Argument for Callback<extern "C" fn(A, B, C)> {
    fn push(self, words: &mut Words) {
        words.push(self.0 as usize as u64);
    }
}

/// An array for the callee to fill: three arguments, its capacity, its items and their count.
pub(super) struct List<T> {
    items: Vec<T>,
    count: u32,
}

/// As a `List`, but the metadata's methods take the items before the capacity.
pub(super) struct MetadataList<'a, T>(pub &'a mut List<T>);

impl<T> Argument for &mut List<T> {
    fn push(self, words: &mut Words) {
        words.push(self.items.len() as u64);
        words.push_pointer(&mut self.items[..]);
        words.push_pointer(&mut self.count);
    }
}

impl<T> Argument for MetadataList<'_, T> {
    fn push(self, words: &mut Words) {
        words.push_pointer(&mut self.0.items[..]);
        words.push(self.0.items.len() as u64);
        words.push_pointer(&mut self.0.count);
    }
}

pub(super) fn list<T: Zeroable + Copy>(
    capacity: usize,
    fill: impl FnOnce(&mut List<T>) -> Option<i32>,
) -> Option<Vec<T>> {
    let mut list = List {
        items: vec![T::zeroed(); capacity],
        count: 0,
    };
    fill(&mut list)?;
    list.items.truncate(list.count as usize);
    Some(list.items)
}

/// For a method that fills what room it is given, and does not say that there was more.
pub(super) fn whole_list<T: Zeroable + Copy>(
    mut fill: impl FnMut(&mut List<T>) -> Option<i32>,
) -> Option<Vec<T>> {
    let mut capacity = 1024;
    loop {
        let items = list(capacity, &mut fill)?;
        if items.len() < capacity {
            return Some(items);
        }
        capacity *= 4;
    }
}

pub(super) fn text(
    capacity: usize,
    fill: impl FnOnce(&mut List<u16>) -> Option<i32>,
) -> Option<String> {
    let units = list(capacity, fill)?;
    let before_nul = units.split(|&unit| unit == 0).next();
    Some(String::from_utf16_lossy(before_nul.unwrap_or_default()))
}

/// A result, with room for the fields that follow those we declare, in this runtime or a later one.
#[derive(Zeroable)]
#[repr(C)]
pub(super) struct Roomy<T>(pub T, [u64; 64]);

/// The method's HRESULT, if it is no failure. On a null interface, every call fails.
///
/// # Safety
/// The interface has such a slot, and `words` are what its method takes.
pub(super) unsafe fn call(interface: u64, slot: usize, words: Words) -> Option<i32> {
    type W = u64;
    type Method = unsafe extern "C" fn(W, W, W, W, W, W, W, W, W, W, W, W, W) -> i32;
    if interface == 0 {
        return None;
    }
    let [a, b, c, d, e, f, g, h, i, j, k, l] = words.0;
    // SAFETY: an interface starts with a pointer to its methods. On Linux the caller removes the
    // arguments, so spare ones do no harm.
    let result = unsafe {
        let methods = *ptr::with_exposed_provenance::<*const Method>(interface as usize);
        (*methods.add(slot))(interface, a, b, c, d, e, f, g, h, i, j, k, l)
    };
    (result >= 0).then_some(result)
}

/// Declares an interface, with a slot and a signature for each method. One that ends in `-> T` takes
/// a pointer to a `T` last. Interfaces are never released, as the DAC is never unloaded.
macro_rules! interface {
    ($name:ident $(= $iid:literal)? {
        $($(#[$doc:meta])* $slot:literal $method:ident($($argument:ident: $type:ty),*) $(-> $result:ty)?;)*
    }) => {
        #[derive(Clone, Copy, Zeroable)]
        #[repr(transparent)]
        pub struct $name(u64);

        impl $name {
            $(pub const IID: Iid = Iid($iid);)?

            pub fn is_null(self) -> bool {
                self.0 == 0
            }

            /// `QueryInterface`. `iid` is that of `I`.
            fn query<I: Zeroable>(self, iid: &Iid) -> I {
                let (mut iid, mut found) = (iid.bytes(), I::zeroed());
                let words = Words::default().with(&mut iid).with(&mut found);
                // SAFETY: slot 0 of every interface takes an id and a result.
                unsafe { call(self.0, 0, words) };
                found
            }

            $(interface!(@method $(#[$doc])* $slot $method($($argument: $type),*) $($result)?);)*
        }
    };
    (@method $(#[$doc:meta])* $slot:literal $method:ident($($argument:ident: $type:ty),*)) => {
        $(#[$doc])*
        pub fn $method(self, $($argument: $type),*) -> Option<i32> {
            // SAFETY: the slot and the signature are the header's.
            unsafe { call(self.0, $slot, Words::default()$(.with($argument))*) }
        }
    };
    (@method $(#[$doc:meta])* $slot:literal $method:ident($($argument:ident: $type:ty),*) $result:ty) => {
        $(#[$doc])*
        pub fn $method(self, $($argument: $type),*) -> Option<$result> {
            let mut result = Roomy::<$result>::zeroed();
            // SAFETY: the slot and the signature are the header's.
            unsafe { call(self.0, $slot, Words::default()$(.with($argument))*.with(&mut result))? };
            Some(result.0)
        }
    };
}

/// Declares the start of a structure, and asserts each field's offset.
macro_rules! record {
    ($name:ident { $($offset:literal $field:ident: $type:ty,)+ }) => {
        #[derive(Clone, Copy, Zeroable)]
        #[repr(C)]
        pub struct $name {
            $(pub $field: $type,)+
        }
        $(const _: () = assert!(std::mem::offset_of!($name, $field) == $offset);)+
    };
}

pub(super) use {interface, record};
