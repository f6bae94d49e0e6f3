//! A processor's registers, as data: where a core file has them, and where the DAC wants them.

#![cfg_attr(not(reads_dumps), allow(dead_code))]

pub(crate) struct Arch {
    /// As .NET spells it.
    pub name: &'static str,
    /// ELF's `e_machine`.
    pub elf_machine: u16,
    /// PE's `IMAGE_FILE_MACHINE_*`, by which the DAC knows it.
    pub pe_machine: u32,
    /// The words in a `user_regs_struct`.
    pub registers: usize,
    /// Which of them it is.
    pub stack_pointer: usize,
    pub context: Context,
}

/// Windows' `CONTEXT`, which the DAC uses on every system. Places are in bytes.
pub(crate) struct Context {
    pub flags_at: usize,
    /// `CONTEXT_CONTROL | CONTEXT_INTEGER`
    pub control_and_integer: u32,
    pub registers_at: usize,
    /// For each word from there on, its index in a `user_regs_struct`.
    pub order: &'static [usize],
    pub stack_pointer_at: usize,
    pub instruction_pointer_at: usize,
}

/// The one whose memory this build reads. A DAC runs only on its own kind of processor.
pub(crate) const ARCH: Arch = if cfg!(target_arch = "aarch64") {
    ARM64
} else {
    X64
};
pub(crate) const ALL: [Arch; 2] = [X64, ARM64];

const X64: Arch = Arch {
    name: "x64",
    elf_machine: 62,
    pe_machine: 0x8664,
    registers: 27,
    stack_pointer: 19,
    context: Context {
        flags_at: 0x30,
        control_and_integer: 0x0010_0003,
        registers_at: 0x78,
        // Rax, Rcx, Rdx, Rbx, Rsp, Rbp, Rsi, Rdi, R8 to R15, and Rip.
        order: &[10, 11, 12, 5, 19, 4, 13, 14, 9, 8, 7, 6, 3, 2, 1, 0, 16],
        stack_pointer_at: 0x98,
        instruction_pointer_at: 0xF8,
    },
};

const ARM64: Arch = Arch {
    name: "Arm64",
    elf_machine: 183,
    pe_machine: 0xAA64,
    registers: 34,
    stack_pointer: 31,
    context: Context {
        flags_at: 0,
        control_and_integer: 0x0040_0003,
        registers_at: 8,
        // X0 to X28, Fp, Lr, Sp and Pc.
        order: &[
            0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23,
            24, 25, 26, 27, 28, 29, 30, 31, 32,
        ],
        stack_pointer_at: 0x100,
        instruction_pointer_at: 0x108,
    },
};

/// A `user_regs_struct`.
pub(crate) type Registers = [u64; ARCH.registers];
