//! Methods: a type's list of them, their IL, and the ones on a thread's stack.

use super::{
    Dac,
    com::{Interface, out},
};
use crate::{
    clr::model::{Frame, Method},
    limits::{CLR_FRAMES, CLR_IL_BYTES, CLR_METHODS},
};

impl Dac {
    pub(super) fn method(&self, address: u64) -> Option<Method> {
        let mut data = super::com::Record::new();
        // SAFETY: slots 20 and 22 are `GetMethodDescData` and `GetMethodDescName`.
        let name = unsafe {
            self.sos.call(20, &[address, 0, out(&mut data)])?;
            self.sos.name(22, address)?
        };
        Some(Method {
            address,
            name,
            code: if data.u32(0) == 0 { 0 } else { data.u64(16) },
            module: data.u64(48),
            token: data.u32(56),
        })
    }

    /// Those that the type itself declares.
    pub(super) fn methods(&self, table: u64) -> Option<Vec<Method>> {
        let data = self.type_data(table)?;
        let (module, mut cursor, mut count) = (data.u64(8), 0u64, 0u32);
        let mut tokens = vec![0u32; CLR_METHODS];
        let arguments = [
            out(&mut cursor),
            data.u32(48).into(),
            out(&mut tokens[..]),
            CLR_METHODS as u64,
            out(&mut count),
        ];
        // SAFETY: slot 18 is `EnumMethods`.
        unsafe { self.metadata(module)?.call(18, &arguments)? };
        // SAFETY: slot 24 is `GetMethodDescFromToken`.
        let address =
            |&token: &u32| Some(unsafe { self.sos.record(24, &[module, token.into()]) }?.u64(0));
        let addresses = tokens.iter().take(count as usize).filter_map(address);
        Some(
            addresses
                .filter_map(|address| self.method(address))
                .collect(),
        )
    }

    /// `None` for a method that has none, such as an abstract or a native one.
    pub(super) fn il(&self, method: &Method) -> Option<Vec<u8>> {
        let mut offset = 0u32;
        // SAFETY: slot 39 of the metadata is `GetRVA`, and slot 16 of the other is `GetILForModule`.
        let header = unsafe {
            self.metadata(method.module)?
                .call(39, &[method.token.into(), out(&mut offset), out(&mut 0u32)])?;
            self.sos
                .record(
                    16,
                    &[method.module, Some(offset).filter(|&it| it != 0)?.into()],
                )?
                .u64(0)
        };
        let first = self.target.u64(header)?;
        let is_tiny = first & 3 == 2;
        let (start, length) = if is_tiny {
            (1, (first & 0xFF) >> 2)
        } else {
            ((first >> 12 & 0xF) * 4, first >> 32)
        };
        let mut code = vec![0; (length as usize).min(CLR_IL_BYTES)];
        (self.target.read(header + start, &mut code) == code.len()).then_some(code)
    }

    pub(super) fn stack(&self, thread: u32) -> Option<Vec<Frame>> {
        const ALL_FRAMES: u64 = 0xF;
        const CONTROL_AND_INTEGER: u64 = 0x0010_0003;
        const RUNTIME_FRAME: u64 = 0xF000_0000;
        // SAFETY: slot 7 of the process is `GetTaskByOSThreadID`, and 11 of a task `CreateStackWalk`.
        let walk = unsafe {
            let task = Interface::new(self.process.record(7, &[thread.into()])?.u64(0))?;
            Interface::new(task.record(11, &[ALL_FRAMES])?.u64(0))?
        };
        let mut frames = Vec::new();
        while frames.len() < CLR_FRAMES {
            let (mut context, mut marker) = ([0u64; 512], 0u64);
            let arguments = [
                CONTROL_AND_INTEGER,
                size_of_val(&context) as u64,
                out(&mut 0u32),
                out(&mut context),
            ];
            // SAFETY: slots 3, 9 and 5 of a walk are `GetContext`, `Request` and `Next`; 21 and 23
            // of the other are `GetMethodDescPtrFromIP` and `GetMethodDescPtrFromFrame`.
            unsafe {
                if walk.call(3, &arguments) != Some(0) {
                    break;
                }
                walk.call(9, &[RUNTIME_FRAME, 0, 0, 8, out(&mut marker)]);
                let (stack_pointer, code) = (context[0x98 / 8], context[0xF8 / 8]);
                let method = if marker == 0 {
                    self.sos.record(21, &[code])
                } else {
                    self.sos.record(23, &[marker])
                };
                frames.push(Frame {
                    stack_pointer: if marker == 0 { stack_pointer } else { marker },
                    code,
                    method: method.and_then(|found| self.method(found.u64(0))),
                });
                if walk.call(5, &[]) != Some(0) {
                    break;
                }
            }
        }
        Some(frames)
    }
}
