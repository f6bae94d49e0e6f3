// memory-introspect: diagnostics for .NET processes. MIT licence.
//
// - Work runs as a job, on a thread of the library's. Start it, wait for it, read its report, and
//   release it. A finished job's handle is its result. The library never calls back.
// - Requests, options and reports are JSON in UTF-8: see docs/requests.md. NULL options mean the
//   defaults. Bad JSON or an unknown option gives a job that fails, and its report says why.
// - Any thread may call any function at any time.
// - Pointers must be valid for the length of the call, and are not kept. A buffer may be NULL when
//   its capacity is 0.

#ifndef MEMORY_INTROSPECT_H
#define MEMORY_INTROSPECT_H

// Written by cbindgen from src/ffi. Do not edit.

#include <stddef.h>
#include <stdint.h>

// For `mi_dump`: all memory.
#define MI_DUMP_FULL 0

// For `mi_dump`: the heaps, threads and stacks, without mapped files.
#define MI_DUMP_HEAP 1

// For `mi_dump`: the modules, threads and stacks.
#define MI_DUMP_MINI 2

// For `mi_dump`: like `MI_DUMP_MINI`, less personal data.
#define MI_DUMP_TRIAGE 3

// For `mi_wait`: no time limit.
#define MI_WAIT_FOREVER 4294967295

// What `mi_abi_version` returns for the library that this header came with.
#define MI_ABI_VERSION 1

// What every function but `mi_abi_version` returns: one of the `MI_` statuses.
typedef int32_t mi_status;

// A job. Never 0, and never used twice.
typedef uint64_t mi_handle;

// The call worked. From `mi_wait`: the job succeeded.
#define MI_OK 0

// From `mi_wait`: the job still runs.
#define MI_PENDING 1

// From `mi_wait`: the job failed, and its report says why.
#define MI_FAILED 2

// A required pointer is NULL, a string is not UTF-8, or there is no such column or dump type.
#define MI_INVALID_ARGUMENT 3

// The handle was released, or never given out.
#define MI_INVALID_HANDLE 4

// From `mi_report`: call again with room for `*length + 1` bytes.
#define MI_BUFFER_TOO_SMALL 5

// A bug in the library.
#define MI_INTERNAL 6

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The version of this interface. It rises when functions are added; none is ever removed.
uint32_t mi_abi_version(void);

// Starts a capture of the heap graph of process `pid`, which may be the caller.
mi_status mi_collect_graph(int32_t pid, const char *options_json, mi_handle *job);

// Starts sampling the CPU use of process `pid`. Cancelling keeps the samples so far. The option
// `"sampler": "timer"` chooses the cheaper and more exact sampler, on Linux.
mi_status mi_sample(int32_t pid, uint64_t duration_ms, const char *options_json, mi_handle *job);

// Starts a dump of process `pid`, which may be the caller. `type` is one of the `MI_DUMP_` types.
mi_status mi_dump(int32_t pid,
                  const char *path,
                  int32_t type,
                  const char *options_json,
                  mi_handle *job);

// Starts any request. `inputs` are jobs that have succeeded, and may be released at once.
mi_status mi_start(const char *request_json,
                   const mi_handle *inputs,
                   size_t input_count,
                   mi_handle *job);

// Waits up to `timeout_ms` for the job to end: `MI_OK`, `MI_FAILED` or `MI_PENDING`.
mi_status mi_wait(mi_handle job, uint32_t timeout_ms);

// Asks the job to end soon, and returns at once.
mi_status mi_cancel(mi_handle job);

// Copies the job's JSON report and a NUL. `*length` is its length without the NUL, whether or not
// it fits. A running job's report can grow between two calls.
mi_status mi_report(mi_handle job, char *buffer, size_t capacity, size_t *length);

// Copies a column of the job's result, from byte `offset` on. `*length` is how many bytes were
// copied: 0 at the end. The column `live` grows while the job runs, and each read of it frees what
// lies before `offset`.
mi_status mi_read(mi_handle job,
                  const char *column,
                  uint64_t offset,
                  void *buffer,
                  size_t capacity,
                  size_t *length);

// Cancels the job and frees its result. It never waits, so a finalizer may call it.
mi_status mi_release(mi_handle job);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* MEMORY_INTROSPECT_H */
