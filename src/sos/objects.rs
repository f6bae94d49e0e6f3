//! One object: `dumpobj`, `dumparray` and `objsize`.

use rustc_hash::FxHashSet;
use serde_json::json;

use super::{
    Answer, Arguments, Session, hex, session::full_name, statistics::Statistics,
    values::primitive_size,
};
use crate::{
    clr::{Object, Walker},
    dac::{
        model::{Array, Field},
        protocol::ArrayAt,
    },
    error::{Error, Result},
    limits::SHOWN_STRING_UNITS,
    report::text::{grouped, printable},
};

/// What a listed element costs, in all the copies on its way out.
const ELEMENT_BYTES: u64 = 1000;

fn describe(session: &Session<'_>, object: &Object) -> Result<Answer> {
    let info = session.type_info(object.method_table)?;
    let (name, size, method_table) = (full_name(&info.name), object.size, hex(object.method_table));
    let text = format!(
        "Name:        {}\nMethodTable: {method_table}\nEEClass:     {}\nSize:        {size}(0x{size:x}) bytes\nFile:        {}\n",
        printable(&name),
        hex(info.ee_class),
        printable(&info.module_path)
    );
    let json = json!({
        "address": hex(object.address), "name": name, "methodTable": method_table, "class": hex(info.ee_class),
        "size": size, "module": info.module_path, "length": (info.component_size > 0).then_some(object.length),
    });
    Ok(Answer { json, text })
}

pub(super) fn dumpobj(session: &Session<'_>, arguments: Arguments) -> Result<Answer> {
    let object = session.object_at(arguments.address()?)?;
    let mut answer = describe(session, &object)?;
    if let Some(text) = session.string(object.address, SHOWN_STRING_UNITS) {
        answer.text += &format!("String:      {}\n", printable(&text));
        answer.json["string"] = text.into();
    } else if !answer.json["length"].is_null() {
        answer.text += &format!(
            "Array:       Number of elements {}. `dumparray` lists them.\n",
            object.length
        );
    }
    let fields = session.fields(object.method_table, Some(object.address))?;
    answer.text += &format!("Fields:\n{}", fields.text);
    answer.json["fields"] = fields.json;
    Ok(answer)
}

pub(super) fn dumparray(session: &Session<'_>, mut arguments: Arguments) -> Result<Answer> {
    let (start, length) = (
        arguments.number("start")?.unwrap_or(0),
        arguments.number("length")?,
    );
    let object = session.object_at(arguments.address()?)?;
    let Some(Array {
        element_type,
        first,
    }) = session.list(ArrayAt(object.address))?.pop()
    else {
        return Err(Error::invalid_argument(format!(
            "{} is not an array. Use `dumpobj`.",
            hex(object.address)
        )));
    };
    let (mut answer, stride) = (
        describe(session, &object)?,
        session.type_info(object.method_table)?.component_size,
    );
    answer.text += &format!("Array:       Number of elements {}\n", object.length);
    let (mut elements, mut charge) = (Vec::new(), session.budget.charge());
    for index in start
        ..start
            .saturating_add(length.unwrap_or(u64::MAX))
            .min(object.length.into())
    {
        session.context.cancel.check()?;
        charge.grow(ELEMENT_BYTES)?;
        let (value, shown) = session.value(first + index * u64::from(stride), element_type);
        let is_reference =
            primitive_size(element_type).is_none() && element_type != Field::VALUE_TYPE;
        let preview = session.preview(&value).filter(|_| is_reference);
        let note = preview
            .as_ref()
            .map(|text| format!(" \"{text}\""))
            .unwrap_or_default();
        answer.text += &(printable(&format!("[{index}] {shown}{note}")) + "\n");
        elements.push(json!({ "index": index, "value": value, "text": preview }));
    }
    answer.json["elements"] = elements.into();
    Ok(answer)
}

pub(super) fn objsize(session: &Session<'_>, mut arguments: Arguments) -> Result<Answer> {
    arguments.flag("stat");
    let start = session.object_at(arguments.address()?)?.address;
    let (mut walker, mut statistics) = (Walker::new(session.runtime()), Statistics::default());
    let (mut seen, mut pending, mut charge) = (
        FxHashSet::from_iter([start]),
        vec![start],
        session.budget.charge(),
    );
    while let Some(address) = pending.pop() {
        session.context.cancel.check()?;
        let Some(object) = walker.read(address) else {
            continue;
        };
        statistics.add(&object);
        walker.references(&object, |_, target| {
            if seen.insert(target) {
                charge.grow_for::<[u64; 2]>(0)?;
                pending.push(target);
            }
            Ok(())
        })?;
    }
    let mut answer = statistics.answer(session)?;
    let bytes = grouped(answer.json["bytes"].as_u64().unwrap_or(0));
    answer.text = format!(
        "Objects which {} transitively keeps alive: {bytes} bytes\n\n{}",
        hex(start),
        answer.text
    );
    Ok(answer)
}
