mod compose;
mod files;
mod model;
mod names;
mod notice;
mod record;
mod said;
mod steps;
mod todo;
mod working_set;

use std::{fmt, sync::Arc};

pub(crate) use compose::Composer;
use ctxkit_core::{Limits, Message, Model, ModelId, Request, Tokens, Usage, async_trait};
use ctxkit_thread::{View, internal::ViewInternals as _};
pub use model::ModelSummarizer;
pub(crate) use record::describe;
pub use record::transcript;

use crate::{CompactWording, SummaryError, floor};

/// Writes the narrative of a summary: the goal, decisions, failures and the next step.
///
/// ctxkit adds what a narrative tends to drop, such as the user's own messages and the list of
/// files. It refuses a summary that is blank or no smaller than what it replaces, and a failure
/// leaves the thread as it was. [`ModelSummarizer`] asks any model; implement this trait to get the
/// text in another way.
///
/// ```
/// use ctxkit_compact::{Compactor, Policy, Span, Summarizer, SummaryError};
/// use ctxkit_core::{Usage, async_trait};
///
/// struct Counting;
///
/// #[async_trait]
/// impl Summarizer for Counting {
///     async fn summarize(&self, span: &Span, _spent: &mut Usage) -> Result<String, SummaryError> {
///         Ok(format!("{} messages came before.", span.messages.len()))
///     }
/// }
///
/// let compactor = Compactor::new(Policy::default())?.with_summarizer(Counting);
/// # Ok::<(), ctxkit_core::InvalidSetting>(())
/// ```
#[async_trait]
pub trait Summarizer: Send + Sync {
    /// Writes the narrative for the messages in `span`. Add the tokens that this uses to `spent`,
    /// even if it fails.
    async fn summarize(&self, span: &Span, spent: &mut Usage) -> Result<String, SummaryError>;

    /// The model that it asks, so that its summaries can be priced. By default none is named.
    fn model(&self) -> Option<&Model> {
        None
    }
}

#[async_trait]
impl<T: Summarizer + ?Sized> Summarizer for Arc<T> {
    async fn summarize(&self, span: &Span, spent: &mut Usage) -> Result<String, SummaryError> {
        (**self).summarize(span, spent).await
    }

    fn model(&self) -> Option<&Model> {
        (**self).model()
    }
}

impl fmt::Debug for dyn Summarizer + '_ {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Summarizer")
    }
}

/// What a summary will replace.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Span {
    /// The start of the view, with any earlier summary, as the model last saw it.
    pub messages: Vec<Message>,
    /// About how many tokens the narrative should have. A longer one has its middle cut out.
    pub budget: Tokens,
    /// What the user wants the summary to concentrate on.
    pub focus: Option<String>,
    /// The thread's model, and its limits as far as overflows have shown them.
    model: ModelId,
    limits: Limits,
    /// The last request, if it covers the span and has room for a question.
    sent: Option<Request>,
    wording: Arc<CompactWording>,
}

/// The request that the newest reply answered, as far as the view still has it, if it leaves room
/// to ask for a summary.
pub(crate) fn last_sent(view: &View) -> Option<Request> {
    /// More than the question takes.
    const QUESTION: Tokens = Tokens::new(200);

    let (newest, limits) = (view.unseen().first()?, view.limits());
    let size = view.gauge().predict(newest.start() + QUESTION);
    let bytes = view.bytes() - floor::bytes(view.unseen().iter()) + 8 * QUESTION.get();
    let mut request = view.request().ok()?;
    request.messages = Arc::new(view.messages_before(newest.id()).to_vec());
    request.max_output = Some(limits.output_allowance(size));
    let fits = size <= limits.hard_limit() && bytes <= limits.max_bytes();
    (fits && view.excess_images() == 0 && !request.messages.is_empty()).then_some(request)
}
