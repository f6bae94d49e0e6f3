//! Modules and types, with their names.

use bytemuck::Zeroable;

use super::{
    Dac,
    abi::{IMetaDataImport, IXCLRDataModule, OBJ_ARRAY},
    com,
};
use crate::{
    dac::model::{Array, Module, TypeInfo},
    heap::type_name,
    limits::CLR_NAME_UNITS,
};

impl Dac {
    pub(super) fn domain(&self) -> Option<u64> {
        com::list(1, |list| self.sos.GetAppDomainList(list))?.pop()
    }

    pub(super) fn module_addresses(&self) -> Option<impl Iterator<Item = u64>> {
        let domain = self.domain()?;
        let assemblies = com::whole_list(|list| self.sos.GetAssemblyList(domain, list))?;
        let module = |assembly| com::list(1, |it| self.sos.GetAssemblyModuleList(assembly, it));
        Some(assemblies.into_iter().filter_map(module).flatten())
    }

    pub(super) fn modules(&self) -> Option<impl Iterator<Item = Module>> {
        Some(self.module_addresses()?.filter_map(|it| self.module(it)))
    }

    fn module(&self, address: u64) -> Option<Module> {
        let data = self.sos.GetModuleData(address)?;
        let path = com::text(CLR_NAME_UNITS, |it| {
            self.sos.GetPEFileName(data.PEAssembly, it)
        });
        Some(Module {
            address,
            path: path.unwrap_or_default(),
            image_base: data.ilBase,
            is_dynamic: data.bIsReflection != 0,
        })
    }

    /// Null where it cannot be read.
    pub(super) fn metadata(&self, module: u64) -> IMetaDataImport {
        *self.metadata.borrow_mut().entry(module).or_insert_with(|| {
            let found = self.sos.GetModule(module);
            found.unwrap_or(IXCLRDataModule::zeroed()).metadata()
        })
    }

    /// The object that keeps a collectible type loaded.
    pub(super) fn loader(&self, method_table: u64) -> Option<u64> {
        let data = self.sos6.GetMethodTableCollectibleData(method_table)?;
        let object = || self.target.u64(data.LoaderAllocatorObjectHandle);
        (data.bCollectible != 0).then(|| object().unwrap_or(0))
    }

    pub(super) fn array(&self, address: u64) -> Option<Array> {
        let data = self.sos.GetObjectData(address)?;
        (data.ObjectType == OBJ_ARRAY).then_some(Array {
            element_type: data.ElementType as u8,
            element_method_table: data.ElementTypeHandle,
            first: data.ArrayDataPtr,
        })
    }

    pub(super) fn type_name(&self, method_table: u64) -> Option<String> {
        let mut name = com::text(CLR_NAME_UNITS, |it| {
            self.sos.GetMethodTableName(method_table, it)
        })?;
        // The DAC says this of every type that was emitted, as proxies and mocks are.
        if name == "<Unloaded Type>" {
            let data = self.sos.GetMethodTableData(method_table)?;
            name = super::tokens::name(self.metadata(data.Module), data.cl)?;
        }
        Some(type_name::from_qualified(&name))
    }

    pub(super) fn type_info(&self, method_table: u64) -> Option<TypeInfo> {
        self.limit_cache();
        let data = self.sos.GetMethodTableData(method_table)?;
        let name = self.type_name(method_table).filter(|name| !name.is_empty());
        Some(TypeInfo {
            name: name.unwrap_or_else(|| type_name::unnamed(method_table)),
            module: data.Module,
            module_path: self
                .module(data.Module)
                .map(|it| it.path)
                .unwrap_or_default(),
            ee_class: data.Class,
            parent: data.ParentMethodTable,
            interfaces: data.wNumInterfaces,
            methods: data.wNumMethods,
            vtable_slots: data.wNumVtableSlots,
            base_size: data.BaseSize,
            component_size: data.ComponentSize,
            token: data.cl,
            attributes: data.dwAttrClass,
            contains_pointers: data.bContainsPointers != 0,
        })
    }
}
