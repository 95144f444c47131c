//! The user's own words come first in a summary.

use ctxkit_compact::{Compactor, Policy};
use ctxkit_core::{Block, Message, Reply, Role, quote};
use ctxkit_thread::Thread;
use futures::executor::block_on;

use crate::fixture::*;

fn said(thread: &Thread) -> String {
    text(&request(thread))
}

fn reminder(number: usize) -> String {
    quote("system-reminder", &[], &format!("Reminder {number}: keep your list of tasks current."))
}

#[test]
fn the_task_outlasts_a_reminder_in_the_users_role_at_every_step() {
    let mut thread = empty(window(10_000));
    thread.say("Hello!");
    act(&mut thread, ["Hello.".into()]);
    thread.say(TASK);
    for number in 0..60 {
        talk(&mut thread, 1, 300);
        thread.say(reminder(number));
        fit(&mut thread, Policy::default());
    }
    assert_eq!(sections(&summary(&thread), "message"), format!("Hello!\n{TASK}"));
}

#[test]
fn notices_inside_a_message_are_left_out() {
    let mut thread = empty(window(10_000));
    thread.say(Message::new(Role::User, [reminder(1), "Use tabs.".into()]));
    thread.say(format!("{}\nUse French.\n{}", reminder(2), reminder(3)));
    thread.say("<system-reminder>Mind the list.</system-reminder> Use Vec<u8>.");
    thread.say("Go on.");
    let typed = "Use tabs.\nUse French.\nUse Vec<u8>.";
    assert_eq!(sections(&digest_all(&mut thread), "message"), typed);
}

#[test]
fn every_short_message_is_kept_before_any_attachment() {
    let mut thread = empty(window(16_000));
    let rules: Vec<_> = (0..8).map(|n| format!("Never touch table t{n}. See @f{n}.py")).collect();
    for (n, rule) in rules.iter().enumerate() {
        let file = quote("attachment", &[("path", &format!("f{n}.py"))], &filler(700));
        // Some hosts join the blocks of a message.
        let blocks =
            if n % 2 == 0 { vec![rule.clone(), file] } else { vec![format!("{rule}\n{file}")] };
        thread.say(Message::new(Role::User, blocks));
        act(&mut thread, ["Understood.".into()]);
    }
    block_on(Compactor::default().summarize(&mut thread, None)).unwrap();
    assert!(rules.iter().all(|rule| said(&thread).contains(rule)));
    assert!(!sections(&summary(&thread), "message").contains("abc"));
}

fn requirements(count: usize) -> String {
    (1..=count)
        .map(|n| format!("{n}. The report must show column number {n}, rounded to two places.\n"))
        .collect()
}

#[test]
fn a_long_task_stays_whole_while_there_is_room() {
    for (policy, size) in [(Policy::default(), 20_000), (Policy::lean(), 200_000)] {
        let mut thread = empty(window(size));
        thread.say(requirements(80));
        act(&mut thread, ["Shall I start?".into()]);
        thread.say("yes go ahead");
        for _ in 0..100 {
            talk(&mut thread, 1, 1_500);
            fit(&mut thread, policy.clone());
        }
        assert!(summary(&thread).contains(&requirements(80)));
    }
}

#[test]
fn a_task_between_other_long_messages_stays_whole_while_there_is_room() {
    let mut thread = empty(window(200_000));
    for text in [marked("Guide", 2_000), requirements(80), marked("Log", 2_000), "Go on.".into()] {
        thread.say(text);
    }
    assert!(digest_all(&mut thread).contains(&requirements(80)));
}

#[test]
fn a_task_without_room_keeps_its_ends_and_says_how_to_recall_it() {
    let mut thread = empty(window(10_000));
    offer_recall(&mut thread);
    thread.say(requirements(150));
    thread.say("yes go ahead");
    let task = sections(&digest_all(&mut thread), "message");
    assert!(task.starts_with("1. The report") && task.contains("150. The report"), "{task}");
    assert!(task.contains("bytes left out. Use recall with id 1.0.]"), "{task}");
}

/// A chat without tools in which the user says `facts` at these turns, and otherwise `chatter`.
fn chat(
    turns: usize,
    facts: &[(usize, &str)],
    chatter: impl Fn(usize) -> String,
    mut compactor: Compactor,
) -> Thread {
    let mut thread = empty(window(8_000));
    offer_recall(&mut thread);
    for turn in 0..turns {
        let fact = facts.iter().find(|fact| fact.0 == turn);
        thread.say(fact.map_or_else(|| chatter(turn), |fact| fact.1.into()));
        fit_by(&mut thread, &mut compactor);
        act(&mut thread, [Block::from(filler(60))]);
    }
    thread
}

const FACTS: [(usize, &str); 4] = [
    (0, "Please deliver on Mondays."),
    (7, "The order number is 88213-B."),
    (31, "Our son has a peanut allergy."),
    (90, "Actually, make that Thursdays."),
];

fn small_talk(turn: usize) -> String {
    match turn % 3 {
        0 => "ok thanks".into(),
        1 => format!("How much does item {turn} cost?"),
        _ => format!("Tell me more about offer {turn}, please."),
    }
}

#[test]
fn facts_and_their_correction_outlast_300_turns_of_small_talk() {
    let wordy = always(window(8_000), Ok(Reply::new([filler(700)])));
    for compactor in [Compactor::default(), asking(&wordy)] {
        let summary = summary(&chat(300, &FACTS, small_talk, compactor));
        assert!(FACTS.iter().all(|fact| summary.contains(fact.1)), "{summary}");
        assert!(!summary.contains("ok thanks"), "{summary}");
        assert!(summary.contains("more messages are left out. Use recall to search"), "{summary}");
    }
}

#[test]
fn facts_in_other_languages_outlast_1_000_turns() {
    let facts =
        [(20, "Meine Tochter verträgt keine Erdnüsse."), (45, "订单号是八八二一三，请寄到杭州。")];
    let chatter = |turn| format!("Danke, und was kostet Artikel {turn}");
    let summary = summary(&chat(1_000, &facts, chatter, Compactor::default()));
    assert!(facts.iter().all(|fact| summary.contains(fact.1)), "{summary}");
}

#[test]
fn a_summary_of_many_hundreds_of_messages_keeps_each_once_and_so_does_the_next() {
    let mut thread = empty(window(200_000));
    let rules: Vec<_> = (0..600).map(|n| format!("Never touch table t{n}.")).collect();
    rules.iter().for_each(|rule| _ = thread.say(&**rule));
    thread.say("Go on.");
    for _ in 0..2 {
        let digest = digest_all(&mut thread);
        assert!(sections(&digest, "message") == rules.join("\n") && !digest.contains("left out"));
    }
}

#[test]
fn a_message_is_never_kept_without_its_correction() {
    let (wrong, right) = ("Always deliver the parcels on Mondays.", "Parcels on Fridays, then?");
    let mut kept_both = 0;
    for size in (700..3_000).step_by(50) {
        let mut thread = empty(window(size));
        let others = (0..30).map(small_talk);
        [wrong.into(), right.into()]
            .into_iter()
            .chain(others)
            .for_each(|text| _ = thread.say(text));
        let digest = digest_all(&mut thread);
        assert!(digest.contains(right) || !digest.contains(wrong), "{digest}");
        kept_both += usize::from(digest.contains(wrong));
    }
    assert!(kept_both > 0);
}

#[test]
fn the_summary_of_a_chat_is_asked_for_without_a_word_of_files_or_tools() {
    let llm = narrator(other(window(8_000)));
    chat(120, &FACTS, small_talk, asking(&llm));
    let asked = &llm.requests()[0];
    let question = text(asked).rsplit_once("</record>").unwrap().1.to_owned();
    let prompts = format!("{} {question}", asked.system.as_deref().unwrap());
    assert!(prompts.contains("in the user's language"));
    assert!(
        !["file", "path", "command", "tool"].iter().any(|word| prompts.contains(word)),
        "{prompts}"
    );
}
