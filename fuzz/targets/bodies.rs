//! A request's bytes through `Body`, in each of the four dialects. Without edits they come back,
//! and with edits they are a body that has them.

#![no_main]

use ctxkit::{Block, Edit, HostMessage, Limits, Message, ToolResult};
use ctxkit_providers::{Body, Dialect, Messages};

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    ctxkit_fuzz::mutate_json(data, size, max_size, seed)
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    _ = Body::detect(bytes);
    for &dialect in Dialect::ALL {
        _ = dialect.decode_usage(bytes);
        if let Ok(body) = Body::parse(dialect, bytes) {
            if serde_json::from_slice::<serde_json::Value>(bytes).is_ok() {
                assert_eq!(body.apply(&[]), bytes);
            }
            body.model(Limits::new(1_000).ok()).unwrap();
            _ = (body.system(), body.tools(), body.is_held_by_server());
            edit(body);
        }
    }
});

fn edit(body: Body) {
    let messages = read(&body);
    let (mut shortened, mut emptied) = (Vec::new(), Vec::new());
    for (message, read) in messages.iter().enumerate() {
        for (block, old) in read.blocks.iter().enumerate().rev() {
            let with = match old {
                Block::ToolResult(it) => ToolResult::new(it.call_id.clone(), ["gone"]).into(),
                Block::Text(_) | Block::Image(_) => Block::text("gone"),
                other => other.clone(),
            };
            shortened.push(Edit::Block { message, block, with: Some(with) });
            emptied.push(Edit::Block { message, block, with: None });
        }
    }
    let summarized = vec![Edit::Insert { before: 0, message: "Sum".into() }, Edit::Remove(0..2)];
    let reread = |bytes: Vec<u8>| read(&Body::parse(body.dialect(), &bytes).unwrap());
    for edits in [&shortened, &emptied, &summarized] {
        reread(body.clone().with_cache_markers().apply(edits));
    }
    let calls = |messages: &[Message]| messages.iter().flat_map(Message::calls).count();
    assert_eq!(calls(&reread(body.apply(&shortened))), calls(&messages));
    assert_eq!(calls(&reread(body.apply(&emptied))), 0);
}

fn read(body: &Body) -> Vec<Message> {
    match body.messages() {
        Messages::Anthropic(messages) => messages.iter().map(HostMessage::read).collect(),
        Messages::OpenAiChat(messages) => messages.iter().map(HostMessage::read).collect(),
        Messages::OpenAiResponses(messages) => messages.iter().map(HostMessage::read).collect(),
        Messages::Gemini(messages) => messages.iter().map(HostMessage::read).collect(),
    }
}
