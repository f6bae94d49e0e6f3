//! `clrmodules` and `savemodule`.

use std::path::Path;

use serde_json::{Value, json};

use super::{Answer, Arguments, Session, hex, table};
use crate::{
    clr::Runtime,
    dac::{model::Module, protocol::Modules},
    error::{Error, ErrorKind, Result},
    limits,
    os::OutputFile,
    report::text::printable,
};

const SECTION_HEADER_SIZE: u64 = 40;
const CLI_HEADER_SIZE: u64 = 72;

pub(super) fn clrmodules(session: &Session<'_>, arguments: Arguments) -> Result<Answer> {
    arguments.finish()?;
    let modules = session.list(Modules)?;
    let mut table = table(&["Base", "Module"], &["Name"]);
    for module in &modules {
        table.row(&[&hex(module.image_base), &hex(module.address), module.name()]);
    }
    let row = |module: &Module| json!({ "base": hex(module.image_base), "module": hex(module.address), "path": module.path });
    Ok(Answer {
        json: json!({ "modules": modules.iter().map(row).collect::<Value>() }),
        text: table.render(),
    })
}

/// A stretch of a PE file, and where it is in memory.
struct Part {
    file_offset: u64,
    address: u64,
    size: u64,
}

/// An image is in memory either as its file is, or with each section at its own address.
fn parts_of(runtime: &Runtime, base: u64) -> Option<Vec<Part>> {
    let number = |offset: u64, size: usize| {
        let mut bytes = [0; 8];
        (runtime
            .image
            .read_with_files(base.checked_add(offset)?, &mut bytes[..size])
            == size)
            .then(|| u64::from_le_bytes(bytes))
    };
    let header = number(0x3C, 4)
        .filter(|&header| number(header, 4) == Some(u64::from(u32::from_le_bytes(*b"PE\0\0"))))?;
    let (optional, sections) = (header + 24, header + 24 + number(header + 20, 2)?);
    let directories = optional
        + if number(optional, 2)? == 0x20B {
            112
        } else {
            96
        };
    let is_spread = number(number(directories + 14 * 8, 4)?, 4) == Some(CLI_HEADER_SIZE);
    let section = |index: u64| {
        let at = sections + index * SECTION_HEADER_SIZE;
        let (spread_offset, size, file_offset) = (
            number(at + 12, 4)?,
            number(at + 16, 4)?,
            number(at + 20, 4)?,
        );
        let address = base
            + if is_spread {
                spread_offset
            } else {
                file_offset
            };
        Some(Part {
            file_offset,
            address,
            size,
        })
    };
    let headers = Part {
        file_offset: 0,
        address: base,
        size: number(optional + 60, 4)?,
    };
    let parts: Vec<Part> = [Some(headers)]
        .into_iter()
        .chain((0..number(header + 6, 2)?).map(section))
        .collect::<Option<_>>()?;
    parts
        .iter()
        .all(|part| part.file_offset + part.size <= limits::CLR_IMAGE_BYTES)
        .then_some(parts)
}

pub(super) fn savemodule(session: &Session<'_>, mut arguments: Arguments) -> Result<Answer> {
    let (address, path) = (arguments.positional(16)?, arguments.word()?);
    arguments.finish()?;
    let modules = session.list(Modules)?;
    let module = modules.iter().find(|module| {
        module.image_base != 0 && [module.image_base, module.address].contains(&address)
    });
    let module = module.ok_or_else(|| {
        Error::invalid_argument(format!(
            "{} is not a module with an image. `clrmodules` lists them.",
            hex(address)
        ))
    })?;
    let absent = || {
        Error::new(
            ErrorKind::Unsupported,
            "The module is not whole in this dump. Capture a Full dump.",
        )
    };
    let (mut file, mut page, mut length) = (OutputFile::create(Path::new(&path))?, [0; 4096], 0);
    for part in parts_of(session.runtime(), module.image_base).ok_or_else(absent)? {
        let mut done = 0;
        while done < part.size {
            session.context.cancel.check()?;
            let address = part.address + done;
            let wanted = (4096 - address % 4096).min(part.size - done) as usize;
            match session
                .runtime()
                .image
                .read_with_files(address, &mut page[..wanted])
            {
                0 => return Err(absent()),
                count => {
                    file.write_at(part.file_offset + done, &page[..count])?;
                    done += count as u64;
                }
            }
        }
        length = length.max(part.file_offset + part.size);
    }
    file.commit()?;
    Ok(Answer {
        text: format!("Wrote {}: {length} bytes.\n", printable(&path)),
        json: json!({ "path": path, "bytes": length }),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::image::test_core::{self, LOAD};

    #[test]
    fn an_image_past_the_limit_has_no_parts() {
        const BASE: u64 = 1 << 30;
        let parts_with = |headers_size: u32| {
            let mut image = vec![0; 512];
            image[0x3C] = 0x40;
            image[0x40..0x42].copy_from_slice(b"PE");
            image[0x94..0x98].copy_from_slice(&headers_size.to_le_bytes());
            let mut segments = test_core::parts();
            segments.push((LOAD, BASE, image));
            let folder = tempfile::tempdir().unwrap();
            let path = folder.path().join("core");
            std::fs::write(&path, test_core::elf(&segments)).unwrap();
            parts_of(
                &Runtime::open_without_dac(&path, folder.path()).unwrap(),
                BASE,
            )
        };
        assert!(parts_with(1 << 30).is_some() && parts_with((1 << 30) + 1).is_none());
    }
}
