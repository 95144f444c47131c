use std::sync::Arc;

use ctxkit_core::{Access, BoxFuture, Content, Image, Tool, ToolContext, ToolOutput, ToolSpec};
use rmcp::model::{
    CallToolRequestParams, CallToolResult, ContentBlock, JsonObject, ResourceContents,
};
use xxhash_rust::xxh3::xxh3_64;

use super::{McpError, link::Link};
use crate::{ToolWording, wording::fill};

const MAX_TEXT_BYTES: usize = 100_000;
const MAX_IMAGES: usize = 8;
const MAX_DESCRIPTION_BYTES: usize = 8_000;

/// One of a server's tools.
pub(super) struct McpTool {
    link: Arc<Link>,
    /// The server's own name for it.
    remote: String,
    spec: ToolSpec,
}

impl McpTool {
    pub(super) fn new(link: Arc<Link>, tool: rmcp::model::Tool) -> Self {
        let about = tool.description.as_deref().or(tool.title.as_deref()).unwrap_or(&tool.name);
        let about = &about[..about.floor_char_boundary(MAX_DESCRIPTION_BYTES)];
        let parameters = JsonObject::clone(&tool.input_schema).into();
        let spec = ToolSpec::new(name(&link.server.name, &tool.name), about, parameters);
        Self { link, remote: tool.name.into_owned(), spec }
    }

    /// When this is dropped, the server is told that the call is cancelled.
    async fn ask(&self, arguments: JsonObject) -> Result<ToolOutput, McpError> {
        let Link { server, peer, .. } = &*self.link;
        let request = CallToolRequestParams::new(self.remote.clone()).with_arguments(arguments);
        match tokio::time::timeout(server.timeout, peer.call_tool(request)).await {
            Ok(Ok(result)) => Ok(output(result, &server.wording)),
            Ok(Err(error)) => Err(self.link.explain(error).await),
            Err(_) => Err(server.timed_out()),
        }
    }
}

impl Tool for McpTool {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn access(&self) -> Access {
        self.link.server.access
    }

    fn needs_approver(&self) -> bool {
        self.access().contains(Access::Write)
    }

    fn call<'a>(&'a self, arguments: &'a str, context: ToolContext) -> BoxFuture<'a, ToolOutput> {
        Box::pin(async move {
            let call = context.cancel.guard(ToolOutput::serve(arguments, |it| self.ask(it)));
            let output = call.await.map(|it| self.link.server.secrets.redact_output(it));
            output.unwrap_or_else(|| ToolOutput::error(&self.link.server.wording.cancelled))
        })
    }
}

/// `server__tool`, or where that is invalid or could be another pair's, its likeness and a hash.
fn name(server: &str, tool: &str) -> String {
    let plain = format!("{server}__{tool}");
    if ToolSpec::is_valid_name(&plain) && plain.find("__") == Some(server.len()) {
        return plain;
    }
    let hash = format!("_{:08x}", xxh3_64(format!("{server}\0{tool}").as_bytes()) >> 32);
    let lead = (!plain.starts_with(|c: char| c.is_ascii_alphabetic())).then_some('_');
    let mended = plain.chars().map(|c| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' });
    let kept = lead.into_iter().chain(mended).take(ToolSpec::MAX_NAME_LEN - hash.len());
    kept.chain(hash.chars()).collect()
}

fn output(result: CallToolResult, wording: &ToolWording) -> ToolOutput {
    // Structured content usually repeats the rest, images included, so it is only a stand-in.
    let structured = result.structured_content.filter(|_| result.content.is_empty());
    let structured = structured.map(|json| json.to_string().into());
    let parts = result.content.into_iter().map(|block| content(block, wording)).chain(structured);

    let mut output = ToolOutput::default();
    output.is_error = result.is_error.unwrap_or(false);
    let (mut room, mut images, mut left_out) = (MAX_TEXT_BYTES, 0, 0);
    for part in parts {
        match &part {
            Content::Text(text) => {
                let kept = &text[..text.floor_char_boundary(room)];
                room = if kept.len() < text.len() { 0 } else { room - kept.len() };
                left_out += text.len() - kept.len();
                output.content.extend((!kept.is_empty()).then(|| kept.into()));
            }
            Content::Image(image) if images == MAX_IMAGES => {
                left_out += image.base64().map_or(0, str::len);
            }
            _ => {
                images += 1;
                output.content.push(part);
            }
        }
    }
    if left_out > 0 {
        output.content.push(fill(&wording.result_cut, &[("bytes", &left_out)]).into());
    }
    output
}

fn content(block: ContentBlock, wording: &ToolWording) -> Content {
    let unreadable = |kind: &str| Content::from(fill(&wording.unreadable, &[("kind", &kind)]));
    let image = |base64: String, kind: &str| match Image::from_base64(base64) {
        image if image.media_type().is_some() => image.into(),
        _ => unreadable(kind),
    };
    match block {
        ContentBlock::Text(text) => text.text.into(),
        ContentBlock::Image(picture) => image(picture.data, &picture.mime_type),
        ContentBlock::Audio(audio) => unreadable(&audio.mime_type),
        ContentBlock::ResourceLink(link) => format!("{}: {}", link.name, link.uri).into(),
        ContentBlock::Resource(embedded) => match embedded.resource {
            ResourceContents::TextResourceContents { uri, text, .. } => {
                format!("{uri}\n{text}").into()
            }
            ResourceContents::BlobResourceContents { blob, mime_type, .. } => {
                image(blob, mime_type.as_deref().unwrap_or("binary"))
            }
            _ => unreadable("resource"),
        },
        _ => unreadable("unknown"),
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
        })]

        #[test]
        fn names_are_valid_and_differ_however_a_text_is_split(text in "[a1_.é]{0,8}|\\PC{60,80}") {
            let splits = text.char_indices().map(|(at, _)| text.split_at(at));
            let names: Vec<_> = splits.map(|(server, tool)| name(server, tool)).collect();
            prop_assert!(names.iter().all(|name| ToolSpec::is_valid_name(name)), "{names:?}");
            prop_assert_eq!(names.iter().collect::<std::collections::HashSet<_>>().len(), names.len());
        }
    }
}
