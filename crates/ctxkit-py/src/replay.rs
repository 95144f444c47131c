//! Replays recorded runs under built-in policies and Python's strategies.

use std::{path::PathBuf, sync::Arc};

use ctxkit::{
    Limits,
    compact::{Compactor, Strategy},
};
use ctxkit_replay::{Contender, Replay, Report, Run};
use pyo3::prelude::*;

use crate::{
    error,
    fitting::{Fitting, Outcome},
    json, options,
    strategy::{Callable, Raised},
};

#[pyfunction]
pub(crate) fn replay(
    paths: Vec<PathBuf>,
    window: u64,
    policies: Vec<(String, Bound<'_, PyAny>)>,
    has_summarizer: bool,
) -> PyResult<Fitting> {
    let limits = Limits::new(window).map_err(error::setting)?;
    let raised = Raised::default();
    let mut compactors = Vec::new();
    for (name, policy) in policies {
        let compactor = Compactor::new(strategy(policy, &raised)?).map_err(error::setting)?;
        compactors.push((name, compactor));
    }
    Ok(Fitting::new(limits, |summarizer| async move {
        let contender = |(name, compactor): (String, Compactor)| match has_summarizer {
            true => Contender::new(name, compactor.with_summarizer(summarizer.clone())),
            false => Contender::new(name, compactor),
        };
        let contenders: Vec<_> = compactors.into_iter().map(contender).collect();
        play(&Replay::new(limits), &paths, &contenders, &raised).await
    }))
}

fn strategy(policy: Bound<'_, PyAny>, raised: &Raised) -> PyResult<Arc<dyn Strategy>> {
    if policy.is_callable() {
        return Ok(Arc::new(Callable { function: policy.unbind(), raised: raised.clone() }));
    }
    let json = json::dumps(&policy, "policy")?;
    options::strategy(serde_json::from_str(&json).map_err(error::setting)?)
}

async fn play(
    replay: &Replay,
    paths: &[PathBuf],
    contenders: &[Contender],
    raised: &Raised,
) -> PyResult<Outcome> {
    let mut files = Vec::new();
    for path in paths {
        files.extend(ctxkit_replay::recordings(path).map_err(error::other)?);
    }
    let (mut reports, mut damage) = (Vec::new(), Vec::new());
    for file in files {
        let runs = Run::open_all(&file).map_err(error::other)?;
        for (number, run) in (1..).zip(&runs) {
            let name = match runs.len() {
                1 => file.display().to_string(),
                _ => format!("{}#{number}", file.display()),
            };
            damage.extend(run.damage().iter().map(|it| format!("{name}: {it}")));
            let mut outcomes = Vec::new();
            for contender in contenders {
                let mut playback = replay.play(run, contender);
                loop {
                    let is_over = playback.advance().await.map(|frame| frame.is_none());
                    raised.check()?;
                    Python::attach(|py| py.check_signals())?;
                    if is_over.map_err(|cause| error::other(format_args!("{name}: {cause}")))? {
                        break;
                    }
                }
                outcomes.push(playback.into_outcome());
            }
            reports.push(replay.report(&name, run, outcomes));
        }
    }
    let report = Report::new(reports);
    let json = serde_json::to_string(&report).map_err(error::other)?;
    Ok(Outcome::Report(json, report.to_html(), damage))
}
