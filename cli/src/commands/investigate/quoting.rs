//! Keeps users' text as text in a shell and in Markdown.

use crate::console::printable;

/// A line that a POSIX shell turns back into this program with exactly these arguments.
pub fn command<'a>(arguments: impl IntoIterator<Item = &'a str>) -> String {
    let quoted: Vec<String> = arguments.into_iter().map(shell_word).collect();
    format!("dotnet-introspect {}", quoted.join(" "))
}

fn shell_word(word: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_./:,=".contains(&byte);
    if !word.is_empty() && word.bytes().all(is_plain) {
        return word.to_owned();
    }
    if printable(word) == word {
        return format!("'{}'", word.replace('\'', r"'\''"));
    }
    // Only this form can spell a control character without holding one.
    let spell = |byte: u8| match is_plain(byte) {
        true => char::from(byte).to_string(),
        false => format!("\\{byte:03o}"),
    };
    format!("$'{}'", word.bytes().map(spell).collect::<String>())
}

/// Text for the inside of a Markdown line.
pub fn prose(text: &str) -> String {
    let mut escaped = String::new();
    for character in printable(text).chars() {
        if r"\`*_[]<&|~$@#".contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    // Viewers make links of bare addresses.
    escaped.replace("://", r"\://").replace("www.", r"www\.")
}

/// An indented block, which unlike a fenced one no content can end.
pub fn block(text: &str) -> String {
    let indented = |line| format!("    {}", printable(line)).trim_end().to_owned() + "\n";
    text.lines().map(indented).collect::<String>() + "\n"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[cfg(unix)]
    #[test]
    fn a_shell_gives_back_each_word_as_it_was() {
        for word in [
            "",
            "a b",
            "it's",
            "$(echo x)`y`",
            "List<int>[]",
            "a\n1\x1b'\\é",
            "~*",
        ] {
            let quoted = shell_word(word);
            assert_eq!(printable(&quoted), quoted);
            let mut shell = std::process::Command::new("bash");
            let printed = shell.args(["-c", &format!("printf %s {quoted}")]).output();
            assert_eq!(printed.unwrap().stdout, word.as_bytes());
        }
    }

    #[test]
    fn markup_stays_text() {
        assert_eq!(prose("<b>[a](x://y)\n# *"), r"\<b>\[a\](x\://y)\\n\# \*");
        assert_eq!(block("```\n# a\r<b>"), "    ```\n    # a\\r<b>\n\n");
    }
}
