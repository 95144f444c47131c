use serde::{Deserialize, Serialize};

use crate::{Model, ModelId, Usage};

/// What was spent on models, with one [`Charge`] for each purpose and model.
///
/// ```
/// use ctxkit_core::{Limits, Model, ModelId, Purpose, Spending, Usage};
///
/// let mut model = Model::new(ModelId::new("acme", "large"), Limits::new(200_000)?);
/// model.prices.input_usd = Some(2e-6);
///
/// let mut spending = Spending::default();
/// spending.add(Purpose::Steps, Some(&model), Usage::new(9_000, 200));
/// spending.add(Purpose::Summaries, Some(&model), Usage::new(4_000, 200));
/// assert_eq!(spending.usage().prompt.get(), 13_000);
/// assert_eq!(spending.only(Purpose::Summaries).usd(), Some(0.01));
/// # Ok::<(), ctxkit_core::InvalidSetting>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Spending(Vec<Charge>);

/// What one model was used for one purpose.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Charge {
    /// What it was for.
    pub purpose: Purpose,
    /// The model, unless a tool or a summarizer did not say which one it used.
    pub model: Option<ModelId>,
    /// The sum over its requests.
    pub usage: Usage,
    /// The price in millionths of a US dollar, if the model's [price](crate::Prices::input_usd) was
    /// known at every request.
    pub micro_usd: Option<u64>,
}

/// What a model was asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Purpose {
    /// The thread's own replies.
    Steps,
    /// Its summaries, including those that failed.
    Summaries,
    /// All that its subagents spent, and whatever else its tools spent on models.
    Subagents,
}

impl Spending {
    /// Adds the usage of one request, at the model's present prices.
    pub fn add(&mut self, purpose: Purpose, model: Option<&Model>, usage: Usage) {
        let price =
            |model: &Model| Some(model.prices.cost(usage).scale(model.prices.input_usd? * 1e6));
        let micro_usd = model.and_then(price).map(|price| price.get());
        self.extend([Charge { purpose, model: model.map(|it| it.id.clone()), usage, micro_usd }]);
    }

    /// The charges, in the order in which each first arose.
    pub fn charges(&self) -> &[Charge] {
        &self.0
    }

    /// The charges for one purpose.
    #[must_use]
    pub fn only(&self, purpose: Purpose) -> Self {
        Self(self.0.iter().filter(|charge| charge.purpose == purpose).cloned().collect())
    }

    /// The sum of all usage.
    pub fn usage(&self) -> Usage {
        let mut usage = Usage::default();
        for charge in &self.0 {
            usage += charge.usage;
        }
        usage
    }

    /// The whole price in US dollars, or `None` if the price of any charge is unknown.
    pub fn usd(&self) -> Option<f64> {
        self.0.iter().try_fold(0.0, |sum, it| Some(sum + it.micro_usd? as f64)).map(|sum| sum / 1e6)
    }
}

/// Each charge joins the one for its purpose and model. One that used no tokens is left out.
impl Extend<Charge> for Spending {
    fn extend<I: IntoIterator<Item = Charge>>(&mut self, charges: I) {
        for new in charges.into_iter().filter(|charge| !charge.usage.total().is_zero()) {
            match self.0.iter_mut().find(|it| it.purpose == new.purpose && it.model == new.model) {
                Some(old) => {
                    old.usage += new.usage;
                    old.micro_usd =
                        old.micro_usd.zip(new.micro_usd).map(|(a, b)| a.saturating_add(b));
                }
                None => self.0.push(new),
            }
        }
    }
}

impl IntoIterator for Spending {
    type Item = Charge;
    type IntoIter = std::vec::IntoIter<Charge>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}
