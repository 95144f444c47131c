//! Adding a step and preparing the next request.

use anyhow::{Result, ensure};
use ctxkit::{Policy, Tokens};
use ctxkit_benches::{Session, Step, Target, WINDOW, Workload};

use crate::{
    bench::{Bench, Side, timed},
    peer::Peer,
};

/// How many steps a thread has before the clock starts.
pub(crate) const PAST: usize = 1_000;
/// How many steps a round adds: enough for several clears and summaries.
pub(crate) const ROUND: usize = 1_000;

pub(crate) fn compare(bench: &mut Bench) {
    let policies = [("step", Policy::default(), 500.0), ("lean step", Policy::lean(), 100.0)];
    for (name, policy, speedup) in policies {
        let after = |steps| Session::after(Workload::past().take(steps), WINDOW, policy.clone());
        let beside = |mut peer: Peer| Ok((adding(after(PAST)?), move || peer.round()));

        let measure = format!("{name} / LangChain's ClearToolUsesEdit");
        bench.compare(&measure, Target::Speedup(speedup), || beside(Peer::langchain("edit")?));
        let measure = format!("{name} / LangChain's whole middleware");
        bench
            .compare(&measure, Target::Speedup(speedup), || beside(Peer::langchain("middleware")?));
        let measure = format!("{name} / rig-memory's TokenWindowMemory");
        bench.compare(&measure, Target::Speedup(1.0), || beside(Peer::rig()?));

        let measure = format!("{name}, 100,000 steps in / 1,000 steps in");
        bench.compare(&measure, Target::AtMost(1.5), || {
            let (long, short) = (after(100_000)?, after(PAST)?);
            let sizes = mean_size(&long)? / mean_size(&short)?;
            ensure!(
                (0.9..1.1).contains(&sizes),
                "the views differ in size, by a factor of {sizes}"
            );
            Ok((adding(long), adding(short)))
        });
    }
}

/// Each round adds the same steps to a copy of `start`.
fn adding(start: Session) -> impl Side {
    let following: Vec<Step> = Workload::following().take(ROUND).collect();
    move || {
        let (mut session, steps) = (start.clone(), following.clone());
        let time = timed(|| steps.into_iter().try_for_each(|step| session.add(step).map(drop)))?;
        Ok(time / ROUND as u32)
    }
}

/// The mean size of the requests of a round.
fn mean_size(start: &Session) -> Result<f64> {
    let mut session = start.clone();
    let sizes = Workload::following().take(ROUND).map(|step| session.add(step));
    Ok(sizes.sum::<Result<Tokens>>()?.get() as f64 / ROUND as f64)
}
