//! Finds the object with the most references in a running process, with no help from the DAC.

use super::Walker;
use crate::{cancel::Cancel, error::Result, image::Memory};

/// `ranges` are regions of its large and pinned heaps. The process runs on meanwhile, and what
/// cannot be read as objects counts as references.
pub(crate) fn most_references(
    memory: &dyn Memory,
    ranges: &[(u64, u64)],
    cancel: &Cancel,
) -> Result<u64> {
    let (mut walker, mut most) = (Walker::over(memory, &[]), 0);
    for &(mut address, end) in ranges {
        while end.saturating_sub(address) / 8 > most {
            cancel.check()?;
            let Some(object) = walker.read(address).filter(|it| it.size <= end - address) else {
                most = (end - address) / 8;
                break;
            };
            if object.has_pointers && object.size / 8 > most {
                let mut count = 0;
                walker.references(&object, |_, _| {
                    count += 1;
                    cancel.check_at(count)
                })?;
                most = most.max(count as u64);
            }
            address += object.size.next_multiple_of(8);
        }
    }
    Ok(most)
}
