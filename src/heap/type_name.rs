//! Type names: as the runtime sends them, as Microsoft's files spell them, and as C# writes them.
//!
//! The graph keeps the second spelling, so that a type has one name whichever tool saved it.

use super::Type;
use crate::error::{Warning, WarningKind};

/// Our packages, whose objects and frames are in a process that captures itself.
pub(crate) const OUR_ASSEMBLIES: [&str; 3] = [
    "Memory.Introspect",
    "Memory.Introspect.AspNetCore",
    "Memory.Introspect.Testing",
];
const UNNAMED_PREFIX: &str = "UNKNOWN 0x";

/// ``List`1[System.Int32][]`` becomes `List<System.Int32>[]`.
pub(crate) fn from_runtime(name: &str) -> String {
    let mut spelled = String::with_capacity(name.len());
    let mut rest = name.chars().peekable();
    while let Some(character) = rest.next() {
        match character {
            '`' if rest.peek().is_some_and(char::is_ascii_digit) => {
                while rest.next_if(char::is_ascii_digit).is_some() {}
            }
            '[' => spelled.push('<'),
            ']' => spelled.push('>'),
            other => spelled.push(other),
        }
    }
    spelled.replace("<>", "[]")
}

/// For a name in which each type argument is bracketed with its assembly: ``List`1[[Order, Shop]]``.
#[cfg(any(reads_dumps, test))]
pub(crate) fn from_qualified(name: &str) -> String {
    let mut plain = String::with_capacity(name.len());
    // For each open bracket, whether it is one around an argument and its assembly.
    let (mut open, mut in_assembly) = (Vec::new(), false);
    let mut previous = ' ';
    for character in name.chars() {
        let in_argument = open.last() == Some(&true);
        let is_kept = match character {
            '[' => {
                open.push(!in_argument && matches!(previous, '[' | ','));
                open.last() == Some(&false)
            }
            ']' => {
                in_assembly = false;
                open.pop() != Some(true)
            }
            _ => {
                in_assembly |= character == ',' && in_argument;
                !in_assembly
            }
        };
        plain.extend(is_kept.then_some(character));
        previous = character;
    }
    from_runtime(&plain)
}

/// The compiler keeps a property `Current` in a field `<Current>k__BackingField`.
pub(crate) fn as_declared(field: &str) -> String {
    let property = field.strip_suffix(">k__BackingField");
    match property.and_then(|name| name.rsplit_once('<')) {
        Some((class, property)) => format!("{class}{property}"),
        None => field.to_owned(),
    }
}

/// The simple name of the assembly at `path`, on any system.
pub(crate) fn assembly(path: &str) -> &str {
    let file = path.rsplit(['/', '\\']).next().unwrap_or_default();
    let name = [".dll", ".exe"]
        .iter()
        .find_map(|ending| file.strip_suffix(ending));
    name.unwrap_or(file)
}

pub(crate) fn is_frameworks(name: &str) -> bool {
    let starts = ["System.", "Microsoft.", "mscorlib"];
    starts.iter().any(|start| name.starts_with(start))
}

/// Of the program or of a package that it chose.
pub(crate) fn is_own_assembly(name: &str) -> bool {
    !is_frameworks(name) && name != "FSharp.Core" && !OUR_ASSEMBLIES.contains(&name)
}

pub(crate) fn unnamed(type_id: u64) -> String {
    format!("{UNNAMED_PREFIX}{type_id:x}")
}

pub(crate) fn is_unnamed(name: &str) -> bool {
    name.starts_with(UNNAMED_PREFIX)
}

pub(crate) fn unnamed_warning(types: &[Type]) -> Option<Warning> {
    let unnamed = types.iter().filter(|entry| is_unnamed(&entry.name)).count();
    let message = format!(
        "{unnamed} of {} types have no name, so figures by name are incomplete. The runtime names \
         a type only once while another listener has its Type keyword (0x80000) on: stop that \
         listener and capture again.",
        types.len()
    );
    (unnamed > 0).then(|| Warning::new(WarningKind::UnnamedTypes, message))
}

/// `Dictionary<int, Order>`: keywords for the built-in types, and a namespace only on an outer
/// type that is not the framework's.
pub(crate) fn display(name: &str) -> String {
    if name.contains(' ') {
        // Not a .NET name: a JavaScript type, or a label.
        return name.to_owned();
    }
    let mut shown = String::with_capacity(name.len());
    let (mut rest, mut depth) = (name, 0usize);
    while !rest.is_empty() {
        let (identifier, after) = rest.split_at(identifier_length(rest));
        // The spelling rule above turns the compiler's `<>c` into `[]c`.
        let identifier = identifier.replace("[]", "<>");
        shown.push_str(shorten(&identifier, depth > 0));
        rest = after;
        while let Some(mark @ ('<' | '>' | ',' | '[' | ']' | '*')) = rest.chars().next() {
            if let Some(commas) = array_rank_marks(rest) {
                shown.extend(["[", commas, "]"]);
                rest = &rest[commas.len() + 2..];
                continue;
            }
            shown.push(mark);
            rest = &rest[1..];
            match mark {
                '<' => depth += 1,
                '>' => depth = depth.saturating_sub(1),
                ',' => shown.push(' '),
                _ => {}
            }
            if matches!(mark, '<' | ',') {
                break;
            }
        }
    }
    shown
}

/// The commas of a multi-dimensional array, whose brackets the spelling rule made `<,>`.
fn array_rank_marks(text: &str) -> Option<&str> {
    let inside = text.strip_prefix('<')?;
    let commas = inside.len() - inside.trim_start_matches(',').len();
    (commas > 0 && inside[commas..].starts_with('>')).then(|| &inside[..commas])
}

/// Brackets at the start of a name, as in `<Main>d__0`, are the compiler's and belong to it.
fn identifier_length(text: &str) -> usize {
    let (mut at_start, mut open) = (true, 0usize);
    for (position, byte) in text.bytes().enumerate() {
        match byte {
            b'<' | b'[' if at_start || open > 0 => open += 1,
            b'>' | b']' if open > 0 => open -= 1,
            b'<' | b'>' | b',' | b'[' | b']' | b'*' if open == 0 => return position,
            _ => {}
        }
        at_start = matches!(byte, b'.' | b'+');
    }
    text.len()
}

pub(crate) fn shorten(identifier: &str, is_argument: bool) -> &str {
    let framework_name = identifier.strip_prefix("System.");
    match framework_name {
        Some("Boolean") => "bool",
        Some("Byte") => "byte",
        Some("SByte") => "sbyte",
        Some("Char") => "char",
        Some("Int16") => "short",
        Some("UInt16") => "ushort",
        Some("Int32") => "int",
        Some("UInt32") => "uint",
        Some("Int64") => "long",
        Some("UInt64") => "ulong",
        Some("IntPtr") => "nint",
        Some("UIntPtr") => "nuint",
        Some("Single") => "float",
        Some("Double") => "double",
        Some("Decimal") => "decimal",
        Some("String") => "string",
        Some("Object") => "object",
        _ if is_argument || framework_name.is_some() => {
            let before_brackets = identifier.split('<').next().unwrap_or_default();
            let start = before_brackets.rfind('.').map_or(0, |dot| dot + 1);
            &identifier[start..]
        }
        _ => identifier,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn runtime_names_are_shown_as_csharp_writes_them() {
        for (runtime, shown) in [
            (
                "System.Collections.Generic.Dictionary`2[System.Int32,Shop.Order]",
                "Dictionary<int, Order>",
            ),
            (
                "Entry[System.String,System.Collections.Generic.List`1[System.Byte[]]][]",
                "Entry<string, List<byte[]>>[]",
            ),
            ("Shop.Box`1[Shop.Order]", "Shop.Box<Order>"),
            ("System.Int32[,][]", "int[,][]"),
            ("<>c__DisplayClass1_0", "<>c__DisplayClass1_0"),
            ("<>c[System.Char]", "<>c<char>"),
            (
                "Box`1[System.Int32,Shop.Cart+<<Add>b__0>d]",
                "Box<int, Cart+<<Add>b__0>d>",
            ),
            ("Größe.日本", "Größe.日本"),
        ] {
            assert_eq!(display(&from_runtime(runtime)), shown);
        }
    }

    #[test]
    fn assemblies_are_dropped_from_qualified_names() {
        let name =
            "Map`2+Entry[[System.Int32[,], CoreLib],[List`1[[Shop.Order, Shop]][], CoreLib]][]";
        assert_eq!(
            from_qualified(name),
            "Map+Entry<System.Int32<,>,List<Shop.Order>[]>[]"
        );
    }

    proptest! {
        #![proptest_config(crate::test_support::seeded(512))]

        #[test]
        fn any_name_keeps_its_last_letter(name in "[<>,\\[\\]*.+aé]{0,12}z") {
            prop_assert!(display(&name).ends_with('z'));
        }
    }
}
