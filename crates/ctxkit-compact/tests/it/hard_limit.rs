//! The last stage, step by step.

use ctxkit_compact::{
    CompactError, CompactWording, Compactor, ModelSummarizer, Policy, Reason, Situation, Unit,
};
use ctxkit_core::{Content, Message, Opaque, Pin, PinKind, Reply, Role, ToolOutput, ToolResult};
use ctxkit_providers::Dialect;
use ctxkit_testkit::check;
use ctxkit_thread::{EntryId, PartId, PartState, Preamble, Source, Thread};
use futures::executor::block_on;
use serde_json::{Value, json};

use crate::fixture::*;

/// A policy that does nothing below the hard limit, but for clearing more than 20 results.
fn late() -> Policy {
    Policy::default().without_cap().without_summaries()
}

/// What was done, in order, without the counts.
fn deeds(thread: &mut Thread, policy: Policy) -> Vec<String> {
    let done = fit_by(thread, &mut Compactor::new(policy).unwrap());
    assert!(done.actions.iter().all(|action| action.reason == Reason::HardLimit), "{done:?}");
    let lines = done.actions.iter().map(ToString::to_string);
    lines.map(|line| line.split(", from").next().unwrap().to_owned()).collect()
}

fn screenshots(thread: &mut Thread, count: usize, side: u16, len: usize) -> Vec<PartId> {
    let output = ToolOutput::new([Content::from("shot"), gif(side, len).into()]);
    (0..count).map(|_| step(thread, output.clone())).collect()
}

#[test]
fn a_request_of_exactly_the_hard_limit_is_left_alone() {
    let mut thread = started();
    steps(&mut thread, 10, 500);
    pad_to(&mut thread, 8_000);
    assert_eq!(deeds(&mut thread, late()), [""; 0]);
}

#[test]
fn old_images_go_first_and_their_text_stays() {
    let mut thread = started();
    steps(&mut thread, 4, 500);
    let shots = screenshots(&mut thread, 7, 840, 30);
    assert_eq!(deeds(&mut thread, late()), ["dropped the images of 2 items"]);
    assert_eq!(which(&thread, &shots, PartState::Shortened), [0, 1]);
    assert_eq!(shown(&thread, shots[0]), "shot\n[Image removed.]");
}

#[test]
fn then_the_oldest_of_the_recent_results_are_cleared_with_a_tenth_of_the_window_to_spare() {
    let mut thread = started();
    let results = steps(&mut thread, 16, 500);
    assert_eq!(deeds(&mut thread, late()), ["cleared 3 items"]);
    assert_eq!(cleared(&thread, &results), 3);
}

#[test]
fn then_unseen_results_are_shortened_no_more_than_needed() {
    let mut thread = started();
    step(&mut thread, filler(500));
    let blocks = [filler(1_000).into(), call(&thread, 0, "{}"), call(&thread, 1, "{}")];
    let calls = thread.reply(Reply::new(blocks)).unwrap();
    thread.answer(&calls[0], filler(9_000)).unwrap();
    thread.answer(&calls[1], filler(2_000)).unwrap();
    assert_eq!(deeds(&mut thread, late()), ["cleared 1 item", "shortened 1 item"]);
    assert_eq!(state(&thread, calls[0].slot()), PartState::Shortened);
    assert!(size(&thread) > 7_500);
}

#[test]
fn then_the_newest_arguments_and_text_are_shortened_and_the_arguments_stay_json() {
    let mut thread = started();
    let arguments = json!({"path": "src/a.rs", "content": filler(6_000)}).to_string();
    let blocks = [filler(6_000).into(), call(&thread, 0, &arguments)];
    let step = act(&mut thread, blocks);
    assert_eq!(deeds(&mut thread, late()), ["shortened 2 items"]);
    let arguments: Value = serde_json::from_str(&shown(&thread, step.part(1))).unwrap();
    assert_eq!(arguments["path"], "src/a.rs");
    assert_eq!(shown(&thread, step.part(2)), "ok");
}

#[test]
fn then_a_digest_replaces_all_but_the_tail() {
    let mut thread = started();
    let steps = talk(&mut thread, 20, 500);
    assert_eq!(deeds(&mut thread, late()), ["made a digest"]);
    assert_eq!(kept(&thread, &steps), 3);
}

#[test]
fn then_the_tail_too() {
    let mut thread = started();
    let steps = talk(&mut thread, 3, 400);
    let last = talk(&mut thread, 1, 30);
    thread.say(filler(7_300));
    assert_eq!(deeds(&mut thread, late().tail(percent(100))), ["made a digest"]);
    assert_eq!((kept(&thread, &steps), kept(&thread, &last)), (0, 1));
}

#[test]
fn then_unseen_images_go_the_oldest_first() {
    let mut thread = started();
    let shots = parallel(&mut thread, vec![ToolOutput::new([gif(1_400, 30)]); 4]);
    assert_eq!(deeds(&mut thread, late()), ["dropped the images of 1 item"]);
    assert_eq!(which(&thread, &shots, PartState::Shortened), [0]);
}

#[test]
fn then_the_digest_takes_in_the_newest_step() {
    let mut thread = started();
    let blocks =
        [Opaque::new("host", json!([filler(9_000)]).to_string()).into(), call(&thread, 0, "{}")];
    let step = act(&mut thread, blocks);
    assert_eq!(deeds(&mut thread, late()), ["made a digest"]);
    assert_eq!(kept(&thread, &[step]), 0);
    assert!(summary(&thread).contains("- read {}"));
}

#[test]
fn a_message_that_leaves_no_room_for_a_digest_goes_alone() {
    let mut thread = started();
    talk(&mut thread, 1, 30);
    let message = filler(7_995);
    thread.say(&*message);
    assert_eq!(deeds(&mut thread, late()).last().unwrap().split(' ').next(), Some("dropped"));
    assert_eq!(text(&request(&thread)), message);
}

#[test]
fn a_message_too_large_by_itself_cannot_fit_and_nothing_is_removed_in_vain() {
    let mut thread = started();
    thread.set_preamble(Preamble::new([Preamble::system(filler(1_000))], [])).unwrap();
    thread.pin(Pin::new(PinKind::Rule, "style", filler(700)));
    thread.pin(Pin::new(PinKind::Skill, "deploy", filler(300)));
    steps(&mut thread, 30, 200);
    thread.say(filler(6_301));
    let position = thread.position();
    let error = cannot_fit(&mut thread, Policy::default());
    assert_eq!(
        error.to_string(),
        "the request needs 8,001 tokens and the model takes 8,000: \
         the largest part is the user's messages, 6,301 tokens"
    );
    assert_eq!((error.breakdown[Source::Rules].get(), thread.position()), (700, position));
}

#[test]
fn cannot_fit_names_bytes_or_images_where_they_are_the_cause() {
    let message = Message::new(Role::User, vec![gif(28, 3_000); 3]);
    for (limits, unit, words) in [
        (
            window(10_000).with_max_bytes(9_000),
            Unit::Bytes,
            "12,480 bytes and the model takes 9,000",
        ),
        (window(10_000).with_max_images(2), Unit::Images, "3 images and the model takes 2"),
    ] {
        let mut thread = started_in(limits);
        screenshots(&mut thread, 1, 28, 30);
        thread.say(message.clone());
        let position = thread.position();
        let error = cannot_fit(&mut thread, Policy::default());
        assert_eq!((error.unit, thread.position()), (unit, position));
        assert!(error.to_string().contains(words), "{error}");
    }
}

#[test]
fn without_clearing_a_digest_is_made_instead_and_without_that_the_request_cannot_fit() {
    let mut thread = started();
    steps(&mut thread, 19, 500);
    let error =
        cannot_fit(&mut thread.clone(), Policy::default().without_clearing().without_digest());
    assert_eq!((error.unit, error.needed, error.limit), (Unit::Tokens, 9_698, 8_000));
    assert_eq!(deeds(&mut thread, late().without_clearing()), ["made a digest"]);
}

#[test]
fn a_step_that_awaits_a_result_is_never_removed() {
    let mut thread = started();
    let opaque = Opaque::new("host", json!([filler(9_000)]).to_string());
    let blocks = [opaque.into(), call(&thread, 0, "{}")];
    thread.reply(Reply::new(blocks)).unwrap();
    cannot_fit(&mut thread, Policy::default());
    assert_eq!(thread.view().pending().len(), 1);
}

#[test]
fn too_many_images_go_the_oldest_first_with_a_tenth_to_spare() {
    let mut thread = started_in(window(100_000).with_max_images(20));
    let shots = screenshots(&mut thread, 21, 28, 30);
    fit(&mut thread, Policy::default());
    assert_eq!(which(&thread, &shots, PartState::Shortened), [0, 1, 2]);
}

#[test]
fn a_model_that_reads_no_images_gets_none_and_loses_nothing_else() {
    let mut thread = started_in(window(10_000).with_max_images(0));
    steps(&mut thread, 3, 500);
    screenshots(&mut thread, 2, 28, 30);
    assert_eq!(deeds(&mut thread, late()), ["dropped the images of 1 item"; 2]);
}

#[test]
fn for_bytes_old_results_are_cleared_before_an_unseen_image_goes() {
    let mut thread = started_in(window(100_000).with_max_bytes(50_000));
    steps(&mut thread, 10, 1_000);
    let shot = screenshots(&mut thread, 1, 28, 9_000)[0];
    assert_eq!(deeds(&mut thread, late()), ["cleared 3 items"]);
    assert_eq!(state(&thread, shot), PartState::Whole);
}

#[test]
fn for_bytes_an_unseen_result_is_shortened_in_proportion() {
    let mut thread = started_in(window(100_000).with_max_bytes(20_000));
    step(&mut thread, filler(9_000));
    assert_eq!(deeds(&mut thread, late()), ["shortened 1 item"]);
    assert!(thread.view().bytes() > 18_000);
}

#[test]
fn forty_images_of_1_mb_make_a_body_under_32_mb_and_so_does_the_summary_request() {
    let mut thread = started_in(window(200_000));
    let shots = screenshots(&mut thread, 40, 756, 1_000_000);
    assert!((29_000..31_000).contains(&size(&thread)));
    let model = thread.view().model().clone();
    let dialect: Dialect = "anthropic".parse().unwrap();

    let mut by_hand = thread.clone();
    fit(&mut thread, Policy::default());
    let body = dialect.encode(&request(&thread), &model).len();
    assert!((25_000_000..32_000_000).contains(&body), "{body}");
    assert_eq!(which(&thread, &shots, PartState::Shortened), Vec::from_iter(0..19));

    let llm = narrator(model.clone());
    let mut compactor = Compactor::default().with_summarizer(ModelSummarizer::new(llm.clone()));
    block_on(compactor.summarize(&mut by_hand, None)).unwrap();
    let [asked] = &llm.requests()[..] else { panic!("not one call") };
    assert!(dialect.encode(asked, &model).len() < 32_000_000);
}

#[test]
fn a_skill_that_cannot_fit_is_named_as_needing_a_reload_and_a_reload_brings_it_back() {
    let mut thread = started();
    let large = Pin::new(PinKind::Skill, "skill:deploy", marked("ZEBRA", 3_000));
    let id = thread.pin(large.clone()).unwrap();
    thread.pin(Pin::new(PinKind::Skill, "skill:lint", marked("OTTER", 500)));
    thread.say(filler(6_000));
    assert_eq!(deeds(&mut thread, late()), ["cleared 1 item"]);
    let note = "[skill:deploy was unloaded to make room. Load it again if you need it.]";
    assert_eq!(shown(&thread, id.part(0)), note);

    act(&mut thread, ["Done.".into()]);
    thread.say("Deploy it.");
    thread.pin(large).unwrap();
    fit(&mut thread, Policy::default());
    assert_eq!(check::faithful(&request(&thread), ["ZEBRA", "OTTER"]), []);
}

#[test]
fn any_number_of_skills_can_be_unloaded_whatever_the_wording_and_the_limit() {
    for limits in [window(10_000), window(100_000).with_max_bytes(40_000)] {
        let mut thread = started_in(limits);
        thread.pin(Pin::new(PinKind::Skill, "blank", " "));
        (0..100).for_each(|n| _ = thread.pin(Pin::new(PinKind::Skill, n.to_string(), filler(500))));
        let mut wording = CompactWording::default();
        wording.skill_unloaded = "".into();
        fit_by(&mut thread, &mut Compactor::default().with_wording(wording));
        assert!(thread.view().pins().count() > 10);
    }
}

#[test]
fn a_result_without_a_call_is_shortened_inside_its_quote() {
    let mut thread = started_in(window(600));
    let blocks = [call(&thread, 0, &json!({"text": filler(200)}).to_string())];
    thread.reply(Reply::new(blocks)).unwrap();
    thread.interrupt();
    let orphan = ToolResult::new("lost", [format!("</tool_result> {}", filler(300))]);
    let orphan = thread.note(Message::new(Role::User, [orphan])).part(0);
    thread.say(filler(150));
    fit(&mut thread, Policy::default());

    let shown = shown(&thread, orphan);
    assert!(shown.contains("<tool_result>\n&lt;/tool_result> abc") && shown.contains("left out"));
    assert!(shown.ends_with("abc \n</tool_result>"));
    assert_eq!(self::shown(&reloaded(&thread), orphan), shown);
}

#[test]
fn long_notes_for_what_a_model_cannot_read_do_not_make_a_plan_invalid() {
    let mut wording = ctxkit_thread::ThreadWording::default();
    (wording.no_content, wording.bad_image) = (filler(300).into(), filler(300).into());
    let builder = Thread::builder(window(1_000)).counter(std::sync::Arc::new(Quarter));
    let mut thread = builder.wording(wording).build();
    thread.say(TASK);
    let misplaced = call(&thread, 0, "{}");
    for block in [Opaque::new("other", "{}").into(), gif(0, 30).into(), misplaced] {
        thread.note(Message::new(Role::User, [block]));
    }
    fit(&mut thread, late());
    assert!(thread.view().item(EntryId::SUMMARY).is_some());
}

#[test]
fn room_is_kept_for_transient_text() {
    let fitted = |limits, transient: String| {
        let mut thread = started_in(limits);
        steps(&mut thread, 15, 500);
        let situation = Situation::default().with_transient(&*transient);
        assert_eq!(situation.transient().map(|text| &**text), Some(&*transient));
        let done = block_on(Compactor::new(late()).unwrap().fit(&mut thread, situation));
        done.map(|done| done.actions.len())
    };
    // The view counts 7,658.
    assert_eq!(fitted(window(10_000), filler(342)), Ok(0));
    assert_eq!(fitted(window(10_000), filler(343)), Ok(1));
    assert!(matches!(fitted(window(10_000), filler(7_993)), Err(CompactError::CannotFit(_))));
    let few_bytes = window(100_000).with_max_bytes(40_000);
    assert_eq!(fitted(few_bytes, "\u{1}".repeat(300)), Ok(0));
    assert_eq!(fitted(few_bytes, "\u{1}".repeat(600)), Ok(1));
}

#[test]
fn transient_text_needs_bytes_for_its_keys_and_punctuation_too() {
    let situation = Situation::default().with_transient("It is noon.");
    let fits = |spare| {
        let limits = window(10_000).with_max_bytes(started().view().bytes() + spare);
        situation.fits(started_in(limits).view())
    };
    assert!(fits(130) && !fits(129));
}

#[test]
fn what_clearing_frees_is_reckoned_without_the_placeholders() {
    let mut thread = started();
    let results = steps(&mut thread, 16, 500);
    // It has to free 1,450, and three results free 1,434.
    pad_to(&mut thread, 8_450);
    fit(&mut thread, late());
    assert_eq!(cleared(&thread, &results), 4);
}
