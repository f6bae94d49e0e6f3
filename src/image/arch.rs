//! A processor's registers, as data: where a core file has them, and where the DAC wants them.

#![cfg_attr(not(reads_dumps), allow(dead_code))]

pub(crate) struct Arch {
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
pub(crate) const ARCH: Arch = X64;

const X64: Arch = Arch {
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

/// A `user_regs_struct`.
pub(crate) type Registers = [u64; ARCH.registers];
