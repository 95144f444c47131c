//! Requests that the provider refuses.

use ctxkit::{
    Agent, Block, Error, Llm as _, LlmError, Overflow, Reasoning, Reply, Request,
    TokenCounter as _, ToolCall, Trust, Workspace, assemble::MemoryFiles, compact::CompactError,
};
use ctxkit_testkit::{Scripted, Strict, check};

use super::fixture::*;

/// Reads so many times, and summarizes when asked.
fn reader(mut reads: usize) -> impl FnMut(&Request) -> Result<Reply, LlmError> {
    move |request| {
        Ok(if wants_summary(request) {
            text("Files were read.")
        } else if reads == 0 {
            text("Done.")
        } else {
            reads -= 1;
            calls(&["read"])
        })
    }
}

fn no_numbers() -> LlmError {
    LlmError::Overflow(Overflow::default())
}

#[tokio::test]
async fn one_overflow_with_numbers_teaches_the_real_window() {
    let llm = Strict::new(Scripted::from_fn(window(200_000), reader(60))).with_real_window(4_000);
    let events = Log::new();
    let builder = Agent::builder(llm.clone()).tool(giving("read", words(300)));
    let mut agent = builder.on_event(events.observer()).build().unwrap();
    assert_eq!(agent.run("Go.").await.unwrap().text, "Done.");
    assert_eq!(events.labels("Recovering").len(), 1);
    assert_eq!(agent.conversation().thread().view().limits().window().get(), 4_000);
}

#[tokio::test]
async fn overflows_without_numbers_find_a_window_declared_fifty_times_too_large() {
    let (mut read, events) = (reader(20), Log::new());
    let llm = Scripted::from_fn(window(400_000), move |request| {
        if ctxkit::Estimate.request(request).get() > 8_000 {
            Err(no_numbers())
        } else {
            read(request)
        }
    });
    // The thread was begun on a model that had such a window.
    let mut thread = ctxkit::Thread::new(llm.model().clone());
    for _ in 0..18 {
        thread.say(words(10_000));
        thread.reply(text("Noted.")).unwrap();
    }
    let builder = agent(&llm).thread(thread).tool(giving("read", words(3_000)));
    let mut agent = builder.on_event(events.observer()).build().unwrap();
    assert_eq!(agent.run("Go.").await.unwrap().text, "Done.");
    let found = agent.conversation().thread().view().limits().window().get();
    assert!((7_200..=16_000).contains(&found), "{found}");
    assert!(events.labels("Recovering").len() < 20, "{:?}", events.labels("Recovering"));
}

#[tokio::test]
async fn a_short_prompt_is_not_blamed_where_the_output_allowed_made_the_overflow() {
    for overflow in [Overflow::default(), Overflow::new(None, Some(4_000.into()))] {
        let llm = Scripted::from_fn(window(200_000), move |request| {
            let asked = ctxkit::Estimate.request(request) + request.max_output.unwrap();
            if asked.get() > 4_000 { Err(LlmError::Overflow(overflow)) } else { Ok(text("Done.")) }
        });
        let mut agent = agent(&llm).build().unwrap();
        agent.run("Go.").await.unwrap();
        assert!(agent.conversation().thread().view().limits().window().get() >= 3_600);
    }
}

#[tokio::test]
async fn a_strategy_that_frees_as_little_as_it_can_still_finds_the_window() {
    let llm = Scripted::from_fn(window(100_000), |request| {
        let is_too_large = ctxkit::Estimate.request(request).get() > 2_000;
        if is_too_large { Err(no_numbers()) } else { Ok(text("Done.")) }
    });
    let mut thread = ctxkit::Thread::new(llm.model().clone());
    for _ in 0..900 {
        thread.say(words(90));
    }
    let oldest_first = |view: &ctxkit::thread::View, _: &ctxkit::compact::Situation| {
        let excess = view.size() - view.limits().hard_limit();
        let start = view.items()[0].start();
        let oldest = view.items().iter().take_while(|item| item.start() - start < excess);
        oldest.fold(ctxkit::compact::Plan::default(), |plan, item| plan.drop(item.id()))
    };
    let mut agent = Agent::builder(llm).thread(thread).strategy(oldest_first).build().unwrap();
    assert_eq!(agent.run("Go.").await.unwrap().text, "Done.");
}

#[tokio::test]
async fn a_provider_that_finds_every_request_too_large_is_not_asked_for_ever() {
    let llm = Scripted::from_fn(window(32_000), |_| Err(no_numbers()));
    let error = agent(&llm).build().unwrap().run("Go.").await.unwrap_err();
    assert!(matches!(error, Error::Compact(CompactError::CannotFit(_))), "{error}");
    assert!(llm.requests().len() < 10);
}

#[tokio::test]
async fn rules_that_were_sized_for_the_declared_window_shrink_to_the_real_one() {
    let llm = Strict::new(Scripted::from_fn(window(200_000), reader(1))).with_real_window(4_000);
    let rule = |name| format!("{name} rule.\n{}", "Be careful with this.\n".repeat(2_000));
    let files =
        MemoryFiles::from_iter([("AGENTS.md", rule("Root")), ("sub/AGENTS.md", rule("Sub"))]);
    files.insert("sub/f.txt", "text");
    let builder = Agent::builder(llm).workspace(Workspace::new(files, Trust::Trusted));
    let mut agent = builder.tool(giving("read", "ok")).build().unwrap();
    assert_eq!(agent.run("See @sub/f.txt").await.unwrap().text, "Done.");
    let request = agent.conversation().thread().view().request().unwrap();
    assert_eq!(check::faithful(&request, ["Root rule."]), []);
    let nested = agent.conversation().thread().view().pin("rule sub/AGENTS.md").unwrap();
    assert!(nested.text.len() < 4_000);
}

#[tokio::test]
async fn reasoning_that_the_provider_refuses_is_dropped_once() {
    let thought = Reasoning::new(script([]).model().id.clone(), "Hm.");
    let reply = Reply::new([Block::from(thought), ToolCall::new("call", "a", "{}").into()]);
    let stale = || Err(LlmError::StaleReasoning("expired".into()));
    let llm =
        Scripted::from_results(window(8_000), [Ok(reply), stale(), Ok(text("Done.")), stale()]);
    let mut agent = agent(&llm).tool(giving("a", "ok")).build().unwrap();
    assert_eq!(agent.run("Go.").await.unwrap().text, "Done.");
    let blocks: Vec<_> = llm.requests()[1..].iter().map(|it| it.messages[1].blocks.len()).collect();
    assert_eq!(blocks, [2, 1]);
    // With no reasoning left, asking again would not help.
    assert!(matches!(agent.run("More.").await, Err(Error::Llm(LlmError::StaleReasoning(_)))));
}

#[tokio::test]
async fn after_an_outage_the_same_request_goes_out_again() {
    let outage = Err(LlmError::unavailable("down"));
    let llm = Scripted::from_results(window(8_000), [Ok(calls(&["a"])), outage, Ok(text("Done."))]);
    let mut agent = agent(&llm).tool(giving("a", "ok")).build().unwrap();
    assert!(matches!(agent.run("Go.").await, Err(Error::Llm(LlmError::Unavailable { .. }))));
    agent.proceed().await.unwrap();
    assert_eq!(llm.requests()[1], llm.requests()[2]);
}

#[tokio::test]
async fn a_thread_goes_on_after_any_error_that_a_gateway_gave_for_a_while() {
    let too_large = Overflow::default().with_kind(ctxkit::OverflowKind::Bytes);
    let too_small = Overflow::new(None, Some(70.into()));
    for error in [LlmError::Overflow(too_large), no_numbers(), LlmError::Overflow(too_small)] {
        let mut first = agent(&script([text("Noted.")])).build().unwrap();
        first.run(words(5_000)).await.unwrap();
        let thread = first.conversation().thread().clone();

        let model = thread.view().model().clone();
        let broken = Scripted::from_fn(model.clone(), move |_| Err(error.clone()));
        let mut second = agent(&broken).thread(thread).build().unwrap();
        second.run(words(5_000)).await.unwrap_err();

        let conversation = second.conversation();
        for thread in [conversation.thread().clone(), conversation.thread().fork().unwrap()] {
            let mended = Scripted::new(model.clone(), [text("Done.")]);
            assert_eq!(
                agent(&mended).thread(thread).build().unwrap().proceed().await.unwrap().text,
                "Done."
            );
        }
    }
}

#[tokio::test]
async fn a_half_written_image_that_the_provider_refuses_leaves_the_request() {
    let llm = Scripted::from_fn(window(32_000), |request| {
        let has_image =
            request.messages.iter().flat_map(|it| &it.blocks).any(|it| it.media_count() > 0);
        if has_image { Err(LlmError::RefusedMedia("truncated".into())) } else { Ok(text("Done.")) }
    });
    let header = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x10\0\0\0\x10\x08\x02\0\0\0";
    let mut thread = ctxkit::Thread::new(llm.model().clone());
    thread.say(ctxkit::Message::new(ctxkit::Role::User, [ctxkit::Image::from_bytes(header)]));
    assert_eq!(agent(&llm).thread(thread).build().unwrap().proceed().await.unwrap().text, "Done.");
    assert_eq!(llm.requests().len(), 2);
}
