//! GitHub, as a mock on the loopback interface.

use std::time::{Duration, SystemTime};

use axum::response::Response;
use ctxkit_subagents::{RepoEntry, RepoError, RepoHost, RepoMatch, RepoPath};
use ctxkit_tools::GitHub;
use serde_json::{Value, json};

use crate::mock::{self, Mock, Seen, reply};

/// An Enterprise server with the private repository `acme/app`.
fn answer(seen: &Seen) -> Response {
    assert!(seen.header("user-agent").starts_with("ctxkit/"));
    assert_eq!(seen.header("x-github-api-version"), "2022-11-28");
    let not_found = mock::json(404, json!({"message": "Not Found"}));
    match seen.header("authorization") {
        "Bearer right" => {}
        "" => return not_found,
        _ => return mock::json(401, json!({"message": "Bad credentials"})),
    }
    let entry = |path: &str, kind| json!({"path": path, "type": kind, "_links": {}});
    let folder = |entries: Vec<Value>| match seen.header("accept") {
        "application/vnd.github.object+json" => json!({"sha": "abc", "entries": entries}),
        _ => json!(entries),
    };
    let is_raw = seen.header("accept") == "application/vnd.github.raw+json";
    let raw = |body: &str| reply(200, &[("content-type", "application/vnd.github.raw+json")], body);
    let body = match seen.path.strip_prefix("/api/v3/repos/acme/app/").unwrap_or_default() {
        "contents" => folder(vec![entry("README.md", "file"), entry("src", "dir")]),
        "contents/big" => folder((0..1_000).map(|n| entry(&format!("big/{n}"), "file")).collect()),
        "git/trees/abc" => {
            let tree: Vec<_> = (0..1_001).map(|n| entry(&n.to_string(), "blob")).collect();
            json!({"tree": tree, "truncated": false})
        }
        "contents/a%20b%3F%23%25.json" if is_raw => {
            return raw(&format!("[{}]", seen.query["ref"]));
        }
        "contents/logo" if is_raw => return raw("\0"),
        "contents/huge" if is_raw => return raw(&"x".repeat(32 * 1024 * 1024 + 1)),
        "contents/logo" => json!({"sha": "def", "type": "file"}),
        _ => return not_found,
    };
    mock::json(200, body)
}

fn host(mock: &Mock) -> GitHub {
    GitHub::at(&mock.url("/api/v3")).with_token("right")
}

fn at(path: &str) -> RepoPath {
    RepoPath::new("acme/app", path)
}

fn found(total: usize) -> String {
    let matches = [json!({"fragment": "fn a()"}), json!({"fragment": "a();"})];
    let repository = json!({"full_name": "acme/app"});
    let item = json!({"path": "src/a.rs", "repository": repository, "text_matches": matches});
    json!({"total_count": total, "incomplete_results": false, "items": [item]}).to_string()
}

fn is_invalid<T>(result: Result<T, RepoError>, cause: &str) -> bool {
    matches!(result, Err(RepoError::Invalid(message)) if message.contains(cause))
}

#[tokio::test]
async fn folders_are_listed_past_the_limit_of_the_contents_api() {
    let host = host(&Mock::start(answer).await);
    let root = host.list(&at(""), None).await.unwrap();
    assert_eq!(root.items, [RepoEntry::file("README.md"), RepoEntry::folder("src")]);
    let (mut entries, mut cursor) = (Vec::new(), Some("0".to_owned()));
    while cursor.is_some() {
        let page = host.list(&at("big"), cursor.as_deref()).await.unwrap();
        entries.extend(page.items);
        cursor = page.next;
    }
    assert!(entries.into_iter().eq((0..1_001).map(|n| RepoEntry::file(format!("big/{n}")))));
    assert!(is_invalid(host.list(&at("logo"), None).await, "not a folder"));
}

#[tokio::test]
async fn a_path_and_a_revision_stay_text() {
    let mock = Mock::start(answer).await;
    let host = host(&mock);
    assert!(is_invalid(host.read(&at("../../other/contents/x")).await, "`..`"));
    assert!(is_invalid(host.read(&at(".\t./x")).await, "control"));
    for repo in ["app", "../user", "acme/app/x", "acme/app org:x"] {
        assert!(is_invalid(host.read(&RepoPath::new(repo, "x")).await, "owner/name"), "{repo}");
        assert!(is_invalid(host.search("x", Some(repo), None).await, "owner/name"), "{repo}");
    }
    assert!(is_invalid(host.search("x", None, Some(&mock.url("/"))).await, "cursor"));
    assert!(mock.seen().is_empty());
    assert_eq!(host.read(&at("a b?#%.json").with_revision("v1&x=/")).await.unwrap(), "[v1&x=/]");
}

#[tokio::test]
async fn what_cannot_be_read_says_why() {
    let mock = Mock::start(answer).await;
    for (path, cause) in [("", "not a file"), ("logo", "binary"), ("huge", "larger than")] {
        assert!(is_invalid(host(&mock).read(&at(path)).await, cause), "{path}");
    }
    let anonymous = GitHub::at(&mock.url("/api/v3")).with_token(" ");
    let hidden = anonymous.read(&at("logo")).await.unwrap_err();
    assert!(matches!(&hidden, RepoError::NotFound(why) if why.contains("private")), "{hidden}");
    let refused = anonymous.with_token("wrong").read(&at("logo")).await.unwrap_err();
    assert!(matches!(&refused, RepoError::Refused(why) if why.contains("Bad credentials")));
    let down = Mock::start(|_| reply(502, &[], "")).await;
    assert!(matches!(host(&down).read(&at("a")).await, Err(RepoError::Unavailable(_))));
}

#[tokio::test]
async fn a_search_is_paged_on_its_own_host_wherever_the_link_points() {
    let other = Mock::bystander().await;
    let link = format!("<{}>; rel=\"next\"", other.url("/search/code?page=2"));
    let mock = Mock::start(move |seen| {
        assert_eq!((&*seen.path, &*seen.query["q"]), ("/api/v3/search/code", "repo:acme/app a&b"));
        assert_eq!(seen.header("accept"), "application/vnd.github.text-match+json");
        match &*seen.query["page"] {
            "2" => reply(200, &[], found(26)),
            _ => reply(200, &[("link", &link)], found(1_001)),
        }
    })
    .await;
    let host = host(&mock);
    let search = async |cursor| host.search("a&b", Some("acme/app"), cursor).await.unwrap();
    let first = search(None).await;
    assert_eq!(first.items, [RepoMatch::new(at("src/a.rs"), None, "fn a()\n…\na();")]);
    let second = search(first.next.as_deref()).await;
    assert!(first.is_partial && !second.is_partial && second.next.is_none());
    assert_eq!(search(Some("975")).await.next, None);
    assert!(other.seen().is_empty());
}

#[tokio::test]
async fn a_redirect_is_followed_only_within_the_host() {
    let other = Mock::bystander().await;
    let away = other.url("/");
    let mock = Mock::start(move |seen| match seen.path.split('/').nth(5) {
        Some("renamed") => reply(301, &[("location", "/api/v3/repos/acme/app/contents")], ""),
        Some("moved") => reply(302, &[("location", &away)], ""),
        _ => answer(seen),
    })
    .await;
    let list = async |repo| host(&mock).list(&RepoPath::new(repo, ""), None).await;
    assert_eq!(list("acme/renamed").await.unwrap().items.len(), 2);
    assert!(is_invalid(list("acme/moved").await, "another host"));
    assert!(other.seen().is_empty());
}

#[tokio::test]
async fn a_spent_limit_is_not_asked_again_and_leaves_other_limits_open() {
    let reset = (SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() + 600).to_string();
    for status in [200, 403] {
        let reset = reset.clone();
        let mock = Mock::start(move |seen| {
            let spent = [("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", &reset)];
            if seen.path.contains("search") {
                reply(status, &spent, found(1))
            } else {
                answer(seen)
            }
        })
        .await;
        let host = host(&mock);
        assert_eq!(host.search("a", None, None).await.is_ok(), status == 200);
        let again = host.search("a", None, None).await;
        let long = Duration::from_secs(300);
        assert!(
            matches!(again, Err(RepoError::RateLimited { retry_after: Some(it) }) if it > long)
        );
        assert_eq!(mock.seen().len(), 1);
        host.list(&at(""), None).await.unwrap();
    }
}

#[tokio::test]
async fn a_secondary_limit_is_told_from_a_refusal() {
    let error = async |message: &'static str| {
        let mock = Mock::start(move |_| mock::json(403, json!({"message": message}))).await;
        host(&mock).read(&at("a")).await.unwrap_err()
    };
    let limited = error("You have exceeded a secondary rate limit.").await;
    assert!(matches!(limited, RepoError::RateLimited { .. }));
    assert!(matches!(error("Resource not accessible").await, RepoError::Refused(_)));
}

#[tokio::test]
async fn a_search_without_a_hit_says_what_is_not_indexed() {
    let nothing = json!({"total_count": 0, "incomplete_results": false, "items": []});
    let mock = Mock::start(move |_| mock::json(200, nothing.clone())).await;
    let note = host(&mock).search("a", None, None).await.unwrap().note.unwrap();
    assert!(note.contains("384 KB") && note.contains("forks"), "{note}");
}

#[tokio::test]
async fn a_limit_whose_reset_has_just_passed_is_waited_out() {
    // The server's clock is behind ours, so it refuses for a second after the time that it states.
    let reset = (SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() - 1).to_string();
    let opens = std::sync::OnceLock::new();
    let mock = Mock::start(move |_| {
        let now = std::time::Instant::now();
        match now < *opens.get_or_init(|| now + Duration::from_secs(1)) {
            true => {
                reply(403, &[("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", &reset)], "")
            }
            false => reply(200, &[], found(1)),
        }
    })
    .await;
    assert_eq!(host(&mock).search("a", None, None).await.unwrap().items.len(), 1);
    assert_eq!(mock.seen().len(), 2);
}
