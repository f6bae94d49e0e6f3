//! The export that the runtime looks for in a profiler. It is no part of the C ABI.

use std::ffi::c_void;

#[unsafe(export_name = "DllGetClassObject")]
extern "C" fn get_class_object(
    class: Option<&[u8; 16]>,
    iid: Option<&[u8; 16]>,
    found: Option<&mut *const c_void>,
) -> i32 {
    agent::profiler::class_object(class, iid, found)
}
