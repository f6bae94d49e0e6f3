use serde_json::{Value, json};

use super::*;
use crate::error::ErrorKind;
use crate::nettrace::test_writer::Type::{self, Array, Code, Encoded, Struct};
use crate::nettrace::test_writer::{SYNC_CALENDAR_TIME, SYNC_UNIX_MS, utf16z};

fn decode(version: u32, fields: Vec<(&'static str, Type)>, payload: &[u8]) -> Result<Value> {
    let mut writer = writer(version);
    let kind = writer.define(&Definition {
        fields,
        ..Definition::new("Test", 2)
    });
    writer.event(kind, 1, 0, &[], payload);
    read(&writer.finish()).unwrap().1.last.unwrap().1
}

#[test]
fn every_scalar_type_decodes() {
    let guid = "03020100-0504-0706-0809-0a0b0c0d0e0f";
    let cases = [
        (3, vec![1, 0, 0, 0], json!(true)),
        (3, vec![0], json!(false)),
        (4, vec![0xe9, 0], json!("é")),
        (5, vec![0xff], json!(-1)),
        (6, vec![0xff], json!(u8::MAX)),
        (7, vec![0xff; 2], json!(-1)),
        (8, vec![0xff; 2], json!(u16::MAX)),
        (9, vec![0xff; 4], json!(-1)),
        (10, vec![0xff; 4], json!(u32::MAX)),
        (11, vec![0xff; 8], json!(-1)),
        (12, vec![0xff; 8], json!(u64::MAX)),
        (13, 1.5f32.to_le_bytes().to_vec(), json!(1.5)),
        (14, f64::NAN.to_le_bytes().to_vec(), Value::Null),
        (17, (0..16).collect(), json!(guid)),
        (18, utf16z("a😀"), json!("a😀")),
    ];
    for (code, payload, expected) in cases {
        for version in 4..=6 {
            assert_eq!(
                decode(version, vec![("x", Code(code))], &payload).unwrap()["x"],
                expected
            );
        }
    }
}

#[test]
fn dates_become_unix_milliseconds() {
    let file_time = (116_444_736_000_000_000 + SYNC_UNIX_MS * 10_000)
        .to_le_bytes()
        .to_vec();
    let calendar_time = SYNC_CALENDAR_TIME.map(u16::to_le_bytes).concat();
    for (version, payload) in [(4, file_time), (6, calendar_time)] {
        assert_eq!(
            decode(version, vec![("x", Code(16))], &payload).unwrap()["x"],
            SYNC_UNIX_MS
        );
    }
}

#[test]
fn a_counter_loses_its_nameless_outer_struct() {
    for version in 4..=6 {
        let counter = Struct(vec![("Name", Code(18)), ("Mean", Code(14))]);
        let fields = vec![("", Struct(vec![("Payload", counter)]))];
        let payload = [utf16z("cpu-usage"), 2.5f64.to_le_bytes().to_vec()].concat();
        let expected = json!({"Payload": {"Name": "cpu-usage", "Mean": 2.5}});
        assert_eq!(decode(version, fields, &payload).unwrap(), expected);
    }
}

#[test]
fn arrays_of_structs_decode() {
    for version in 5..=6 {
        let pair = Struct(vec![("k", Code(6)), ("v", Code(5))]);
        let fields = vec![("pairs", Array(Box::new(pair))), ("after", Code(6))];
        let expected = json!({"pairs": [{"k": 1, "v": 2}, {"k": 3, "v": 4}], "after": 5});
        assert_eq!(
            decode(version, fields, &[2, 0, 1, 2, 3, 4, 5]).unwrap(),
            expected
        );
    }
}

#[test]
fn the_types_of_format_6_decode() {
    let fields = vec![
        ("signed", Code(20)),
        ("unsigned", Code(21)),
        ("fixed", Encoded(vec![22, 23, 2, 0])),
        ("relative", Encoded(vec![24, 8])),
        ("absolute", Encoded(vec![25, 6])),
    ];
    let payload = [
        5, 0x80, 1, b'h', b'i', 4, 0, 4, 0, 17, 0, 1, 0, 7, 0, 8, 0, 9,
    ];
    let expected =
        json!({"signed": -3, "unsigned": 128, "fixed": "hi", "relative": [7, 8], "absolute": [9]});
    assert_eq!(decode(6, fields, &payload).unwrap(), expected);
}

#[test]
fn a_layout_that_cannot_be_decoded_fails_its_values_but_not_the_trace() {
    let deep = (0..100).fold(Code(6), |inner, _| Struct(vec![("x", inner)]));
    for version in 4..=6 {
        for (kind, expected) in [
            (deep.clone(), ErrorKind::Unsupported),
            (Code(99), ErrorKind::Unsupported),
            (Code(11), ErrorKind::InvalidFile),
        ] {
            assert_eq!(
                decode(version, vec![("x", kind)], &[1]).unwrap_err().kind(),
                expected
            );
        }
    }
}

#[test]
fn arrays_of_empty_structs_cannot_multiply_without_bound() {
    let billions = Encoded(vec![22, 22, 1, 0, 0, 0xff, 0xff, 0xff, 0xff]);
    assert_eq!(
        decode(6, vec![("x", billions)], &[]).unwrap_err().kind(),
        ErrorKind::TooLarge
    );
}
