//! The bulk events of a heap walk. Each holds up to 64 KB of records.

use std::marker::PhantomData;

use crate::{
    error::Result,
    nettrace::{Event, Payload, Provider},
};

pub(crate) enum HeapEvent<'a> {
    Types(Batch<'a, Type>),
    Roots(Batch<'a, RootEdge>),
    DependentHandles(Batch<'a, DependentHandle>),
    Nodes(Batch<'a, Node>),
    Edges(Batch<'a, Edge>),
    Statics(Batch<'a, Static>),
}

impl<'a> HeapEvent<'a> {
    pub fn parse(event: &Event<'a>) -> Result<Option<Self>> {
        if event.metadata.known != Provider::Runtime {
            return Ok(None);
        }
        let payload = event.payload();
        Ok(Some(match event.metadata.event_id {
            15 => Self::Types(Batch::after_count(payload, 0, 0)?),
            16 => Self::Roots(Batch::indexed(payload)?),
            17 => Self::DependentHandles(Batch::indexed(payload)?),
            18 => Self::Nodes(Batch::indexed(payload)?),
            19 => Self::Edges(Batch::indexed(payload)?),
            38 => Self::Statics(Batch::after_count(payload, 0, size_of::<u64>())?),
            _ => return Ok(None),
        }))
    }
}

#[derive(Clone)]
pub(crate) struct Batch<'a, R> {
    /// Counts this walk's events of this kind from 0. Types and statics have none.
    pub index: u32,
    pub remaining: u32,
    payload: Payload<'a>,
    record: PhantomData<R>,
}

impl<'a, R> Batch<'a, R> {
    fn indexed(mut payload: Payload<'a>) -> Result<Self> {
        let index = payload.u32()?;
        Self::after_count(payload, index, 0)
    }

    fn after_count(mut payload: Payload<'a>, index: u32, unused_bytes: usize) -> Result<Self> {
        let remaining = payload.u32()?;
        payload.skip(unused_bytes)?;
        let _runtime_instance = payload.u16()?;
        Ok(Self {
            index,
            remaining,
            payload,
            record: PhantomData,
        })
    }
}

impl<R: Record> Iterator for Batch<'_, R> {
    type Item = Result<R>;

    #[inline(always)]
    fn next(&mut self) -> Option<Result<R>> {
        self.remaining = self.remaining.checked_sub(1)?;
        Some(R::read(&mut self.payload))
    }
}

pub(crate) trait Record: Sized {
    fn read(payload: &mut Payload<'_>) -> Result<Self>;
}

pub(crate) struct Type {
    pub id: u64,
    pub module_id: u64,
    pub name: String,
}

impl Record for Type {
    fn read(payload: &mut Payload<'_>) -> Result<Self> {
        let (id, module_id) = (payload.u64()?, payload.u64()?);
        // The metadata token, flags, and the element type.
        payload.skip(4 + 4 + 1)?;
        let name = payload.utf16z()?;
        let type_arguments = payload.u32()? as usize;
        payload.skip(type_arguments.saturating_mul(8))?;
        Ok(Self {
            id,
            module_id,
            name,
        })
    }
}

#[derive(Clone)]
pub(crate) struct RootEdge {
    pub address: u64,
    pub kind: u8,
    pub flags: u32,
    /// Of a handle, its address.
    pub id: u64,
}

impl RootEdge {
    pub const KIND_STACK: u8 = 0;
    pub const KIND_FINALIZER: u8 = 1;
    pub const KIND_HANDLE: u8 = 2;
    pub const PINNING: u32 = 1;
    pub const WEAK: u32 = 2;
    pub const REFERENCE_COUNTED: u32 = 8;
}

impl Record for RootEdge {
    fn read(payload: &mut Payload<'_>) -> Result<Self> {
        let (address, kind, flags) = (payload.pointer()?, payload.u8()?, payload.u32()?);
        Ok(Self {
            address,
            kind,
            flags,
            id: payload.pointer()?,
        })
    }
}

pub(crate) struct DependentHandle {
    pub key: u64,
    pub value: u64,
}

impl Record for DependentHandle {
    fn read(payload: &mut Payload<'_>) -> Result<Self> {
        let (key, value) = (payload.pointer()?, payload.pointer()?);
        let _root_id = payload.pointer()?;
        Ok(Self { key, value })
    }
}

#[derive(Clone)]
pub(crate) struct Node {
    pub address: u64,
    pub size: u64,
    pub type_id: u64,
    pub edge_count: u64,
}

impl Record for Node {
    #[inline(always)]
    fn read(payload: &mut Payload<'_>) -> Result<Self> {
        Ok(Self {
            address: payload.pointer()?,
            size: payload.u64()?,
            type_id: payload.u64()?,
            edge_count: payload.u64()?,
        })
    }
}

pub(crate) struct Edge {
    pub target: u64,
}

impl Record for Edge {
    #[inline(always)]
    fn read(payload: &mut Payload<'_>) -> Result<Self> {
        let target = payload.pointer()?;
        let _always_zero_field_id = payload.u32()?;
        Ok(Self { target })
    }
}

/// The event gives the field's name, but not the class that declares it.
pub(crate) struct Static {
    pub address: u64,
    pub per_thread: bool,
    pub field: String,
}

impl Record for Static {
    fn read(payload: &mut Payload<'_>) -> Result<Self> {
        let (_root_id, address, _value_type) = (payload.u64()?, payload.u64()?, payload.u64()?);
        Ok(Self {
            address,
            per_thread: payload.u32()? & 1 != 0,
            field: payload.utf16z()?,
        })
    }
}
