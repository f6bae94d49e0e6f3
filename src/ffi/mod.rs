//! The C ABI. Its conventions are in `cbindgen.toml`, which puts them at the top of the header.

#![allow(non_camel_case_types, reason = "these names are the header's")]
#![allow(clippy::missing_safety_doc, reason = "the header states it once")]

mod arguments;
mod handles;
/// cbindgen:ignore
#[cfg(can_fork)]
mod profiler;

use std::{
    ffi::{c_char, c_void},
    time::Duration,
};

use serde_json::{Value, json};

use self::arguments::{bytes, guard, items, out, text};
use crate::Job;

/// What every function but `mi_abi_version` returns: one of the `MI_` statuses.
pub type mi_status = i32;
/// A job. Never 0, and never used twice.
pub type mi_handle = u64;

/// The call worked. From `mi_wait`: the job succeeded.
pub const MI_OK: mi_status = 0;
/// From `mi_wait`: the job still runs.
pub const MI_PENDING: mi_status = 1;
/// From `mi_wait`: the job failed, and its report says why.
pub const MI_FAILED: mi_status = 2;
/// A required pointer is NULL, a string is not UTF-8, or there is no such column or dump type.
pub const MI_INVALID_ARGUMENT: mi_status = 3;
/// The handle was released, or never given out.
pub const MI_INVALID_HANDLE: mi_status = 4;
/// From `mi_report`: call again with room for `*length + 1` bytes.
pub const MI_BUFFER_TOO_SMALL: mi_status = 5;
/// A bug in the library.
pub const MI_INTERNAL: mi_status = 6;

/// For `mi_dump`: all memory.
pub const MI_DUMP_FULL: i32 = 0;
/// For `mi_dump`: the heaps, threads and stacks, without mapped files.
pub const MI_DUMP_HEAP: i32 = 1;
/// For `mi_dump`: the modules, threads and stacks.
pub const MI_DUMP_MINI: i32 = 2;
/// For `mi_dump`: like `MI_DUMP_MINI`, less personal data.
pub const MI_DUMP_TRIAGE: i32 = 3;

/// For `mi_wait`: no time limit.
pub const MI_WAIT_FOREVER: u32 = 0xFFFF_FFFF;
/// What `mi_abi_version` returns for the library that this header came with.
pub const MI_ABI_VERSION: u32 = 1;

/// The version of this interface. It rises when functions are added; none is ever removed.
#[unsafe(no_mangle)]
pub extern "C" fn mi_abi_version() -> u32 {
    MI_ABI_VERSION
}

/// Starts a capture of the heap graph of process `pid`, which may be the caller.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mi_collect_graph(
    pid: i32,
    options_json: *const c_char,
    job: *mut mi_handle,
) -> mi_status {
    let fixed = || json!({ "request": "collectGraph", "pid": pid });
    // SAFETY: the caller keeps the header's rule for pointers.
    guard(|| unsafe { start_capture(fixed(), options_json, job) })
}

/// Starts sampling the CPU use of process `pid`. Cancelling keeps the samples so far. The option
/// `"sampler": "timer"` chooses the cheaper and more exact sampler, on Linux.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mi_sample(
    pid: i32,
    duration_ms: u64,
    options_json: *const c_char,
    job: *mut mi_handle,
) -> mi_status {
    let fixed = || json!({ "request": "sample", "pid": pid, "durationMs": duration_ms });
    // SAFETY: the caller keeps the header's rule for pointers.
    guard(|| unsafe { start_capture(fixed(), options_json, job) })
}

/// Starts a dump of process `pid`, which may be the caller. `type` is one of the `MI_DUMP_` types.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mi_dump(
    pid: i32,
    path: *const c_char,
    r#type: i32,
    options_json: *const c_char,
    job: *mut mi_handle,
) -> mi_status {
    guard(|| {
        // SAFETY: the caller keeps the header's rule for pointers.
        let (job, path) = unsafe { (out(job)?, text(path)?) };
        let name = match r#type {
            MI_DUMP_FULL => "full",
            MI_DUMP_HEAP => "heap",
            MI_DUMP_MINI => "mini",
            MI_DUMP_TRIAGE => "triage",
            _ => return Err(MI_INVALID_ARGUMENT),
        };
        let fixed = json!({ "request": "collectDump", "pid": pid, "path": path, "type": name });
        // SAFETY: as above.
        unsafe { start_capture(fixed, options_json, job) }
    })
}

unsafe fn start_capture(
    fixed: Value,
    options_json: *const c_char,
    job: *mut mi_handle,
) -> Result<mi_status, mi_status> {
    // SAFETY: the export's caller keeps the header's rule for pointers.
    let (job, options) = unsafe {
        let options = if options_json.is_null() {
            Ok("{}")
        } else {
            text(options_json)
        };
        (out(job)?, options?)
    };
    let Value::Object(fixed) = fixed else {
        return Err(MI_INTERNAL);
    };
    *job = handles::insert(Job::start_with(options, fixed, &[]));
    Ok(MI_OK)
}

/// Starts any request. `inputs` are jobs that have succeeded, and may be released at once.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mi_start(
    request_json: *const c_char,
    inputs: *const mi_handle,
    input_count: usize,
    job: *mut mi_handle,
) -> mi_status {
    guard(|| {
        // SAFETY: the caller keeps the header's rule for pointers. `inputs` is done with before
        // `job` is written, so the two may overlap.
        let (inputs, job, request) = unsafe {
            let inputs = items(inputs, input_count).map(<[_]>::to_vec);
            (inputs, out(job)?, text(request_json)?)
        };
        let inputs: Vec<_> = inputs?
            .into_iter()
            .map(handles::get)
            .collect::<Result<_, _>>()?;
        let inputs: Vec<&Job> = inputs.iter().map(|input| &**input).collect();
        *job = handles::insert(Job::start(request, &inputs));
        Ok(MI_OK)
    })
}

/// Waits up to `timeout_ms` for the job to end: `MI_OK`, `MI_FAILED` or `MI_PENDING`.
#[unsafe(no_mangle)]
pub extern "C" fn mi_wait(job: mi_handle, timeout_ms: u32) -> mi_status {
    guard(|| {
        let timeout = match timeout_ms {
            MI_WAIT_FOREVER => Duration::MAX,
            _ => Duration::from_millis(timeout_ms.into()),
        };
        Ok(match handles::get(job)?.wait_timeout(timeout) {
            Some(Ok(())) => MI_OK,
            Some(Err(_)) => MI_FAILED,
            None => MI_PENDING,
        })
    })
}

/// Asks the job to end soon, and returns at once.
#[unsafe(no_mangle)]
pub extern "C" fn mi_cancel(job: mi_handle) -> mi_status {
    guard(|| {
        handles::get(job)?.cancel();
        Ok(MI_OK)
    })
}

/// Copies the job's JSON report and a NUL. `*length` is its length without the NUL, whether or not
/// it fits. A running job's report can grow between two calls.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mi_report(
    job: mi_handle,
    buffer: *mut c_char,
    capacity: usize,
    length: *mut usize,
) -> mi_status {
    guard(|| {
        // SAFETY: the caller keeps the header's rule for pointers.
        let (length, buffer) = unsafe { (out(length)?, bytes(buffer.cast(), capacity)?) };
        let report = handles::get(job)?.report() + "\0";
        *length = report.len() - 1;
        let room = buffer.get_mut(..report.len()).ok_or(MI_BUFFER_TOO_SMALL)?;
        room.copy_from_slice(report.as_bytes());
        Ok(MI_OK)
    })
}

/// Copies a column of the job's result, from byte `offset` on. `*length` is how many bytes were
/// copied: 0 at the end. The column `live` grows while the job runs, and each read of it frees what
/// lies before `offset`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mi_read(
    job: mi_handle,
    column: *const c_char,
    offset: u64,
    buffer: *mut c_void,
    capacity: usize,
    length: *mut usize,
) -> mi_status {
    guard(|| {
        // SAFETY: the caller keeps the header's rule for pointers.
        let (length, column, buffer) =
            unsafe { (out(length)?, text(column)?, bytes(buffer.cast(), capacity)?) };
        let copied = handles::get(job)?.read(column, offset, buffer);
        *length = copied.map_err(|_| MI_INVALID_ARGUMENT)?;
        Ok(MI_OK)
    })
}

/// Cancels the job and frees its result. It never waits, so a finalizer may call it.
#[unsafe(no_mangle)]
pub extern "C" fn mi_release(job: mi_handle) -> mi_status {
    guard(|| {
        // Another thread may still hold the job, inside `mi_wait`.
        handles::remove(job)?.cancel();
        Ok(MI_OK)
    })
}
