//! SplitMix64, for any thread.

use core::sync::atomic::{AtomicU64, Ordering::Relaxed};

static STATE: AtomicU64 = AtomicU64::new(0);

pub fn seed() {
    STATE.store(crate::sys::now(), Relaxed);
}

pub fn next() -> u64 {
    let mut bits = STATE.fetch_add(0x9E37_79B9_7F4A_7C15, Relaxed);
    bits = (bits ^ bits >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    bits = (bits ^ bits >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
    bits ^ bits >> 31
}
