//! The C# compiler moves async methods, iterators, lambdas and local functions to methods of its own.

/// `Shop.Orders.Place`, for `Shop.Orders+<Place>d__3::MoveNext` and for each lambda in that method.
pub(crate) fn source_name(compiled: &str) -> String {
    let (classes, mut method) = compiled.rsplit_once("::").unwrap_or(("", compiled));
    let mut parts = Vec::new();
    for class in classes.split('+').filter(|it| !it.is_empty()) {
        let class = class.split('`').next().unwrap_or(class);
        match unwrapped(class) {
            Some(("", _)) => {}
            Some((_, kind)) if kind.starts_with('d') => method = class,
            _ => parts.push(class),
        }
    }
    let classes = parts.len();
    while let Some((inner, kind)) = unwrapped(method).filter(|it| !it.0.is_empty()) {
        if let Some(local) = kind.strip_prefix("g__") {
            parts.insert(classes, local.split('|').next().unwrap_or(local));
        }
        method = inner;
    }
    parts.insert(classes, method);
    parts.join(".")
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
}
