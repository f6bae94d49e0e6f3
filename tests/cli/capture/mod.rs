//! Walks, snapshots and surveys of a live heap, and what they may do to its process.

mod exiting;
mod host_safety;
mod lossless_walk;
mod memory;
pub mod referee;
pub mod roots;
mod snapshot_faults;
mod snapshot_limits;
pub mod snapshots;
pub mod surveys;
mod walk_faults;
pub mod walks;
