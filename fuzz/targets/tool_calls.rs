//! The arguments of a call and its result, which a digest searches for files, edits and plans.

#![no_main]

use ctxkit::{
    Limits, Reply, Thread, Tokens, ToolCall,
    compact::{Compactor, Plan, Summary},
    thread::EntryId,
};
use futures::executor::block_on;
use serde_json::json;

const BUDGET: Tokens = Tokens::new(2_000);

libfuzzer_sys::fuzz_target!(|input: &str| {
    let (arguments, output) = input.split_once("\n\n\n").unwrap_or((input, "ok"));
    let mut thread = Thread::new(Limits::new(100_000).unwrap());
    thread.say("Fix it.");
    let command = json!({ "command": arguments }).to_string();
    for (tool, arguments) in [("todo", arguments), ("shell", &command)] {
        let calls = thread.reply(Reply::new([ToolCall::new(tool, tool, arguments)])).unwrap();
        thread.answer(&calls[0], output).unwrap();
    }
    // The second digest reads the sections of the first.
    for _ in 0..2 {
        let last = thread.note("and so on ".repeat(3_000));
        let plan = Plan::default().summarize(Summary::digest(last).at_most(BUDGET));
        block_on(Compactor::default().apply(&mut thread, &plan)).unwrap();
        assert!(thread.view().item(EntryId::SUMMARY).unwrap().tokens() <= BUDGET);
    }
});
