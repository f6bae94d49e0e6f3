//! One type: `dumpmt`, `dumpclass` and `name2ee`.

use serde_json::{Value, json};

use super::{Answer, Arguments, Session, hex, session::full_name, table};
use crate::{
    dac::{
        model::Method,
        protocol::{MethodTableOf, Methods, Modules, TypesOf},
    },
    error::{Error, Result},
    heap::type_name,
    report::text::printable,
};

fn describe(session: &Session<'_>, method_table: u64) -> Result<Answer> {
    let info = session.type_info(method_table)?;
    let name = full_name(&info.name);
    let lines = [
        ("Name:", printable(&name)),
        ("MethodTable:", hex(method_table)),
        ("EEClass:", hex(info.ee_class)),
        ("Parent MethodTable:", hex(info.parent)),
        ("Module:", hex(info.module)),
        ("File:", printable(&info.module_path)),
        ("mdToken:", format!("{:08x}", info.token)),
        ("Class Attributes:", format!("{:x}", info.attributes)),
        ("BaseSize:", format!("0x{:x}", info.base_size)),
        ("ComponentSize:", format!("0x{:x}", info.component_size)),
        ("Has GC Pointers:", info.contains_pointers.to_string()),
        ("Number of Methods:", info.methods.to_string()),
        ("Slots in VTable:", info.vtable_slots.to_string()),
        ("Number of IFaces:", info.interfaces.to_string()),
    ];
    Ok(Answer {
        text: lines
            .iter()
            .map(|(label, value)| format!("{label:<21}{value}\n"))
            .collect(),
        json: json!({
            "name": name, "methodTable": hex(method_table), "class": hex(info.ee_class), "parent": hex(info.parent),
            "module": info.module_path, "token": info.token, "baseSize": info.base_size,
            "componentSize": info.component_size, "containsPointers": info.contains_pointers,
        }),
    })
}

pub(super) fn dumpmt(session: &Session<'_>, mut arguments: Arguments) -> Result<Answer> {
    let with_methods = arguments.flag("md");
    let method_table = arguments.address()?;
    let mut answer = describe(session, method_table)?;
    if with_methods {
        let methods = session.list(Methods(method_table))?;
        let mut text = table(&["Entry", "MethodDesc"], &["Name"]);
        methods
            .iter()
            .for_each(|method| text.row(&[&hex(method.code), &hex(method.address), &method.name]));
        answer.text += &format!("\nMethodDesc Table\n{}", text.render());
        let row = |method: &Method| json!({ "methodDesc": hex(method.address), "code": hex(method.code), "name": method.name });
        answer.json["methods"] = methods.iter().map(row).collect::<Value>();
    }
    Ok(answer)
}

pub(super) fn dumpclass(session: &Session<'_>, arguments: Arguments) -> Result<Answer> {
    let address = arguments.address()?;
    let method_table = match session.type_info(address) {
        Ok(_) => address,
        Err(_) => session
            .list(MethodTableOf(address))?
            .pop()
            .unwrap_or(address),
    };
    let (mut answer, fields) = (
        describe(session, method_table)?,
        session.fields(method_table, None, 8)?,
    );
    answer.text += &fields.text;
    answer.json["fields"] = fields.json;
    Ok(answer)
}

pub(super) fn name2ee(session: &Session<'_>, mut arguments: Arguments) -> Result<Answer> {
    let first = arguments.word()?;
    let (assembly, name) = match (first.split_once('!'), arguments.optional_word()) {
        (_, Some(name)) => (&*first, name),
        (Some((assembly, name)), _) => (assembly, name.to_owned()),
        _ => ("*", first.clone()),
    };
    arguments.finish()?;
    // SOS writes a nested type after a slash too, and a generic one with its arity.
    let wanted = full_name(&type_name::from_runtime(&name.replace('/', "+")));
    let is_named = |path: &str| {
        let simple = type_name::assembly(path);
        assembly == "*"
            || [assembly, type_name::assembly(assembly)]
                .iter()
                .any(|it| it.eq_ignore_ascii_case(simple))
    };
    let (mut text, mut rows) = (
        table(&["MethodTable", "MethodDesc"], &["Assembly", "Name"]),
        Vec::new(),
    );
    for module in session
        .list(Modules)?
        .iter()
        .filter(|it| is_named(&it.path))
    {
        let method_tables = session.list(TypesOf(module.address))?;
        for (&method_table, class) in method_tables.iter().zip(session.names(&method_tables)?) {
            let found = match wanted
                .strip_prefix(&class)
                .map(|rest| rest.strip_prefix('.').ok_or(rest))
            {
                Some(Err("")) => vec![(None, class)],
                Some(Ok(method)) => {
                    let is_it = |it: &Method| {
                        it.name.contains(&format!(".{method}("))
                            || it.name.contains(&format!(".{method}["))
                    };
                    let methods = session
                        .list(Methods(method_table))?
                        .into_iter()
                        .filter(is_it);
                    methods.map(|it| (Some(hex(it.address)), it.name)).collect()
                }
                _ => continue,
            };
            for (method, name) in found {
                text.row(&[
                    &hex(method_table),
                    method.as_deref().unwrap_or_default(),
                    type_name::assembly(&module.path),
                    &name,
                ]);
                rows.push(json!({ "name": name, "methodTable": hex(method_table), "methodDesc": method, "module": module.path }));
            }
        }
    }
    if rows.is_empty() {
        let message = format!(
            "No loaded type or method of {assembly} is named {name}. Give its namespace too. `clrmodules` lists the assemblies."
        );
        return Err(Error::invalid_argument(message));
    }
    Ok(Answer {
        json: json!({ "matches": rows }),
        text: text.render(),
    })
}
