//! Front matter as people write it, which is often not quite YAML.

use serde_json::{Map, Value};
use yaml_rust2::{
    parser::{Event, Parser},
    scanner::TScalarStyle,
};

use crate::{Diagnostic, place::Place};

const MAX_BYTES: usize = 64 * 1024;
const MAX_NESTING: usize = 32;
/// The keys of lists, which people also write in the singular for a list of one.
const LISTS: [&str; 3] = ["globs", "paths", "tools"];
const QUOTES: [(char, char); 2] = [('"', '"'), ('\'', '\'')];
/// What word processors and some editors turn quotes into. To YAML they are plain letters.
const CURLY_QUOTES: [(char, char); 2] = [('“', '”'), ('‘', '’')];

/// A Markdown file, taken apart.
pub(crate) struct Markdown<'a> {
    pub(crate) front: Option<FrontMatter>,
    pub(crate) body: &'a str,
    /// How many lines come before the body.
    pub(crate) offset: usize,
}

impl<'a> Markdown<'a> {
    /// A file without front matter.
    pub(crate) fn plain(body: &'a str) -> Self {
        Self { front: None, body, offset: 0 }
    }

    pub(crate) fn parse(text: &'a str, place: &Place) -> Result<Self, Diagnostic> {
        let opened = text.trim_start();
        let first = text[..text.len() - opened.len()].matches('\n').count() + 1;
        let (fence, rest) = opened.split_once('\n').unwrap_or((opened, ""));
        let fence = fence.trim_end();
        let starts_with_key = || {
            let line =
                rest.lines().map(str::trim).find(|it| !it.is_empty() && !it.starts_with('#'));
            line.is_some_and(|line| split_key(line).is_some() || line.starts_with(['{', '"']))
        };
        let is_empty = rest.trim_start().starts_with("---");
        // Otherwise `---` is a horizontal rule.
        if !(fence == "+++" || fence == "---" && (is_empty || starts_with_key())) {
            return Ok(Self::plain(text));
        }
        let problem = |message: &str| place.problem(message).at(first);
        let unclosed = || problem(&format!("the front matter never closes: add a line `{fence}`"));
        let lines = rest.split_inclusive('\n');
        let is_inside = |line: &&str| ![fence, "..."].contains(&line.trim_end());
        let (inside, after) = rest.split_at(lines.take_while(is_inside).map(str::len).sum());
        if after.is_empty() {
            return Err(unclosed());
        }
        if inside.len() > MAX_BYTES {
            return Err(problem(&format!("the front matter is over {} KiB", MAX_BYTES / 1024)));
        }
        let front = match fence {
            "+++" => toml::from_str(inside)
                .map(|values| FrontMatter { values, entries: Vec::new() })
                .map_err(|error| problem(&format!("invalid TOML: {}", error.message())))?,
            _ => FrontMatter::from_yaml(inside, first + 1).ok_or_else(unclosed)?,
        };
        let body = after.split_once('\n').map_or("", |(_, body)| body);
        Ok(Self { front: Some(front), body, offset: first + inside.lines().count() + 1 })
    }
}

/// Keys and their values. Every YAML scalar is kept as text, so `1.10` and `no` stay as written.
#[derive(Default)]
pub(crate) struct FrontMatter {
    pub(crate) values: Map<String, Value>,
    entries: Vec<Entry>,
}

/// A top-level key with its lines.
struct Entry {
    key: String,
    line: usize,
    /// What follows the colon.
    source: String,
    warning: Option<&'static str>,
}

impl FrontMatter {
    /// `None` if `source` runs on into prose, so that its closing line is really a horizontal rule.
    fn from_yaml(source: &str, first_line: usize) -> Option<Self> {
        let (mut entries, has_prose) = split_entries(source, first_line);
        let mut values = match yaml(source) {
            Some(Value::Object(values)) => values,
            _ if has_prose => return None,
            _ => entries.iter_mut().map(|entry| (entry.key.clone(), entry.recover())).collect(),
        };
        for entry in &mut entries {
            let is_prose = same_key(&entry.key, "description") && entry.warning.is_none();
            let is_plain = !entry.source.trim_start().starts_with(['"', '\'', '>', '|', '#']);
            if is_prose && is_plain && entry.folded().contains(" #") {
                values.insert(entry.key.clone(), entry.folded().into());
                entry.warning = Some("has a ` #`, where YAML would end it: quote the value");
            }
        }
        Some(Self { values, entries })
    }

    /// The value of `key`, in any letter case and with or without `-` and `_`.
    pub(crate) fn get(&self, key: &str) -> Option<&Value> {
        self.values.iter().find(|(written, _)| same_key(written, key)).map(|(_, value)| value)
    }

    fn entry(&self, key: &str) -> Option<&Entry> {
        self.entries.iter().rfind(|entry| same_key(&entry.key, key))
    }

    pub(crate) fn line(&self, key: &str) -> Option<usize> {
        self.entry(key).map(|entry| entry.line)
    }

    /// The value as trimmed text, unless it is blank.
    pub(crate) fn text(&self, key: &str) -> Option<String> {
        let text = match self.get(key)? {
            Value::String(text) => without_curly_quotes(text.trim()).to_owned(),
            Value::Null => return None,
            // `[beta]` is a list only to YAML.
            other => self.entry(key).map_or_else(|| other.to_string(), Entry::folded),
        };
        Some(text).filter(|text| !text.is_empty())
    }

    pub(crate) fn is_true(&self, key: &str) -> bool {
        self.text(key).is_some_and(|it| ["true", "yes", "on"].contains(&&*it.to_lowercase()))
    }

    /// The value as a list, whether it is written as one or with commas.
    pub(crate) fn list(&self, key: &str) -> Vec<String> {
        match self.get(key) {
            Some(Value::Array(items)) => {
                items.iter().filter_map(Value::as_str).flat_map(split_commas).collect()
            }
            _ => self.text(key).map_or_else(Vec::new, |text| split_list(&text)),
        }
    }

    /// What was read otherwise than YAML would. Unquoted globs are too common to warn of.
    pub(crate) fn warnings(&self, place: &Place) -> impl Iterator<Item = Diagnostic> {
        self.entries.iter().filter(|entry| !same_key(&entry.key, "globs")).filter_map(|entry| {
            Some(place.problem(format!("`{}` {}", entry.key, entry.warning?)).at(entry.line))
        })
    }

    /// The key that was written for `key`, if that is absent and the other is one slip from it.
    pub(crate) fn misspelling(&self, key: &str) -> Option<&str> {
        let is_near = |written: &&str| {
            written.len().abs_diff(key.len()) <= 1
                && strsim::osa_distance(&written.to_lowercase(), key) == 1
        };
        self.values.keys().map(String::as_str).find(is_near).filter(|_| self.get(key).is_none())
    }
}

/// Reads the keys of a block that has no fences, such as the lines under a mention.
pub(crate) fn parse_bare(source: &str, first_line: usize) -> FrontMatter {
    FrontMatter::from_yaml(source, first_line).unwrap_or_default()
}

impl Entry {
    fn folded(&self) -> String {
        let lines = self.source.lines().map(str::trim);
        lines.filter(|it| !it.is_empty() && !it.starts_with('#')).collect::<Vec<_>>().join(" ")
    }

    /// The value as YAML if this entry alone is valid, or else as it is written.
    fn recover(&mut self) -> Value {
        if let Some(mut parsed) = yaml(&format!("key: {}", self.source))
            && let Some(value) = parsed.get_mut("key")
        {
            return value.take();
        }
        self.warning = Some(
            "is not valid YAML, or has an alias, a tag or over 32 levels. It was read as plain \
             text: quote the value",
        );
        let lines = self.source.lines().map(str::trim);
        let lines = lines.filter(|line| !line.is_empty() && !line.starts_with('#'));
        let items: Option<Vec<_>> = lines.map(|line| line.strip_prefix("- ")).collect();
        items.map_or_else(|| unquote(&self.folded()).into(), Value::from)
    }
}

/// The top-level entries, and whether a paragraph stands among them.
fn split_entries(source: &str, first_line: usize) -> (Vec<Entry>, bool) {
    let indent = |line: &str| line.len() - line.trim_start_matches([' ', '\t']).len();
    let margin = source.lines().find(|line| !line.trim().is_empty()).map_or(0, indent);
    let (mut entries, mut has_prose, mut after_blank) = (Vec::<Entry>::new(), false, false);
    for (line, text) in (first_line..).zip(source.lines()) {
        let text = &text[indent(text).min(margin)..];
        if let Some((key, rest)) = split_key(text) {
            entries.push(Entry { key: key.into(), line, source: rest.into(), warning: None });
        } else if let Some(entry) = entries.last_mut() {
            entry.source.extend(["\n", text]);
            has_prose |= after_blank && text.starts_with(char::is_alphanumeric);
        }
        after_blank = text.trim().is_empty() || after_blank && text.starts_with('#');
    }
    (entries, has_prose)
}

fn split_key(line: &str) -> Option<(&str, &str)> {
    let (key, rest) = line.split_once(':')?;
    let key = key.trim_end();
    let is_word = key.chars().all(|c| c.is_alphanumeric() || "-_+.$".contains(c));
    (is_word && !key.is_empty() && !rest.starts_with("//")).then_some((key, rest))
}

/// Whether the key that is written `a` means `b`.
fn same_key(a: &str, b: &str) -> bool {
    let letters = |byte: u8| (!b"-_".contains(&byte)).then(|| byte.to_ascii_lowercase());
    let is = |key: &str| a.bytes().filter_map(letters).eq(key.bytes().filter_map(letters));
    is(b) || LISTS.contains(&b) && is(b.trim_end_matches('s'))
}

/// Splits `a, b` or `[a, b]`.
fn split_list(text: &str) -> Vec<String> {
    let text = without_comment(text);
    split_commas(text.strip_prefix('[').and_then(|it| it.strip_suffix(']')).unwrap_or(text))
}

/// Splits at the commas that are outside braces and brackets.
fn split_commas(text: &str) -> Vec<String> {
    let mut depth = 0_usize;
    let items = without_comment(text).split(|c| {
        match c {
            '{' | '[' | '(' => depth += 1,
            '}' | ']' | ')' => depth = depth.saturating_sub(1),
            _ => {}
        }
        c == '\n' || c == ',' && depth == 0
    });
    let items = items.map(|item| item.trim().trim_matches(['"', '\'', '“', '”', '‘', '’']));
    items.filter(|item| !item.is_empty()).map(str::to_owned).collect()
}

fn without_comment(text: &str) -> &str {
    text.split_once(" #").map_or(text, |(before, _)| before).trim()
}

fn unquote(text: &str) -> &str {
    QUOTES.iter().find_map(|pair| between(text, *pair)).unwrap_or(text)
}

/// Quotes that close before the end, as in `“a” or “b”`, are part of the text.
fn without_curly_quotes(text: &str) -> &str {
    let inside = |&(open, close)| between(text, (open, close)).filter(|it| !it.contains(open));
    CURLY_QUOTES.iter().find_map(inside).unwrap_or(text)
}

fn between(text: &str, (open, close): (char, char)) -> Option<&str> {
    text.strip_prefix(open)?.strip_suffix(close)
}

/// Parses YAML that has no alias and no tag. In front matter `*.ts` and `!dist` are globs, and
/// refusing aliases also keeps a small file from growing into a huge value.
fn yaml(source: &str) -> Option<Value> {
    let mut parser = Parser::new_from_str(source);
    let mut events = std::iter::from_fn(|| Some(parser.next_token().ok()?.0));
    let first = events.find(|it| !matches!(it, Event::StreamStart | Event::DocumentStart))?;
    let value = node(first, &mut events, 0)?;
    (events.next()? == Event::DocumentEnd && events.next()? == Event::StreamEnd).then_some(value)
}

fn node(event: Event, events: &mut impl Iterator<Item = Event>, depth: usize) -> Option<Value> {
    let is_mapping = match event {
        Event::Scalar(text, TScalarStyle::Plain, _, None)
            if ["", "~", "null"].contains(&&*text) =>
        {
            return Some(Value::Null);
        }
        Event::Scalar(text, _, _, None) => return Some(text.into()),
        Event::SequenceStart(_, None) if depth < MAX_NESTING => false,
        Event::MappingStart(_, None) if depth < MAX_NESTING => true,
        _ => return None,
    };
    let (mut items, mut pairs) = (Vec::new(), Map::new());
    loop {
        let item = match events.next()? {
            Event::SequenceEnd => return Some(items.into()),
            Event::MappingEnd => return Some(pairs.into()),
            event => node(event, events, depth + 1)?,
        };
        if is_mapping {
            pairs.insert(item.as_str()?.to_owned(), node(events.next()?, events, depth + 1)?);
        } else {
            items.push(item);
        }
    }
}
