//! The checks that every export goes through.

use std::{
    ffi::{CStr, c_char},
    panic::{self, AssertUnwindSafe},
    slice,
};

use super::{MI_INTERNAL, MI_INVALID_ARGUMENT, mi_status};

pub(super) type Checked<T> = Result<T, mi_status>;

/// No panic may cross into the host.
pub(super) fn guard(export: impl FnOnce() -> Checked<mi_status>) -> mi_status {
    match panic::catch_unwind(AssertUnwindSafe(export)) {
        Ok(Ok(status) | Err(status)) => status,
        Err(_) => MI_INTERNAL,
    }
}

/// # Safety
/// `pointer` is null, or a NUL-terminated string that outlives `'a`.
pub(super) unsafe fn text<'a>(pointer: *const c_char) -> Checked<&'a str> {
    if pointer.is_null() {
        return Err(MI_INVALID_ARGUMENT);
    }
    // SAFETY: it is not null, and the caller vouches for the rest.
    let text = unsafe { CStr::from_ptr(pointer) };
    text.to_str().map_err(|_| MI_INVALID_ARGUMENT)
}

/// # Safety
/// `pointer` is null, or may be written for `'a`.
pub(super) unsafe fn out<'a, T: Default>(pointer: *mut T) -> Checked<&'a mut T> {
    if pointer.is_null() {
        return Err(MI_INVALID_ARGUMENT);
    }
    // SAFETY: it is not null, the caller vouches for it, and it is initialized before it is lent.
    unsafe {
        pointer.write(T::default());
        Ok(&mut *pointer)
    }
}

/// # Safety
/// Unless it is null, `pointer` may be read for `count` items and for `'a`.
pub(super) unsafe fn items<'a, T>(pointer: *const T, count: usize) -> Checked<&'a [T]> {
    match count {
        0 => Ok(&[]),
        _ if pointer.is_null() => Err(MI_INVALID_ARGUMENT),
        // SAFETY: it is not null, and the caller vouches for the rest.
        _ => Ok(unsafe { slice::from_raw_parts(pointer, count) }),
    }
}

/// # Safety
/// Unless it is null, `pointer` may be written for `capacity` bytes and for `'a`.
pub(super) unsafe fn bytes<'a>(pointer: *mut u8, capacity: usize) -> Checked<&'a mut [u8]> {
    match capacity {
        0 => Ok(&mut []),
        _ if pointer.is_null() => Err(MI_INVALID_ARGUMENT),
        // SAFETY: it is not null, the caller vouches for it, and we only write to it.
        _ => Ok(unsafe { slice::from_raw_parts_mut(pointer, capacity) }),
    }
}
