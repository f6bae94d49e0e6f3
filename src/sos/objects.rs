//! One object: `dumpobj`, `dumpvc`, `dumparray` and `objsize`.

use rustc_hash::FxHashSet;
use serde_json::json;

use super::{
    Answer, Arguments, Session, hex, reader::Instance, session::full_name, statistics::Statistics,
};
use crate::{
    clr::{Object, Walker},
    error::{Error, Result},
    limits::SHOWN_STRING_UNITS,
    report::text::{grouped, printable},
};

/// What a listed element costs, in all the copies on its way out.
pub(super) const ELEMENT_BYTES: u64 = 1000;
/// And what each character of its line adds.
pub(super) const CHARACTER_BYTES: u64 = 40;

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
    match session.instance(object.address) {
        Some(instance) => with_fields(answer, instance, 8),
        None => Ok(answer),
    }
}

fn with_fields(mut answer: Answer, instance: Instance<'_>, header: u64) -> Result<Answer> {
    if instance.is("System.ValueType")?
        && let Some(text) = instance.literal()?
    {
        answer.text += &format!("Value:       {}\n", printable(&text));
        answer.json["text"] = text.into();
    }
    let fields = (instance.session).fields(instance.method_table, Some(instance), header)?;
    answer.text += &format!("Fields:\n{}", fields.text);
    answer.json["fields"] = fields.json;
    Ok(answer)
}

pub(super) fn dumpvc(session: &Session<'_>, mut arguments: Arguments) -> Result<Answer> {
    let (method_table, data) = (arguments.positional(16)?, arguments.address()?);
    let name = full_name(&session.type_info(method_table)?.name);
    if !session.derives_from(method_table, "System.ValueType")? {
        return Err(Error::invalid_argument(format!(
            "{name} is not a struct. Use `dumpobj`."
        )));
    }
    if session.runtime().memory().array::<1>(data).is_none() {
        let message = format!(
            "The dump has no memory at {}. `dumpobj` gives a struct's address as its value.",
            hex(data)
        );
        return Err(Error::invalid_argument(message));
    }
    let answer = Answer {
        text: format!(
            "Name:        {}\nMethodTable: {}\n",
            printable(&name),
            hex(method_table)
        ),
        json: json!({ "address": hex(data), "name": name, "methodTable": hex(method_table) }),
    };
    with_fields(
        answer,
        Instance {
            session,
            method_table,
            data,
        },
        0,
    )
}

pub(super) fn dumparray(session: &Session<'_>, mut arguments: Arguments) -> Result<Answer> {
    let (start, length) = (
        arguments.number("start")?.unwrap_or(0),
        arguments.number("length")?,
    );
    // Structs always show in place.
    arguments.flag("details");
    let object = session.object_at(arguments.address()?)?;
    let (mut answer, mut rows) = (describe(session, &object)?, Vec::new());
    answer.text += &format!("Array:       Number of elements {}\n", object.length);
    if let Some(elements) = session
        .instance(object.address)
        .map(Instance::elements)
        .transpose()?
    {
        let (end, mut charge) = (
            start.saturating_add(length.unwrap_or(u64::MAX)),
            session.budget.charge(),
        );
        for index in start..end.min(elements.length) {
            session.context.cancel.check()?;
            let shown = elements.at(index).shown()?;
            let meaning = shown.meaning().map_or(0, |it| it.len() as u64);
            charge.grow(ELEMENT_BYTES + CHARACTER_BYTES * meaning)?;
            answer.text += &(printable(&format!("[{index}] {}", shown.in_full())) + "\n");
            rows.push(shown.json(json!({ "index": index })));
        }
    }
    answer.json["elements"] = rows.into();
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
