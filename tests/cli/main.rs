//! The CLI, and through it the library, against real .NET processes and real files.

mod capture;
mod connecting;
mod dumps;
mod files;
mod front_ends;
mod leaks;
mod profiling;
mod project;
mod support;
