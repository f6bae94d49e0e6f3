//! Each reference's field, as text for the collection log. Objects of one type repeat one pattern,
//! so it compresses to almost nothing.

use std::io::{Read, Write};

use base64::{Engine, engine::general_purpose::STANDARD};
use flate2::{Compression, read::DeflateDecoder, write::DeflateEncoder};

use super::input::damaged;
use crate::{
    column::Column,
    error::{Error, Result},
    heap::Graph,
};

pub(super) fn encode(graph: &Graph) -> Result<String> {
    if graph.edge_fields.is_empty() {
        return Ok(String::new());
    }
    let mut encoder = DeflateEncoder::new(Vec::new(), Compression::fast());
    let packed = encoder
        .write_all(&graph.edge_fields)
        .and_then(|()| encoder.finish());
    Ok(STANDARD.encode(packed.map_err(Error::internal)?))
}

pub(super) fn restore(text: &str, graph: &mut Graph) -> Result<()> {
    if text.is_empty() {
        return Ok(());
    }
    let packed = STANDARD
        .decode(text)
        .map_err(|_| damaged("its field names"))?;
    graph.edge_fields = Column::zeroed(graph.edges.len(), &graph.budget)?;
    let unpacked = DeflateDecoder::new(&packed[..]).read_exact(&mut graph.edge_fields);
    unpacked.map_err(|_| damaged("its field names"))
}
