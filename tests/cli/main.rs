//! The CLI, and through it the library, against real .NET processes and real files.

mod browser;
mod containers;
mod counters;
mod cpu_profile;
mod doctor;
mod dump_analysis;
mod dump_bad_files;
mod dump_collect;
mod dump_commands;
mod dump_faults;
mod heap_capture;
mod heap_faults;
mod heap_files;
mod html_page;
mod leak_gallery;
mod leak_reports;
mod memory;
mod namespaces;
mod processes;
mod reaching;
mod relay;
mod support;
mod trace_exports;
mod trace_files;
mod traces;
mod web_sample;
