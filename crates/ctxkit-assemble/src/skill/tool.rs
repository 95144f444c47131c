use ctxkit_core::{Access, Content, FnTool, ToolOutput, Touch, internal::fill_inline, quote};
use schemars::JsonSchema;
use serde::Deserialize;

use super::Skill;
use crate::{Workspace, compose, fuzzy, ignores::Ignores, path, place::Place, search};

pub(crate) const TOOL_NAME: &str = "skill";
const MAX_LISTED_FILES: usize = 100;
const MAX_SUGGESTIONS: usize = 20;
/// How the names of files end that configure a skill or hold its keys, and are not for the model.
const PRIVATE_ENDINGS: [&str; 4] = ["mcp.json", ".env", ".key", ".pem"];

/// The tool that loads a skill, or reads one of its files.
pub(crate) fn tool(workspace: &Workspace) -> FnTool {
    let skills = SkillTool { workspace: workspace.clone() };
    let serve = move |arguments, _| std::future::ready(skills.serve(arguments));
    FnTool::new(TOOL_NAME, workspace.wording.skill_tool.clone(), serve).with_access(Access::Read)
}

struct SkillTool {
    workspace: Workspace,
}

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    name: String,
    file: Option<String>,
    line: Option<usize>,
}

impl SkillTool {
    fn serve(&self, Arguments { name, file, line }: Arguments) -> Result<ToolOutput, String> {
        let mut skills = self.workspace.skills().items;
        skills.retain(|skill| skill.is_offered);
        let exact = skills.iter().find(|skill| skill.name == name);
        let near = || skills.iter().find(|skill| skill.name.eq_ignore_ascii_case(name.trim()));
        let skill = exact.or_else(near).ok_or_else(|| self.unknown(&name, &skills))?;
        match file.filter(|file| !file.trim().is_empty()) {
            Some(file) => self.read(skill, &file, line.unwrap_or(1)),
            None => Ok(self.load(skill)),
        }
    }

    fn unknown(&self, name: &str, skills: &[Skill]) -> String {
        let closest = |query| {
            fuzzy::best_matches(query, skills.iter().map(|it| it.name.clone()), MAX_SUGGESTIONS)
        };
        let names = Some(closest(name)).filter(|it| !it.is_empty()).unwrap_or_else(|| closest(""));
        fill_inline(
            &self.workspace.wording.skill_unknown,
            &[("name", &name), ("names", &names.join(", "))],
        )
    }

    fn load(&self, skill: &Skill) -> ToolOutput {
        let (wording, folder) = (&self.workspace.wording, skill.file.parent());
        let mut text = fill_inline(&wording.skill_loaded, &[("name", &skill.name)]);
        let files = search::files(&folder, &mut Vec::new());
        let private = Private::of(&folder);
        let others = files.iter().filter(|it| it.path != skill.file.path && !private.covers(it));
        let names: Vec<_> = others.filter_map(|it| path::below(&folder.path, &it.path)).collect();
        if !names.is_empty() {
            let (shown, rest) = names.split_at(names.len().min(MAX_LISTED_FILES));
            let on_disk = skill.folder().map_or(folder.to_string(), |it| it.display().to_string());
            let list = quote("files", &[("folder", &on_disk)], &shown.join("\n"));
            text.extend(["\n", &wording.skill_files, "\n", &list]);
            if !rest.is_empty() {
                text.extend(["\n", &fill_inline(&wording.more, &[("count", &rest.len())])]);
            }
        }
        ToolOutput::from(text).with_pin(self.workspace.load(skill))
    }

    fn read(&self, skill: &Skill, file: &str, line: usize) -> Result<ToolOutput, String> {
        let folder = skill.file.parent();
        let outside = || format!("{file} is outside the skill's folder");
        let place = folder.resolve(file).filter(|it| path::below(&folder.path, &it.path).is_some());
        let place = place.ok_or_else(outside)?;
        let real = place.file().map_err(|diagnostic| diagnostic.to_string())?;
        let real = real.ok_or_else(|| format!("{place}: no such file"))?;
        let main = skill.file.file().ok().flatten().unwrap_or_else(|| skill.file.clone());
        // The user's files have no root that would stop a link.
        if skill.is_users() && path::below(path::parent(&main.path), &real.path).is_none() {
            return Err(outside());
        }
        if Private::of(&folder).covers(&place) || Private::of(&main.parent()).covers(&real) {
            return Err(format!("{file} may hold the skill's settings or keys, and is not shown"));
        }
        // Front matter can declare MCP servers, with their keys.
        let is_main = real.path.eq_ignore_ascii_case(&main.path);
        let line = if is_main { line.max(skill.body.offset + 1) } else { line };
        let content: Vec<Content> = compose::page(&self.workspace, &place, line)
            .map_err(|diagnostic| diagnostic.to_string())?;
        let output = ToolOutput::new(content);
        Ok(if skill.is_users() {
            output
        } else {
            output.with_touch(Touch::read(place.to_string()))
        })
    }
}

/// The files of a skill that the model never sees: hidden ones, those that usually hold keys, and
/// those that the skill's own `.gitignore` names.
struct Private {
    folder: String,
    ignores: Ignores,
}

impl Private {
    fn of(folder: &Place) -> Self {
        Self { folder: folder.path.clone(), ignores: Ignores::default().entering(folder) }
    }

    fn covers(&self, file: &Place) -> bool {
        let inside = path::below(&self.folder, &file.path).unwrap_or(path::name(&file.path));
        inside.split('/').any(|part| part.starts_with('.'))
            || PRIVATE_ENDINGS.iter().any(|ending| path::has_suffix(inside, ending))
            || self.ignores.matches(&file.path, false)
            || path::folders_above(&file.path).any(|folder| self.ignores.matches(folder, true))
    }
}
