use ctxkit_core::async_trait;
use serde::Deserialize;
use serde_json::json;

use super::{EmbedError, Embedder};
use crate::api::{Api, ApiError};

/// Texts in one request. Some compatible servers take no more.
const BATCH: usize = 32;

/// An [`Embedder`] for OpenAI's embeddings API and the servers that copy it, such as llama.cpp and
/// Ollama. It needs a Tokio runtime.
///
/// ```
/// use ctxkit_tools::OpenAiEmbedder;
///
/// let embedder = OpenAiEmbedder::new("https://api.openai.com/v1", "text-embedding-3-small")
///     .with_key("sk-secret");
/// assert!(!format!("{embedder:?}").contains("sk-secret"));
/// ```
#[derive(Debug)]
pub struct OpenAiEmbedder {
    api: Api,
    model: String,
}

#[derive(Deserialize)]
struct Embeddings {
    data: Vec<Embedding>,
}

#[derive(Deserialize)]
struct Embedding {
    #[serde(default)]
    index: usize,
    embedding: Vec<f32>,
}

impl OpenAiEmbedder {
    /// A client that posts to `embeddings` under `base_url`, which usually ends in `/v1`.
    pub fn new(base_url: &str, model: impl Into<String>) -> Self {
        Self { api: Api::new(base_url), model: model.into() }
    }

    /// Sends `key` to that server, and to no other.
    #[must_use]
    pub fn with_key(mut self, key: &str) -> Self {
        self.api.set_token(key);
        self
    }

    async fn batch(&self, texts: &[&str]) -> Result<Vec<Vec<f32>>, ApiError> {
        let mut call = self.api.call(&["embeddings"], &[])?;
        call.body = Some(json!({"model": self.model, "input": texts, "encoding_format": "float"}));
        let Embeddings { mut data } = self.api.send(&call).await?.json()?;
        data.sort_by_key(|item| item.index);
        Ok(data.into_iter().map(|item| item.embedding).collect())
    }
}

#[async_trait]
impl Embedder for OpenAiEmbedder {
    async fn embed(&self, texts: &[&str]) -> Result<Vec<Vec<f32>>, EmbedError> {
        let mut vectors = Vec::new();
        for texts in texts.chunks(BATCH) {
            vectors.extend(self.batch(texts).await.map_err(EmbedError::new)?);
        }
        Ok(vectors)
    }
}
