//! The budget for rules. Compaction never removes a pin, so rules must be bounded as they enter.

use ctxkit_core::{Pin, PinKind, PinState, Share, Tokens, internal::fill_inline};
use ctxkit_thread::View;

use super::{OVERFLOW, rule_path};
use crate::{Diagnostic, Workspace, budget, rules::Selected};

/// How many rules that have no room are named one by one.
const MAX_STAND_INS: usize = 20;

/// What is left of the budget.
pub(super) struct Allowance<'a> {
    workspace: &'a Workspace,
    left: Tokens,
    left_out: usize,
}

/// How a rule that applies enters.
pub(super) enum Entered {
    Itself(Pin, Tokens),
    StandIn(Pin),
    Unnamed,
}

impl Entered {
    pub(super) fn tokens(&self) -> Option<Tokens> {
        match self {
            Self::Itself(_, tokens) => Some(*tokens),
            _ => None,
        }
    }

    pub(super) fn into_pin(self) -> Option<Pin> {
        match self {
            Self::Itself(pin, _) | Self::StandIn(pin) => Some(pin),
            Self::Unnamed => None,
        }
    }
}

impl<'a> Allowance<'a> {
    pub(super) fn new(workspace: &'a Workspace) -> Self {
        Self { workspace, left: workspace.settings.rules_budget, left_out: 0 }
    }

    /// What the rules in `view` leave.
    pub(super) fn left_by(workspace: &'a Workspace, view: &View) -> Self {
        let mut allowance = Self::new(workspace);
        for pin in view.pins().filter(|pin| rule_path(pin).is_some()) {
            match pin.state {
                PinState::InForce => allowance.left -= budget::count(&pin.text),
                PinState::LeftOut => allowance.left_out += 1,
                _ => {}
            }
        }
        allowance
    }

    pub(super) fn admit(&mut self, rule: &Selected<'_>, problems: &mut Vec<Diagnostic>) -> Entered {
        let (document, total) = (rule.document, self.workspace.settings.rules_budget);
        let each = total * Share::percent(50);
        let (text, cut_at) = document.render(&rule.scope(), each, &self.workspace.wording);
        let tokens = budget::count(&text);
        if tokens <= self.left {
            self.left -= tokens;
            if cut_at.is_some() {
                let cause = format!("cut here: one rule file may take {each} tokens");
                problems.push(document.place.problem(cause).at(cut_at));
            }
            return Entered::Itself(Pin::new(PinKind::Rule, &*document.key, text), tokens);
        }
        let cause = format!("left out: the rules are over their budget of {total} tokens");
        problems.push(document.place.problem(cause));
        self.left_out += 1;
        if self.left_out > MAX_STAND_INS {
            return Entered::Unnamed;
        }
        let note = fill_inline(&self.workspace.wording.rule_left_out, &[("path", &document.place)]);
        let pin = Pin::new(PinKind::Rule, &*document.key, note);
        Entered::StandIn(pin.with_state(PinState::LeftOut))
    }

    pub(super) fn overflow_note(&self) -> Option<Pin> {
        let text = self.workspace.wording.rules_left_out.clone();
        (self.left_out > MAX_STAND_INS).then(|| Pin::new(PinKind::Rule, OVERFLOW, text))
    }
}
