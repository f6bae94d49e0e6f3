//! From compiled methods back to their source: names as they were written, and lines.

mod image;
mod names;
mod pdb;

#[cfg(can_fork)]
pub(crate) use self::image::LoadedImage;
pub(crate) use self::{
    names::{Spelling, source_name, spell},
    pdb::Lines,
};
