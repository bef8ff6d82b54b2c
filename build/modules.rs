//! Joins ES modules into classic scripts, so that building needs no JavaScript tools.
//!
//! Each module becomes a function that runs once and returns its exports. That is faithful for
//! named imports of constant bindings without cycles, and any other form fails the build.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use tree_sitter::{Node, Parser};

use crate::{Result, read};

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
        let key = path.canonicalize().map_err(|error| format!("{}: {error}", path.display()))?;
        if let Some(known) = self.names.get(&key) {
            return Ok(known.clone().ok_or(format!("{} imports itself", path.display()))?);
        }
        let name = format!("$module{}", self.names.len());
        self.names.insert(key.clone(), None);

        let (source, mut parser) = (read(path)?, Parser::new());
        parser.set_language(&tree_sitter_javascript::LANGUAGE.into())?;
        let tree = parser.parse(&source, None).ok_or("the parser gave up")?;
        let (mut imports, mut body, mut exports) = (String::new(), Compact::default(), Vec::new());
        for node in children(tree.root_node()) {
            let line = node.start_position().row + 1;
            let fault = |what| format!("{}:{line}: {what}", path.display());
            match node.kind() {
                _ if node.has_error() => return Err(fault("this is not JavaScript").into()),
                "import_statement" => {
                    let (bindings, file) =
                        import(node, &source).ok_or(fault("write import { a } from './x.js'"))?;
                    let module = self.module(&path.with_file_name(file), script)?;
                    imports += &format!("const{{{bindings}}}={module};");
                }
                "export_statement" => {
                    let (declaration, names) =
                        export(node, &source).ok_or(fault("export a function, class or const"))?;
                    exports.push(names);
                    body.write(declaration, &source);
                }
                _ => body.write(node, &source),
            }
        }
        let (code, exports) = (body.code, exports.join(","));
        *script += &format!("const {name}=(()=>{{{imports}{code}\nreturn{{{exports}}}}})();");
        self.names.insert(key, Some(name.clone()));
        Ok(name)
    }
}

fn children(node: Node) -> impl Iterator<Item = Node> {
    let all: Vec<_> = node.named_children(&mut node.walk()).collect();
    all.into_iter().filter(|child| child.kind() != "comment")
}

/// The destructuring pattern and the file of an import statement.
fn import<'a>(statement: Node, source: &'a str) -> Option<(String, &'a str)> {
    let file =
        source[statement.child_by_field_name("source")?.byte_range()].trim_matches(['\'', '"']);
    let mut bindings = Vec::new();
    for clause in
        children(statement).flat_map(children).filter(|node| node.kind() != "string_fragment")
    {
        if clause.kind() != "named_imports" {
            return None;
        }
        let names = |one| Vec::from_iter(children(one).map(|name| &source[name.byte_range()]));
        bindings.extend(children(clause).map(|one| names(one).join(":")));
    }
    file.starts_with('.').then(|| (bindings.join(","), file))
}

/// An exported declaration, and the names that it binds.
fn export<'a>(statement: Node<'a>, source: &str) -> Option<(Node<'a>, String)> {
    let declaration = statement.child(1).filter(|next| next.kind().ends_with("_declaration"))?;
    let name = |node: Node| {
        let name = node.child_by_field_name("name").filter(|name| name.kind() == "identifier")?;
        Some(&source[name.byte_range()])
    };
    let names: Option<Vec<_>> = match declaration.child(0)?.kind() {
        "const" => children(declaration).map(name).collect(),
        _ => name(declaration).map(|name| vec![name]),
    };
    Some((declaration, names?.join(",")))
}

/// Code without its comments, and with only the white space that can have a meaning.
#[derive(Default)]
struct Compact {
    code: String,
    /// Where the last token ended in the source.
    end: usize,
}

impl Compact {
    fn write(&mut self, node: Node, source: &str) {
        let is_literal = matches!(node.kind(), "string" | "template_string" | "regex");
        if node.child_count() > 0 && !is_literal {
            for child in node.children(&mut node.walk()) {
                self.write(child, source);
            }
        } else if node.kind() != "comment" {
            let (gap, token) = (&source[self.end..node.start_byte()], &source[node.byte_range()]);
            let is_apart = self.code.ends_with([';', ',', '{', '(', '[', '=', ':'])
                || token.starts_with([',', ')', ']', '}', '=']);
            if !is_apart && !gap.is_empty() {
                self.code.push(if gap.contains('\n') { '\n' } else { ' ' });
            }
            self.code += token;
            self.end = node.end_byte();
        }
    }
}
