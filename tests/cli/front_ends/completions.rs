//! The scripts for shell completion.

use std::process::Command;

use harness::{cli, run};

#[test]
fn bash_completes_commands_and_flags() {
    let script = run(cli().args(["completions", "bash"]));
    let complete = |words: &str| {
        let ask = format!(
            r#"COMP_WORDS=(dotnet-introspect {words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            function=$(complete -p dotnet-introspect | sed 's/.*-F \([^ ]*\).*/\1/')
            $function dotnet-introspect "${{COMP_WORDS[-1]}}" "${{COMP_WORDS[-2]}}"
            echo "${{COMPREPLY[@]}}""#
        );
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("complete.sh");
        std::fs::write(&file, format!("{script}\n{ask}")).unwrap();
        run(Command::new("bash").arg(file))
    };
    assert_eq!(complete("gcd"), "gcdump\n");
    assert_eq!(complete("trace collect --dura"), "--duration\n");
}
