//! What the runtime knows of compiled methods and their modules. `IMetaDataImport` is in `cor.h`.
//!
//! The runtime checks no id. One of code that has unloaded would crash it.

use super::{Runtime, call, out};
use crate::Iid;

const GET_FUNCTION_INFO: usize = 15;
const GET_MODULE_META_DATA: usize = 21;
const GET_IL_FUNCTION_BODY: usize = 22;
const GET_MODULE_INFO_2: usize = 70;
const GET_FUNCTION_FROM_IP_3: usize = 88;
const GET_NATIVE_CODE_START_ADDRESSES: usize = 90;
const GET_IL_TO_NATIVE_MAPPING_3: usize = 91;
const GET_CODE_INFO_4: usize = 92;

const METADATA_IMPORT: Iid = Iid(0x7DAC8207_D3AE_4C75_9B67_92801A497D44);
const OPEN_TO_READ: usize = 0;
const RELEASE: usize = 2;
const GET_TYPE_DEF_PROPS: usize = 12;
const GET_METHOD_PROPS: usize = 30;
const GET_NESTED_CLASS_PROPS: usize = 62;

/// Ends in a NUL.
type Name = [u16; 256];

impl Runtime {
    /// Its module and its token.
    ///
    /// # Safety
    /// The function is loaded.
    pub unsafe fn function_info(self, function: usize) -> Result<(usize, u32), i32> {
        let (mut class, mut module, mut token) = (0usize, 0usize, 0u32);
        let arguments = [function, out(&mut class), out(&mut module), out(&mut token)];
        // SAFETY: the method takes a function and those three results.
        unsafe { call(self.0, GET_FUNCTION_INFO, arguments)? };
        Ok((module, token))
    }

    /// Where each compilation of the method at `ip` starts.
    ///
    /// # Safety
    /// That code is loaded.
    pub unsafe fn code_starts(self, ip: usize, room: &mut [usize]) -> Result<&[usize], i32> {
        let (mut function, mut rejit, mut count) = (0usize, 0usize, 0u32);
        // SAFETY: the first takes an address and two results. The second takes those, and a list.
        unsafe {
            let arguments = [ip, out(&mut function), out(&mut rejit)];
            call(self.0, GET_FUNCTION_FROM_IP_3, arguments)?;
            let arguments = [function, rejit, room.len(), out(&mut count), out(room)];
            call(self.0, GET_NATIVE_CODE_START_ADDRESSES, arguments)?;
        }
        Ok(room.get(..count as usize).unwrap_or_default())
    }

    /// Of its hot part, which is all of it but in an image that was split by a profile.
    ///
    /// # Safety
    /// `start` is from [`Self::code_starts`].
    pub unsafe fn code_bytes(self, start: usize) -> Result<usize, i32> {
        let (mut parts, mut count) = ([[0usize; 2]; 2], 0u32);
        let arguments = [start, parts.len(), out(&mut count), out(&mut parts)];
        // SAFETY: the method takes a start and a list, of starts and sizes.
        unsafe { call(self.0, GET_CODE_INFO_4, arguments)? };
        Ok(parts[0][1])
    }

    /// Empty if it does not fit.
    ///
    /// # Safety
    /// `start` is from [`Self::code_starts`].
    pub unsafe fn il_map(self, start: usize, room: &mut [[u32; 3]]) -> Result<&[[u32; 3]], i32> {
        let mut count = 0u32;
        let arguments = [start, room.len(), out(&mut count), out(room)];
        // SAFETY: the method takes a start and a list of `COR_DEBUG_IL_TO_NATIVE_MAP`.
        unsafe { call(self.0, GET_IL_TO_NATIVE_MAPPING_3, arguments)? };
        Ok(room.get(..count as usize).unwrap_or_default())
    }

    /// Without its header.
    ///
    /// # Safety
    /// The module stays loaded for as long as the result lives.
    pub unsafe fn il<'a>(self, module: usize, token: u32) -> Option<&'a [u8]> {
        let (mut start, mut length) = (0usize, 0u32);
        let arguments = [module, token as usize, out(&mut start), out(&mut length)];
        // SAFETY: the method takes a module, a token and two results, which are a range of the module.
        let body = unsafe {
            call(self.0, GET_IL_FUNCTION_BODY, arguments).ok()?;
            let start = core::ptr::with_exposed_provenance::<u8>(start);
            core::ptr::slice_from_raw_parts(start, length as usize).as_ref()?
        };
        match *body {
            [tiny, ..] if tiny & 3 == 2 => body.get(1..),
            [_, words, ..] => body.get(4 * usize::from(words >> 4)..),
            _ => None,
        }
    }

    /// Its base address and its flags.
    ///
    /// # Safety
    /// The module is loaded.
    pub unsafe fn module_info(self, module: usize, path: &mut [u16]) -> Result<(usize, u32), i32> {
        let (mut base, mut length, mut assembly, mut flags) = (0usize, 0u32, 0usize, 0u32);
        let arguments = [
            module,
            out(&mut base),
            path.len(),
            out(&mut length),
            out(path),
            out(&mut assembly),
            out(&mut flags),
        ];
        // SAFETY: the method takes a module and those results.
        unsafe { call(self.0, GET_MODULE_INFO_2, arguments)? };
        Ok((base, flags))
    }

    /// # Safety
    /// The module stays loaded for as long as the result lives.
    pub unsafe fn metadata(self, module: usize) -> Result<Metadata, i32> {
        let (mut iid, mut import) = (METADATA_IMPORT.bytes(), 0usize);
        let arguments = [module, OPEN_TO_READ, out(&mut iid), out(&mut import)];
        // SAFETY: the method takes a module, flags, an id and a result.
        unsafe { call(self.0, GET_MODULE_META_DATA, arguments)? };
        // A module of resources has none, and that counts as success.
        (import != 0).then(|| Metadata(import)).ok_or(1)
    }
}

/// It checks the tokens that it is given.
pub struct Metadata(usize);

impl Metadata {
    /// Its class and its name.
    pub fn method(&self, token: u32) -> Result<(u32, Name), i32> {
        let (mut class, mut name, mut length): (u32, Name, u32) = (0, [0; _], 0);
        let arguments = [
            token as usize,
            out(&mut class),
            out(&mut name),
            name.len() - 1,
            out(&mut length),
        ];
        // SAFETY: the method takes a token and those results. Its others may be null.
        unsafe { call(self.0, GET_METHOD_PROPS, arguments)? };
        Ok((class, name))
    }

    pub fn class_name(&self, token: u32) -> Result<Name, i32> {
        let (mut name, mut length): (Name, u32) = ([0; _], 0);
        let arguments = [
            token as usize,
            out(&mut name),
            name.len() - 1,
            out(&mut length),
        ];
        // SAFETY: the method takes a token and those results. Its others may be null.
        unsafe { call(self.0, GET_TYPE_DEF_PROPS, arguments)? };
        Ok(name)
    }

    /// Fails for a class that is not nested.
    pub fn outer_class(&self, token: u32) -> Result<u32, i32> {
        let mut outer = 0u32;
        // SAFETY: the method takes a token and a result.
        unsafe {
            call(
                self.0,
                GET_NESTED_CLASS_PROPS,
                [token as usize, out(&mut outer)],
            )?
        };
        Ok(outer)
    }
}

impl Drop for Metadata {
    fn drop(&mut self) {
        // SAFETY: the reference is ours, and is given back once.
        let _ = unsafe { call(self.0, RELEASE, []) };
    }
}
