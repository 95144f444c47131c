//! A policy's serde form, the settings that it refuses, and its switches.

use std::sync::Arc;

use ctxkit_compact::{Compactor, Policy, Reason};
use ctxkit_core::ToolOutput;
use serde_json::json;

use crate::fixture::*;

#[test]
fn the_defaults_are_as_documented() {
    let expected = json!({
        "cap": true, "cap_tokens": 25_000, "cap_share": 10, "step_share": 25,
        "clearing": true, "clear_at": 50, "keep_recent": 20, "min_gain": 10,
        "summaries": true, "summarize_at": 70, "tail": 15, "summary_share": 10, "names": 0,
        "digest": true, "lean": false, "working_set": 16_000,
        "protected_tools":
            ["skill", "activate_skill", "load_skill", "read_skill", "skill_view", "use_skill"],
    });
    assert_eq!(serde_json::to_value(Policy::default()).unwrap(), expected);
    assert_eq!(toml::from_str(""), Ok(Policy::default()));
}

#[test]
fn each_key_of_a_file_does_what_its_method_does() {
    let policy = Policy::default;
    for (line, expected) in [
        ("cap_tokens = 900", policy().cap_tokens(900)),
        ("cap_share = 4", policy().cap_share(percent(4))),
        ("step_share = 40", policy().step_share(percent(40))),
        ("clear_at = 70", policy().clear_at(percent(70))),
        ("keep_recent = 0", policy().keep_recent(0)),
        ("min_gain = 0", policy().min_gain(percent(0))),
        ("summarize_at = 100", policy().summarize_at(percent(100))),
        ("tail = 69", policy().tail(percent(69))),
        ("summary_share = 1", policy().summary_share(percent(1))),
        ("names = 500", policy().names(500)),
        ("working_set = 500", policy().working_set(500)),
        ("lean = true", Policy::lean()),
        ("lean = true\nnames = 2000", Policy::lean().names(2_000)),
        ("cap = false", policy().without_cap()),
        ("clearing = false", policy().without_clearing()),
        ("summaries = false", policy().without_summaries()),
        ("digest = false", policy().without_digest()),
        ("cap = false\nclearing = false\nsummaries = false\ndigest = false", Policy::off()),
    ] {
        assert_ne!(expected, policy());
        assert_eq!(toml::from_str(line), Ok(expected), "{line}");
    }
    assert_eq!(toml::from_str(&toml::to_string(&Policy::lean()).unwrap()), Ok(Policy::lean()));
}

#[test]
fn a_file_that_cannot_work_is_refused_with_the_cause() {
    for (line, cause) in [
        ("clear_at = 71", "`clear_at` is 71%, above `summarize_at`, 70%"),
        ("tail = 70", "`tail` is 70%, and must be below `summarize_at`, 70%"),
        ("min_gain = 101", "`min_gain` is 101%, and must be 0% to 100%"),
        ("cap_share = 0", "`cap_share` is 0%, and must be 1% to 100%"),
        ("step_share = 0", "`step_share` is 0%"),
        ("summarize_at = 0", "`summarize_at` is 0%"),
        ("summary_share = 0", "`summary_share` is 0%"),
        ("cap_tokens = 0", "`cap_tokens` is 0"),
        ("keep_recnt = 5", "unknown field `keep_recnt`"),
        ("clear_at = 0.5", "floating point `0.5`"),
    ] {
        let error = toml::from_str::<Policy>(line).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn settings_that_cannot_work_are_refused_when_a_compactor_is_built_unless_their_stage_is_off() {
    let late = Policy::default().clear_at(percent(80));
    assert_eq!(Compactor::new(Arc::new(late.clone())).unwrap_err().name, "clear_at");
    Compactor::new(late.clone().without_clearing()).unwrap();
    Compactor::new(late.tail(percent(90)).without_summaries()).unwrap();
}

#[test]
fn with_all_off_nothing_is_removed() {
    let three_off = Policy::default().without_clearing().without_summaries().without_digest();
    for policy in [Policy::off(), three_off] {
        let mut thread = started();
        step(&mut thread, ToolOutput::new([gif(500, 30)]));
        steps(&mut thread, 30, 150);
        step(&mut thread, filler(2_500));
        assert_eq!(fit(&mut thread, policy.clone()), []);

        step(&mut thread, filler(2_500));
        let position = thread.position();
        assert_eq!(cannot_fit(&mut thread, policy).needed, size(&thread));
        assert_eq!(thread.position(), position);
    }
}

#[test]
fn with_any_one_stage_on_the_cap_still_works() {
    let policy = Policy::default;
    for policy in [
        policy().without_clearing().without_summaries(),
        policy().without_clearing().without_digest(),
        policy().without_summaries().without_digest(),
    ] {
        let mut thread = started();
        step(&mut thread, filler(2_500));
        assert_eq!(fit(&mut thread, Arc::new(policy)), [Reason::Cap]);
    }
}
