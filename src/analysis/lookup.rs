//! Finds the types that a person means by a name.

use super::classes::plain_name;
use crate::{
    error::{Error, Result},
    heap::{Graph, type_name},
};

const SUGGESTIONS: usize = 5;

/// Whether each of the graph's types has that name: in full, as C# writes it, or else without its
/// namespace, its type arguments or its case.
pub(crate) fn types_named(graph: &Graph, wanted: &str) -> Result<Vec<bool>> {
    let squeezed = |name: &str| name.replace(", ", ",");
    let spellings: [fn(&str) -> String; 3] = [
        str::to_owned,
        |name| plain_name(&type_name::display(name).replace(", ", ",")),
        |name| {
            plain_name(name)
                .split('<')
                .next()
                .unwrap_or_default()
                .to_owned()
        },
    ];
    let asked = type_name::from_runtime(&squeezed(wanted.trim()));
    // A heap walk names a nested type without its outer type.
    let asked = asked
        .rsplit_once('+')
        .filter(|_| !asked.contains('<'))
        .map_or(vec![&*asked], |(_, inner)| vec![&*asked, inner]);
    for ignores_case in [false, true] {
        for (asked, spell) in asked
            .iter()
            .flat_map(|asked| spellings.map(|spell| (asked, spell)))
        {
            let is_same =
                |name: &str| name == *asked || ignores_case && name.eq_ignore_ascii_case(asked);
            let matches = graph.types.iter().map(|entry| {
                is_same(&spell(&entry.name)) || is_same(&squeezed(&type_name::display(&entry.name)))
            });
            let matches: Vec<bool> = matches.collect();
            if matches.contains(&true) {
                return Ok(matches);
            }
        }
    }
    Err(unknown(graph, wanted))
}

fn unknown(graph: &Graph, wanted: &str) -> Error {
    let asked = plain_name(wanted).to_lowercase();
    let scored = graph.types.iter().map(|entry| {
        let likeness = strsim::jaro_winkler(&asked, &plain_name(&entry.name).to_lowercase());
        (likeness, type_name::display(&entry.name))
    });
    let mut near: Vec<(f64, String)> = scored.filter(|scored| scored.0 > 0.75).collect();
    near.sort_by(|one, other| other.0.total_cmp(&one.0).then_with(|| one.1.cmp(&other.1)));
    near.dedup();
    let near: Vec<&str> = near
        .iter()
        .take(SUGGESTIONS)
        .map(|found| found.1.as_str())
        .collect();
    Error::invalid_argument(match near[..] {
        [] => format!("The heap has no object of type {wanted}. `gcdump report` lists its types."),
        _ => format!(
            "The heap has no object of type {wanted}. Did you mean: {}?",
            near.join("; ")
        ),
    })
}
