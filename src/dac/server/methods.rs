//! Methods: a type's list of them, their IL, and the ones on a thread's stack.

use bytemuck::Zeroable;

use super::{
    Dac,
    abi::{CLRDATA_SIMPFRAME_ALL, CONTEXT, DACSTACKPRIV_REQUEST_FRAME_DATA, S_OK},
    com::{self, MetadataList},
};
use crate::{
    dac::model::{Frame, Method},
    image::arch::ARCH,
    limits::{CLR_FRAMES, CLR_IL_BYTES, CLR_NAME_UNITS},
};

impl Dac {
    pub(super) fn method(&self, address: u64) -> Option<Method> {
        let data = self.sos.GetMethodDescData(address, 0)?;
        Some(Method {
            address,
            name: com::text(CLR_NAME_UNITS, |it| self.sos.GetMethodDescName(address, it))?,
            code: match data.bHasNativeCode {
                0 => 0,
                _ => data.NativeCodeAddr,
            },
            module: data.ModulePtr,
            token: data.MDToken,
        })
    }

    pub(super) fn method_of_code(&self, code: u64) -> Option<Method> {
        let of_stub = || Some(self.sos.GetCodeHeaderData(code)?.MethodDescPtr);
        self.method(self.sos.GetMethodDescPtrFromIP(code).or_else(of_stub)?)
    }

    pub(super) fn il_offset(&self, method: u64, code: u64) -> Option<u32> {
        (self.sos.GetMethodDescPtrFromIP(code)).filter(|&it| it == method)?;
        let mut search = self.process.StartEnumMethodInstancesByAddress(code, 0)?;
        let instance = self.process.EnumMethodInstanceByAddress(&mut search);
        self.process.EndEnumMethodInstancesByAddress(search);
        let (mut count, mut offset) = (0, 0);
        instance?.GetILOffsetsByAddress(code, 1, &mut count, &mut offset)?;
        // The highest numbers stand for a prolog, an epilog, and code with no IL.
        (count > 0 && offset < 1 << 31).then_some(offset)
    }

    pub(super) fn methods(&self, method_table: u64) -> Option<impl Iterator<Item = Method>> {
        let data = self.sos.GetMethodTableData(method_table)?;
        let tokens = com::whole_list(|list| {
            (self.metadata(data.Module)).EnumMethods(&mut 0, data.cl, MetadataList(list))
        })?;
        let method = move |token| self.method(self.sos.GetMethodDescFromToken(data.Module, token)?);
        Some(tokens.into_iter().filter_map(method))
    }

    /// `None` for a method that has none, such as an abstract or a native one.
    pub(super) fn il(&self, method: &Method) -> Option<Result<Vec<u8>, u64>> {
        let mut rva = 0;
        (self.metadata(method.module)).GetRVA(method.token, &mut rva, &mut 0)?;
        let header = (rva != 0).then(|| self.sos.GetILForModule(method.module, rva))??;
        // The two forms of a header are those of ECMA-335 II.25.4.
        let first = self.target.u64(header)?;
        let is_tiny = first & 3 == 2;
        let (start, length) = if is_tiny {
            (1, (first & 0xFF) >> 2)
        } else {
            ((first >> 12 & 0xF) * 4, first >> 32)
        };
        if length > CLR_IL_BYTES {
            return Some(Err(length));
        }
        let mut code = vec![0; length as usize];
        (self.target.read(header + start, &mut code) == code.len()).then_some(Ok(code))
    }

    pub(super) fn frames(&self, thread: u32) -> Option<Vec<Frame>> {
        let task = self.process.GetTaskByOSThreadID(thread)?;
        let (walk, mut frames) = (task.CreateStackWalk(CLRDATA_SIMPFRAME_ALL)?, Vec::new());
        while frames.len() < CLR_FRAMES {
            let (mut context, flags) = (CONTEXT::zeroed(), ARCH.context.control_and_integer);
            if walk.GetContext(flags, context.len() as u32, &mut 0, &mut context) != Some(S_OK) {
                break;
            }
            let register = |at: usize| Some(u64::from_le_bytes(*context[at..].first_chunk()?));
            let code = register(ARCH.context.instruction_pointer_at)?;
            // The runtime's own record on the stack, where this is no frame of managed code.
            let record = walk.Request(
                DACSTACKPRIV_REQUEST_FRAME_DATA,
                0,
                0,
                size_of::<u64>() as u32,
            );
            let (stack_pointer, method) = match record {
                Some(record @ 1..) => (record, self.sos.GetMethodDescPtrFromFrame(record)),
                _ => (
                    register(ARCH.context.stack_pointer_at)?,
                    self.sos.GetMethodDescPtrFromIP(code),
                ),
            };
            frames.push(Frame {
                stack_pointer,
                code,
                is_managed: matches!(record, None | Some(0)),
                method: method.and_then(|found| self.method(found)),
            });
            if walk.Next() != Some(S_OK) {
                break;
            }
        }
        Some(frames)
    }
}
