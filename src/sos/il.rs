//! Reads IL into instructions. The opcodes are those of ECMA-335, partition III.

/// In the order of their numbers, with `?` for one that is not used. After the colon comes the
/// operand: a number, a float, a branch, a token or a switch, and its size in bytes.
const ONE_BYTE: &str = "nop break ldarg.0 ldarg.1 ldarg.2 ldarg.3 ldloc.0 ldloc.1 ldloc.2 ldloc.3 stloc.0 stloc.1 \
    stloc.2 stloc.3 ldarg.s:u1 ldarga.s:u1 starg.s:u1 ldloc.s:u1 ldloca.s:u1 stloc.s:u1 ldnull ldc.i4.m1 ldc.i4.0 \
    ldc.i4.1 ldc.i4.2 ldc.i4.3 ldc.i4.4 ldc.i4.5 ldc.i4.6 ldc.i4.7 ldc.i4.8 ldc.i4.s:i1 ldc.i4:i4 ldc.i8:i8 ldc.r4:f4 \
    ldc.r8:f8 ? dup pop jmp:t4 call:t4 calli:t4 ret br.s:b1 brfalse.s:b1 brtrue.s:b1 beq.s:b1 bge.s:b1 bgt.s:b1 \
    ble.s:b1 blt.s:b1 bne.un.s:b1 bge.un.s:b1 bgt.un.s:b1 ble.un.s:b1 blt.un.s:b1 br:b4 brfalse:b4 brtrue:b4 beq:b4 \
    bge:b4 bgt:b4 ble:b4 blt:b4 bne.un:b4 bge.un:b4 bgt.un:b4 ble.un:b4 blt.un:b4 switch:s4 ldind.i1 ldind.u1 ldind.i2 \
    ldind.u2 ldind.i4 ldind.u4 ldind.i8 ldind.i ldind.r4 ldind.r8 ldind.ref stind.ref stind.i1 stind.i2 stind.i4 \
    stind.i8 stind.r4 stind.r8 add sub mul div div.un rem rem.un and or xor shl shr shr.un neg not conv.i1 conv.i2 \
    conv.i4 conv.i8 conv.r4 conv.r8 conv.u4 conv.u8 callvirt:t4 cpobj:t4 ldobj:t4 ldstr:t4 newobj:t4 castclass:t4 \
    isinst:t4 conv.r.un ? ? unbox:t4 throw ldfld:t4 ldflda:t4 stfld:t4 ldsfld:t4 ldsflda:t4 stsfld:t4 stobj:t4 \
    conv.ovf.i1.un conv.ovf.i2.un conv.ovf.i4.un conv.ovf.i8.un conv.ovf.u1.un conv.ovf.u2.un conv.ovf.u4.un \
    conv.ovf.u8.un conv.ovf.i.un conv.ovf.u.un box:t4 newarr:t4 ldlen ldelema:t4 ldelem.i1 ldelem.u1 ldelem.i2 \
    ldelem.u2 ldelem.i4 ldelem.u4 ldelem.i8 ldelem.i ldelem.r4 ldelem.r8 ldelem.ref stelem.i stelem.i1 stelem.i2 \
    stelem.i4 stelem.i8 stelem.r4 stelem.r8 stelem.ref ldelem:t4 stelem:t4 unbox.any:t4 ? ? ? ? ? ? ? ? ? ? ? ? ? \
    conv.ovf.i1 conv.ovf.u1 conv.ovf.i2 conv.ovf.u2 conv.ovf.i4 conv.ovf.u4 conv.ovf.i8 conv.ovf.u8 ? ? ? ? ? ? ? \
    refanyval:t4 ckfinite ? ? mkrefany:t4 ? ? ? ? ? ? ? ? ? ldtoken:t4 conv.u2 conv.u1 conv.i conv.ovf.i conv.ovf.u \
    add.ovf add.ovf.un mul.ovf mul.ovf.un sub.ovf sub.ovf.un endfinally leave:b4 leave.s:b1 stind.i conv.u";
const PREFIX: u8 = 0xFE;
const AFTER_PREFIX: &str = "arglist ceq cgt cgt.un clt clt.un ldftn:t4 ldvirtftn:t4 ? ldarg:u2 ldarga:u2 starg:u2 \
    ldloc:u2 ldloca:u2 stloc:u2 localloc ? endfilter unaligned.:u1 volatile. tail. initobj:t4 constrained.:t4 cpblk \
    initblk no.:u1 rethrow ? sizeof:t4 refanytype readonly.";

pub(super) struct Instruction {
    pub offset: usize,
    pub name: &'static str,
    pub operand: String,
    pub token: Option<u32>,
}

/// Up to the end, or to an instruction that is cut short.
pub(super) fn disassemble(code: &[u8]) -> Vec<Instruction> {
    let mut at = 0;
    std::iter::from_fn(|| next(code, &mut at)).collect()
}

fn take(code: &[u8], at: &mut usize, size: usize) -> Option<u64> {
    let bytes = code.get(*at..*at + size)?;
    *at += size;
    Some(
        bytes
            .iter()
            .rev()
            .fold(0, |value, &byte| value << 8 | u64::from(byte)),
    )
}

fn next(code: &[u8], at: &mut usize) -> Option<Instruction> {
    let offset = *at;
    let (table, number) = match take(code, at, 1)? {
        first if first == u64::from(PREFIX) => (AFTER_PREFIX, take(code, at, 1)?),
        first => (ONE_BYTE, first),
    };
    let entry = table.split(' ').nth(number as usize).unwrap_or("?");
    let (name, kind) = entry.split_once(':').unwrap_or((entry, "-0"));
    let size: usize = kind[1..].parse().ok()?;
    let bits = take(code, at, size)?;
    let signed = |bits: u64| (bits << (64 - 8 * size)) as i64 >> (64 - 8 * size);
    let label = |after: usize, bits: u64| format!("IL_{:04x}", after as i64 + signed(bits));
    let operand = match (&kind[..1], size) {
        ("u", _) => bits.to_string(),
        ("i", _) => signed(bits).to_string(),
        ("f", 4) => f32::from_bits(bits as u32).to_string(),
        ("f", _) => f64::from_bits(bits).to_string(),
        ("b", _) => label(*at, bits),
        ("t", _) => format!("0x{bits:08x}"),
        ("s", _) => {
            let targets = (0..bits)
                .map(|_| take(code, at, size))
                .collect::<Option<Vec<_>>>()?;
            format!(
                "({})",
                targets
                    .into_iter()
                    .map(|target| label(*at, target))
                    .collect::<Vec<_>>()
                    .join(", ")
            )
        }
        _ => String::new(),
    };
    Some(Instruction {
        offset,
        name,
        operand,
        token: kind.starts_with('t').then_some(bits as u32),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(code: &[u8]) -> Vec<String> {
        disassemble(code)
            .iter()
            .map(|it| format!("{} {}", it.name, it.operand).trim_end().to_owned())
            .collect()
    }

    #[test]
    fn opcodes_after_each_gap_have_their_numbers() {
        let code = [
            0x25, 0x58, 0x7A, 0x8E, 0xB3, 0xC3, 0xD1, 0xE0, 0xFE, 0x0F, 0xFE, 0x1E,
        ];
        let names = [
            "dup",
            "add",
            "throw",
            "ldlen",
            "conv.ovf.i1",
            "ckfinite",
            "conv.u2",
            "conv.u",
            "localloc",
            "readonly.",
        ];
        assert_eq!(lines(&code), names);
    }

    #[test]
    fn operands_are_signed_and_branches_count_from_the_next_instruction() {
        let code = [
            0x1F, 0xFF, 0x2B, 0xFC, 0x45, 1, 0, 0, 0, 2, 0, 0, 0, 0x20, 1,
        ];
        assert_eq!(
            lines(&code),
            ["ldc.i4.s -1", "br.s IL_0000", "switch (IL_000f)"]
        );
    }
}
