//! How ctxkit reads and edits a message of rig's.

use ctxkit_core::{
    Block, Content, HostMessage, Image, Message, ModelId, Opaque, Reasoning, Role, ToolCall,
    ToolResult,
};
use rig_core::message::{
    self as rig, AssistantContent, CallId, DocumentSourceKind, ToolFunction, ToolName,
    ToolResultContent, UserContent,
};
use serde_json::json;

/// A message of rig's, which ctxkit can read and edit in place.
///
/// ```
/// use ctxkit::{HostMessage, Message, rig::RigMessage};
///
/// let message = RigMessage(rig_core::message::Message::user("Hello"));
/// assert_eq!(message.read(), Message::user("Hello"));
/// ```
#[derive(Clone, Debug)]
pub struct RigMessage(pub rig::Message);

impl HostMessage for RigMessage {
    fn read(&self) -> Message {
        match &self.0 {
            rig::Message::System { content } => Message::system(&**content),
            rig::Message::User { content } => {
                Message::new(Role::User, content.iter().map(read_user))
            }
            rig::Message::Assistant(reply) => {
                Message::new(Role::Assistant, reply.content.iter().map(read_assistant))
            }
        }
    }

    fn edit(&mut self, index: usize, block: Option<&Block>) {
        match (&mut self.0, block) {
            (rig::Message::System { content }, _) => {
                *content = block.and_then(Block::as_text).unwrap_or_default().into();
            }
            (rig::Message::User { content }, _) => edit(content, index, block, edit_user),
            (rig::Message::Assistant(reply), _) => {
                edit(&mut reply.content, index, block, edit_assistant);
            }
        }
    }

    fn write(message: &Message) -> Vec<Self> {
        Self::write_after(&[], message)
    }

    fn write_after(before: &[Self], message: &Message) -> Vec<Self> {
        let content = message.blocks.iter().filter_map(|block| write_user(block, before)).collect();
        vec![Self(rig::Message::User { content })]
    }
}

fn edit<T>(parts: &mut Vec<T>, index: usize, block: Option<&Block>, replace: fn(&mut T, &Block)) {
    match (parts.get_mut(index), block) {
        (Some(part), Some(block)) => replace(part, block),
        (Some(_), None) => drop(parts.remove(index)),
        (None, _) => {}
    }
}

fn read_user(part: &UserContent) -> Block {
    match part {
        UserContent::Text(text) => text.text().into(),
        UserContent::Image(image) => read_image(image).map_or_else(|| opaque(part), Block::from),
        UserContent::ToolResult(result) => {
            let content = result.content.iter().map(read_output);
            ToolResult::new(result.call.wire(), content).with_error(result.is_error).into()
        }
        _ => opaque(part),
    }
}

fn read_assistant(part: &AssistantContent) -> Block {
    match part {
        AssistantContent::Text(text) => text.text().into(),
        AssistantContent::ToolCall(rig::ToolCall { id, function, .. }) => {
            let arguments = function.arguments_value().to_string();
            ToolCall::new(id.wire(), function.name.as_str(), arguments).into()
        }
        // `manage` takes a history's reasoning to be its model's, so the issuer does not matter.
        AssistantContent::Reasoning(it) => {
            Reasoning::new(ModelId::new("rig", ""), &*it.text).into()
        }
        _ => opaque(part),
    }
}

fn read_output(part: &ToolResultContent) -> Content {
    match part {
        ToolResultContent::Text(text) => text.text().into(),
        ToolResultContent::Json { value } => value.to_string().into(),
        ToolResultContent::Image(image) => {
            read_image(image).map_or_else(|| json!(part).to_string().into(), Content::from)
        }
    }
}

fn read_image(image: &rig::Image) -> Option<Image> {
    match &image.data {
        DocumentSourceKind::Url(url) => Some(Image::from_url(url)),
        DocumentSourceKind::Base64(data) => Some(Image::from_base64(&**data)),
        DocumentSourceKind::Raw(bytes) => Some(Image::from_bytes(bytes)),
        _ => None,
    }
}

/// What ctxkit counts, but never changes.
fn opaque(part: &impl serde::Serialize) -> Block {
    Opaque::new("rig", json!(part).to_string()).into()
}

fn edit_user(part: &mut UserContent, block: &Block) {
    match (part, block) {
        (UserContent::ToolResult(old), Block::ToolResult(new)) => {
            // Whatever stays, such as an image beside shortened text, keeps rig's form.
            let write = |content: &Content| {
                let kept = old.content.iter().find(|part| read_output(part) == *content);
                kept.cloned().or_else(|| content.as_text().map(ToolResultContent::text))
            };
            old.content = new.content.iter().filter_map(write).collect();
            rename(&mut old.call, &new.call_id);
        }
        (part, Block::Text(text)) => *part = UserContent::text(&**text),
        _ => {}
    }
}

fn edit_assistant(part: &mut AssistantContent, block: &Block) {
    match (part, block) {
        (AssistantContent::ToolCall(old), Block::ToolCall(new)) => {
            let name = ToolName::new(&*new.name).unwrap_or_else(|_| old.function.name.clone());
            old.function = ToolFunction::parse(name, &new.arguments);
            rename(&mut old.id, &new.id);
        }
        (part, Block::Text(text)) => *part = AssistantContent::text(&**text),
        _ => {}
    }
}

/// ctxkit gives a call another id if its own is taken.
fn rename(id: &mut CallId, to: &str) {
    if id.wire() != to {
        *id = CallId::from_wire(to);
    }
}

fn write_user(block: &Block, before: &[RigMessage]) -> Option<UserContent> {
    let Block::ToolResult(result) = block else { return block.as_text().map(UserContent::text) };
    let call = CallId::from_wire(&*result.call_id);
    let name = tool_name(&result.call_id, before).or_else(|| ToolName::new("tool").ok())?;
    let content = vec![ToolResultContent::text(&*result.text())];
    Some(UserContent::ToolResult(rig::ToolResult {
        call,
        name,
        content,
        is_error: result.is_error,
    }))
}

/// The tool that the nearest call with this id went to. Some providers want it with the result.
fn tool_name(id: &str, before: &[RigMessage]) -> Option<ToolName> {
    let replies = before.iter().rev().filter_map(|message| match &message.0 {
        rig::Message::Assistant(reply) => Some(&reply.content),
        _ => None,
    });
    replies.flatten().find_map(|part| match part {
        AssistantContent::ToolCall(call) if call.id.wire() == id => {
            Some(call.function.name.clone())
        }
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Limits, ManageSettings, ManageState, manage};

    #[test]
    fn a_missing_result_is_written_with_the_name_of_its_tool() {
        let function = ToolFunction::parse(ToolName::new("read_log").unwrap(), "{}");
        let call = AssistantContent::ToolCall(rig::ToolCall::new(CallId::from_wire("a"), function));
        let mut reply = rig::Message::assistant("Let me look.");
        if let rig::Message::Assistant(reply) = &mut reply {
            reply.content.push(call);
        }
        let history =
            [rig::Message::user("Why?"), reply, rig::Message::user("Stop.")].map(RigMessage);

        let (settings, mut state) =
            (ManageSettings::new(Limits::new(8_000).unwrap()), ManageState::default());
        let managed = futures::executor::block_on(manage(&history, &mut state, &settings)).unwrap();
        let result = json!(managed.apply_to(history)[2].0).to_string();
        assert!(result.contains("read_log"), "{result}");
    }
}
