//! Holds the commands and flags to `api/cli.txt`.

use clap::{Arg, Command, CommandFactory};

fn spellings(argument: &Arg) -> Vec<String> {
    if let Some(index) = argument.get_index() {
        let after = if argument.is_last_set() { "-- " } else { "" };
        return vec![format!("{after}<{index}>")];
    }
    let longs =
        (argument.get_long().into_iter()).chain(argument.get_all_aliases().into_iter().flatten());
    let shorts = (argument.get_short().into_iter())
        .chain(argument.get_all_short_aliases().into_iter().flatten());
    let shorts = shorts.map(|short| format!("-{short}"));
    longs
        .map(|long| format!("--{long}"))
        .chain(shorts)
        .collect()
}

fn list(words: &str, command: &Command, parent: Option<&Command>, lines: &mut Vec<String>) {
    lines.push(words.to_owned());
    lines.extend(
        command
            .get_all_aliases()
            .map(|alias| format!("{words}, also {alias}")),
    );
    for argument in command.get_arguments() {
        let is_inherited = argument.is_global_set()
            && parent.is_some_and(|it| {
                it.get_arguments()
                    .any(|it| it.get_id() == argument.get_id())
            });
        if is_inherited || argument.get_id() == "help" {
            continue;
        }
        let takes_value = argument.get_action().takes_values();
        for spelling in spellings(argument) {
            let mut line = format!("{words} {spelling}");
            if takes_value && !argument.is_positional() {
                line += " VALUE";
            }
            if let (true, [default]) = (takes_value, argument.get_default_values()) {
                line += &format!(" = {}", default.display());
            }
            if argument.is_required_set() {
                line += " (required)";
            }
            lines.push(line);
            for value in argument
                .get_possible_values()
                .iter()
                .filter(|_| takes_value)
            {
                lines.push(format!("{words} {spelling} takes {}", value.get_name()));
            }
        }
    }
    for below in command
        .get_subcommands()
        .filter(|it| it.get_name() != "help")
    {
        list(
            &format!("{words} {}", below.get_name()),
            below,
            Some(command),
            lines,
        );
    }
}

#[test]
fn the_commands_and_flags_are_those_listed() {
    let (mut command, mut lines) = (crate::Cli::command(), Vec::new());
    command.build();
    list("dotnet-introspect", &command, None, &mut lines);
    harness::assert_listed("cli", lines);
}
