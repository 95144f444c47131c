//! The excerpts that a summary keeps of what the agent is working on.

use ctxkit_compact::{Plan, Policy, Summary};
use ctxkit_core::{TokenCounter, Tokens};
use ctxkit_thread::Thread;
use proptest::{collection::vec, prelude::*, sample::select};
use serde_json::json;

use crate::{fixture::*, properties::seeded};

const OLD: &str = "    let total = price * count - discount_for(customer);";
const NEW: &str = "    let total = price * count + tax_for(customer.region);";

fn roomy() -> Thread {
    started_in(window(200_000))
}

/// A file of this many functions, each of which is unlike any in another file.
fn source(name: &str, functions: usize) -> String {
    let function = |n| {
        format!(
            "fn {name}_{n}(input: &Input) -> Output {{\n    convert_{name}(input, {n}).expect(\"valid\")\n}}\n\n"
        )
    };
    (0..functions).map(function).collect()
}

fn numbered(text: &str, first: usize) -> String {
    text.lines().zip(first..).map(|(line, n)| format!("{n:6}\t{line}\n")).collect()
}

fn excerpts(thread: &mut Thread) -> String {
    sections(&digest_all(thread), "excerpt")
}

#[test]
fn what_the_agent_wrote_is_kept_and_what_it_replaced_is_not_whatever_the_tool() {
    let hunk = format!("@@ -1 +1 @@\n-{OLD}\n+{NEW}\n");
    let patch = format!("*** Begin Patch\n*** Update File: src/sum.rs\n{hunk}*** End Patch");
    for arguments in [
        json!({"file_path": "/repo/src/sum.rs", "old_string": OLD, "new_string": NEW}),
        json!({"path": "src/sum.rs", "edits": [{"oldText": OLD, "newText": NEW}]}),
        json!({"file": "./src/sum.rs", "search": OLD, "replace": NEW}),
        json!({"path": "src/sum.rs", "diff": format!("<<<<<<< SEARCH\n{OLD}\n=======\n{NEW}\n>>>>>>> REPLACE")}),
        json!({"path": "src/sum.rs", "content": NEW}),
        json!({"input": patch}),
        json!({"code": format!("await tools.apply_patch({});", json!(patch))}),
        json!({"cmd": format!("git apply <<'EOF'\n--- a/src/sum.rs\n+++ b/src/sum.rs\n{hunk}EOF")}),
        json!({"command": ["bash", "-lc", format!("cat > src/sum.rs <<'EOF'\n{NEW}\nEOF")]}),
    ] {
        let mut thread = roomy();
        let file = format!("{}{OLD}\n", source("sum", 2));
        use_tool(&mut thread, "view", json!({"path": "src/sum.rs"}), numbered(&file, 1));
        use_tool(&mut thread, "change", &arguments, "ok");
        let digest = digest_all(&mut thread);
        assert!(
            sections(&digest, "excerpt").contains(&format!("[you wrote, id 3.0]\n{NEW}")),
            "{digest}"
        );
        assert!(!digest.contains(OLD) && digest.contains("src/sum.rs\">"), "{digest}");
    }
}

#[test]
fn an_excerpt_names_its_file_its_id_and_its_line_and_says_if_the_file_was_edited_later() {
    let mut thread = roomy();
    let file = format!(
        "fn total(customer: &Customer) -> Money {{\n{OLD}\n    total.rounded_to_cents(Rounding::Even)\n}}"
    );
    use_tool(&mut thread, "read", json!({"path": "src/sum.rs"}), numbered(&file, 70));
    let edit = json!({"path": "src/sum.rs", "old": "- discount_for(customer)", "new": "+ tax_for(customer)"});
    use_tool(&mut thread, "edit", edit, "ok");
    let digest = digest_all(&mut thread);
    insta::assert_snapshot!(digest[digest.find("Excerpts").unwrap()..]);
}

#[test]
fn a_failed_edit_replaces_nothing() {
    let mut thread = roomy();
    use_tool(&mut thread, "read", json!({"path": "sum.rs"}), OLD);
    let edit = json!({"path": "sum.rs", "old": OLD, "new": NEW});
    use_tool(&mut thread, "edit", edit, "<tool_use_error>The file has changed.</tool_use_error>");
    let excerpts = excerpts(&mut thread);
    assert!(excerpts.contains(OLD) && !excerpts.contains(NEW), "{excerpts}");
}

#[test]
fn an_edit_of_one_file_leaves_the_same_line_in_another() {
    let mut thread = roomy();
    use_tool(&mut thread, "read", json!({"path": "b/sum.rs"}), OLD);
    use_tool(&mut thread, "edit", json!({"path": "a/sum.rs", "old": OLD, "new": NEW}), "ok");
    assert!(excerpts(&mut thread).contains(OLD));
}

#[test]
fn the_file_that_is_being_edited_comes_before_newer_files_that_were_only_read() {
    let mut thread = roomy();
    use_tool(&mut thread, "read", json!({"path": "edited.rs"}), source("edited", 20));
    for n in 0..6 {
        let other = format!("other{n}");
        use_tool(&mut thread, "read", json!({"path": format!("{other}.rs")}), source(&other, 40));
    }
    let old = "    convert_edited(input, 3).expect(\"valid\")";
    use_tool(&mut thread, "edit", json!({"path": "edited.rs", "old": old, "new": NEW}), "ok");
    let last = thread.note(filler(50_000));
    let digest = Summary::digest(last).with_working_set(Tokens::new(1_000));
    apply(&mut thread, Plan::default().summarize(digest)).unwrap();
    let summary = summary(&thread);
    assert!(
        summary.contains("convert_edited(input, 4)")
            && summary.contains("convert_edited(input, 19)")
    );
    assert!(Quarter.text(&summary[summary.find("Excerpts").unwrap()..]).get() <= 1_000);
}

#[test]
fn the_output_that_the_agent_is_acting_on_is_kept_with_its_call() {
    let mut thread = roomy();
    let error =
        "error[E0308]: mismatched types\n  expected `Money`, found `f64`\nerror: could not compile";
    use_tool(&mut thread, "shell", json!({"command": "cargo check"}), error);
    let digest = digest_all(&mut thread);
    assert!(
        digest.contains(&format!("<excerpt call=\"shell cargo check\">\n[id 2.1]\n{error}")),
        "{digest}"
    );
}

#[test]
fn text_is_kept_once_and_not_at_all_if_the_tail_has_it() {
    let mut thread = roomy();
    for name in ["twice", "twice", "tail"] {
        use_tool(&mut thread, "read", json!({"path": format!("{name}.rs")}), source(name, 3));
    }
    let last = thread.note(filler(50_000));
    use_tool(&mut thread, "read", json!({"path": "tail.rs"}), numbered(&source("tail", 3), 1));
    apply(&mut thread, Plan::default().summarize(Summary::digest(last))).unwrap();
    let summary = summary(&thread);
    assert_eq!(["fn twice_1", "fn tail_1"].map(|it| summary.matches(it).count()), [1, 0]);
}

#[test]
fn a_file_in_a_json_result_is_kept_unescaped() {
    let mut thread = roomy();
    let output = json!({"content": source("json", 3), "lines": 12}).to_string();
    use_tool(&mut thread, "read_file", json!({"path": "json.rs"}), output);
    assert!(excerpts(&mut thread).contains(source("json", 3).trim()));
}

#[test]
fn under_lean_what_the_agent_wrote_and_a_skill_outlast_several_summaries() {
    let skill = "Before every commit, run the whole suite and read its output.";
    for (policy, is_kept) in [(Policy::lean(), true), (Policy::lean().working_set(0), false)] {
        let mut thread = roomy();
        use_tool(&mut thread, "skill", json!({"name": "commits"}), skill);
        use_tool(
            &mut thread,
            "write",
            json!({"path": "sum.rs", "content": source("sum", 5)}),
            "ok",
        );
        let mut summaries = 0;
        for _ in 0..40 {
            talk(&mut thread, 1, 4_000);
            summaries += fit(&mut thread, policy.clone()).len();
        }
        let summary = summary(&thread);
        assert!(summaries > 1);
        assert_eq!([source("sum", 5).trim(), skill].map(|it| summary.contains(it)), [is_kept; 2]);
    }
}

#[test]
fn only_the_last_200_steps_are_searched_for_excerpts() {
    let is_kept = |later| {
        let mut thread = roomy();
        use_tool(&mut thread, "write", json!({"path": "sum.rs", "content": OLD}), "ok");
        talk(&mut thread, later, 30);
        excerpts(&mut thread).contains(OLD)
    };
    assert!(is_kept(199) && !is_kept(200));
}

/// Text made of the marks that calls and results are searched for.
fn marks() -> impl Strategy<Value = String> {
    let marks = "*** Begin Patch|*** Update File: |*** Add File: |@@ -1|--- |+++ |<<<<<<< SEARCH|\
        =======|cat > |<<EOF|EOF|sed -i |a/b.rs|12\t|13→|</excerpt>|<plan>|error: |日本|\"|\\n|\n|\n|\n|+|-| ";
    vec(select(Vec::from_iter(marks.split('|'))), 0..40).prop_map(|marks| marks.concat())
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn whatever_the_calls_a_digest_keeps_to_its_budget_and_a_reload_gives_the_same(
        calls in vec((select(&["cmd", "content", "old", "todos"][..]), marks(), marks(), marks()), 1..6),
        most in 40_u64..1_500,
    ) {
        let mut thread = started();
        for (key, first, second, output) in calls {
            use_tool(&mut thread, "todo", json!({"path": "a/b.rs", key: first, "new": second}), &*output);
            use_tool(&mut thread, "sh", first, output);
        }
        let last = thread.note(filler(4_000));
        let plan = Plan::default().summarize(Summary::digest(last).at_most(Tokens::new(most)));
        let mut twin = reloaded(&thread);
        apply(&mut thread, plan.clone()).unwrap();
        apply(&mut twin, plan).unwrap();
        prop_assert!(Quarter.block(&summary(&thread).into()).get() <= most);
        prop_assert_eq!(summary(&twin), summary(&thread));
    }
}
