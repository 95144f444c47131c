use ctxkit_compact::Policy;
use ctxkit_core::{Block, Message, Role, ToolCall};
use ctxkit_replay::{KeepLastResults, Run, SlidingWindow, SummarizeOnly};
use ctxkit_testkit::check;
use ctxkit_thread::RepairKind;
use proptest::prelude::*;

use crate::samples::{DIALECTS, call, contender, play, result, window};

/// The results in the last request, and the repairs.
fn repaired(messages: Vec<Message>) -> (Vec<String>, Vec<(RepairKind, usize)>) {
    let run = Run::from_messages(messages.into_iter().chain([Message::assistant("Done")]));
    let (mut frames, outcome) = play(&window(8_000), &run, &contender("off", Policy::off()));
    let request = frames.pop().unwrap().request.unwrap();
    assert_eq!(check::request(&request), []);
    let results = request.messages.iter().flat_map(|it| &it.blocks).filter_map(Block::as_result);
    (results.map(|it| it.text().to_string()).collect(), outcome.repairs.into_iter().collect())
}

#[test]
fn a_reply_that_follows_nothing_or_another_reply_gets_a_prompt() {
    assert_eq!(repaired(vec![Message::assistant("Hello")]).1, [(RepairKind::Turn, 2)]);
}

#[test]
fn results_go_in_the_order_of_their_calls() {
    let calls = Message::new(Role::Assistant, ["a", "b"].map(|id| ToolCall::new(id, "ls", "{}")));
    let (results, repairs) = repaired(vec!["Go".into(), calls, result("b", "2"), result("a", "1")]);
    assert_eq!((results, repairs), (vec!["1".into(), "2".into()], vec![]));
}

#[test]
fn a_result_that_came_after_the_next_reply_is_quoted_as_the_model_replied_without_it() {
    let late =
        vec!["Go".into(), call("a", "{}"), call("b", "{}"), result("b", "2"), result("a", "1")];
    let (results, repairs) = repaired(late);
    assert!(results[0].contains("interrupted") && results[1] == "2", "{results:?}");
    assert_eq!(repairs, [(RepairKind::OrphanResult, 1), (RepairKind::MissingResult, 1)]);
}

#[test]
fn a_reused_id_answers_the_newest_call() {
    let (results, repairs) =
        repaired(vec!["Go".into(), call("a", "{}"), call("a", "{}"), result("a", "2")]);
    assert!(results[0].contains("interrupted") && results[1] == "2", "{results:?}");
    assert_eq!(repairs, [(RepairKind::CallId, 1), (RepairKind::MissingResult, 1)]);
}

#[test]
fn an_orphan_is_quoted() {
    let (results, repairs) = repaired(vec!["Go".into(), result("a", "1")]);
    assert_eq!((results, repairs), (vec![], vec![(RepairKind::OrphanResult, 1)]));
}

fn any_message() -> impl Strategy<Value = Message> {
    let id = || prop::sample::select(vec!["a", "b", "", "a|b"]);
    let text = || prop::sample::select(vec![0, 1, 40, 150]).prop_map(|words| "word ".repeat(words));
    prop_oneof![
        text().prop_map(Message::user),
        text().prop_map(Message::assistant),
        (id(), text()).prop_map(|(id, arguments)| call(id, &arguments)),
        (id(), text()).prop_map(|(id, text)| result(id, &text)),
    ]
}

proptest! {
    #![proptest_config(crate::seeded(48))]

    #[test]
    fn any_recording_gives_one_valid_request_for_each_reply(
        messages in prop::collection::vec(any_message(), 0..40),
    ) {
        let (run, replay) = (Run::from_messages(messages), window(600));
        let contenders = [
            contender("default", Policy::default()),
            contender("lean", Policy::lean()),
            contender("sliding", SlidingWindow::default()),
            contender("keep", KeepLastResults::new(1)),
            contender("summarize", SummarizeOnly::default()),
        ];
        for contender in &contenders {
            let (frames, outcome) = play(&replay, &run, contender);
            prop_assert_eq!(frames.len(), run.replies().count());
            let score = outcome.total.score;
            prop_assert_eq!((score.invalid, score.task_lost), (0, 0), "{}", outcome.total.policy);
            for request in frames.iter().flat_map(|frame| &frame.request) {
                for (ours, theirs) in DIALECTS {
                    let body = serde_json::from_str(&ours.encode(request, replay.model())).unwrap();
                    prop_assert_eq!(check::body(theirs, &body), []);
                }
            }
        }
    }
}
