//! Holds the source to the code map in `ARCHITECTURE.md`, which is the only list to edit.

use std::{collections::BTreeMap, fs, path::Path};

use proc_macro2::{Delimiter, TokenStream, TokenTree};

const NO_IO_ROW: &str = "No I/O below here";
/// A module with no I/O may name no path that holds one of these.
const IO: [&str; 16] = [
    "tokio",
    "tokio_util",
    "tokio_tungstenite",
    "axum",
    "hyper",
    "reqwest",
    "kube",
    "rustix",
    "std::fs",
    "std::process",
    "std::thread",
    "TcpStream",
    "TcpListener",
    "Instant::now",
    "SystemTime",
    "Timestamp::now",
];

/// By top-level module: its row, and whether it may do I/O.
type CodeMap = BTreeMap<String, (usize, bool)>;

fn read_code_map(architecture: &str) -> CodeMap {
    let (_, section) = architecture.split_once("## Code map").expect("a code map");
    let lines = section.lines().skip_while(|line| !line.starts_with('|'));
    let (mut map, mut may_do_io) = (CodeMap::new(), true);
    for (row, line) in lines.take_while(|line| line.starts_with('|')).enumerate().skip(2) {
        may_do_io &= !line.contains(NO_IO_ROW);
        let first_cell = line.split('|').nth(1).unwrap_or_default();
        for name in first_cell.split('`').skip(1).step_by(2) {
            map.insert(name.trim_end_matches(['/']).replace(".rs", ""), (row, may_do_io));
        }
    }
    assert!(!may_do_io, "the code map has no row \"{NO_IO_ROW}\"");
    map
}

/// Adds every path in the code, macros included and tests left out. `a::{b, c}` is two paths.
fn find_paths(code: TokenStream, prefix: &[String], found: &mut Vec<Vec<String>>) {
    let (mut path, mut colons, mut is_test) = (Vec::new(), 0, false);
    for token in code {
        match &token {
            TokenTree::Punct(mark) if is_test => is_test = mark.as_char() != ';',
            TokenTree::Group(group) if is_test => is_test = group.delimiter() != Delimiter::Brace,
            _ if is_test => {}
            TokenTree::Punct(mark) if mark.as_char() == ':' => colons += 1,
            TokenTree::Group(group) if colons == 2 => find_paths(group.stream(), &path, found),
            TokenTree::Group(group) => {
                is_test = group.to_string().replace(' ', "") == "[cfg(test)]";
                find_paths(group.stream(), &[], found);
            }
            TokenTree::Ident(name) => {
                if colons != 2 {
                    path = prefix.to_vec();
                }
                path.push(name.to_string());
                found.push(path.clone());
            }
            _ => {}
        }
        if !matches!(&token, TokenTree::Punct(mark) if mark.as_char() == ':') {
            colons = 0;
        }
    }
}

/// What `file`, such as `hub/pods.rs`, does against the map.
fn violations(map: &CodeMap, file: &str, code: &str) -> Vec<String> {
    let module: Vec<_> = file.trim_end_matches(".rs").trim_end_matches("/mod").split('/').collect();
    let Some(&(row, may_do_io)) = map.get(module[0]) else {
        return vec![format!("{file}: its module has no row in the code map")];
    };
    let (mut paths, mut faults) = (Vec::new(), Vec::new());
    find_paths(code.parse().expect("Rust"), &[], &mut paths);
    for path in paths {
        let supers = path.iter().take_while(|name| *name == "super").count();
        let from_root = match path[0].as_str() {
            "crate" => &path[1..],
            _ if supers == module.len() => &path[supers..],
            _ => &[],
        };
        if let [imported] = from_root
            && map.get(imported).is_some_and(|(its_row, _)| *its_row < row)
        {
            faults.push(format!("{file}: imports `{imported}`, which is above it"));
        }
        let written = format!("::{}", path.join("::"));
        if let Some(io) = IO.iter().find(|io| !may_do_io && written.ends_with(&format!("::{io}"))) {
            faults.push(format!("{file}: uses `{io}`, but is to have no I/O"));
        }
    }
    faults.dedup();
    faults
}

fn check_folder(map: &CodeMap, folder: &Path, faults: &mut Vec<String>) -> std::io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.file_stem().is_some_and(|name| name == "tests" || name == "lib") {
            continue;
        }
        if path.is_dir() {
            check_folder(map, &path, faults)?;
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let file = path.to_string_lossy().replacen("src/", "", 1);
            faults.extend(violations(map, &file, &fs::read_to_string(&path)?));
        }
    }
    Ok(())
}

#[test]
fn imports_point_down_the_code_map_and_its_last_rows_have_no_io() {
    let map = read_code_map(&fs::read_to_string("ARCHITECTURE.md").unwrap());
    let mut faults = Vec::new();
    check_folder(&map, Path::new("src"), &mut faults).unwrap();
    let exists =
        |name| [name, &format!("{name}.rs")].iter().any(|n| Path::new("src").join(n).exists());
    faults.extend(map.keys().filter(|name| !exists(name)).map(|name| format!("{name} is gone")));
    assert!(faults.is_empty(), "against ARCHITECTURE.md:\n{}", faults.join("\n"));
}

#[test]
fn a_violation_is_found_however_it_is_written() {
    let map = read_code_map(
        "## Code map\n| `src/` |\n|---|\n| `top/` |\n| `a/`, `b.rs` |\n| No I/O below here |\n| `pure/` |",
    );
    for (file, code, fault) in [
        ("b.rs", "use crate::{a, pure::{X, Y}, top::Z};", "imports `top`"),
        ("a/x.rs", "fn f(x: u8) { select! { crate::top::g() } }", "imports `top`"),
        ("a/x.rs", "use super::super::top;", "imports `top`"),
        ("a/mod.rs", "#[cfg(test)] mod tests; use super::top;", "imports `top`"),
        ("pure/x.rs", "use tokio::sync::watch;", "uses `tokio`"),
        ("pure/x.rs", "use std::{fmt, fs::File};", "uses `std::fs`"),
        ("pure/x.rs", "fn f() { std::time::Instant::now(); }", "uses `Instant::now`"),
        ("new.rs", "", "no row"),
    ] {
        let found = violations(&map, file, code);
        assert!(found.len() == 1 && found[0].contains(fault), "{code}: {found:?}");
    }
    let fine = r#"use super::top; const A: &str = "crate::top"; #[cfg(test)] mod t { use tokio; }"#;
    assert_eq!(violations(&map, "pure/x.rs", fine), [""; 0]);
}
