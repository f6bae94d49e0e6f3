//! What has been loaded, and what that takes: `dumpalc` and `eeheap -loader`.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::{Answer, Arguments, Session, hex, reader::Instance, table, values::PREVIEW_UNITS};
use crate::{
    dac::protocol::{LoadContextOf, LoaderHeaps, Modules, TypesOf},
    error::Result,
    heap::type_name,
    report::text::{grouped, printable},
};

/// A leak has thousands of collectible allocators, so each kind of heap is one row for all of them.
pub(super) fn heaps(session: &Session<'_>) -> Result<Answer> {
    let (mut totals, mut allocators) = (BTreeMap::<_, [u64; 2]>::new(), BTreeSet::new());
    session.runtime().ask(LoaderHeaps, session.work(), |heap| {
        allocators.extend(heap.collectible_allocator);
        let key = (heap.collectible_allocator.is_some(), heap.name);
        let [blocks, bytes] = totals.entry(key).or_default();
        (*blocks, *bytes) = (*blocks + heap.blocks, bytes.saturating_add(heap.bytes));
        Ok(())
    })?;
    totals.retain(|_, [blocks, _]| *blocks > 0);
    let (mut text, mut rows) = (table(&["Blocks", "Reserved"], &["Heap", "Of"]), Vec::new());
    for ((is_collectible, name), [blocks, bytes]) in &totals {
        let owner = is_collectible.then_some("Collectible assemblies");
        text.row(&[
            &grouped(*blocks),
            &grouped(*bytes),
            name,
            owner.unwrap_or_default(),
        ]);
        rows.push(json!({ "name": name, "collectible": is_collectible, "blocks": blocks, "bytes": bytes }));
    }
    let bytes = totals.values().map(|it| it[1]).fold(0, u64::saturating_add);
    Ok(Answer {
        text: format!(
            "Loader Heap:\n{}Total {} bytes, with {} collectible LoaderAllocators\n",
            text.render(),
            grouped(bytes),
            allocators.len()
        ),
        json: json!({ "bytes": bytes, "collectibleAllocators": allocators.len(), "heaps": rows }),
    })
}

/// 0 is the default context, before any code has asked for its object.
fn describe(session: &Session<'_>, address: u64, assemblies: &[String]) -> Result<Answer> {
    let context = session.instance(address).filter(|_| address != 0);
    let is_set = |name| context.map_or(Ok(false), |it| Ok(it.integer(name)? != 0));
    let is_collectible: Result<bool> =
        is_set("_isCollectible").or_else(|_| is_set("<IsCollectible>k__BackingField"));
    let (is_collectible, is_unloading) = (is_collectible?, is_set("_state")?);
    let name = context.map_or(Ok(Some("Default".into())), |it| {
        it.string("_name", PREVIEW_UNITS)
    })?;
    let class = context.map(Instance::name).transpose()?;
    let address = context.map(|it| hex(it.address()));
    let quoted = name.as_ref().map(|it| format!("\"{it}\""));
    let words = [
        address.as_deref(),
        class.as_deref(),
        quoted.as_deref(),
        is_collectible.then_some("collectible"),
        is_unloading.then_some("unloading"),
    ];
    let mut text = printable(&Vec::from_iter(words.into_iter().flatten()).join(" ")) + "\n";
    text.extend(
        assemblies
            .iter()
            .map(|it| format!("    {}\n", printable(it))),
    );
    let json = json!({
        "address": address, "type": class, "name": name, "collectible": is_collectible,
        "unloading": is_unloading, "assemblies": assemblies,
    });
    Ok(Answer { json, text })
}

/// The context of an object's type or, with no address, all that have loaded a type.
pub(super) fn dumpalc(session: &Session<'_>, arguments: Arguments) -> Result<Answer> {
    session.runtime().require_heap()?;
    let context_of = |method_table| Ok(session.list(LoadContextOf(method_table))?.pop());
    let object = arguments
        .optional_address()?
        .map(|it| session.object_at(it))
        .transpose()?;
    let wanted: Result<Option<Option<u64>>> =
        object.map(|it| context_of(it.method_table)).transpose();
    let (wanted, mut contexts) = (wanted?, BTreeMap::<u64, Vec<String>>::new());
    for module in session.list(Modules)? {
        let method_table = session.list(TypesOf(module.address))?.pop();
        let context = method_table.map(context_of).transpose()?.flatten();
        if let Some(context) = context.filter(|_| wanted.is_none_or(|it| it == context)) {
            let name = Some(type_name::assembly(&module.path)).filter(|it| !it.is_empty());
            (contexts.entry(context).or_default()).push(name.unwrap_or(module.name()).to_owned());
        }
    }
    let answers = contexts
        .iter()
        .map(|(&address, assemblies)| describe(session, address, assemblies));
    let answers = answers.collect::<Result<Vec<_>>>()?;
    let text = String::from_iter(answers.iter().map(|it| &*it.text));
    Ok(Answer {
        text: format!("{text}Total {} contexts\n", answers.len()),
        json: json!({ "contexts": Value::from_iter(answers.into_iter().map(|it| it.json)) }),
    })
}
