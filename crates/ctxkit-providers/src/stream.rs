use std::{fmt, num::NonZeroUsize};

use ctxkit_core::{Delta, LlmError, ModelId, Reply};
use sse_core::{MessageEvent, SseDecoder, SseEvent};

use crate::{
    Dialect, fault,
    reply::{Assembler, Payload},
};

impl Dialect {
    /// A decoder for the body of one streamed response from `model`.
    pub fn stream_decoder(self, model: &ModelId) -> StreamDecoder {
        StreamDecoder::new(self, model.clone())
    }
}

/// Reads a streamed response from bytes that may be split anywhere.
///
/// [`push`](Self::push) gives text to show. Only [`finish`](Self::finish) gives the reply, so half
/// a call can never be run or stored.
///
/// ```
/// use ctxkit_core::{Delta, ModelId};
/// use ctxkit_providers::Dialect;
///
/// let mut decoder = Dialect::Ollama.stream_decoder(&ModelId::new("ollama", "qwen3"));
/// assert_eq!(decoder.push(br#"{"message":{"content":"Hi"#), []);
/// assert_eq!(decoder.push(b"\"}}\n"), [Delta::Text("Hi".into())]);
/// decoder.push(br#"{"done":true,"done_reason":"stop"}"#);
/// assert_eq!(decoder.finish()?.text(), "Hi");
/// # Ok::<(), ctxkit_core::LlmError>(())
/// ```
pub struct StreamDecoder {
    dialect: Dialect,
    model: ModelId,
    framing: Framing,
    assembler: Box<dyn Assembler>,
    /// Set by the closing event or the first error.
    end: Option<Result<(), LlmError>>,
    read: usize,
    max_bytes: usize,
}

enum Framing {
    /// Nothing but white space has come.
    Unknown,
    Events(SseDecoder),
    /// One object a line. This is the unfinished one.
    Lines(Vec<u8>),
    /// The server answered with one JSON body, as some do for an error.
    Whole(Vec<u8>),
}

impl StreamDecoder {
    /// The default bound on a response. A stream spends some 250 bytes on each token, so this is
    /// about four times the longest reply that a model writes.
    pub const MAX_BYTES: usize = 128 << 20;

    pub(crate) fn new(dialect: Dialect, model: ModelId) -> Self {
        let framing = match dialect {
            Dialect::Ollama => Framing::Lines(Vec::new()),
            _ => Framing::Unknown,
        };
        let assembler = dialect.assembler();
        Self { dialect, model, framing, assembler, end: None, read: 0, max_bytes: Self::MAX_BYTES }
    }

    /// Fails a stream that is longer than this, in place of [`MAX_BYTES`](Self::MAX_BYTES).
    #[must_use]
    pub fn with_max_bytes(mut self, max_bytes: usize) -> Self {
        self.max_bytes = max_bytes;
        self
    }

    /// Takes the next bytes, and returns the text and reasoning that they complete.
    pub fn push(&mut self, bytes: &[u8]) -> Vec<Delta> {
        let mut deltas = Vec::new();
        let (mut bytes, excess) =
            bytes.split_at(bytes.len().min(self.max_bytes.saturating_sub(self.read)));
        self.read += bytes.len();
        while !bytes.is_empty() && !self.is_done() {
            self.advance(&mut bytes, &mut deltas);
        }
        if !excess.is_empty() {
            self.end.get_or_insert_with(|| Err(fault::too_long(self.max_bytes)));
        }
        deltas
    }

    /// Whether the stream has closed or failed, so that further bytes would be ignored.
    pub fn is_done(&self) -> bool {
        self.end.is_some()
    }

    /// The reply. Call it once the decoder [is done](Self::is_done) or the bytes have ended.
    ///
    /// # Errors
    ///
    /// The provider's error, if the stream held one. [`Unavailable`](LlmError::Unavailable), if it
    /// was damaged, aborted or ended early. [`Rejected`](LlmError::Rejected), if it was too long.
    pub fn finish(mut self) -> Result<Reply, LlmError> {
        if let (Framing::Whole(body), None) = (&self.framing, &self.end) {
            return self.dialect.decode_reply(body, &self.model);
        }
        // Some servers leave out the line breaks after their last event.
        self.max_bytes = usize::MAX;
        self.push(b"\n\n");
        self.end.transpose()?;
        // A stop reason is enough, since some servers send no closing event after it.
        let reply = self.assembler.finish(&self.model);
        reply.unwrap_or_else(|| Err(LlmError::unavailable("the stream ended before the reply did")))
    }

    /// Consumes bytes up to the end of one event at most.
    fn advance(&mut self, bytes: &mut &[u8], deltas: &mut Vec<Delta>) {
        match &mut self.framing {
            Framing::Unknown => {
                *bytes = bytes.trim_ascii_start();
                match bytes.first() {
                    None => {}
                    Some(b'{' | b'[') => self.framing = Framing::Whole(Vec::new()),
                    // The whole stream is bounded already.
                    _ => self.framing = Framing::Events(SseDecoder::with_limit(NonZeroUsize::MAX)),
                }
            }
            Framing::Events(decoder) => {
                if let Some(Ok(SseEvent::Message(event))) = decoder.next(bytes) {
                    self.event(&event, deltas);
                }
            }
            Framing::Lines(line) => {
                let end = bytes.iter().position(|&byte| byte == b'\n');
                let (head, rest) = bytes.split_at(end.map_or(bytes.len(), |end| end + 1));
                line.extend_from_slice(head);
                *bytes = rest;
                if end.is_some() {
                    let line = std::mem::take(line);
                    self.payload(String::from_utf8_lossy(&line).trim(), deltas);
                }
            }
            Framing::Whole(body) => body.extend_from_slice(std::mem::take(bytes)),
        }
    }

    fn event(&mut self, event: &MessageEvent, deltas: &mut Vec<Delta>) {
        match (&*event.event, event.data.trim()) {
            ("error", data) => self.end = Some(Err(fault::of_event(data))),
            (_, "[DONE]") => {
                self.assembler.close();
                self.end = Some(Ok(()));
            }
            // An event of another name and no JSON is none of the dialect's.
            (name, data) if name != "message" && !data.starts_with('{') => {}
            (_, data) => self.payload(data, deltas),
        }
    }

    fn payload(&mut self, text: &str, deltas: &mut Vec<Delta>) {
        if !text.is_empty() {
            let closes = Payload::parse(text).map(|event| self.assembler.add(&event, deltas));
            self.end = closes.map(|closes| closes.then_some(())).transpose();
        }
    }
}

impl fmt::Debug for StreamDecoder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StreamDecoder")
            .field("dialect", &self.dialect)
            .field("read", &self.read)
            .field("is_done", &self.is_done())
            .finish_non_exhaustive()
    }
}
