//! What documents, recordings and encrypted content are counted as.

use std::sync::Arc;

use base64::prelude::*;
use ctxkit_core::{Block, HostMessage, Opaque};
use ctxkit_providers::{AnthropicMessage, GeminiMessage};
use miniz_oxide::deflate::compress_to_vec_zlib;
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::fixtures::seeded;

fn opaque(part: Value) -> Arc<Opaque> {
    match AnthropicMessage(json!({ "content": [part] })).read().blocks.pop() {
        Some(Block::Opaque(opaque)) => opaque,
        other => panic!("{other:?}"),
    }
}

fn document(file: &[u8]) -> u64 {
    let source = json!({ "type": "base64", "data": BASE64_STANDARD.encode(file) });
    let opaque = opaque(json!({ "type": "document", "source": source }));
    assert!(opaque.is_media);
    opaque.tokens.unwrap().get()
}

fn inline(media_type: &str, file: &[u8]) -> u64 {
    let data = json!({ "mimeType": media_type, "data": BASE64_URL_SAFE_NO_PAD.encode(file) });
    let message = GeminiMessage(json!({ "parts": [{ "inlineData": data }] })).read();
    message.blocks[0].opaques().next().unwrap().tokens.unwrap().get()
}

fn stream(kind: &str, data: &str) -> Vec<u8> {
    let head = format!("%PDF-1.7\n1 0 obj <<{kind}/Filter/FlateDecode>> stream\r\n");
    [head.as_bytes(), &compress_to_vec_zlib(data.as_bytes(), 1), b"\nendstream endobj\n"].concat()
}

#[test]
fn a_pdf_is_counted_by_its_pages_and_not_by_its_size() {
    let pages = |count| format!("<</Type/Pages>>{}", "<</Type /Page/Parent 2 0 R>>".repeat(count));
    let one = document(format!("%PDF-1.4 {} {}", pages(1), "%".repeat(60_000)).as_bytes());
    assert!((1_500..2_000).contains(&one));
    assert_eq!(document(format!("%PDF-1.4 {}", pages(60)).as_bytes()), 60 * one);
    assert_eq!(document(&stream("/Type/ObjStm", &pages(9))), 9 * one);
}

#[test]
fn the_text_of_a_pdf_is_counted_where_it_is_billed() {
    let content = format!("BT /F1 9 Tf ({}) Tj <{}> Tj ET", "word".repeat(60), "0041".repeat(160));
    let (blank, written) = (stream("", ""), stream("", &content));
    assert_eq!(document(&written) - document(&blank), 100);
    assert_eq!(inline("application/pdf", &written), inline("application/pdf", &blank));
}

#[test]
fn a_recording_is_counted_by_its_duration() {
    let wav =
        [&b"RIFF\0\0\0\0WAVEfmt "[..], &[0; 12], &800_u32.to_le_bytes(), &[0; 7_968]].concat();
    let mp3 = [&b"ID3\x04\0\0\0\0\0\x02..\xff\xfb\x10\0"[..], &[0; 39_996]].concat();
    let mp4 =
        [&b"\0\0\0\0ftypmvhd"[..], &[0; 12], &9_u32.to_be_bytes(), &90_u32.to_be_bytes()].concat();
    assert_eq!([&wav, &mp3, &mp4].map(|ten_seconds| inline("audio/any", ten_seconds)), [260; 3]);
    let stated =
        [&b"\xff\xfb\x14\0Info\0\0\0\x01"[..], &1_250_u32.to_be_bytes(), &[0; 64]].concat();
    assert_eq!(inline("audio/mpeg", &stated), 3 * 260);
    assert_eq!(inline("video/mp4", &mp4), 1_000);
}

#[test]
fn a_search_result_is_counted_by_what_is_encrypted_and_linked_to_its_call() {
    let found = json!([{ "type": "web_search_result", "encrypted_content": "E".repeat(30_000) }]);
    let result =
        opaque(json!({ "type": "web_search_tool_result", "tool_use_id": "s", "content": found }));
    let call = opaque(json!({ "type": "server_tool_use", "id": "s", "input": {} }));
    assert_eq!((result.tokens, result.is_media), (Some(7_500.into()), false));
    assert_eq!((call.link.as_deref(), result.link.as_deref()), (Some("s"), Some("s")));
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn a_damaged_file_gets_a_bounded_count(
        words in prop::collection::vec(prop::sample::select(vec![
            &b"%PDF-"[..], b"RIFF", b"fmt ", b"ftyp", b"mvhd", b"ID3", b"\xff\xfb", b"Xing", b"stream",
            b"endstream", b"/Type", b"/Page", b"/FlateDecode", b"Tf(", b"<", b"\0\0\0\0", b"\xff",
        ]), 0..24),
    ) {
        prop_assert!(document(&words.concat()) < 50_000);
        prop_assert!(inline("audio/any", &words.concat()) < 2_000_000);
    }
}
