use std::time::Duration;

use ctxkit_core::{Reply, ToolOutput, async_trait};
use ctxkit_subagents::{Librarian, Page, RepoEntry, RepoError, RepoHost, RepoMatch, RepoPath};
use ctxkit_testkit::{Scripted, Strict};
use serde_json::{Value, json};

use crate::host::*;

/// One repository, or else an error for every request.
struct Shelf(Option<RepoError>);

impl Shelf {
    fn give<T>(&self, value: T) -> Result<T, RepoError> {
        self.0.clone().map_or(Ok(value), Err)
    }
}

#[async_trait]
impl RepoHost for Shelf {
    fn description(&self) -> String {
        "A shelf.".into()
    }

    async fn search(
        &self,
        query: &str,
        repo: Option<&str>,
        cursor: Option<&str>,
    ) -> Result<Page<RepoMatch>, RepoError> {
        let found = RepoMatch::new(RepoPath::new(repo.unwrap_or("any"), "a.rs"), Some(3), query);
        if query == "bulky" {
            let start: usize = cursor.map_or(0, |cursor| cursor.parse().unwrap());
            let hit =
                |n| RepoMatch::new(RepoPath::new("r", format!("hit{n}")), None, "x".repeat(999));
            let next = (start == 0).then(|| "100".to_owned());
            return self.give(Page::new((start..start + 100).map(hit), next));
        }
        self.give(match cursor {
            None => Page::new([found], Some("2".into())),
            Some(cursor) => {
                Page::new([], None).with_partial(cursor == "2").with_note("[No forks.]")
            }
        })
    }

    async fn list(&self, folder: &RepoPath, _: Option<&str>) -> Result<Page<RepoEntry>, RepoError> {
        self.give(Page::new([RepoEntry::folder("src"), RepoEntry::file(folder.to_string())], None))
    }

    async fn read(&self, _: &RepoPath) -> Result<String, RepoError> {
        self.give(format!("{}\n{}", "é".repeat(9_000), "a line of the file\n".repeat(2_999)))
    }
}

/// The parent's result, and those of the child's calls.
fn research(shelf: Shelf, calls: &[(&str, Value)]) -> (ToolOutput, Vec<String>) {
    let replies = calls.iter().map(|(name, arguments)| calling(name, arguments.clone()));
    let llm = Scripted::new(window(200_000), replies.chain([Reply::new(["It retries."])]));
    let caller = Loop::caller(Strict::new(llm.clone()), toolbox());
    let output = call(&Librarian::new(shelf), json!({"query": "How?"}), &caller);
    let last = llm.requests().pop().unwrap();
    let offered: Vec<_> = last.tools.iter().map(|tool| &*tool.name).collect();
    assert_eq!(offered, ["repo_search", "repo_list", "repo_read"]);
    let blocks = last.messages.iter().flat_map(|message| &message.blocks);
    (output, blocks.filter_map(|it| Some(it.as_result()?.text().to_string())).collect())
}

#[test]
fn the_child_pages_through_the_host_and_the_parent_gets_only_its_answer() {
    let calls = [
        ("repo_search", json!({"query": "retry", "repo": "", "cursor": ""})),
        ("repo_search", json!({"query": "retry", "cursor": 2})),
        ("repo_list", json!({"repo": "o/r", "path": ".", "revision": "v1"})),
        ("repo_read", json!({"repo": "o/r", "path": "/a.rs", "line": 3000})),
        ("repo_read", json!({"repo": "o/r", "path": "a.rs", "line": 3001})),
        ("repo_list", json!({})),
    ];
    let (output, results) = research(Shelf(None), &calls);
    assert!(!output.is_error && output.text().contains("It retries."));
    assert!(!output.text().contains("a.rs"));
    insta::assert_snapshot!(results.join("\n\n"), @r#"
    <matches>
    any:a.rs:3
    retry
    </matches>
    [There is more. Call again with cursor 2.]

    Nothing.
    [This list is not complete. Ask for something narrower.]
    [No forks.]

    <folder>
    src/
    o/r@v1:
    </folder>

    <file path="o/r:a.rs">
    3000	a line of the file
    </file>

    o/r:a.rs has only 3000 lines

    invalid arguments: missing field `repo` at line 1 column 2
    "#);
}

#[test]
fn following_the_cursors_gives_every_hit_of_pages_too_large_for_one_result() {
    let (mut hits, mut cursor) = (Vec::new(), Some(String::new()));
    while let Some(at) = cursor {
        let search = ("repo_search", json!({"query": "bulky", "cursor": at}));
        let result = research(Shelf(None), &[search]).1.remove(0);
        hits.extend(
            result.lines().filter_map(|it| it.strip_prefix("r:hit")?.parse::<usize>().ok()),
        );
        cursor = result.split_once("with cursor ").map(|(_, rest)| rest.replace(".]", ""));
    }
    assert_eq!(hits, (0..200).collect::<Vec<_>>());
}

#[test]
fn the_child_gets_none_of_the_workspaces_guidance() {
    let canned = Canned::saying("It retries.");
    call(&Librarian::new(Shelf(None)), json!({"query": "How?"}), &canned.caller);
    assert!(!canned.briefs()[0].has_workspace);
}

#[test]
fn a_long_file_comes_in_parts() {
    let (_, results) = research(Shelf(None), &[("repo_read", json!({"repo": "r", "path": "a"}))]);
    let shown = results[0].matches('\t').count();
    assert!(results[0].len() < 41_000 && results[0].contains("é…\n2\t"));
    assert!(results[0].ends_with(&format!("with line {}.]", shown + 1)));
}

#[test]
fn an_answer_that_no_repository_backs_is_an_error() {
    let wait = Some(Duration::from_secs(42));
    for (error, cause) in [
        (RepoError::Refused("Bad credentials".into()), "refused access: Bad credentials"),
        (RepoError::RateLimited { retry_after: wait }, "try again in 42 s"),
    ] {
        let (output, _) = research(Shelf(Some(error)), &[("repo_search", json!({"query": "a"}))]);
        assert_error(&output, cause);
    }
    assert_error(&research(Shelf(None), &[]).0, "consulted no repository");
}
