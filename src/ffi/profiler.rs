//! The export that the runtime looks for in a profiler. It is no part of the C ABI.

use std::ffi::c_void;

const NULL_POINTER: i32 = 0x8000_4003_u32 as i32;

#[unsafe(export_name = "DllGetClassObject")]
extern "C" fn get_class_object(
    class: Option<&[u8; 16]>,
    iid: Option<&[u8; 16]>,
    found: Option<&mut *const c_void>,
) -> i32 {
    match (class, iid, found) {
        (Some(class), Some(iid), Some(found)) => agent::profiler::class_object(class, iid, found),
        _ => NULL_POINTER,
    }
}
