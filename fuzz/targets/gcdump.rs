#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| memory_introspect::fuzzing::gcdump(bytes));
