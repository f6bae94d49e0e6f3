//! The lines of an assembly's methods, from its portable PDB.

use std::{
    fs::File,
    io::{self, Read},
    panic,
    path::Path,
};

use flate2::read::DeflateDecoder;
use sha2::{Digest, Sha256};
use symbolic_ppdb::{PortablePdb, PortablePdbCache, PortablePdbCacheConverter};

use super::image::LoadedImage;
use crate::{
    budget::{Budget, Charge},
    error::{Warning, WarningKind},
};

/// Kinds of entry in the debug directory.
const CODE_VIEW: u32 = 2;
const EMBEDDED_PDB: u32 = 17;
const PDB_CHECKSUM: u32 = 19;
/// A GUID and a time stamp.
const ID_BYTES: usize = 20;
/// For each byte of a PDB, with the tables that are made of it.
const CONVERTED_BYTES: u64 = 8;
const ROW_OF_TOKEN: u32 = 0xFF_FFFF;

const DAMAGED: &str = "is damaged";
const TOO_LARGE: &str = "does not fit in the memory budget";

pub(crate) struct Lines {
    pub guid: [u8; 16],
    /// Words, since the tables in it are read in place.
    cache: Vec<u64>,
    length: usize,
    _charge: Charge,
}

impl Lines {
    /// `None` if the assembly has no PDB. An error completes "Its PDB ...".
    pub fn of(
        image: &LoadedImage<'_>,
        beside: Option<&Path>,
        budget: &Budget,
    ) -> Result<Option<Self>, &'static str> {
        let entries = image.debug_data().unwrap_or_default();
        let entry = |kind| entries.iter().find(|it| it.kind == kind);
        let start_of = |kind, length| image.read(entry(kind)?.offset, length);
        // After the mark `RSDS`.
        let Some(id) = start_of(CODE_VIEW, 4 + 16) else {
            return Ok(None);
        };
        let mut charge = budget.charge();
        let mut read = |length: u64, source: &mut dyn Read| {
            (charge.grow(length.saturating_mul(CONVERTED_BYTES))).map_err(|_| TOO_LARGE)?;
            let mut bytes = Vec::with_capacity(length as usize);
            (source.take(length).read_to_end(&mut bytes)).map_err(|_| DAMAGED)?;
            Ok::<_, &str>(bytes)
        };
        let pdb = match (entry(EMBEDDED_PDB), beside.filter(|it| it.is_file())) {
            (Some(embedded), _) => {
                let mut packed = budget.charge();
                packed.grow(embedded.length.into()).map_err(|_| TOO_LARGE)?;
                let packed = image.read(embedded.offset, embedded.length);
                // The mark `MPDB`, and the length.
                let parts = packed.as_deref().and_then(<[u8]>::split_first_chunk);
                let (&[_, _, _, _, length @ ..], packed): (&[u8; 8], _) = parts.ok_or(DAMAGED)?;
                read(
                    u32::from_le_bytes(length).into(),
                    &mut DeflateDecoder::new(packed),
                )?
            }
            (None, Some(path)) => {
                let opened = File::open(path).and_then(|it| Ok((it.metadata()?.len(), it)));
                let (length, mut file) = opened.map_err(|_: io::Error| "cannot be read")?;
                read(length, &mut file)?
            }
            (None, None) => return Ok(None),
        };
        let checksum = start_of(PDB_CHECKSUM, 7 + 32);
        let checksum = checksum
            .as_ref()
            .and_then(|it| it.strip_prefix(b"SHA256\0"));
        let converted = panic::catch_unwind(|| convert(&pdb, &id[4..], checksum));
        let bytes = converted.unwrap_or(Err(DAMAGED))?;
        let mut cache = vec![0; bytes.len().div_ceil(8)];
        bytemuck::cast_slice_mut(&mut cache)[..bytes.len()].copy_from_slice(&bytes);
        Ok(Some(Self {
            guid: *id.last_chunk().ok_or(DAMAGED)?,
            cache,
            length: bytes.len(),
            _charge: charge,
        }))
    }

    /// Of the assembly that is at `path` now. The caller checks that it is the build that ran.
    pub fn of_assembly(path: &str, budget: &Budget) -> Result<Option<Self>, &'static str> {
        // To Windows, a path that begins with two slashes is another machine's.
        let is_local = !path.chars().take(2).all(|it| matches!(it, '/' | '\\'));
        let path = Path::new(path);
        let Some(Ok(file)) = (is_local && path.is_file()).then(|| File::open(path)) else {
            return Ok(None);
        };
        let image = LoadedImage {
            memory: &file,
            base: 0,
            is_flat: true,
        };
        Self::of(&image, Some(&path.with_extension("pdb")), budget)
    }

    pub fn warning(assembly: &str, why: &str) -> Warning {
        let message = format!("The PDB of {assembly} {why}, so its methods have no lines.");
        Warning::new(WarningKind::NoLines, message)
    }

    /// A file and a line.
    pub fn find(&self, token: u32, il_offset: u32) -> Option<(&str, u32)> {
        let cache = PortablePdbCache::parse(&bytemuck::cast_slice(&self.cache)[..self.length]);
        let found = cache.ok()?.lookup(token & ROW_OF_TOKEN, il_offset)?;
        Some((found.file_name, found.line))
    }
}

fn convert(bytes: &[u8], guid: &[u8], checksum: Option<&[u8]>) -> Result<Vec<u8>, &'static str> {
    if !PortablePdb::peek(bytes) {
        return Err("is not a portable PDB");
    }
    let pdb = PortablePdb::parse(bytes).map_err(|_| DAMAGED)?;
    if pdb
        .pdb_id()
        .is_none_or(|id| id.uuid().to_bytes_le() != guid)
    {
        return Err("is of another build");
    }
    // Most damage still parses, into wrong lines. The sum is of the PDB with zeroes for its id.
    if let Some(checksum) = checksum {
        let id = bytes.windows(ID_BYTES).position(|it| it.starts_with(guid));
        let (before, rest) = bytes.split_at(id.ok_or(DAMAGED)?);
        let sum = Sha256::new_with_prefix(before).chain_update([0; ID_BYTES]);
        if sum.chain_update(&rest[ID_BYTES..]).finalize()[..] != *checksum {
            return Err(DAMAGED);
        }
    }
    let (mut converter, mut cache) = (PortablePdbCacheConverter::new(), Vec::new());
    converter.process_portable_pdb(&pdb).map_err(|_| DAMAGED)?;
    converter.serialize(&mut cache).map_err(|_| DAMAGED)?;
    Ok(cache)
}
