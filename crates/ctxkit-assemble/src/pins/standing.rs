//! The pins that stand for no one file: notes, lists and the environment.

use ctxkit_core::{Pin, PinKind, internal::fill_inline, internal::one_line, quote};

use super::{ENVIRONMENT, LAYERS, ON_REQUEST, SKILLS};
use crate::{
    Diagnostic, Skill, Workspace, budget, path,
    place::Place,
    rules::Selected,
    walk::{Order, Walk},
};

/// How many entries of the working folder are read, and how many are shown.
const MAX_READ: usize = 200;
const MAX_LISTED: usize = 60;

pub(super) fn layers(workspace: &Workspace) -> Pin {
    Pin::new(PinKind::Rule, LAYERS, workspace.wording.layers.clone())
}

pub(super) fn rules_on_request(workspace: &Workspace, selected: &[Selected<'_>]) -> Option<Pin> {
    let offered = selected.iter().filter(|rule| rule.is_offered()).map(|rule| rule.document);
    let described: Vec<_> =
        offered.filter_map(|it| Some((it.place.to_string(), it.description.as_deref()?))).collect();
    let entries: Vec<_> = described.iter().map(|(path, about)| (&**path, *about)).collect();
    let (text, _) = list(workspace, "rule_files", &workspace.wording.rules_on_request, &entries)?;
    Some(Pin::new(PinKind::Rule, ON_REQUEST, text))
}

pub(super) fn skills(
    workspace: &Workspace,
    skills: &[Skill],
    problems: &mut Vec<Diagnostic>,
) -> Option<Pin> {
    let offered: Vec<_> = skills.iter().filter(|skill| skill.is_offered).collect();
    let entries: Vec<_> =
        offered.iter().map(|it| (&*it.name, it.description.as_deref().unwrap_or(""))).collect();
    let (text, left_out) = list(workspace, "skills", &workspace.wording.skills, &entries)?;
    let budget = workspace.settings.list_budget;
    let cause = format!("not listed: the list of skills is over its budget of {budget} tokens");
    problems
        .extend(offered.iter().rev().take(left_out).map(|it| Diagnostic::new(&it.path, &cause)));
    Some(Pin::new(PinKind::SkillList, SKILLS, text))
}

/// The text of a list, and how many entries it leaves out.
fn list(
    workspace: &Workspace,
    tag: &str,
    opening: &str,
    entries: &[(&str, &str)],
) -> Option<(String, usize)> {
    entries.first()?;
    let (lines, left_out) = budget::catalog(entries, workspace.settings.list_budget);
    let mut text = format!("{opening}\n{}", quote(tag, &[], &lines));
    if left_out > 0 {
        text.extend(["\n", &fill_inline(&workspace.wording.more, &[("count", &left_out)])]);
    }
    Some((text, left_out))
}

pub(super) fn environment(workspace: &Workspace) -> Pin {
    let (wording, working) = (&workspace.wording, &workspace.working);
    let name =
        |it: &Place| it.on_disk().map_or_else(|| it.to_string(), |it| it.display().to_string());
    let mut lines = Vec::new();
    if workspace.root().is_some() {
        lines.push(fill_inline(&wording.system, &[("name", &std::env::consts::OS)]));
    }
    if !workspace.folder.path.is_empty() {
        lines.push(fill_inline(&wording.repository, &[("path", &name(&workspace.root))]));
    }
    if working.path != workspace.folder.path {
        lines.push(fill_inline(&wording.root, &[("path", &name(&workspace.folder))]));
    }
    lines.push(fill_inline(&wording.working_folder, &[("path", &name(working))]));
    let walk = Walk::new(working, Order::Levels).max_depth(1).max_per_folder(MAX_READ);
    let mut entries = walk.flatten();
    for entry in entries.by_ref().take(MAX_LISTED) {
        lines.push(entry.marked(one_line(path::name(&entry.place.path), 256)));
    }
    let is_cut = entries.next().is_some();
    lines.extend(is_cut.then(|| wording.listing_cut.to_string()));
    Pin::new(PinKind::Environment, ENVIRONMENT, quote("environment", &[], &lines.join("\n")))
}
