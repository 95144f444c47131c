use std::sync::Arc;

use ctxkit_core::{Access, Target, Tool, ToolOutput, Touch, async_trait};
use ctxkit_tools::{Catalog, EmbedError, Embedder, FnTool};
use futures::executor::block_on;
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::{Value, json};

use crate::{assert_fails, call, ok};

fn tool(name: &str, description: &str) -> FnTool {
    let echo = async |arguments: Value, _| {
        ToolOutput::from(arguments.to_string()).with_touch(Touch::read("a"))
    };
    FnTool::new(name, description, echo).with_access(Access::Read)
}

fn catalog() -> Catalog {
    let filler = (0..300).map(|n| tool(&format!("widget_{n}"), "Turns the widget for you."));
    Catalog::new(filler.chain([
        tool("listPullRequests", "Works on GitHub."),
        tool("drop_table", "Removes data.").with_access(Access::Write),
        tool("send_mail", "Writes to someone."),
    ]))
}

fn names(tools: &[Arc<dyn Tool>]) -> Vec<&str> {
    tools.iter().map(|tool| &*tool.spec().name).collect()
}

#[test]
fn tools_are_chosen_by_the_parts_and_stems_of_their_words() {
    let catalog = catalog();
    for (task, expected) in [
        ("review the pull request for me", &["listPullRequests", "more_tools"][..]),
        ("github", &["listPullRequests", "more_tools"]),
        ("Dropping TABLES, then mail", &["drop_table", "send_mail", "more_tools"]),
        ("widgets", &["widget_0", "widget_1", "widget_10", "more_tools"]),
        ("", &["more_tools"]),
    ] {
        assert_eq!(names(&block_on(catalog.select(task, 3))), expected, "{task}");
    }
    assert!(block_on(Catalog::new(Vec::<FnTool>::new()).select("x", 3)).is_empty());
}

#[test]
fn the_rest_are_found_and_called_through_one_tool() {
    let more = catalog().showing(["drop_table"]).pop().unwrap();
    let ask = |arguments| block_on(call(&more, arguments));
    let found = ok(ask(json!({"search": "mail"})));
    let spec: Value = serde_json::from_str(found.lines().nth(1).unwrap()).unwrap();
    assert_eq!(
        (&spec["name"], &spec["arguments"]["type"]),
        (&json!("send_mail"), &json!("object"))
    );
    assert_eq!(ok(ask(json!({"search": "widget"}))).lines().count(), 1 + 5);
    for arguments in [json!({"to": "x"}), json!(r#"{"to": "x"}"#)] {
        let output = ask(json!({"name": "send_mail", "arguments": arguments}));
        assert_eq!(output.effects.touched, [Touch::read("a")]);
        assert_eq!(ok(output), r#"{"to":"x"}"#);
    }
    assert_fails(ask(json!({"name": "sendMail"})), r#""name":"send_mail""#);
    let all = ok(ask(json!({})));
    assert!(all.len() < 20_100 && all.ends_with("give `search` to find them.]"));
}

#[test]
fn the_fixed_tool_is_the_same_whatever_is_behind_it() {
    let [one, other] = [catalog(), Catalog::new([tool("a", "")])].map(|it| it.showing([""]));
    assert_eq!(one[0].spec(), other[0].spec());
}

#[test]
fn a_call_through_the_fixed_tool_is_approved_as_the_tool_that_it_reaches() {
    let more = catalog().showing([""]).remove(0);
    let target = |arguments: Value| more.target(&arguments.to_string());
    let dropping = target(json!({"name": "drop_table", "arguments": {"table": "t"}}));
    assert_eq!(dropping, Target::new("drop_table", Access::Write, r#"{"table":"t"}"#));
    assert_eq!(target(json!({"name": "send_mail"})), Target::new("send_mail", Access::Read, "{}"));
    for harmless in [json!({"search": "table"}), json!({"name": "shell"}), json!([])] {
        let target = target(harmless);
        assert_eq!((&*target.name, target.access), ("more_tools", Access::Read));
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn the_fixed_tool_reaches_nothing_above_its_access(
        tools in prop::collection::vec((0..4usize, any::<bool>()), 1..6),
    ) {
        let access = [Access::Read, Access::Browse, Access::Write, Access::Execute];
        let all = tools.iter().enumerate().map(|(n, it)| (format!("t{n}"), access[it.0], it.1));
        let catalog = Catalog::new(all.clone().map(|it| tool(&it.0, "").with_access(it.1)));
        let offered = catalog.showing(all.clone().filter(|it| it.2).map(|it| it.0));
        let more = offered.iter().find(|tool| &*tool.spec().name == "more_tools");
        let reached = all.clone().filter(|(name, ..)| {
            more.is_some_and(|more| !block_on(call(more, json!({"name": name}))).is_error)
        });
        prop_assert!(reached.clone().eq(all.clone().filter(|it| !it.2)));
        prop_assert_eq!(reached.map(|it| it.1).reduce(|a, b| a | b), more.map(Tool::access));
    }
}

/// Embeds by a function, and fails on one query.
struct Scripted(fn(&str) -> Vec<f32>);

#[async_trait]
impl Embedder for Scripted {
    async fn embed(&self, texts: &[&str]) -> Result<Vec<Vec<f32>>, EmbedError> {
        match texts {
            ["github"] => Err(EmbedError::new("down")),
            _ => Ok(texts.iter().map(|text| self.0(text)).collect()),
        }
    }
}

#[test]
fn an_embedder_ranks_by_direction_and_words_stand_in_when_it_fails() {
    let meaning = |text: &str| match text.contains("mail") || text.contains("letter") {
        true => vec![1.0, 0.0],
        false => vec![50.0, 50.0],
    };
    let catalog = block_on(catalog().with_embedder(Scripted(meaning))).unwrap();
    assert_eq!(names(&block_on(catalog.select("post a letter", 1)))[0], "send_mail");
    assert_eq!(names(&block_on(catalog.select("github", 1)))[0], "listPullRequests");
}

#[test]
fn bad_vectors_are_refused() {
    for bad in [|_: &str| vec![], |_: &str| vec![f32::NAN], |text: &str| vec![1.0; text.len()]] {
        assert!(block_on(catalog().with_embedder(Scripted(bad))).is_err());
    }
}
