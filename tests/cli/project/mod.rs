//! The project itself: its layers, its docs and its promises.

mod doc_samples;
mod layers;
mod promises;
