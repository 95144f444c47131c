use std::{fs, io, path::PathBuf};

use ctxkit_compact::{Span, Summarizer, SummaryError};
use ctxkit_core::{Usage, async_trait};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

/// A [`Summarizer`] that keeps another's replies in a folder, so that a replay repeats exactly and
/// is paid for once.
///
/// A kept reply comes with the usage that it first had. One that was empty, cut off or a tool call
/// is kept too; a failure to reach the model is not.
#[derive(Clone, Debug)]
pub struct CachedSummarizer<S> {
    summarizer: S,
    name: String,
    folder: PathBuf,
}

#[derive(Serialize, Deserialize)]
struct Kept {
    reply: Answer,
    usage: Usage,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Answer {
    Narrative(String),
    Empty,
    CutOff,
    ToolCall,
}

impl<S: Summarizer> CachedSummarizer<S> {
    /// Keeps the replies of `summarizer` in `folder`, which is made if need be. `name` tells it
    /// from others that share the folder: change it with the model or the prompt.
    ///
    /// # Errors
    ///
    /// If the folder cannot be made.
    pub fn new(
        summarizer: S,
        name: impl Into<String>,
        folder: impl Into<PathBuf>,
    ) -> io::Result<Self> {
        let folder = folder.into();
        fs::create_dir_all(&folder)?;
        Ok(Self { summarizer, name: name.into(), folder })
    }

    async fn recall_or_ask(&self, span: &Span, spent: &mut Usage) -> Result<Answer, SummaryError> {
        let question = serde_json::to_vec(&(&self.name, &span.messages, span.budget, &span.focus));
        let path =
            self.folder.join(format!("{:032x}.json", xxh3_128(&question.unwrap_or_default())));
        // A file that a crash left unfinished reads as none.
        let read = |bytes: Vec<u8>| serde_json::from_slice::<Kept>(&bytes).ok();
        if let Some(kept) = fs::read(&path).ok().and_then(read) {
            *spent += kept.usage;
            return Ok(kept.reply);
        }
        let mut usage = Usage::default();
        let outcome = self.summarizer.summarize(span, &mut usage).await;
        *spent += usage;
        let reply = match outcome {
            Ok(narrative) => Answer::Narrative(narrative),
            Err(SummaryError::Empty) => Answer::Empty,
            Err(SummaryError::CutOff) => Answer::CutOff,
            Err(SummaryError::ToolCall) => Answer::ToolCall,
            Err(error) => return Err(error),
        };
        let kept = Kept { reply, usage };
        if let Err(error) = fs::write(&path, serde_json::to_vec(&kept).unwrap_or_default()) {
            tracing::warn!(path = %path.display(), %error, "a summary could not be kept");
        }
        Ok(kept.reply)
    }
}

#[async_trait]
impl<S: Summarizer> Summarizer for CachedSummarizer<S> {
    async fn summarize(&self, span: &Span, spent: &mut Usage) -> Result<String, SummaryError> {
        match self.recall_or_ask(span, spent).await? {
            Answer::Narrative(narrative) => Ok(narrative),
            Answer::Empty => Err(SummaryError::Empty),
            Answer::CutOff => Err(SummaryError::CutOff),
            Answer::ToolCall => Err(SummaryError::ToolCall),
        }
    }
}
