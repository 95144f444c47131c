use ctxkit_replay::{Damage, ReadErrorKind, RecordKind, Run};
use proptest::prelude::*;

const HEADER: &str = r#"{"type":"session"}"#;

fn says(escaped: &str) -> String {
    format!(r#"{{"type":"message","message":{{"role":"user","content":"{escaped}"}}}}"#)
}

fn texts(run: &Run) -> Vec<String> {
    let text = |kind: &RecordKind| match kind {
        RecordKind::Message(message) => message.text(),
        other => panic!("{other:?}"),
    };
    run.records().iter().map(|record| text(&record.kind)).collect()
}

fn error(text: impl AsRef<[u8]>) -> String {
    Run::parse(text).unwrap_err().to_string()
}

#[test]
fn a_log_reads_the_same_however_it_was_saved() {
    let clean = format!("{HEADER}\n{}\n{}\n", says("é"), says("two"));
    let utf16 = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let saved = [
        format!("\u{feff}{clean}").into_bytes(),
        clean.replace('\n', "\r\n").into_bytes(),
        clean.replace('\n', "\n \n").into_bytes(),
        clean.replace('\n', "").into_bytes(),
        utf16,
    ];
    for bytes in saved {
        assert_eq!(Run::parse(bytes).unwrap(), Run::parse(&clean).unwrap());
    }
}

#[test]
fn half_a_surrogate_pair_becomes_a_replacement_character() {
    let run = Run::parse(format!("{HEADER}{}", says(r"\ud83d \uDE00 \ud83d\ud83d\ude00 \\ud83d")));
    assert_eq!(texts(&run.unwrap()), ["\u{fffd} \u{fffd} \u{fffd}😀 \\ud83d"]);
}

#[test]
fn bytes_that_are_not_utf8_are_refused_with_their_line() {
    let latin_1 = b"[\n{\"role\":\"user\",\"content\":\"caf\xe9\"}]";
    assert_eq!(error(latin_1), "line 2 is not valid UTF-8: save the file as UTF-8");
    assert!(error(b"PK\x03\x04\0").contains("inspect log convert"));
}

#[test]
fn pythons_nan_is_no_error_and_stays_text_in_a_string() {
    let text = r#"{"a": [NaN, -Infinity, Infinity], "messages": [{"role": "user", "content": "\"NaN\\"}]}"#;
    assert_eq!(texts(&Run::parse(text).unwrap()), ["\"NaN\\"]);
}

#[test]
fn a_flood_of_tiny_values_is_refused_at_the_limit() {
    let limit = "the JSON is above the limit of 10 million values and keys";
    let zeros = "0,".repeat(Run::MAX_VALUES);
    assert_eq!(error(format!("{HEADER}\n[{zeros}0]")), format!("line 2: {limit}"));
}

#[test]
fn a_last_line_torn_anywhere_is_reported_and_the_rest_is_read() {
    let last = r#"{"type":"x","a":[-1.5e3,true,null,"e\n\ud83d\ude00"]}"#.as_bytes();
    for end in 1..last.len() {
        let whole = format!("{HEADER}\n{}\n", says("kept"));
        let run = Run::parse([whole.as_bytes(), &last[..end], b"\n"].concat()).unwrap();
        assert_eq!(texts(&run), ["kept"]);
        assert_eq!(run.damage()[0], Damage::TornLine { line: 3 });
    }
}

#[test]
fn broken_json_is_an_error_with_its_place() {
    let place = "line 2, column 8: broken JSON: expected `:`";
    assert_eq!(error(format!("{HEADER}\n{{\"type\"}}\n{}", says("lost"))), place);
    assert_eq!(error(format!("{HEADER}\n{{\"type\"}}")), place);
    assert!(error(r#"[{"role": "user""#).starts_with("line 1, column 16: broken JSON"));
    assert!(error("[{\"role\":\"user\"}]\n []").starts_with("it holds 2 runs"));
}

#[test]
fn a_line_cut_short_in_the_middle_of_a_log_is_the_one_named() {
    for cut in [r#"{"type":"mess"#, r#"{"type":"#, r#"{"type":"message""#] {
        let error = error(format!("{HEADER}\n{cut}\n{}\n{}", says("a"), says("b")));
        assert!(error.contains("line 2"), "{error}");
    }
}

#[test]
fn other_json_is_in_no_known_format() {
    for text in ["[1, 2]", r#"{"name": "x"}"#, "{}\n{}", "7", r#"{"schema_version": "ATIF"}"#] {
        assert!(matches!(Run::parse(text).unwrap_err().kind, ReadErrorKind::UnknownFormat));
    }
    assert_eq!(error(" \n"), "the input is empty");
}

#[test]
fn unknown_records_are_skipped_and_counted() {
    let run = Run::parse(format!("{HEADER}\n{{\"type\":\"new\"}}\n7\n{}", says("Hi"))).unwrap();
    assert_eq!(texts(&run), ["Hi"]);
    assert_eq!((run.skipped()["new"], run.skipped()["untyped"]), (1, 1));
}

#[test]
fn nesting_is_limited() {
    let nested =
        |depth| format!("{HEADER}\n{}{}\n{}", "[".repeat(depth), "]".repeat(depth), says("Hi"));
    assert!(Run::parse(nested(127)).is_ok());
    assert!(error(nested(128)).ends_with("nested deeper than the limit of 127"));
}

#[test]
fn a_file_above_the_limit_is_refused_by_name() {
    let file = tempfile::NamedTempFile::new().unwrap();
    file.as_file().set_len(Run::MAX_BYTES + 1).unwrap();
    let error = Run::open(file.path()).unwrap_err();
    assert!(matches!(error.kind, ReadErrorKind::TooLarge));
    assert!(error.to_string().starts_with(&file.path().display().to_string()));
}

proptest! {
    #![proptest_config(crate::seeded(256))]

    #[test]
    fn escapes_read_as_lossy_utf16(
        units in prop::collection::vec(prop_oneof![0xD7FF_u16..0xE001, Just(0x5C), any::<u16>()], 1..8),
    ) {
        let escaped: String = units.iter().map(|unit| format!("\\u{unit:04x}")).collect();
        let run = Run::parse(format!("{HEADER}{}", says(&escaped))).unwrap();
        prop_assert_eq!(texts(&run), [String::from_utf16_lossy(&units)]);
    }
}
