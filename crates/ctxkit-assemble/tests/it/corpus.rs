//! Real guidance files, against their model-labelled values in `expected.json`.

use std::{fs, path::PathBuf};

use ctxkit_assemble::{Diagnostic, Guidance, McpTransport, MemoryFiles, Trust, Workspace};
use serde_json::{Map, Value, json};

/// The quirks that the user must be told of.
const REPORTED: [&str; 9] = [
    "hash-in-description",
    "name-differs-from-folder",
    "name-not-spec",
    "no-front-matter",
    "front-matter-in-fence",
    "no-description",
    "description-over-1024",
    "file-name-case",
    "other-dialects-key",
];

struct File {
    repository: PathBuf,
    path: String,
}

/// What was read from a file, under the names of its labels, and what was reported of it.
type Reading = (Value, Vec<Diagnostic>);

impl File {
    /// A workspace of this file's folder, moved to where agents look.
    fn moved_to(&self, folder: &str) -> (Workspace, String) {
        let (files, source) = (MemoryFiles::new(), self.repository.join(&self.path));
        let name = source.file_name().unwrap().to_str().unwrap();
        for name in [name, "mcp.json", "SKILL.md"] {
            let is_wanted = source.ends_with(name) || folder.contains("skills");
            if let (true, Ok(content)) = (is_wanted, fs::read(source.with_file_name(name))) {
                files.insert(&format!("{folder}/{name}"), content);
            }
        }
        (Workspace::new(files, Trust::Trusted), format!("{folder}/{name}"))
    }

    fn in_place(&self) -> Workspace {
        Workspace::open(&self.repository, Trust::Trusted).unwrap()
    }

    fn folder(&self) -> &str {
        self.path.rsplit_once('/').map_or("", |(folder, _)| folder)
    }

    fn skill(&self) -> Reading {
        let name = self.folder().rsplit('/').next().unwrap();
        let found = self.moved_to(&format!(".agents/skills/{name}")).0.skills();
        let [skill] = &*found.items else { panic!("{}: {found:#?}", self.path) };
        let mut servers = Map::new();
        for server in &skill.servers {
            let (command, url) = match &server.transport {
                McpTransport::Stdio { command, .. } => (Some(command), None),
                McpTransport::Http { url, .. } => (None, Some(url)),
                other => panic!("{other:?}"),
            };
            let value =
                json!({ "command": command, "url": url, "includeTools": server.include_tools });
            servers.insert(server.name.clone(), value);
        }
        let mcp = (!servers.is_empty()).then(|| format!("{}/mcp.json", self.folder()));
        let up_to_hash = skill.description.as_ref().and_then(|it| Some(it.split_once(" #")?.0));
        let values = json!({
            "name": skill.name,
            "description": skill.description,
            "strict_yaml_description": up_to_hash,
            "mcp": mcp,
            "servers": servers,
        });
        (values, found.diagnostics)
    }

    fn check(&self) -> Reading {
        let mut found = self.in_place().checks(&[]);
        found.diagnostics.retain(|it| it.path == self.path);
        (json!(found.items.iter().find(|it| it.path == self.path)), found.diagnostics)
    }

    fn rule(&self) -> Reading {
        let (workspace, path) = match self.path.starts_with("instructions/") {
            true => self.moved_to(".github/instructions"),
            false => (self.in_place(), self.path.clone()),
        };
        guidance(&workspace, &path, None)
    }

    /// An instruction file is loaded by a file in its folder that matches none of its globs.
    fn instructions(&self) -> Reading {
        let mut settings = ctxkit_assemble::WorkspaceSettings::default();
        // A `CLAUDE.md` beside an `AGENTS.md` is labelled too.
        settings.rule_names.insert(0, self.path.rsplit('/').next().unwrap().into());
        let read = format!("./{}/any.file", self.folder());
        guidance(&self.in_place().with_settings(settings), &self.path, Some(&read))
    }
}

fn guidance(workspace: &Workspace, path: &str, read: Option<&str>) -> Reading {
    let mut explanation = workspace.explain(read.as_slice(), None);
    explanation.diagnostics.retain(|it| it.path == path);
    let found: Option<&Guidance> = explanation.guidance.iter().find(|it| it.path == path);
    let mut values = json!(found);
    values["always"] = values["loaded"].take();
    (values, explanation.diagnostics)
}

#[test]
#[ignore = "needs CTXKIT_GUIDANCE, the unpacked corpus with its expected.json"]
fn every_labelled_value_is_read() {
    let root = PathBuf::from(std::env::var_os("CTXKIT_GUIDANCE").expect("CTXKIT_GUIDANCE"));
    let expected: Map<String, Value> =
        serde_json::from_slice(&fs::read(root.join("expected.json")).unwrap()).unwrap();
    let (mut compared, mut wrong) = (0, Vec::new());
    for (name, labels) in &expected {
        let (repository, path) = name.split_once('/').unwrap();
        let file = File { repository: root.join(repository), path: path.into() };
        if labels["quirks"].as_array().is_some_and(|it| it.contains(&json!("invalid-utf8"))) {
            let found = file.moved_to(".agents/skills/s").0.skills();
            assert!(found.items.is_empty() && found.unread[0].message.contains("UTF-8"), "{name}");
            continue;
        }
        let (values, diagnostics) = match labels["kind"].as_str().unwrap() {
            "skill" | "mcp" => file.skill(),
            "check" => file.check(),
            "rule" => file.rule(),
            "instructions" => file.instructions(),
            "mentioned" => guidance(&file.in_place(), path, None),
            "symlink" => {
                let target = file.in_place().files().metadata(path).unwrap().real_path;
                (json!({ "target": target }), Vec::new())
            }
            kind => panic!("{name}: unknown kind {kind}"),
        };
        for (key, label) in labels.as_object().unwrap() {
            let items = || label.as_array().unwrap().iter();
            let agrees = match &**key {
                "kind" | "edited" => continue,
                "mentions" => {
                    values[key] == items().map(|it| it["path"].clone()).collect::<Value>()
                }
                // A word in code that was taken for a mention would be unresolved, or be a mention.
                "in_code" => items().all(|word| {
                    let has = |it: &Value| it["unresolved"].as_array().unwrap().contains(word);
                    has(&values) == has(labels)
                }),
                "quirks" => {
                    let has = |quirk: &&str| items().any(|it| it == quirk);
                    let is_broken = has(&"invalid-yaml") && !has(&"glob-starts-with-star");
                    !diagnostics.is_empty() || !(is_broken || REPORTED.iter().any(has))
                }
                _ => values[key] == *label,
            };
            compared += 1;
            if !agrees {
                wrong.push(format!("{name} {key}:\n  read  {}\n  label {label}", values[key]));
            }
        }
    }
    println!("{compared} values of {} files were compared", expected.len());
    assert!(compared > 0 && wrong.is_empty(), "{}", wrong.join("\n"));
}
