//! A request's body through `manage`, as its history grows. What comes out is valid and fits, and
//! is the same with a state that was stored as JSON.

#![no_main]

use std::fmt::Debug;

use ctxkit::{
    Error, HostMessage, Limits, ManageSettings, ManageState, Role, compact::CompactError, manage,
    thread::ThreadError,
};
use ctxkit_providers::{AnthropicMessage, OpenAiChatMessage};
use ctxkit_testkit::{
    Dialect,
    check::{self, Rule, Violation},
};
use futures::executor::block_on;
use serde_json::{Value, json};

/// A body with one of these faults is none of its dialect's, so `manage` promises nothing of it.
const FOREIGN: [Rule; 3] = [Rule::Malformed, Rule::MisplacedBlock, Rule::MisplacedMessage];

/// What `manage` leaves to the host: who speaks last, cache markers, signatures and tools' names.
const HOSTS: [Rule; 4] =
    [Rule::LastTurn, Rule::BadCacheMarker, Rule::BadSignature, Rule::BadToolName];

/// What some servers of the Chat dialect accept, so that it is not repaired for an unknown model.
const CHAT_SERVERS: [Rule; 3] = [Rule::BadCallId, Rule::BadArguments, Rule::BadImage];

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    ctxkit_fuzz::mutate_json(data, size, max_size, seed)
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(body) = serde_json::from_slice::<Value>(bytes) else { return };
    let Some(messages) = body["messages"].as_array() else { return };
    for window in [400, 100_000] {
        let limits = Limits::new(window).unwrap();
        grow::<OpenAiChatMessage>(Dialect::OpenAiChat, messages, limits);
        grow::<AnthropicMessage>(Dialect::Anthropic, messages, limits);
    }
});

fn grow<M>(dialect: Dialect, messages: &[Value], limits: Limits)
where
    M: HostMessage + From<Value> + Into<Value> + Clone + Debug,
{
    let is_foreign = violations(dialect, messages).iter().any(|it| FOREIGN.contains(&it.rule));
    let history: Vec<M> = messages.iter().cloned().map(M::from).collect();
    // The system messages that open a history are sent as the host wrote them.
    let opening = history.iter().take_while(|message| message.read().role == Role::System).count();
    let is_in_opening = |violation: &Violation| {
        let index = violation.path.split('.').nth(1).and_then(|index| index.parse::<usize>().ok());
        index.is_some_and(|index| index < opening)
    };
    let (settings, mut state) = (ManageSettings::new(limits), ManageState::default());
    let send = |history: &[M], state: &mut ManageState| match block_on(manage(
        history, state, &settings,
    )) {
        Ok(managed) => {
            assert!(managed.overview().size <= limits.hard_limit());
            Some(managed.apply_to(history.to_vec()).into_iter().map(M::into).collect::<Vec<_>>())
        }
        Err(Error::Compact(CompactError::CannotFit(_)) | Error::Thread(ThreadError::Empty)) => None,
        Err(error) => panic!("{error}"),
    };

    for len in [history.len() / 2, history.len()] {
        let mut stored = serde_json::from_value(json!(state)).unwrap();
        let sent = send(&history[..len], &mut state);
        assert_eq!(send(&history[..len], &mut stored), sent, "a stored state differs");
        if let Some(sent) = sent.filter(|_| !is_foreign) {
            let mut found = violations(dialect, &sent);
            found.retain(|it| !HOSTS.contains(&it.rule) && !is_in_opening(it));
            found.retain(|it| dialect != Dialect::OpenAiChat || !CHAT_SERVERS.contains(&it.rule));
            assert_eq!(found, [], "{dialect:?}, {len} messages, {limits:?}: {}", json!(sent));
        }
    }
}

fn violations(dialect: Dialect, messages: &[Value]) -> Vec<Violation> {
    check::body(dialect, &json!({ "model": "model", "max_tokens": 1, "messages": messages }))
}
