//! From compiled methods back to their source: names as they were written, and lines.

mod image;
mod names;
mod pdb;

pub(crate) use self::{image::LoadedImage, names::source_name, pdb::Lines};
