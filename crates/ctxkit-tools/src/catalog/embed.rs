use std::{collections::HashMap, error::Error, sync::Arc};

use ctxkit_core::async_trait;
use futures::lock::Mutex;

/// Turns texts into vectors that lie close together when the texts mean the same.
///
/// ```
/// use ctxkit_core::async_trait;
/// use ctxkit_tools::{Catalog, EmbedError, Embedder, FnTool};
/// use serde_json::Value;
///
/// /// Stands in for a model. Its one topic is the weather.
/// struct Topics;
///
/// #[async_trait]
/// impl Embedder for Topics {
///     async fn embed(&self, texts: &[&str]) -> Result<Vec<Vec<f32>>, EmbedError> {
///         let vector = |text: &&str| {
///             let is_weather = text.contains("rain") || text.contains("umbrella");
///             if is_weather { vec![1.0, 0.0] } else { vec![0.0, 1.0] }
///         };
///         Ok(texts.iter().map(vector).collect())
///     }
/// }
///
/// # futures::executor::block_on(async {
/// let tool = |name, about| FnTool::new(name, about, async |_: Value, _| "done");
/// let tools = [tool("add", "Sums."), tool("email", "Writes."), tool("forecast", "Predicts rain.")];
/// let catalog = Catalog::new(tools).with_embedder(Topics).await?;
///
/// // The task shares no word with the tool that it needs.
/// let shown = catalog.select("Do I need an umbrella?", 1).await;
/// assert_eq!(&*shown[0].spec().name, "forecast");
/// # Ok::<(), EmbedError>(())
/// # }).unwrap();
/// ```
#[async_trait]
pub trait Embedder: Send + Sync {
    /// One vector for each of `texts`, in order, all of one length.
    ///
    /// # Errors
    ///
    /// If the model cannot be reached, or refuses.
    async fn embed(&self, texts: &[&str]) -> Result<Vec<Vec<f32>>, EmbedError>;
}

#[async_trait]
impl<T: Embedder + ?Sized> Embedder for Arc<T> {
    async fn embed(&self, texts: &[&str]) -> Result<Vec<Vec<f32>>, EmbedError> {
        (**self).embed(texts).await
    }
}

/// Why texts could not be embedded.
#[derive(Debug, thiserror::Error)]
#[error("cannot embed: {0}")]
pub struct EmbedError(Box<dyn Error + Send + Sync>);

impl EmbedError {
    /// An error with this cause, which may be a string.
    pub fn new(cause: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        Self(cause.into())
    }
}

/// Ranks texts by the cosine of their vectors.
pub(super) struct Vectors {
    embedder: Box<dyn Embedder>,
    /// The vector of each text met so far. Each has a length of one, or is zero.
    known: Mutex<HashMap<String, Vec<f32>>>,
}

impl Vectors {
    pub(super) async fn new(
        embedder: Box<dyn Embedder>,
        texts: &[String],
    ) -> Result<Self, EmbedError> {
        let vectors = Self { embedder, known: Mutex::default() };
        vectors.learn(texts).await?;
        Ok(vectors)
    }

    /// The index and score of each of `texts`.
    pub(super) async fn scores(
        &self,
        query: &str,
        texts: &[String],
    ) -> Result<Vec<(usize, f32)>, EmbedError> {
        if texts.is_empty() || query.trim().is_empty() {
            return Ok(Vec::new());
        }
        let dimensions = self.learn(texts).await?;
        let query = units(&*self.embedder, &[query], dimensions).await?.concat();
        let known = self.known.lock().await;
        let score = |text| known.get(text).map_or(0.0, |unit| dot(unit, &query));
        Ok(texts.iter().map(score).enumerate().collect())
    }

    /// Embeds those of `texts` that are new, and returns the length of every vector.
    async fn learn(&self, texts: &[String]) -> Result<Option<usize>, EmbedError> {
        let mut known = self.known.lock().await;
        let new: Vec<_> =
            texts.iter().filter(|it| !known.contains_key(*it)).map(String::as_str).collect();
        if !new.is_empty() {
            let dimensions = known.values().next().map(Vec::len);
            let units = units(&*self.embedder, &new, dimensions).await?;
            known.extend(new.into_iter().map(str::to_owned).zip(units));
        }
        Ok(known.values().next().map(Vec::len))
    }
}

async fn units(
    embedder: &dyn Embedder,
    texts: &[&str],
    dimensions: Option<usize>,
) -> Result<Vec<Vec<f32>>, EmbedError> {
    let mut vectors = embedder.embed(texts).await?;
    if vectors.len() != texts.len() {
        return Err(EmbedError::new(format!(
            "{} vectors for {} texts",
            vectors.len(),
            texts.len()
        )));
    }
    let dimensions = dimensions.or(vectors.first().map(Vec::len));
    for vector in &mut vectors {
        let norm = dot(vector, vector).sqrt();
        if vector.is_empty() || Some(vector.len()) != dimensions || !norm.is_finite() {
            return Err(EmbedError::new("a vector is empty, of another length or not finite"));
        }
        vector.iter_mut().for_each(|value| *value /= norm.max(f32::MIN_POSITIVE));
    }
    Ok(vectors)
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}
