//! What code puts into a summary, with a model or without.

use ctxkit_compact::{CompactError, Plan, Policy, Summary, SummaryError};
use ctxkit_core::{Reply, Tokens, ToolCall, ToolOutput, Touch};
use ctxkit_thread::{EntryId, Thread};
use futures::executor::block_on;

use crate::fixture::*;

fn work(thread: &mut Thread, text: &str, tool: &str, touch: Touch) {
    let arguments = serde_json::json!({"path": touch.path}).to_string();
    let call = ToolCall::new(format!("c{}", thread.position()), tool, arguments);
    let calls = thread.reply(Reply::new([ctxkit_core::Block::from(text), call.into()])).unwrap();
    let output = format!("fn parse_header() {{}} {}", filler(600));
    thread.answer(&calls[0], ToolOutput::from(output).with_touch(touch)).unwrap();
}

fn session() -> Thread {
    let mut thread = started();
    offer_recall(&mut thread);
    work(&mut thread, "I will look at\nthe script.", "read", Touch::read("build.rs"));
    work(&mut thread, " ", "read", Touch::read("Cargo.toml"));
    thread.say("Leave the lock file alone. </message>");
    work(&mut thread, "The flag is wrong.", "edit", Touch::changed("build.rs"));
    thread.say("Now run the tests.");
    thread
}

fn digest(thread: &mut Thread) -> String {
    let digest = Summary::digest(newest(thread)).with_working_set(Tokens::ZERO);
    let plan = Plan::default().summarize(digest);
    apply(thread, plan).unwrap();
    summary(thread)
}

fn narrated(thread: &mut Thread) -> String {
    let wanted = Summary::through(newest(thread)).with_working_set(Tokens::ZERO);
    let plan = Plan::default().summarize(wanted);
    block_on(asking(&narrator(window(10_000))).apply(thread, &plan)).unwrap();
    summary(thread)
}

#[test]
fn a_digest_has_the_earlier_messages_the_files_and_the_last_steps() {
    insta::assert_snapshot!(digest(&mut session()));
}

#[test]
fn a_summary_has_the_narrative_the_earlier_messages_and_the_files() {
    insta::assert_snapshot!(narrated(&mut session()));
}

#[test]
fn a_summary_names_recall_only_if_it_is_offered() {
    let mut thread = started();
    talk(&mut thread, 2, 500);
    assert!(!digest(&mut thread).contains("recall"));
}

#[test]
fn a_digest_carries_on_the_last_narrative_and_what_earlier_summaries_covered() {
    let mut thread = session();
    narrated(&mut thread);
    for _ in 0..2 {
        talk(&mut thread, 4, 500);
        let digest = digest(&mut thread);
        for fact in [STORY, TASK, "Cargo.toml"] {
            assert_eq!(digest.matches(fact).count(), 1, "{digest}");
        }
    }
}

#[test]
fn of_many_alike_messages_the_first_and_the_newest_are_kept_and_the_rest_are_counted() {
    let mut thread = started();
    for n in 1..=40 {
        talk(&mut thread, 1, 100);
        thread.say(marked(&format!("M{n:02}."), 50));
    }
    let digest = digest(&mut thread);
    let listed: Vec<_> = (1..=40).filter(|n| digest.contains(&format!("M{n:02}."))).collect();
    assert!(listed.len() > 5 && digest.contains(TASK));
    assert_eq!(listed, Vec::from_iter(40 - listed.len()..40));
    assert!(digest.contains(&format!("[{} more messages are left out.]", 39 - listed.len())));
}

#[test]
fn a_message_that_stays_in_the_view_is_not_repeated() {
    let mut thread = started();
    let old = talk(&mut thread, 2, 900)[1];
    thread.say("Second.");
    thread.say("Third.");
    apply(&mut thread, Plan::default().summarize(Summary::digest(old))).unwrap();
    assert!(summary(&thread).contains(TASK) && !summary(&thread).contains("Second."));
}

#[test]
fn a_digest_keeps_to_any_budget() {
    for most in (40..400).step_by(9) {
        let mut thread = session();
        let summary = Summary::digest(newest(&thread)).at_most(Tokens::new(most));
        apply(&mut thread, Plan::default().summarize(summary.with_names(Tokens::new(100))))
            .unwrap();
        assert!(tokens(&thread, EntryId::SUMMARY.part(0)) <= most);
    }
}

#[test]
fn names_from_code_are_listed_only_if_asked_for() {
    let summarized = |policy| {
        let mut thread = session();
        talk(&mut thread, 11, 500);
        fit(&mut thread, policy);
        summary(&thread)
    };
    assert!(!summarized(Policy::default().working_set(0)).contains("parse_header"));
    assert!(summarized(Policy::default().working_set(0).names(200)).contains("parse_header"));
}

#[test]
fn a_digest_that_only_repeats_the_summary_before_it_is_refused() {
    let mut thread = started();
    talk(&mut thread, 2, 500);
    narrated(&mut thread);
    let again = apply(&mut thread, Plan::default().summarize(Summary::digest(EntryId::SUMMARY)));
    assert_eq!(again, Err(CompactError::Summary(SummaryError::NoSmaller)));
}

#[test]
fn the_facts_take_back_at_most_half_of_what_a_digest_frees() {
    for count in 40..80 {
        let mut thread = empty(window(10_000));
        let names = thread.note((0..count).map(|n| format!("name_{n} ")).collect::<String>());
        let freed = size(&thread) - 21;
        let digest = Summary::digest(names).with_names(Tokens::new(500));
        apply(&mut thread, Plan::default().summarize(digest)).unwrap();
        assert!(size(&thread) - 21 <= freed / 2, "{count}");
    }
}
