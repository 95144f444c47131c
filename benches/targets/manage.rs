//! `manage` on a history that has grown by one step, against hashing that history.

use std::hint::black_box;

use anyhow::Result;
use ctxkit::{HostMessage, Limits, ManageSettings, ManageState, Message};
use ctxkit_benches::{TASK, Target, WINDOW, Workload};
use ctxkit_providers::OpenAiChatMessage;
use futures::executor::block_on;
use serde::Serialize;
use xxhash_rust::xxh3::xxh3_64;

use crate::{
    bench::{Bench, Side, timed},
    step::PAST,
};

/// What the host does with the state between two requests.
type Between = fn(&mut ManageState) -> Result<()>;

pub(crate) fn compare(bench: &mut Bench) {
    compare_for::<Message>(bench, "Message");
    compare_for::<OpenAiChatMessage>(bench, "OpenAiChatMessage");
}

fn compare_for<M: HostMessage + Serialize>(bench: &mut Bench, name: &str) {
    let sides = |steps, between: Between| {
        let history = History::<M>::growing_by(steps);
        let hashing = history.hashing()?;
        Ok((history.managing(between)?, hashing))
    };
    let measure = format!("manage, {name} / xxh3");
    bench.compare(&measure, Target::AtMost(2.0), || sides(200, |_| Ok(())));
    let measure = format!("manage, {name}, state stored and loaded / xxh3");
    bench.compare(&measure, Target::AtMost(10.0), || sides(10, store_and_load));
}

fn store_and_load(state: &mut ManageState) -> Result<()> {
    *state = serde_json::from_str(&serde_json::to_string(state)?)?;
    Ok(())
}

/// A host's history, with the steps that a round will add.
struct History<M> {
    messages: Vec<M>,
    /// How many messages it has after each step.
    ends: Vec<usize>,
}

impl<M: HostMessage + Serialize> History<M> {
    fn growing_by(steps: usize) -> Self {
        let (mut messages, mut ends) = (M::write(&Message::user(TASK)), Vec::new());
        for step in Workload::past().take(PAST).chain(Workload::following().take(steps)) {
            messages.extend(step.messages().iter().flat_map(M::write));
            ends.push(messages.len());
        }
        Self { messages, ends }
    }

    /// Manages the history after each new step.
    fn managing(self, between: Between) -> Result<impl Side> {
        let settings = ManageSettings::new(Limits::new(WINDOW)?);
        let Self { messages, mut ends } = self;
        let manage = move |state: &mut ManageState, end: usize| -> Result<()> {
            black_box(block_on(ctxkit::manage(&messages[..end], state, &settings))?);
            Ok(())
        };
        let (mut start, new) = (ManageState::default(), ends.split_off(PAST));
        ends.into_iter().try_for_each(|end| manage(&mut start, end))?;
        Ok(move || {
            let mut state = start.clone();
            let step = |&end| between(&mut state).and_then(|()| manage(&mut state, end));
            Ok(timed(|| new.iter().try_for_each(step))? / new.len() as u32)
        })
    }

    /// Hashes the same histories, as JSON that already lies in one buffer.
    fn hashing(&self) -> Result<impl Side + use<M>> {
        let (mut json, mut offsets) = (Vec::new(), vec![0]);
        for message in &self.messages {
            serde_json::to_writer(&mut json, message)?;
            offsets.push(json.len());
        }
        let ends: Vec<usize> = self.ends[PAST..].iter().map(|&end| offsets[end]).collect();
        Ok(move || {
            let hashes = ends.iter().map(|&end| xxh3_64(black_box(&json[..end])));
            Ok(timed(|| Ok(hashes.fold(0, u64::wrapping_add)))? / ends.len() as u32)
        })
    }
}
