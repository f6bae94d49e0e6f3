//! Modules and types, with their names.

use super::{
    Dac,
    com::{Iid, Interface, Record},
};
use crate::{
    clr::model::{Module, TypeInfo},
    heap::type_name,
    limits::CLR_ASSEMBLIES,
};

const METADATA_IMPORT: Iid = Iid(0x7DAC8207_D3AE_4C75_9B67_92801A497D44);

impl Dac {
    pub(super) fn domain(&self) -> Option<u64> {
        // SAFETY: slot 5 is `GetAppDomainList`.
        unsafe { self.sos.list(5, &[], 1) }?.first().copied()
    }

    pub(super) fn modules(&self) -> Option<Vec<Module>> {
        // SAFETY: slots 9 and 15 are `GetAssemblyList` and `GetAssemblyModuleList`.
        let list =
            |slot, owner, capacity| unsafe { self.sos.list::<u64>(slot, &[owner], capacity) };
        let assemblies = list(9, self.domain()?, CLR_ASSEMBLIES)?;
        let modules = assemblies
            .into_iter()
            .filter_map(|assembly| list(15, assembly, 1))
            .flatten();
        Some(modules.filter_map(|module| self.module(module)).collect())
    }

    pub(super) fn module_data(&self, address: u64) -> Option<Record> {
        // SAFETY: slot 13 is `GetModuleData`.
        unsafe { self.sos.record(13, &[address]) }
    }

    fn module(&self, address: u64) -> Option<Module> {
        let data = self.module_data(address)?;
        Some(Module {
            address,
            // SAFETY: slot 45 is `GetPEFileName`.
            path: unsafe { self.sos.name(45, data.u64(8)) }.unwrap_or_default(),
            image_base: data.u64(16),
            is_dynamic: data.u32(48) != 0,
        })
    }

    /// The module's `IMetaDataImport`.
    pub(super) fn metadata(&self, module: u64) -> Option<Interface> {
        *self.metadata.borrow_mut().entry(module).or_insert_with(|| {
            // SAFETY: slot 12 is `GetModule`.
            Interface::new(unsafe { self.sos.record(12, &[module]) }?.u64(0))?
                .query(&METADATA_IMPORT)
        })
    }

    pub(super) fn type_data(&self, table: u64) -> Option<Record> {
        // SAFETY: slot 37 is `GetMethodTableData`, which checks that it is given one.
        unsafe { self.sos.record(37, &[table]) }
    }

    /// The object that keeps a collectible type loaded.
    pub(super) fn loader(&self, table: u64) -> Option<u64> {
        // SAFETY: slot 3 is `GetMethodTableCollectibleData`.
        let data = unsafe { self.sos6?.record(3, &[table]) }.filter(|data| data.u32(8) != 0)?;
        Some(self.target.u64(data.u64(0)).unwrap_or(0))
    }

    pub(super) fn type_of_class(&self, class: u64) -> Option<u64> {
        // SAFETY: slot 41 is `GetMethodTableForEEClass`.
        Some(unsafe { self.sos.record(41, &[class]) }?.u64(0))
    }

    pub(super) fn array(&self, address: u64) -> Option<(u8, u64)> {
        const ARRAY: u32 = 3;
        // SAFETY: slot 33 is `GetObjectData`.
        let data = unsafe { self.sos.record(33, &[address]) }?;
        (data.u32(8) == ARRAY).then(|| (data.u32(32) as u8, data.u64(56)))
    }

    pub(super) fn type_name(&self, table: u64) -> Option<String> {
        // SAFETY: slot 36 is `GetMethodTableName`.
        let mut name = unsafe { self.sos.name(36, table) }?;
        // The DAC says this of every type that was emitted, as proxies and mocks are.
        if name == "<Unloaded Type>" {
            let data = self.type_data(table)?;
            name = super::tokens::name(self.metadata(data.u64(8))?, data.u32(48))?;
        }
        Some(type_name::from_qualified(&name))
    }

    pub(super) fn type_info(&self, table: u64) -> Option<TypeInfo> {
        let data = self.type_data(table)?;
        Some(TypeInfo {
            name: self
                .type_name(table)
                .filter(|name| !name.is_empty())
                .unwrap_or_else(|| type_name::unnamed(table)),
            module: data.u64(8),
            module_path: self
                .module(data.u64(8))
                .map(|module| module.path)
                .unwrap_or_default(),
            class: data.u64(16),
            parent: data.u64(24),
            interfaces: data.u16(32),
            methods: data.u16(34),
            vtable_slots: data.u16(36),
            base_size: data.u32(40),
            component_size: data.u32(44),
            token: data.u32(48),
            attributes: data.u32(52),
            contains_pointers: data.u32(64) != 0,
        })
    }
}
