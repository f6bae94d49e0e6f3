//! The C# compiler moves async methods, iterators, lambdas and local functions to methods of its own.

use crate::heap::type_name;

/// What a method was written as.
struct Source<'a> {
    /// The outermost first, each with its count of type parameters, as in ``List`1``.
    classes: Vec<&'a str>,
    /// The method, and the local functions in it.
    methods: Vec<&'a str>,
    /// The number of a lambda in those.
    lambda: Option<&'a str>,
    /// Its parameters are not those of its source.
    is_state_machine: bool,
}

impl<'a> Source<'a> {
    fn of(classes: &'a str, mut method: &'a str) -> Self {
        let mut source = Self {
            classes: Vec::new(),
            methods: Vec::new(),
            lambda: None,
            is_state_machine: false,
        };
        for class in classes.split('+').filter(|it| !it.is_empty()) {
            match unwrapped(without_arity(class)) {
                Some(("", _)) => {}
                Some((_, kind)) if kind.starts_with('d') => {
                    (method, source.is_state_machine) = (without_arity(class), true);
                }
                _ => source.classes.push(class),
            }
        }
        while let Some((inner, kind)) = unwrapped(method).filter(|it| !it.0.is_empty()) {
            if let Some(local) = kind.strip_prefix("g__") {
                source
                    .methods
                    .push(local.split('|').next().unwrap_or(local));
            } else if kind.starts_with("b__") {
                source.lambda = kind.rsplit('_').next();
            }
            method = inner;
        }
        source.methods.push(method);
        source.methods.reverse();
        source
    }
}

fn without_arity(class: &str) -> &str {
    class.split('`').next().unwrap_or(class)
}

/// `Shop.Orders.Place`, for `Shop.Orders+<Place>d__3::MoveNext` and for each lambda in that method.
pub(crate) fn source_name(compiled: &str) -> String {
    let (classes, method) = compiled.rsplit_once("::").unwrap_or(("", compiled));
    let source = Source::of(classes, method);
    Vec::from_iter(
        source
            .classes
            .into_iter()
            .map(without_arity)
            .chain(source.methods),
    )
    .join(".")
}

pub(crate) struct Spelling {
    /// `Lookup<,>.GetGrouping`
    pub plain: String,
    /// With what tells it from others of that name.
    pub detailed: String,
}

/// `class` and `method` are as the runtime's events have them, the second with its parameters.
pub(crate) fn spell(class: &str, method: &str) -> Spelling {
    let (method, parameters) = method.split_at(method.find('(').unwrap_or(method.len()));
    let source = Source::of(class.split('[').next().unwrap_or(class), method);
    let mut parts = Vec::from_iter(source.classes.iter().map(|class| {
        let (name, arity) = class.split_once('`').unwrap_or((class, ""));
        match arity.parse::<u8>() {
            Ok(count @ 1..) => format!(
                "{}<{}>",
                last_name(name),
                ",".repeat(usize::from(count) - 1)
            ),
            _ => last_name(name).to_owned(),
        }
    }));
    let keyword = match source.methods[0] {
        ".ctor" => "new ",
        ".cctor" => "static ",
        _ => "",
    };
    let methods = source.methods.iter().skip(usize::from(!keyword.is_empty()));
    parts.extend(methods.map(|it| last_name(it).to_owned()));
    let name = format!("{keyword}{}", parts.join("."));
    let (plain, detailed) = match source.lambda {
        Some(number) => (
            format!("{name} (lambda)"),
            format!("{name} (lambda {number})"),
        ),
        None if source.is_state_machine => (name.clone(), name),
        None => (name.clone(), name + &short_parameters(parameters)),
    };
    Spelling { plain, detailed }
}

/// Without a namespace, or the interface that a method implements.
fn last_name(name: &str) -> &str {
    name.rsplit(['.', '-'])
        .next()
        .filter(|it| !it.is_empty())
        .unwrap_or(name)
}

/// `(string, int)`, for `(class System.String,int32)`.
fn short_parameters(list: &str) -> String {
    let list = list
        .replace("value class ", "")
        .replace("class ", "")
        .replace("unsigned ", "u");
    let is_mark = |it| matches!(it, '(' | ')' | '<' | '>' | ',' | '[' | ']' | '&' | '*');
    let mut shown = String::new();
    for piece in list.split_inclusive(is_mark) {
        let (name, mark) = piece.split_at(piece.trim_end_matches(is_mark).len());
        shown += match without_arity(name) {
            "int8" => "sbyte",
            "uint8" => "byte",
            "int16" => "short",
            "uint16" => "ushort",
            "int32" => "int",
            "uint32" => "uint",
            "int64" => "long",
            "uint64" => "ulong",
            "int" => "nint",
            "uint" => "nuint",
            "float32" => "float",
            "float64" => "double",
            "wchar" => "char",
            name if name.starts_with('!') => "T",
            name => type_name::shorten(name, true),
        };
        shown += if mark == "," { ", " } else { mark };
    }
    shown
}

/// The two parts of `<inner>kind`.
fn unwrapped(name: &str) -> Option<(&str, &str)> {
    name.strip_prefix('<')?.rsplit_once('>')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn generated_methods_have_the_names_of_their_source() {
        for (compiled, source) in [
            ("Shop.Orders::Place", "Shop.Orders.Place"),
            ("Shop.Orders+<Place>d__3::MoveNext", "Shop.Orders.Place"),
            ("Shop.Orders`1+<Place>d__3`1::MoveNext", "Shop.Orders.Place"),
            ("Shop.Orders+<>c::<Place>b__0_0", "Shop.Orders.Place"),
            (
                "Shop.Orders+<>c__DisplayClass2_0+<<Place>b__0>d::MoveNext",
                "Shop.Orders.Place",
            ),
            (
                "Shop.Orders+Line::<Place>g__Add|4_0",
                "Shop.Orders.Line.Place.Add",
            ),
            (
                "Program+<<<Main>$>g__Add|0_1>d::MoveNext",
                "Program.Main.Add",
            ),
            ("Program::<Main>$", "Program.Main"),
            ("Shop.Order::.ctor", "Shop.Order..ctor"),
            (
                "Shop.Bag::System.IEquatable<Shop.Bag>.Equals",
                "Shop.Bag.System.IEquatable<Shop.Bag>.Equals",
            ),
            ("", ""),
        ] {
            assert_eq!(source_name(compiled), source);
        }
    }

    #[test]
    fn methods_of_a_profile_read_like_csharp() {
        for line in [
            "Shop.Checkout+<PlaceAsync>d__4 | MoveNext() | Checkout.PlaceAsync | Checkout.PlaceAsync",
            "System.Linq.Lookup`2[System.__Canon,System.Int32] | GetGrouping(!0,bool) | Lookup<,>.GetGrouping | Lookup<,>.GetGrouping(T, bool)",
            "Program+<>c__DisplayClass0_0+<<<Main>$>b__3>d | MoveNext() | Program.Main (lambda) | Program.Main (lambda 3)",
            "Shop.Cart+Line | .ctor(class System.String,unsigned int8[]) | new Cart.Line | new Cart.Line(string, byte[])",
            "Shop.Cart | System.IDisposable.Dispose() | Cart.Dispose | Cart.Dispose()",
            "Shop.Cart | <Sum>g__Add|4_0(value class System.Span`1<wchar>&) | Cart.Sum.Add | Cart.Sum.Add(Span<char>&)",
        ] {
            let parts = Vec::from_iter(line.split(" | "));
            let Spelling { plain, detailed } = spell(parts[0], parts[1]);
            assert_eq!([plain, detailed], parts[2..]);
        }
    }
}
