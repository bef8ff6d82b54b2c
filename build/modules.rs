//! Joins ES modules into classic scripts, so that building needs no JavaScript tools.
//!
//! Each module becomes a function that runs once and returns its exports. That is faithful for
//! named imports of constant bindings without cycles, and any other form fails the build.

use std::collections::HashMap;
use std::fmt::Write as _;
use std::path::{Path, PathBuf};

use crate::{Result, read, without};

/// The modules of one page. Its scripts share a scope, so each module is written only once.
#[derive(Default)]
pub struct Bundle {
    /// The constant that holds a module's exports, or `None` while its imports are being read.
    names: HashMap<PathBuf, Option<String>>,
}

impl Bundle {
    /// A script that runs `entry` and those of its imports that no earlier script has run.
    pub fn script(&mut self, entry: &Path) -> Result<String> {
        let mut script = String::from("'use strict';\n");
        self.module(entry, &mut script)?;
        Ok(script.replace("</script", "<\\/script"))
    }

    fn module(&mut self, path: &Path, script: &mut String) -> Result<String> {
        let fault = |what: &str| format!("{}: {what}", path.display());
        let key = path.canonicalize().map_err(|error| fault(&error.to_string()))?;
        if let Some(known) = self.names.get(&key) {
            return Ok(known.clone().ok_or_else(|| fault("its imports lead back to it"))?);
        }
        let name = format!("$module{}", self.names.len());
        self.names.insert(key.clone(), None);

        let source = without(&read(path)?, "/**", "*/");
        let (mut body, mut exports) = (String::new(), Vec::new());
        let mut in_template = false;
        let mut lines = source.lines();
        while let Some(line) = lines.next() {
            let code = if in_template { line } else { line.trim_start() };
            if in_template {
                writeln!(body, "{line}")?;
            } else if code.is_empty() || code.starts_with("//") {
                continue;
            } else if let Some(start) = line.strip_prefix("import ") {
                let mut statement = start.to_owned();
                while !statement.contains(['\'', '"']) {
                    statement += lines.next().ok_or_else(|| fault("an import never ends"))?;
                }
                let (bindings, file) = import(&statement).ok_or_else(|| {
                    fault(&format!("write `import {{ a }} from './x.js'`, not `{line}`"))
                })?;
                let module = self.module(&path.with_file_name(file), script)?;
                writeln!(body, "const {{{bindings}}}={module};")?;
            } else if let Some(declaration) = line.strip_prefix("export ") {
                exports.push(declared(declaration).ok_or_else(|| {
                    fault(&format!("export a function, class or const, not `{line}`"))
                })?);
                writeln!(body, "{declaration}")?;
            } else {
                writeln!(body, "{code}")?;
            }
            in_template ^= code.matches('`').count() % 2 == 1;
        }
        if in_template {
            return Err(fault("a backtick has no partner; outside a template, write \\x60").into());
        }
        writeln!(script, "const {name}=(()=>{{\n{body}return{{{}}}}})();", exports.join(","))?;
        self.names.insert(key, Some(name.clone()));
        Ok(name)
    }
}

/// The destructuring pattern and the file of an import statement.
fn import(statement: &str) -> Option<(String, &str)> {
    let mut parts = statement.split(['\'', '"']);
    let (head, file) = (parts.next()?.trim(), parts.next()?);
    let names = match head {
        "" => "",
        _ => head.strip_suffix("from")?.trim().strip_prefix('{')?.strip_suffix('}')?,
    };
    file.starts_with('.').then(|| (names.replace(" as ", ":").replace(' ', ""), file))
}

/// The name that an exported declaration binds.
fn declared(declaration: &str) -> Option<&str> {
    let rest = ["function ", "async function ", "class ", "const "]
        .iter()
        .find_map(|keyword| declaration.strip_prefix(keyword))?;
    let mut words = rest.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '$');
    words.next().filter(|name| !name.is_empty())
}
