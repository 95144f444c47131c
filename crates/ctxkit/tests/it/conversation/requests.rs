//! Preparing a request, and taking its reply and results.

use ctxkit::{
    Error, Estimate, LlmError, Overflow, Policy, Share, Stop, Thread, TokenCounter as _, Tokens,
    ToolContext, Usage,
    compact::{CompactError, Plan, Situation, SummaryError},
    thread::{EntryKind, MemoryStore, RepairKind, Source, ThreadError, ThreadStore, View},
};

use super::*;

#[tokio::test]
async fn a_reply_to_a_request_that_is_out_of_date_is_refused() {
    let mut conversation = conversation(8_000).build().unwrap();
    conversation.say("One.");
    let before_message = conversation.prepare().await.unwrap();
    conversation.say("Two.");
    let current = conversation.prepare().await.unwrap();
    let mut fork = conversation.fork(None).unwrap();
    assert!(matches!(conversation.record(before_message, text("No.")), Err(Error::Stale)));
    assert!(matches!(fork.record(current.clone(), text("No.")), Err(Error::Stale)));
    conversation.record(current.clone(), text("Yes.")).unwrap();
    assert!(matches!(conversation.record(current, text("No.")), Err(Error::Stale)));
    assert_eq!(conversation.thread().history().count(), 3);
}

#[tokio::test]
async fn no_request_is_made_of_nothing_or_while_a_call_is_open() {
    let mut conversation = conversation(8_000).build().unwrap();
    assert!(matches!(conversation.prepare().await, Err(Error::Thread(ThreadError::Empty))));
    conversation.say("Go.");
    let calls = reply(&mut conversation, calls(&["a"])).await;
    let refused = conversation.prepare().await;
    assert!(matches!(refused, Err(Error::Thread(ThreadError::Pending(open))) if open == calls));
    conversation.answer(&calls[0], "ok").unwrap();
    let again = conversation.answer(&calls[0], "again");
    assert!(matches!(again, Err(Error::Thread(ThreadError::NotPending(_)))));
}

#[tokio::test]
async fn transient_text_is_counted_and_sent_once_but_never_logged() {
    let mut conversation = conversation(8_000).build().unwrap();
    conversation.say("Go.");
    let plain = overview(&mut conversation).await;
    let situation = Situation::default().with_transient("It is noon.");
    let prepared = conversation.prepare_in(situation).await.unwrap();
    assert_eq!(prepared.request().transient.as_deref(), Some("It is noon."));
    assert_eq!(prepared.overview().size, Estimate.request(prepared.request()));
    assert_eq!(prepared.overview().size - plain.size, prepared.overview().breakdown[Source::Notes]);
    conversation.record(prepared, text("Done.")).unwrap();
    let log = serde_json::to_string(&conversation.thread().events(0).collect::<Vec<_>>()).unwrap();
    assert!(log.contains("Done.") && !log.contains("noon"));
}

#[tokio::test]
async fn the_overview_foresees_what_the_provider_reports() {
    let llm = Strict::new(Scripted::from_fn(window(32_000), |_| Ok(calls(&["read"]))));
    let builder = conversation(32_000).system("Be careful.").tools([spec("read")]);
    let mut conversation = builder.build().unwrap();
    conversation.say("Go.");
    let mut spent = Usage::default();
    for _ in 0..3 {
        let prepared = conversation.prepare().await.unwrap();
        let reply = llm.complete(prepared.request()).await.unwrap();
        let (overview, usage) = (prepared.overview(), reply.usage.unwrap());
        assert_eq!((overview.size, overview.breakdown.total()), (usage.prompt, usage.prompt));
        assert_eq!((overview.cached, overview.is_rewrite), (usage.cache_read, false));
        assert_eq!(overview.breakdown[Source::Tools], Estimate.tool(&spec("read")));
        spent += usage;
        let calls = conversation.record(prepared, reply).unwrap();
        conversation.answer(&calls[0], words(100)).unwrap();
    }
    assert_eq!(conversation.usage(), spent);
}

#[tokio::test]
async fn the_overview_tells_of_a_rewrite_and_of_what_stays_cached() {
    let policy = Policy::default().keep_recent(1).clear_at(Share::percent(10));
    let mut conversation = conversation(8_000).strategy(policy).build().unwrap();
    conversation.say("Go.");
    let opening = overview(&mut conversation).await.size;
    for _ in 0..2 {
        step(&mut conversation, calls(&["read"]), words(500)).await;
    }
    let overview = overview(&mut conversation).await;
    assert!(overview.is_rewrite && opening < overview.cached && overview.cached.get() < 50);
    assert!(overview.actions[0].to_string().starts_with("cleared 1 item"));
    assert_eq!(overview.actions[0].after, overview.size);
}

#[tokio::test]
async fn a_reply_that_reports_no_usage_counts_as_we_count_it() {
    let mut conversation = conversation(8_000).build().unwrap();
    conversation.say("Go.");
    let prepared = conversation.prepare().await.unwrap();
    let counted = Usage::new(prepared.overview().size, Estimate.block(&"Done.".into()));
    conversation.record(prepared, text("Done.")).unwrap();
    assert_eq!(conversation.usage(), counted);
}

#[tokio::test]
async fn the_host_is_not_given_a_call_that_was_cut_off() {
    let mut conversation = conversation(8_000).build().unwrap();
    conversation.say("Go.");
    let open = reply(&mut conversation, calls(&["a", "b"]).with_stop(Stop::Length)).await;
    assert_eq!(open.iter().map(Call::name).collect::<Vec<_>>(), ["a"]);
    assert_eq!(conversation.thread().view().pending(), open);
}

#[tokio::test]
async fn a_strategy_that_drops_what_follows_a_reply_still_gives_a_valid_request() {
    let no_notes = |view: &View, _: &Situation| {
        let notes = view.items().iter().filter(|item| item.kind() == EntryKind::Note);
        notes.fold(Plan::default(), |plan, note| plan.drop(note.id()))
    };
    let mut conversation = conversation(8_000).strategy(no_notes).build().unwrap();
    turns(&mut conversation, 1).await;
    conversation.thread_mut().note("The build has finished.");
    assert_eq!(request(&mut conversation).await.messages.last().unwrap().text(), "[Continue.]");
}

#[tokio::test]
async fn a_prepare_that_fails_keeps_its_repairs_for_the_next() {
    // The first plan takes the repaired step out of the view, and the second is invalid.
    let flawed = |view: &View, _: &Situation| match view.items() {
        [_, step] if step.kind() == EntryKind::Step => Plan::default().drop(step.id()),
        [message] if view.unseen().is_empty() => Plan::default().drop(message.id()),
        _ => Plan::default(),
    };
    let mut conversation = conversation(8_000).strategy(flawed).build().unwrap();
    conversation.say("Go.");
    step(&mut conversation, call("read", "{"), "ok").await;
    let failed = conversation.prepare().await;
    assert!(matches!(failed, Err(Error::Compact(CompactError::InvalidPlan(_)))), "{failed:?}");
    conversation.say("Again.");
    let repairs = overview(&mut conversation).await.repairs;
    assert_eq!(repairs.iter().map(|it| it.kind).collect::<Vec<_>>(), [RepairKind::Arguments]);
}

#[tokio::test]
async fn a_summary_that_fails_changes_nothing_and_is_paid_for() {
    let llm = script([text("Half a").with_stop(Stop::Length).with_usage(Usage::new(900, 7))]);
    let mut conversation = Conversation::builder(llm).build().unwrap();
    turns(&mut conversation, 5).await;
    let (position, mut spent) = (conversation.thread().position(), conversation.usage());
    let failed = conversation.compact(None).await;
    assert!(matches!(failed, Err(Error::Compact(CompactError::Summary(SummaryError::CutOff)))));
    spent += Usage::new(900, 7);
    assert_eq!((conversation.thread().position(), conversation.usage()), (position, spent));
}

#[tokio::test]
async fn after_a_summary_fails_the_next_try_waits() {
    let llm = Scripted::from_fn(window(8_000), |_| Err(LlmError::unavailable("down")));
    let mut conversation = Conversation::builder(llm.clone()).build().unwrap();
    while llm.requests().is_empty() {
        turns(&mut conversation, 1).await;
    }
    conversation.say("Go.");
    request(&mut conversation).await;
    assert_eq!(llm.requests().len(), 1);
}

#[tokio::test]
async fn without_a_model_a_summary_is_a_digest() {
    let mut conversation = Conversation::builder_for(window(8_000)).build().unwrap();
    turns(&mut conversation, 5).await;
    assert!(conversation.compact(None).await.unwrap().actions[0].is_digest);
}

#[tokio::test]
async fn recover_says_whether_another_request_would_do_better() {
    let mut conversation = conversation(200_000).build().unwrap();
    turns(&mut conversation, 10).await;
    assert!(!conversation.recover(&LlmError::unavailable("down")));
    assert!(!conversation.recover(&LlmError::StaleReasoning("there is none".into())));
    assert!(conversation.recover(&LlmError::Overflow(Overflow::new(None, Some(1_500.into())))));
    let overview = overview(&mut conversation).await;
    assert!(overview.limits.window().get() == 1_500 && overview.size.get() <= 1_200);
}

#[tokio::test]
async fn serve_runs_the_conversations_own_tools_and_leaves_the_rest_to_the_host() {
    let look = tool("look", |_, context| {
        let has_store = context.get::<std::sync::Arc<dyn ThreadStore>>().is_some();
        let title = context.get::<Thread>().unwrap().title().unwrap();
        std::future::ready(format!("{title} {has_store}"))
    });
    let builder = conversation(8_000).tools([spec("hosts")]).tool(look).store(MemoryStore::new());
    let mut conversation = builder.build().unwrap();
    conversation.say("Go.");
    let calls = reply(&mut conversation, calls(&["hosts", "look"])).await;
    assert!(conversation.serve(&calls[0], ToolContext::default()).is_none());
    let served = conversation.serve(&calls[1], ToolContext::default()).unwrap();
    drop(conversation);
    assert_eq!(tokio::spawn(served).await.unwrap().text(), "Go. true");
}

#[tokio::test]
async fn preparing_compacting_and_saving_can_be_spawned() {
    let mut conversation = conversation(8_000).store(MemoryStore::new()).build().unwrap();
    turns(&mut conversation, 5).await;
    let task = tokio::spawn(async move {
        conversation.compact(Some("the answers")).await?;
        conversation.save().await?;
        conversation.prepare().await
    });
    holds_once(task.await.unwrap().unwrap().request(), ["A summary."]);
}

#[test]
fn settings_that_cannot_work_are_refused_when_built() {
    let late = Policy::default().clear_at(Share::percent(90));
    assert!(matches!(conversation(8_000).strategy(late).build(), Err(Error::Setting(_))));
    let twice = conversation(8_000).tools([spec("read"), spec("read")]).build();
    assert!(matches!(twice, Err(Error::Thread(ThreadError::InvalidTool { .. }))));
}

#[tokio::test]
async fn usage_from_before_a_summary_is_not_used_after_it() {
    let store = std::sync::Arc::new(MemoryStore::new());
    let builder = conversation(200_000).store(store.clone());
    let mut conversation = builder.clone().strategy(Policy::off()).build().unwrap();
    while conversation.thread().view().size().get() < 180_000 {
        conversation.say("Go on.");
        reply(&mut conversation, text(&words(10_000))).await;
    }
    conversation.compact(None).await.unwrap();
    conversation.save().await.unwrap();

    let loaded = store.load(conversation.thread().id()).await.unwrap();
    for builder in [builder.clone().thread(conversation.thread().clone()), builder.resume(loaded)] {
        let mut conversation = builder.build().unwrap();
        conversation.say("And now?");
        let overview = overview(&mut conversation).await;
        assert!((15_000..30_000).contains(&overview.size.get()), "{}", overview.size);
        assert_eq!(overview.actions, []);
    }
}

#[tokio::test]
async fn input_and_the_output_allowed_never_exceed_the_window_together() {
    let limits = window(128_000).with_max_output(64_000);
    for limits in [limits, limits.with_reply_room(64_000).unwrap()] {
        let mut thread = Thread::new(limits);
        while thread.view().size().get() < 70_000 {
            thread.say("Go on.");
            thread.reply(text(&words(10_000))).unwrap();
        }
        let mut conversation = Conversation::builder_for(limits).thread(thread).build().unwrap();
        let request = request(&mut conversation).await;
        assert!(Estimate.request(&request) + request.max_output.unwrap() <= Tokens::new(128_000));
    }
}
