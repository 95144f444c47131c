//! Text in a history that the user did not write.

use super::*;

/// How many summaries 80 turns take, if `ending` adds something to each request.
fn summaries(ending: impl Fn(usize, &mut Vec<Message>, &mut ManageState)) -> usize {
    let llm = narrator();
    let settings = settings(32_000).with_summarizer(ModelSummarizer::new(llm.clone()));
    let (mut history, mut state) = (history(0, 0), ManageState::default());
    for turn in 0..80 {
        let mut request = history.clone();
        ending(turn, &mut request, &mut state);
        let managed = manage(&request, &mut state, &settings);
        assert!(managed.overview().size <= managed.overview().limits.hard_limit());
        assert!(text_of(&managed.apply_to(request)).contains("Read it all."));
        state = reloaded(&state);
        history.extend(step(turn, 320));
    }
    llm.requests().len()
}

#[test]
fn a_line_that_ends_one_request_only_costs_no_summary() {
    let plain = summaries(|_, _, _| {});
    assert!(plain > 2, "{plain}");
    let line = |turn| format!("It is minute {turn}.");
    let as_message = summaries(|turn, request, _| request.push(Message::user(line(turn))));
    let as_block =
        summaries(|turn, request, _| request.last_mut().unwrap().blocks.push(line(turn).into()));
    let declared = summaries(|turn, _, state| state.transient(line(turn)));
    assert_eq!([as_message, as_block, declared], [plain; 3]);
}

#[test]
fn transient_text_ends_one_request_and_is_counted() {
    let (history, mut state, settings) = (history(1, 1), ManageState::default(), settings(8_000));
    state.transient("It is noon.");
    let with = manage(&history, &mut state, &settings);
    assert_eq!(with.apply_to(history.clone()).last(), Some(&Message::user("It is noon.")));
    let without = manage(&history, &mut state, &settings);
    assert_eq!(without.edits(), []);
    assert!(with.overview().size > without.overview().size);
}

#[test]
fn a_cut_result_stays_cut_when_a_block_beside_it_is_dropped() {
    let (mut history, mut state, settings) =
        (history(1, 2_000), ManageState::default(), settings(8_000));
    let mut request = history.clone();
    request[3].blocks.push("It is noon.".into());
    manage(&request, &mut state, &settings);
    history.extend(step(1, 1));
    let managed = manage(&history, &mut state, &settings);
    assert_eq!(managed.overview().actions, []);
    assert!(managed.overview().size.get() < 1_000);
}

#[test]
fn old_system_notices_are_summarized_and_the_first_and_newest_stay() {
    let (mut history, mut state, settings) =
        (history(0, 0), ManageState::default(), settings(32_000));
    history.push(Message::system("Answer in French from now on."));
    for turn in 0..120 {
        history.extend(step(turn, 5));
        history.push(Message::system(format!("Notice {turn}. {}", "word ".repeat(250))));
        let sent = manage(&history, &mut state, &settings).apply_to(history.clone());
        assert!(sent.contains(&history[2]) && sent.last() == history.last());
    }
    let sent = manage(&history, &mut reloaded(&state), &settings).apply_to(history.clone());
    assert!(!sent.contains(&history[3 + 3 * 50 + 2]));
}

/// A message that its host may mark as a note.
struct Marked(Message, bool);

impl HostMessage for Marked {
    fn read(&self) -> Message {
        self.0.clone()
    }

    fn edit(&mut self, index: usize, block: Option<&ctxkit::Block>) {
        self.0.edit(index, block);
    }

    fn write(message: &Message) -> Vec<Self> {
        vec![Self(message.clone(), false)]
    }

    fn is_note(&self) -> bool {
        self.1
    }
}

#[test]
fn notes_never_take_the_place_of_the_users_latest_message() {
    let tagged = "<system-reminder>Mind the to-do list.</system-reminder>";
    for (note, is_marked) in [(tagged, false), ("Mind the to-do list.", true)] {
        let mut history: Vec<_> = history(0, 0).into_iter().map(|it| Marked(it, false)).collect();
        for number in 0..60 {
            history.extend(step(number, 70).map(|it| Marked(it, false)));
            history.push(Marked(Message::user(note), is_marked));
        }
        let managed = manage(&history, &mut ManageState::default(), &settings(4_000));
        assert!(managed.overview().actions.iter().any(|action| action.is_summary()));
        assert!(managed.apply_to(history).iter().any(|it| it.0 == Message::user("Read it all.")));
    }
}

#[test]
fn a_summarized_message_comes_back_when_it_is_the_latest_again() {
    let (mut history, mut state, settings) =
        (history(19, 70), ManageState::default(), settings(8_000));
    history.push(Message::user("Stop."));
    let task = history[1].clone();
    assert!(!manage(&history, &mut state, &settings).apply_to(history.clone()).contains(&task));
    history.pop();
    let managed = manage(&history, &mut reloaded(&state), &settings);
    assert!(managed.overview().is_rewrite && managed.overview().actions.is_empty());
    assert!(managed.apply_to(history).contains(&task));
}
