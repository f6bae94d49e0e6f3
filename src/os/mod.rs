//! What the operating system knows and does: processes, memory limits and files.

pub(crate) mod cgroup;
mod input_file;
pub(crate) mod memory;
mod output_file;
mod own_memory;
mod pipe;
pub(crate) mod process;
mod read_at;
pub(crate) mod room;
#[cfg(not(target_os = "linux"))]
#[cfg_attr(target_os = "macos", path = "system/macos.rs")]
#[cfg_attr(windows, path = "system/windows.rs")]
mod system;
pub(crate) mod thread_cpu;
#[cfg(can_fork)]
pub(crate) mod unbroken;
pub(crate) mod volume;
mod write_behind;

pub(crate) use input_file::InputFile;
pub(crate) use output_file::OutputFile;
pub(crate) use own_memory::OwnMemory;
pub(crate) use read_at::read_at;
pub(crate) use write_behind::WriteBehind;
