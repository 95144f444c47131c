use std::{fs, path::Path, process::Command};

use ctxkit_subagents::{RepoEntry, RepoError, RepoHost, RepoMatch, RepoPath};
use ctxkit_tools::LocalGit;
use tempfile::TempDir;

pub(crate) fn git(folder: &Path, arguments: &str) {
    let mut git = Command::new("git");
    git.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).current_dir(folder);
    git.args(["-c", "user.name=test", "-c", "user.email=test@example.com"]);
    let output = git.args(arguments.split(' ')).output().unwrap();
    assert!(output.status.success(), "{output:?}");
}

pub(crate) fn commit(folder: &Path, files: &[(&str, &str)]) {
    for (path, content) in files {
        fs::create_dir_all(folder.join(path).parent().unwrap()).unwrap();
        fs::write(folder.join(path), content).unwrap();
    }
    git(folder, "add .");
    git(folder, "commit -m change");
}

fn repository() -> (TempDir, LocalGit) {
    let folder = tempfile::tempdir().unwrap();
    git(folder.path(), "init");
    commit(folder.path(), &[("src/é b.rs", "old"), ("logo", "needle\0"), ("-n", "--version a.*")]);
    git(folder.path(), "tag v1");
    commit(folder.path(), &[("src/é b.rs", "\u{FEFF}one\r\nNeedle: two\r\n")]);
    fs::write(folder.path().join("uncommitted"), "needle").unwrap();
    let host = LocalGit::new("app", folder.path());
    (folder, host)
}

fn at(path: &str) -> RepoPath {
    RepoPath::new("app", path)
}

#[tokio::test]
async fn what_is_committed_is_listed_read_and_searched() {
    let (folder, host) = repository();
    git(folder.path(), "config color.ui always");
    git(folder.path(), "config grep.column true");
    let root = [RepoEntry::file("-n"), RepoEntry::file("logo"), RepoEntry::folder("src")];
    assert_eq!(host.list(&at(""), None).await.unwrap().items, root);
    assert_eq!(host.list(&at("src"), None).await.unwrap().items, [RepoEntry::file("src/é b.rs")]);
    assert_eq!(host.read(&at("src/é b.rs")).await.unwrap(), "one\r\nNeedle: two\r\n");
    assert_eq!(host.read(&at("src/é b.rs").with_revision("v1")).await.unwrap(), "old");
    let found = host.search("needle", None, None).await.unwrap();
    assert_eq!(found.items, [RepoMatch::new(at("src/é b.rs"), Some(2), "Needle: two")]);
    assert_eq!(host.search("absent", Some("app"), None).await.unwrap().items, []);
}

#[tokio::test]
async fn a_models_text_is_never_an_option_or_a_pattern() {
    let (_folder, host) = repository();
    for query in ["--version", "a.*"] {
        let found = host.search(query, None, None).await.unwrap();
        assert_eq!(found.items, [RepoMatch::new(at("-n"), Some(1), "--version a.*")]);
    }
    assert_eq!(host.read(&at("-n")).await.unwrap(), "--version a.*");
    for revision in ["--version", "a blob 1"] {
        let listed = host.list(&at("").with_revision(revision), None).await;
        assert!(matches!(listed, Err(RepoError::NotFound(_))), "{listed:?}");
    }
}

#[tokio::test]
async fn each_failure_names_its_cause() {
    let (folder, host) = repository();
    commit(folder.path(), &[("huge", &"x".repeat(32 * 1024 * 1024 + 1))]);
    let host = host.with_repo("inner", folder.path().join("src"));
    assert!(host.description().contains("app, inner"));
    for (file, cause) in [
        (at("no"), "not found: app:no"),
        (at("src"), "not a file"),
        (at("logo"), "binary"),
        (at("huge"), "larger than"),
        (at("src/../logo"), "`..`"),
        (at("logo").with_revision("v1\nHEAD"), "no branch"),
        (RepoPath::new("other", ""), "there are only app, inner"),
        (RepoPath::new("inner", "logo"), "git in `inner`"),
    ] {
        let error = host.read(&file).await.unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    assert!(matches!(host.list(&at("logo"), None).await, Err(RepoError::Invalid(_))));
    assert!(matches!(host.search("a\nb", None, None).await, Err(RepoError::Invalid(_))));
}

#[tokio::test]
async fn pages_run_on_through_several_repositories_bare_and_empty() {
    let ((folder, host), others) = (repository(), tempfile::tempdir().unwrap());
    commit(folder.path(), &[("many", &"hit\n".repeat(30))]);
    git(others.path(), &format!("clone --bare {} bare", folder.path().display()));
    git(others.path(), "init empty");
    let host = ["bare", "empty"]
        .iter()
        .fold(host, |it, &name| it.with_repo(name, others.path().join(name)));
    let (mut found, mut cursor) = (Vec::new(), Some("0".to_owned()));
    while cursor.is_some() {
        let page = host.search("hit", None, cursor.as_deref()).await.unwrap();
        found.extend(page.items.into_iter().map(|it| (it.file.repo, it.line.unwrap())));
        cursor = page.next;
    }
    let all = ["app", "bare"].into_iter().flat_map(|repo| (1..=30).map(|n| (repo.to_owned(), n)));
    assert_eq!(found, all.collect::<Vec<_>>());
}

#[tokio::test]
async fn repositories_whose_folders_share_a_name_are_both_kept() {
    let top = tempfile::tempdir().unwrap();
    let names = ["one/api", "two/api", "web"];
    for name in names {
        git(top.path(), &format!("init {name}"));
        commit(&top.path().join(name), &[("a", "hit")]);
    }
    let folders = names.iter().chain(&["web/../web"]).map(|name| top.path().join(name));
    let found = LocalGit::open(folders).unwrap().search("hit", None, None).await.unwrap();
    assert_eq!(found.items.iter().map(|it| &*it.file.repo).collect::<Vec<_>>(), names);
    assert!(LocalGit::open(["no/such"]).unwrap_err().to_string().starts_with("no/such: "));
}
