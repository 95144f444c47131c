use std::fmt;

use ctxkit_core::InvalidSetting;
use ctxkit_thread::View;

use crate::{Plan, Situation, Strategy};

/// How many plans the inner strategy may offer for one view.
const MAX_OFFERS: usize = 32;

/// A strategy whose plans pass through a function, which can read, filter or extend them.
///
/// If the function leaves nothing useful of a plan, the inner strategy is told that this plan is
/// [futile](Situation::is_futile), and is asked for its next choice. So a [`Policy`](crate::Policy)
/// that may not clear a result goes on to a summary. A wrapper that only filtered the first plan
/// would get the same one again and again, until the window overflowed.
///
/// If the function turns down every summary, a request that only a summary could make fit fails
/// with [`CannotFit`](crate::CannotFit).
///
/// ```
/// use ctxkit_compact::{Adjusted, Compactor, Plan, Policy};
/// use ctxkit_thread::{Item, View};
///
/// // The default policy, except that it never clears or shortens a result of `read_spec`.
/// let strategy = Adjusted::new(Policy::default(), |view: &View, plan: Plan| {
///     let specs: Vec<_> = (view.items().iter().flat_map(Item::exchanges))
///         .filter(|(call, _)| call.original().as_call().is_some_and(|it| &*it.name == "read_spec"))
///         .map(|(_, result)| result.id())
///         .collect();
///     plan.retain(|reduction| !specs.iter().any(|&spec| reduction.affects(spec)))
/// });
/// let compactor = Compactor::new(strategy)?;
/// # Ok::<(), ctxkit_core::InvalidSetting>(())
/// ```
#[derive(Clone)]
pub struct Adjusted<S, F> {
    inner: S,
    adjust: F,
}

impl<S: Strategy, F: Fn(&View, Plan) -> Plan + Send + Sync> Adjusted<S, F> {
    /// Passes each plan of `inner` through `adjust`. That includes the empty plan with which
    /// `inner` says that it has nothing to do, so `adjust` can add a rule of its own.
    pub fn new(inner: S, adjust: F) -> Self {
        Self { inner, adjust }
    }
}

impl<S: Strategy, F: Fn(&View, Plan) -> Plan + Send + Sync> Strategy for Adjusted<S, F> {
    fn plan(&self, view: &View, situation: &Situation) -> Plan {
        let mut told = situation.clone();
        for _ in 0..MAX_OFFERS {
            let offered = self.inner.plan(view, &told);
            let adjusted = (self.adjust)(view, offered.clone());
            if !adjusted.is_empty() && !situation.is_futile(&adjusted) {
                return adjusted;
            }
            if offered.is_empty() || told.is_futile(&offered) {
                break;
            }
            if adjusted.is_empty() {
                told.refused.push(offered);
            } else {
                told.futile.push(offered);
            }
        }
        Plan::default()
    }

    fn check(&self) -> Result<(), InvalidSetting> {
        self.inner.check()
    }
}

impl<S: fmt::Debug, F> fmt::Debug for Adjusted<S, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Adjusted").field(&self.inner).finish()
    }
}
