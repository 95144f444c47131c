use ctxkit_core::{Message, Request, ToolResult, ToolSpec};
use ctxkit_testkit::check::{self, Rule::*};
use serde_json::json;

use crate::fixtures::{call, gif, model, places, result, rules, user};

#[test]
fn every_violation_is_listed_with_its_place() {
    let request = Request::new([
        model([call("a"), call("a"), call("b:1")]),
        user([result("a"), " ".into(), result("a"), result("z")]),
        Message::system("Be brief."),
        model([]),
    ]);
    let expected = [
        (FirstTurn, "messages.0"),
        (LastTurn, "messages.3"),
        (MisplacedMessage, "messages.2"),
        (RepeatedCallId, "messages.0.blocks.1"),
        (BadCallId, "messages.0.blocks.2"),
        (BlankText, "messages.1.blocks.1"),
        (EmptyMessage, "messages.3"),
        (MisplacedResult, "messages.1.blocks.2"),
        (OrphanResult, "messages.1.blocks.3"),
        (MissingResult, "messages.0.blocks.2"),
    ];
    assert_eq!(places(&check::request(&request)), expected);
}

#[test]
fn results_may_come_in_any_order_and_in_several_messages() {
    let messages = [Message::system("Be brief."), "Hi".into(), model([call("a"), call("b")])];
    let request =
        Request::new(messages.into_iter().chain([user([result("b")]), user([result("a")])]));
    assert_eq!(check::request(&request), []);
}

#[test]
fn transient_text_is_the_users_last_turn() {
    let mut request = Request::new(["Hi".into(), Message::assistant("Hello")]);
    request.transient = Some("It is noon.".into());
    assert_eq!(check::request(&request), []);
}

#[test]
fn the_preamble_is_checked() {
    let tools = [("ls", json!({})), ("ls", json!({})), ("a b", json!([]))];
    let request = Request::new([])
        .with_system("\n")
        .with_tools(tools.map(|(name, schema)| ToolSpec::new(name, "", schema)));
    let expected = [
        (BlankText, "system"),
        (BadTool, "tools.1"),
        (BadToolName, "tools.2"),
        (BadTool, "tools.2"),
        (NoMessages, "messages"),
    ];
    assert_eq!(places(&check::request(&request)), expected);
}

#[test]
fn images_are_small_and_never_in_an_error() {
    let of_size = |bytes| rules(&check::request(&Request::new([user([gif(1, bytes).into()])])));
    assert_eq!(of_size((5 << 20) / 4 * 3), []);
    assert_eq!(of_size((5 << 20) / 4 * 3 + 1), [BadImage]);
    let failed = ToolResult::new("a", [gif(1, 0)]).with_error(true);
    let request = Request::new(["Hi".into(), model([call("a")]), user([failed.into()])]);
    assert_eq!(rules(&check::request(&request)), [MisplacedBlock]);
}

#[cfg(feature = "proptest")]
mod generated {
    use std::collections::BTreeSet;

    use ctxkit_testkit::arbitrary;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::scripts::config(256))]

        #[test]
        fn well_formed_histories_pass(request in arbitrary::history(6)) {
            prop_assert_eq!(check::valid(&request, &crate::fixtures::limits(8_000).into()), []);
        }

        #[test]
        fn broken_histories_break_the_rules_that_they_name_and_no_other(
            (request, broken) in arbitrary::broken_history(3),
        ) {
            let found = BTreeSet::from_iter(rules(&check::request(&request)));
            prop_assert_eq!(found, BTreeSet::from_iter(broken));
        }
    }
}
