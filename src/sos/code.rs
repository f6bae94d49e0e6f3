//! `dumpil`

use serde_json::{Value, json};

use super::{Answer, Arguments, Session, hex, il};
use crate::{
    dac::protocol::{Il, MethodAt, Tokens},
    error::{Error, ErrorKind, Result},
    limits::CLR_IL_BYTES,
    report::text::printable,
};

/// What one instruction takes as a row and as a line. The shortest is one byte of IL.
const INSTRUCTION_BYTES: u64 = 800;

pub(super) fn dumpil(session: &Session<'_>, arguments: Arguments) -> Result<Answer> {
    let address = arguments.address()?;
    let found = session.method(MethodAt(address))?;
    let Some(method) = found else {
        return Err(Error::invalid_argument(format!(
            "{} is not a MethodDesc, or it is that of a generated method. `dumpmt -md` lists those with IL.",
            hex(address)
        )));
    };
    let code = session.list(Il(method.clone()))?.pop();
    let code = code.ok_or_else(|| {
        Error::invalid_argument(format!(
            "{} has no IL in the dump: it is abstract, native or generated.",
            method.name
        ))
    })?;
    let code = code.map_err(|length| {
        let (name, most) = (&method.name, CLR_IL_BYTES);
        let message = format!(
            "{name} has {length} bytes of IL, and at most {most} are shown. Save its assembly with \
             `savemodule`, and open that in a disassembler."
        );
        Error::new(ErrorKind::TooLarge, message)
    })?;
    let mut charge = session.budget.charge();
    charge.grow(code.len() as u64 * INSTRUCTION_BYTES)?;
    let instructions = il::disassemble(&code);
    let tokens = instructions
        .iter()
        .filter_map(|instruction| instruction.token)
        .collect();
    let mut names = session.list(Tokens(method.module, tokens))?.into_iter();
    let (mut text, mut rows) = (printable(&method.name) + "\n", Vec::new());
    for instruction in instructions {
        let operand = instruction
            .token
            .and_then(|_| names.next().flatten())
            .unwrap_or(instruction.operand);
        let line = format!(
            "IL_{:04x}: {} {operand}",
            instruction.offset, instruction.name
        );
        text += &(printable(line.trim_end()) + "\n");
        rows.push(
            json!({ "offset": instruction.offset, "opcode": instruction.name, "operand": operand }),
        );
    }
    let json = json!({ "method": method.name, "instructions": Value::from(rows) });
    Ok(Answer { json, text })
}
