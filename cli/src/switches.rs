//! Microsoft's tools take a value after any switch: `--flag false`, `--flag:false` or `--flag=false`.

use std::ffi::OsString;

/// Their switches that are off unless given. Clap takes no value for these.
const PLAIN: [&str; 5] = [
    "--show-child-io",
    "--showDeltas",
    "--diag",
    "--crashreport",
    "--inclusive",
];
/// Those that take one, though not after a colon.
const VALUED: [&str; 2] = ["--resume-runtime", "--rundown"];

fn truth(word: &str) -> Option<bool> {
    word.to_ascii_lowercase().parse().ok()
}

/// The same arguments, as clap reads them.
pub fn respell(arguments: impl IntoIterator<Item = OsString>) -> Vec<OsString> {
    let (mut rest, mut respelled) = (arguments.into_iter().peekable(), Vec::new());
    while let Some(argument) = rest.next_if(|it| it != "--") {
        let word = argument.to_str().unwrap_or_default();
        match word.split_once([':', '=']) {
            Some((flag, value)) if VALUED.contains(&flag) => {
                respelled.push(format!("{flag}={value}").into())
            }
            Some((flag, value)) if PLAIN.contains(&flag) && truth(value).is_some() => {
                respelled.extend((truth(value) == Some(true)).then(|| flag.into()));
            }
            None if PLAIN.contains(&word) => {
                let value = rest.peek().and_then(|next| truth(next.to_str()?));
                rest.next_if(|_| value.is_some());
                respelled.extend(value.unwrap_or(true).then_some(argument));
            }
            _ => respelled.push(argument),
        }
    }
    respelled.extend(rest);
    respelled
}

#[cfg(test)]
#[test]
fn a_switch_takes_a_value_in_each_spelling_and_the_apps_own_words_stay() {
    for (typed, read) in [
        (
            "a --show-child-io false -- app --diag false",
            "a -- app --diag false",
        ),
        (
            "--show-child-io True --diag:false --crashreport=true",
            "--show-child-io --crashreport",
        ),
        (
            "--inclusive file --resume-runtime:false",
            "--inclusive file --resume-runtime=false",
        ),
        ("--diag=maybe", "--diag=maybe"),
    ] {
        assert_eq!(
            respell(typed.split(' ').map(Into::into)).join(" ".as_ref()),
            read
        );
    }
}
