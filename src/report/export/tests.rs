use serde_json::Value;

use super::*;

const AWKWARD: &str = "a;b\nc 7\r\"\\";

fn written(format: Format) -> String {
    let profile = CallStacks {
        methods: ["unused", "Main", AWKWARD].map(Method::label).into(),
        stacks: vec![(vec![1], 2), (vec![1, 2, 2], 3)],
    };
    let mut bytes = Vec::new();
    let export = Export::new(Basis::Cpu, Duration::ZERO, profile);
    export.write(format, &mut bytes).unwrap();
    String::from_utf8(bytes).unwrap()
}

#[test]
fn a_name_cannot_add_a_frame_or_a_line_to_folded_stacks() {
    let name = r#"a\u{3b}b\nc 7\r"\"#;
    let expected = format!("Main 2\nMain;{name};{name} 3\n");
    assert_eq!(written(Format::Folded), expected);
}

#[test]
fn json_exports_keep_a_name_as_it_is() {
    let speedscope: Value = written(Format::Speedscope).parse().unwrap();
    assert_eq!(speedscope["shared"]["frames"][1]["name"], AWKWARD);
    let chromium: Value = written(Format::Chromium).parse().unwrap();
    assert_eq!(chromium["traceEvents"][2]["name"], AWKWARD);
}
