use ctxkit_core::{NotText, internal::decode};

#[test]
fn text_is_the_same_with_any_byte_order_mark() {
    let marked = "\u{feff}Müller 🦀\r\n";
    let little: Vec<u8> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let big: Vec<u8> = marked.encode_utf16().flat_map(u16::to_be_bytes).collect();
    for bytes in [&marked.as_bytes()[3..], marked.as_bytes(), &little, &big] {
        assert_eq!(decode(bytes).unwrap(), "Müller 🦀\r\n");
    }
}

#[test]
fn bad_bytes_are_refused_and_never_replaced() {
    assert_eq!(decode(b"one\ntwo\nM\xFCller\n"), Err(NotText::Invalid { line: 3 }));
    assert_eq!(decode(b"\xFF\xFEa\0b"), Err(NotText::Invalid { line: 1 }));
    assert_eq!(decode(b"\x89PNG\0"), Err(NotText::Binary));
}
