//! Reading findings from a check's answer. What is in doubt is a failure, never a pass.

use ctxkit_assemble::{Check, Workspace, internal::Severity};
use serde_json::{Deserializer, Value};

use super::Finding;

/// The findings of every verdict in `answer`, or why it has none. A verdict is a JSON object that
/// starts a line, so that one which a sentence only speaks of does not count.
pub(super) fn parse(
    answer: &str,
    check: &Check,
    workspace: &Workspace,
) -> Result<Vec<Finding>, String> {
    let (mut findings, mut rest) = (None::<Vec<Finding>>, answer);
    while !rest.is_empty() {
        let line = rest.trim_start_matches(|c: char| c.is_whitespace() || c == '`');
        rest = line.strip_prefix("json").unwrap_or(line).trim_start();
        if let Some(inside) = rest.strip_prefix('{') {
            let mut values = Deserializer::from_str(rest).into_iter::<Value>();
            match values.next() {
                Some(Ok(object)) => {
                    if let Some(found) = verdict(&object, check, workspace)? {
                        findings.get_or_insert_default().extend(found);
                    }
                    rest = &rest[values.byte_offset()..];
                }
                Some(Err(error)) if inside.trim_start().starts_with("\"findings\"") => {
                    return Err(format!("its verdict is not valid JSON: {error}"));
                }
                _ => {}
            }
        }
        rest = rest.split_once('\n').map_or("", |(_, rest)| rest);
    }
    findings.ok_or_else(|| "its answer has no verdict".into())
}

/// The findings of `object`, if it is a verdict.
fn verdict(
    object: &Value,
    check: &Check,
    workspace: &Workspace,
) -> Result<Option<Vec<Finding>>, String> {
    match &object["failed"] {
        Value::Null | Value::Bool(false) => {}
        Value::String(reason) if reason.trim().is_empty() => {}
        reason => return Err(format!("it could not do the check: {reason}")),
    }
    let Some(list) = object.get("findings") else { return Ok(None) };
    let list = list.as_array().ok_or("its findings are not a list")?;
    let findings = list.iter().map(|item| finding(item, check, workspace));
    findings.collect::<Option<_>>().map(Some).ok_or_else(|| "a finding has no message".into())
}

fn finding(item: &Value, check: &Check, workspace: &Workspace) -> Option<Finding> {
    let text = |keys: &[&str]| {
        keys.iter().filter_map(|key| item[key].as_str()).map(str::trim).find(|it| !it.is_empty())
    };
    let message = text(&["message", "description"]).or(item.as_str())?.to_owned();
    // Of `12`, `"12"` and `"12-14"` alike, the first number.
    let written = item["line"].to_string();
    let line = written.split(|c: char| !c.is_ascii_digit()).find_map(|it| it.parse().ok());
    let severity = [text(&["severity"]), check.severity.as_deref()];
    Some(Finding {
        file: text(&["file", "path"]).map(|path| from_root(path, check, workspace)),
        line: line.filter(|line| *line > 0),
        severity: severity
            .into_iter()
            .flatten()
            .find_map(Severity::read)
            .unwrap_or(Severity::Medium),
        check: check.name.clone(),
        also: Vec::new(),
        message,
    })
}

/// One spelling for each file, so that findings about it can be merged.
fn from_root(path: &str, check: &Check, workspace: &Workspace) -> String {
    let path = workspace.relative(path).unwrap_or_else(|| path.into());
    let is_changed = |path: &str| check.changed.iter().any(|changed| changed == path);
    match path.split_once('/') {
        Some(("a" | "b", rest)) if is_changed(rest) && !is_changed(&path) => rest.into(),
        _ => path,
    }
}
