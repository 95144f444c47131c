//! Bringing a thread's pins into line with the files. What a thread has is read from its view.

mod allowance;
mod memories;
mod standing;

use std::collections::{BTreeSet, HashMap, HashSet};

use allowance::{Allowance, Entered};
use ctxkit_core::{Pin, PinKind, PinState, internal::fill_inline};
use ctxkit_thread::{Thread, View};
pub(crate) use memories::forget_deleted;

use crate::{
    Diagnostic, Guidance, Workspace, WorkspaceWording, path,
    rules::{Document, Scan, Selected, Touched, select},
    skill,
};

const LAYERS: &str = "the note on layers";
const OVERFLOW: &str = "the note on rules left out";
const ON_REQUEST: &str = "the list of rules on request";
const SKILLS: &str = "the list of skills";
const MEMORIES: &str = "the memories";
const ENVIRONMENT: &str = "the environment";

/// How each rule stands after a [`refresh`].
pub(crate) struct Refreshed {
    pub(crate) guidance: Vec<Guidance>,
    pub(crate) diagnostics: Vec<Diagnostic>,
}

/// What opens a new thread.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Assembled {
    /// The pins for its preamble, strongest first. The host's system prompt goes before them.
    pub pins: Vec<Pin>,
    /// What was skipped or repaired.
    pub diagnostics: Vec<Diagnostic>,
}

pub(crate) fn opening(workspace: &Workspace) -> Assembled {
    let scan = workspace.rescan();
    let mut diagnostics: Vec<_> = problems(&scan).collect();
    let mut allowance = Allowance::new(workspace);
    let selected = select([&*scan], &Touched::default(), |_| false);
    let mut pins: Vec<Pin> = (selected.iter().filter(|rule| enters(rule)))
        .filter_map(|rule| allowance.admit(rule, &mut diagnostics).into_pin())
        .collect();
    pins.extend(allowance.overflow_note());
    pins.extend(standing::rules_on_request(workspace, &selected));
    let skills = workspace.skills();
    diagnostics.extend(skills.diagnostics);
    pins.extend(standing::skills(workspace, &skills.items, &mut diagnostics));
    pins.extend(memories::pin(workspace, &mut diagnostics).ok().flatten());
    if pins.iter().any(is_layered) {
        pins.insert(0, standing::layers(workspace));
    }
    pins.push(standing::environment(workspace));
    Assembled { pins, diagnostics }
}

/// Pins what is new or changed, and withdraws what is gone, for a thread that touched `paths`.
pub(crate) fn refresh(
    workspace: &Workspace,
    opening: &Scan,
    thread: &mut Thread,
    paths: &[String],
) -> Refreshed {
    let (view, wording) = (thread.view(), &*workspace.wording);
    let held: Vec<Pin> = view.pins().filter(|pin| is_held(pin)).cloned().collect();
    let held_rules: HashMap<&str, &Pin> =
        held.iter().filter(|pin| rule_path(pin).is_some()).map(|pin| (&*pin.key, pin)).collect();

    // A host may have followed a touch that it never logged, so the held rules' folders count too.
    let touched = Touched::new(&workspace.folder.path, paths);
    let in_project = held.iter().filter_map(rule_path).filter(|it| !it.starts_with(['~', '/']));
    let in_project: Vec<_> = in_project.filter_map(|path| workspace.locate(path)).collect();
    let of_rules = in_project.iter().flat_map(|place| path::folders_above(&place.path));
    let nested = scan_folders(workspace, touched.folders.keys().copied().chain(of_rules));
    let reported = nested.iter().filter(|(folder, _)| touched.folders.contains_key(folder));
    let reported: Vec<&Scan> = [opening].into_iter().chain(reported.map(|it| &it.1)).collect();
    let mut diagnostics: Vec<_> = reported.iter().flat_map(|scan| problems(scan)).collect();

    let scans = [opening].into_iter().chain(nested.iter().map(|(_, scan)| scan));
    let selected = select(scans, &touched, |it| held_rules.contains_key(&*it.key));
    let mut allowance = Allowance::new(workspace);
    // A rule that is in the view keeps its room against those that came later.
    let mut by_claim: Vec<&Selected<'_>> = selected.iter().collect();
    by_claim.sort_by_cached_key(|rule| match held_rules.get(&*rule.document.key) {
        _ if rule.is_always() => 0,
        Some(pin) if pin.state == PinState::InForce => 1,
        Some(_) => 2,
        None => 3,
    });
    let (mut wanted, mut guidance) = (Vec::new(), Vec::new());
    for rule in by_claim {
        let entered = enters(rule).then(|| allowance.admit(rule, &mut diagnostics));
        guidance.push(Guidance::of(rule, entered.as_ref().and_then(Entered::tokens)));
        wanted.extend(entered.and_then(Entered::into_pin));
    }
    let unused = reported.iter().flat_map(|scan| scan.skipped.iter().chain(&scan.ignored));
    guidance.extend(unused.map(Guidance::skipped));
    wanted.extend(allowance.overflow_note());
    wanted.extend(standing::rules_on_request(workspace, &selected));
    wanted.extend(refresh_skills(workspace, view, &held, &mut diagnostics));
    match memories::pin(workspace, &mut diagnostics) {
        Ok(pin) => wanted.extend(pin),
        // A store that cannot be read says nothing of what is in it.
        Err(memories::Unreadable) => wanted.extend(view.pin(MEMORIES).cloned()),
    }

    let keys: HashSet<&str> = wanted.iter().map(|pin| &*pin.key).collect();
    let gone = held.iter().filter(|pin| is_ours(pin) && !keys.contains(&*pin.key));
    let gone: Vec<Pin> = gone.map(|pin| withdrawal(pin, wording)).collect();
    pin_all(workspace, thread, wanted.into_iter().chain(gone));
    forget_deleted(workspace, thread);
    Refreshed { guidance, diagnostics }
}

/// Pins the rules that `paths` bring in and the view lacks.
pub(crate) fn follow(
    workspace: &Workspace,
    opening: &Scan,
    thread: &mut Thread,
    paths: &[String],
) -> Vec<Diagnostic> {
    let (view, touched) = (thread.view(), Touched::new(&workspace.folder.path, paths));
    let nested = scan_folders(workspace, touched.folders.keys().copied());
    let mut diagnostics: Vec<_> = nested.iter().flat_map(|(_, scan)| problems(scan)).collect();
    let holds = |key: &str| view.pin(key).is_some_and(is_held);
    let scans = [opening].into_iter().chain(nested.iter().map(|(_, scan)| scan));
    let mut missing = select(scans, &touched, |it| holds(&it.key));
    missing.retain(|rule| enters(rule) && !holds(&rule.document.key));
    // Once even the names have no room, the budget is not counted again at every result.
    if missing.is_empty() || holds(OVERFLOW) {
        return diagnostics;
    }
    let mut allowance = Allowance::left_by(workspace, view);
    let mut pins: Vec<Pin> = (missing.iter())
        .filter_map(|rule| allowance.admit(rule, &mut diagnostics).into_pin())
        .collect();
    pins.extend(allowance.overflow_note());
    pin_all(workspace, thread, pins);
    diagnostics
}

/// The list of skills, if the thread can load them, and the bodies of those that it has loaded.
fn refresh_skills(
    workspace: &Workspace,
    view: &View,
    held: &[Pin],
    diagnostics: &mut Vec<Diagnostic>,
) -> Vec<Pin> {
    let has_tool = view.preamble().tools.iter().any(|tool| &*tool.name == skill::TOOL_NAME);
    let has_list = has_tool || view.pin(SKILLS).is_some();
    if !has_list && !held.iter().any(|pin| pin.kind == PinKind::Skill) {
        return Vec::new();
    }
    let skills = workspace.skills();
    diagnostics.extend(skills.diagnostics);
    let list = standing::skills(workspace, &skills.items, diagnostics).filter(|_| has_list);
    let loaded = skills.items.iter().filter(|skill| view.pin(&skill.key()).is_some());
    let loaded = loaded.map(|skill| workspace.load_reporting(skill, diagnostics));
    list.into_iter().chain(loaded).collect()
}

fn pin_all(workspace: &Workspace, thread: &mut Thread, pins: impl IntoIterator<Item = Pin>) {
    for pin in pins {
        if is_layered(&pin) && thread.view().pin(LAYERS).is_none() {
            thread.pin(standing::layers(workspace));
        }
        thread.pin(pin);
    }
}

/// Scans those of `folders` that the opening scan does not cover, outermost first.
fn scan_folders<'a>(
    workspace: &Workspace,
    folders: impl Iterator<Item = &'a str>,
) -> Vec<(&'a str, Scan)> {
    let mut folders: BTreeSet<&str> = folders.collect();
    for covered in workspace.working_folders() {
        folders.remove(&*covered.path);
    }
    let places = folders.into_iter().map(|folder| (folder, workspace.root.at(folder)));
    (places.filter(|(_, place)| place.is_folder()))
        .map(|(folder, place)| (folder, Scan::nested(workspace, &place)))
        .collect()
}

fn problems(scan: &Scan) -> impl Iterator<Item = Diagnostic> {
    scan.skipped.iter().chain(&scan.warnings).cloned()
}

fn enters(rule: &Selected<'_>) -> bool {
    rule.applies() && !rule.document.is_blank()
}

fn rule_path(pin: &Pin) -> Option<&str> {
    pin.key.strip_prefix(Document::KEY_PREFIX).filter(|_| pin.kind == PinKind::Rule)
}

fn is_layered(pin: &Pin) -> bool {
    matches!(pin.kind, PinKind::Rule | PinKind::Memory)
}

/// Whether a workspace keeps this pin up to date. The host's own pins are left alone.
fn is_ours(pin: &Pin) -> bool {
    rule_path(pin).is_some()
        || pin.kind == PinKind::Skill && pin.key.starts_with(skill::KEY_PREFIX)
        || [OVERFLOW, ON_REQUEST, SKILLS, MEMORIES].contains(&&*pin.key)
}

fn withdrawal(pin: &Pin, wording: &WorkspaceWording) -> Pin {
    let note = fill_inline(&wording.withdrawn, &[("key", &pin.key)]);
    Pin::new(pin.kind, pin.key.clone(), note).with_state(PinState::Withdrawn)
}

/// Whether the guidance of this pin still applies, whether or not there was room for it.
fn is_held(pin: &Pin) -> bool {
    pin.state != PinState::Withdrawn
}
