//! Which rules apply, given the files that were touched. This reads no file.

use std::collections::{BTreeSet, HashMap, VecDeque};

use super::{Document, Route, Scan, Trigger};
use crate::path;

/// The files that were touched, and the folders above them.
#[derive(Default)]
pub(crate) struct Touched<'a> {
    /// The workspace's folder, at which paths start when they are shown.
    base: &'a str,
    paths: &'a [String],
    /// Each folder, with the first of the paths below it.
    pub(crate) folders: HashMap<&'a str, &'a str>,
}

impl<'a> Touched<'a> {
    pub(crate) fn new(base: &'a str, paths: &'a [String]) -> Self {
        let folders = |path: &'a String| path::folders_above(path).map(move |it| (it, &**path));
        Self { base, paths, folders: paths.iter().rev().flat_map(folders).collect() }
    }
}

/// A document, with the best of the routes to it.
pub(crate) struct Selected<'a> {
    pub(crate) document: &'a Document,
    pub(crate) route: &'a Route,
    /// The document that mentions it, if that is the route.
    from: Option<&'a Document>,
    state: State<'a>,
    base: &'a str,
    /// Where it applies by each of the best routes. An empty scope is everywhere.
    scopes: BTreeSet<String>,
}

/// How a route stands, from worst to best.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum State<'a> {
    Waiting,
    /// The view has the document, though no known touch calls for it.
    Kept,
    /// It holds, by the touch of this path if it needs one.
    Open(Option<&'a str>),
}

impl Selected<'_> {
    pub(crate) fn applies(&self) -> bool {
        self.state != State::Waiting
    }

    pub(crate) fn is_always(&self) -> bool {
        self.applies() && self.scopes.contains("")
    }

    /// Whether it is listed for the model to read on request. The user's files are out of its reach.
    pub(crate) fn is_offered(&self) -> bool {
        matches!(self.route.trigger, Trigger::OnRequest)
            && self.document.description.is_some()
            && !self.document.place.is_users()
    }

    /// The files that it covers, for the model to read. Empty if it covers all.
    pub(crate) fn scope(&self) -> String {
        let scopes = self.scopes.iter().filter(|_| !self.is_always());
        scopes.map(String::as_str).collect::<Vec<_>>().join("; ")
    }

    pub(crate) fn reason(&self) -> String {
        let shown = |path| path::from(self.base, path);
        let own = match (&self.route.trigger, self.state) {
            (_, State::Kept) => "it entered earlier in the thread".to_owned(),
            (Trigger::Always, _) if self.from.is_some() => "it has no globs".into(),
            (Trigger::Always, _) if self.document.place.is_users() => "the user's own rules".into(),
            (Trigger::Always, _) => "it always applies".into(),
            (Trigger::Below(folder), State::Open(Some(path))) => {
                format!("{} is in {}/", shown(path), shown(folder))
            }
            (Trigger::Below(folder), _) => format!("no file in {}/ was touched", shown(folder)),
            (Trigger::Globs(_), State::Open(Some(path))) => {
                format!("{} matches its globs", shown(path))
            }
            (Trigger::Globs(_), _) => "no file that matches its globs was touched".into(),
            (Trigger::OnRequest, _) if self.is_offered() => {
                "it has no globs, and is offered by its description".into()
            }
            (Trigger::OnRequest, _) => "it has no globs, and waits to be mentioned".into(),
        };
        match self.from {
            Some(from) => format!("mentioned in {}; {own}", from.place),
            None => own,
        }
    }

    /// Takes in another route to the same file.
    fn merge(&mut self, mut other: Self) {
        match (self.state, other.state) {
            (State::Open(_), State::Open(_)) | (State::Kept, State::Kept) => {
                if other.is_always() && !self.is_always() {
                    std::mem::swap(self, &mut other);
                }
                self.scopes.append(&mut other.scopes);
            }
            _ if other.state > self.state => *self = other,
            _ => {}
        }
    }
}

/// Every document that a folder or an applying rule leads to, once, strongest first.
///
/// One that `is_in_view` goes on applying for as long as some route leads to it.
pub(crate) fn select<'a>(
    scans: impl IntoIterator<Item = &'a Scan>,
    touched: &Touched<'a>,
    is_in_view: impl Fn(&Document) -> bool,
) -> Vec<Selected<'a>> {
    let (mut all, mut positions) = (Vec::<Selected<'a>>::new(), HashMap::new());
    for selected in scans.into_iter().flat_map(|scan| select_in(scan, touched, &is_in_view)) {
        let position = *positions.entry(&selected.document.identity).or_insert(all.len());
        match all.get_mut(position) {
            Some(earlier) => earlier.merge(selected),
            None => all.push(selected),
        }
    }
    all
}

fn select_in<'a, F: Fn(&Document) -> bool>(
    scan: &'a Scan,
    touched: &Touched<'a>,
    is_in_view: &F,
) -> impl Iterator<Item = Selected<'a>> + use<'a, F> {
    let judge = |route: &'a Route, from: Option<&'a Document>, inherited: &str| {
        let document = &scan.documents[route.document];
        let (touch, scope) = match &route.trigger {
            Trigger::Always => (Some(None), inherited.to_owned()),
            Trigger::Below(folder) => {
                let touch = touched.folders.get(&**folder).map(|&path| Some(path));
                (touch, format!("{}/", path::from(touched.base, folder)))
            }
            Trigger::Globs(globs) => {
                let touch = touched.paths.iter().find(|path| globs.matches(path));
                (touch.map(|path| Some(&**path)), globs.written.join(", "))
            }
            Trigger::OnRequest => (None, String::new()),
        };
        let can_keep = !matches!(route.trigger, Trigger::OnRequest);
        let state = match touch {
            Some(path) => State::Open(path),
            None if can_keep && is_in_view(document) => State::Kept,
            None => State::Waiting,
        };
        Selected { document, route, from, state, base: touched.base, scopes: [scope].into() }
    };

    let mut best: Vec<Option<Selected<'a>>> = scan.documents.iter().map(|_| None).collect();
    // Routes that hold everywhere go first, since a document hands on the scope that it first has.
    let mut queues: [VecDeque<Selected<'a>>; 3] = Default::default();
    let rank =
        |it: &Selected<'_>| usize::from(!it.is_always()) + usize::from(it.state == State::Kept);
    for selected in scan.routes.iter().map(|route| judge(route, None, "")) {
        queues[rank(&selected)].push_back(selected);
    }
    while let Some(selected) = queues.iter_mut().find_map(VecDeque::pop_front) {
        let slot = &mut best[selected.route.document];
        if selected.applies() && !slot.as_ref().is_some_and(Selected::applies) {
            let (document, scope) = (selected.document, selected.scope());
            for next in document.mentions.iter().map(|it| judge(it, Some(document), &scope)) {
                queues[rank(&next)].push_back(next);
            }
        }
        match slot {
            Some(earlier) => earlier.merge(selected),
            None => *slot = Some(selected),
        }
    }
    best.into_iter().flatten()
}
