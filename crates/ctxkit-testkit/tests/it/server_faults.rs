use std::{io::Read as _, thread, time::Duration};

use ctxkit_core::{LlmError, Overflow};
use ctxkit_testkit::{
    Dialect::{self, *},
    Fault, Scripted, Server, Strict,
};

use crate::{
    fixtures::{body, limits},
    http::{HEADERS, Response, begin, post, read},
    server::{reply, serve},
};

fn with(fault: Fault, dialect: Dialect, stream: bool) -> Response {
    let (server, llm) = serve(limits(8_000), reply());
    server.inject(fault.clone());
    let response = post(&server, dialect, &body(dialect), stream);
    assert_eq!(llm.requests().len(), usize::from(fault == Fault::Trickle));
    assert!(is_closed(&post(&server, dialect, &body(dialect), true)), "the fault strikes once");
    response
}

fn is_closed(response: &Response) -> bool {
    let ends = ["message_stop", "[DONE]", "response.completed", "finishReason", "\"done\":true"];
    ends.iter().any(|end| response.text().contains(end))
}

#[test]
fn a_trickle_is_the_same_response_a_byte_at_a_time() {
    for &dialect in Dialect::ALL {
        let response = with(Fault::Trickle, dialect, true);
        assert!(response.chunks.iter().all(|chunk| chunk.len() == 1));
        assert_eq!(
            response.text(),
            post(&serve(limits(8_000), reply()).0, dialect, &body(dialect), true).text()
        );
    }
}

#[test]
fn a_stream_can_fail_after_it_has_begun() {
    for &dialect in Dialect::ALL {
        for fault in [Fault::Break, Fault::EndEarly, Fault::ErrorInside] {
            let response = with(fault.clone(), dialect, true);
            let case = format!("{dialect:?}, {fault:?}: {}", response.text());
            assert!(response.status == 200 && response.text().contains("This rep"), "{case}");
            assert!(!is_closed(&response), "{case}");
            assert_eq!(response.is_whole, fault != Fault::Break, "{case}");
            assert_eq!(response.text().contains("the server failed"), fault == Fault::ErrorInside);
        }
        assert!(!with(Fault::ErrorInside, dialect, false).json()["error"].is_null());
        assert!(with(Fault::EndEarly, dialect, false).events().is_empty());
    }
}

#[test]
fn waits_and_spent_quotas_are_told_as_each_provider_does() {
    let wait = |dialect| with(Fault::RateLimit(Duration::from_millis(1_500)), dialect, false);
    assert!(wait(Anthropic).head.contains("retry-after: 2\r"));
    assert!(wait(OpenAiChat).head.contains("retry-after-ms: 1500\r"));
    let gemini = wait(Gemini);
    assert_eq!(gemini.json()["error"]["details"][0]["retryDelay"], "1.5s");
    assert!(gemini.status == 429 && !gemini.head.contains("retry-after"));
    let spent = [
        (Anthropic, "enforced_spend_limit_reached"),
        (OpenAiResponses, "insufficient_quota"),
        (Gemini, "PerDay"),
    ];
    for (dialect, words) in spent {
        assert!(with(Fault::QuotaSpent, dialect, true).text().contains(words));
    }
    let overloaded = with(Fault::Status(529), Anthropic, true);
    assert!(overloaded.status == 529 && overloaded.text().contains("overloaded_error"));
}

#[test]
fn a_stall_holds_up_one_request_until_the_server_is_dropped() {
    let (server, _) = serve(limits(8_000), reply());
    let [mut silent, halting] =
        [(Fault::Stall, 1), (Fault::StallMidway, 2)].map(|(fault, count)| {
            server.inject(fault);
            let stream = begin(&server, Ollama, body(Ollama), true, HEADERS);
            while server.received().len() < count {
                thread::yield_now();
            }
            stream
        });
    assert!(is_closed(&post(&server, Ollama, &body(Ollama), true)));
    drop(server);
    assert_eq!(silent.read(&mut [0]).unwrap_or_default(), 0);
    let halted = read(halting);
    assert!(!halted.is_whole && !halted.events().is_empty());
}

#[test]
fn the_models_own_errors_are_put_on_the_wire() {
    let errors = [
        (
            LlmError::Overflow(Overflow::new(Some(9.into()), Some(8.into()))),
            400,
            "9 tokens > 8 maximum",
        ),
        (
            LlmError::RateLimited { message: String::new(), retry_after: None },
            429,
            "rate_limit_error",
        ),
        (LlmError::unavailable("down"), 503, "down"),
        (LlmError::StaleReasoning(String::new()), 400, "bound to a different conversation"),
        (LlmError::Rejected("no".into()), 400, "\"no\""),
    ];
    let llm = Scripted::from_results(limits(8_000), errors.clone().map(|(error, ..)| Err(error)));
    let server = Server::start(Strict::new(llm)).unwrap();
    for (_, status, words) in errors {
        let response = post(&server, Anthropic, &body(Anthropic), false);
        assert!(
            response.status == status && response.text().contains(words),
            "{}",
            response.text()
        );
    }
}
