//! `dumpdelegate`, and what a delegate calls.

use serde_json::json;

use super::{Answer, Arguments, Session, hex, objects::ELEMENT_BYTES, reader::Instance, table};
use crate::{
    dac::{model::Method, protocol::MethodOfCode},
    error::Result,
};

/// Null for a static method, and the method, if the DAC can name it.
pub(super) fn callee(delegate: Instance<'_>) -> Result<(Option<Instance<'_>>, Option<Method>)> {
    // Where arguments must be shifted, the first pointer leads to a stub for that, and the target is the delegate itself.
    let (target, code) = match delegate.field("_methodPtrAux")?.bits()? {
        0 => (
            delegate.child("_target")?,
            delegate.field("_methodPtr")?.bits()?,
        ),
        code => (None, code),
    };
    Ok((target, delegate.session.method(MethodOfCode(code))?))
}

pub(super) fn run(session: &Session<'_>, arguments: Arguments) -> Result<Answer> {
    let delegate = session.checked_instance(arguments.address()?)?;
    let delegate = delegate.require("System.MulticastDelegate", "a delegate")?;
    let (mut text, mut rows) = (table(&["Target", "Method"], &["Name"]), Vec::new());
    let mut charge = session.budget.charge();
    let mut add = |single| -> Result<()> {
        session.context.cancel.check()?;
        charge.grow(2 * ELEMENT_BYTES)?;
        let (target, method) = callee(single)?;
        let (target, address) = (
            target.map(|it| hex(it.address())),
            method.as_ref().map(|it| hex(it.address)),
        );
        let name = method.map(|it| it.name);
        text.row(&[
            target.as_deref().unwrap_or("static"),
            address.as_deref().unwrap_or_default(),
            name.as_deref().unwrap_or("<unknown>"),
        ]);
        rows.push(json!({ "target": target, "methodDesc": address, "name": name }));
        Ok(())
    };
    // The field may also hold what keeps a plug-in's or a generated method alive.
    let list = delegate.child("_invocationList")?;
    if list
        .map(Instance::name)
        .transpose()?
        .is_some_and(|it| it == "System.Object[]")
    {
        let count = delegate.integer("_invocationCount")? as usize;
        for slot in delegate.elements_of("_invocationList")?.take(count) {
            slot.instance()?.map_or(Ok(()), &mut add)?;
        }
    } else {
        add(delegate)?;
    }
    Ok(Answer {
        json: json!({ "methods": rows }),
        text: text.render(),
    })
}
