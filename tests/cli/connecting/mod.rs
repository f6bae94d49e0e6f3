//! Finding a runtime and reaching it.

mod containers;
pub mod doctor;
pub mod processes;
mod reaching;
mod reverse_ports;
pub mod router_faults;
pub mod router_modes;
