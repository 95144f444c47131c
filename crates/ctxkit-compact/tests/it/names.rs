//! The names from code that a summary lists.

use ctxkit_compact::{Plan, Summary};
use ctxkit_core::{Tokens, ToolOutput, Touch};
use ctxkit_thread::{EntryId, Thread};

use crate::fixture::*;

/// The names of a digest through `last`.
fn names_through(thread: &mut Thread, last: EntryId, budget: u64) -> Vec<String> {
    let digest = Summary::digest(last).with_names(Tokens::new(budget));
    apply(thread, Plan::default().summarize(digest)).unwrap();
    let summary = summary(thread);
    let list = summary.split_once("<names>").and_then(|(_, rest)| rest.split_once("</names>"));
    list.unwrap_or_default().0.split_whitespace().map(Into::into).collect()
}

fn names(thread: &mut Thread) -> Vec<String> {
    let last = thread.note(filler(3_000));
    names_through(thread, last, 500)
}

/// A thread with a note for each text.
fn noted<T: AsRef<str>>(texts: impl IntoIterator<Item = T>) -> Thread {
    let mut thread = started();
    texts.into_iter().for_each(|text| _ = thread.note(text.as_ref()));
    thread
}

#[test]
fn a_name_has_6_to_80_characters_and_a_joint_that_prose_lacks() {
    let [longest, too_long] = [78, 79].map(|len| format!("x_{}", "y".repeat(len)));
    let text =
        format!("(a_name) toCamel.sha256 Sentence SHOUTED ab_cd 9_lives {longest} {too_long}");
    assert_eq!(names(&mut noted([text])), ["a_name", "sha256", "toCamel", &longest]);
}

#[test]
fn an_escape_of_json_is_no_part_of_a_name() {
    assert_eq!(
        names(&mut noted([r"\naaa_one\tbbb_two\rccc_six"])),
        ["aaa_one", "bbb_two", "ccc_six"]
    );
}

#[test]
fn names_used_in_more_blocks_more_lately_or_in_less_room_come_first() {
    assert_eq!(
        names(&mut noted(["zzz_two", "zzz_two", "aaa_one aaa_one aaa_one"])),
        ["zzz_two", "aaa_one"]
    );
    assert_eq!(names(&mut noted(["aaa_old", "zzz_new"])), ["zzz_new", "aaa_old"]);
    assert_eq!(names(&mut noted(["a_long_name z_tiny"])), ["z_tiny", "a_long_name"]);
}

#[test]
fn a_name_in_a_result_weighs_a_quarter() {
    for (results, first) in [(3, "written_it"), (5, "was_shown_")] {
        let mut thread = noted(["written_it"]);
        parallel(&mut thread, vec!["was_shown_\nok"; results]);
        assert_eq!(names(&mut thread)[0], first);
    }
}

#[test]
fn names_that_the_model_can_still_read_are_not_listed() {
    let mut thread = noted(["in_tail in_files is_gone"]);
    step(&mut thread, ToolOutput::from("ok").with_touch(Touch::read("in_files.rs")));
    let last = thread.note(format!("in_last {}", filler(3_000)));
    thread.note("in_tail");
    assert_eq!(names_through(&mut thread, last, 500), ["in_last", "is_gone"]);
}

#[test]
fn the_list_keeps_to_its_budget() {
    let mut thread = noted((0..100).map(|n| format!("name_{n:02}")));
    let last = thread.note(filler(3_000));
    // The heading and the wrapper take 18, and each name 2.
    assert_eq!(names_through(&mut thread, last, 24), ["name_99", "name_98", "name_97"]);
}

#[test]
fn only_the_last_2_000_entries_and_8_mb_and_the_first_200_kb_of_a_block_are_read() {
    let is_found = |first: String, later: &str, count| {
        let mut thread = noted([&*first].into_iter().chain(std::iter::repeat_n(later, count)));
        let last = newest(&thread);
        names_through(&mut thread, last, 500) == ["the_name"]
    };
    let name = || "the_name".to_owned();
    assert!(is_found(name(), "x", 1_999) && !is_found(name(), "x", 2_000));
    let block = "x".repeat(200_000);
    assert!(is_found(name(), &block, 40) && !is_found(name(), &block, 41));
    let after = |len| format!("{} the_name", &block[..len]);
    assert!(is_found(after(199_991), "", 0) && !is_found(after(199_992), "", 0));
}
