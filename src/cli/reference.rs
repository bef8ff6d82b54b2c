//! Keeps `docs/flags.md` equal to the flags. `UPDATE_DOCS=1 cargo test reference` rewrites it.

use std::fmt::Write;

use clap::{Arg, Command, CommandFactory};

use super::Cli;

const INTRODUCTION: &str = "# Flags

To see one command's flags, run `handback proxy --help`. This page has them all.

Each flag has an environment variable, which it overrides: `--public-url` is `HANDBACK_PUBLIC_URL`. \
Only those of `policy check` have none. Give secrets as variables, since flags show in the process \
list. Write durations as `90s` or `5m`, and sizes as `64MiB` or `50MB`.
";

struct Row {
    heading: String,
    cells: String,
    commands: Vec<String>,
}

fn cells(flag: &Arg, name: &str) -> String {
    let value = flag.get_value_names().filter(|_| flag.get_action().takes_values());
    let value = value.map_or_else(String::new, |names| format!(" {}", names[0]));
    let default = flag.get_default_values().first().map(|value| format!("`{}`", value.display()));
    let help = flag.get_help().map(ToString::to_string).unwrap_or_default().replace('|', "\\|");
    format!("| `--{name}{value}` | {} | {help}", default.unwrap_or_default())
}

/// Each command that can be run, by its whole name, such as `login list`.
fn commands(parent: &Command) -> Vec<(String, &Command)> {
    let mut found = Vec::new();
    for command in parent.get_subcommands() {
        let name = command.get_name();
        if !command.has_subcommands() {
            found.push((name.to_owned(), command));
        }
        found.extend(commands(command).into_iter().map(|(own, it)| (format!("{name} {own}"), it)));
    }
    found
}

/// The commands that most rows share are named once, above the table.
fn table(rows: &[Row]) -> String {
    let sharing = |row: &&Row| rows.iter().filter(|other| other.commands == row.commands).count();
    let usual = &rows.iter().max_by_key(sharing).unwrap().commands;
    let is_mixed = rows.iter().any(|row| &row.commands != usual);
    let mut text = format!("For `{}`", usual.join("`, `"));
    text += if is_mixed {
        ", unless a row names others.\n\n| Flag | Default | Meaning | For |\n|---|---|---|---|\n"
    } else {
        ".\n\n| Flag | Default | Meaning |\n|---|---|---|\n"
    };
    for row in rows {
        if is_mixed {
            let others =
                if &row.commands == usual { String::new() } else { row.commands.join(", ") };
            writeln!(text, "{} | {others} |", row.cells).unwrap();
        } else {
            writeln!(text, "{} |", row.cells).unwrap();
        }
    }
    text
}

fn reference() -> String {
    let (cli, mut rows) = (Cli::command(), Vec::<Row>::new());
    let mut text = format!("{INTRODUCTION}\n| Command | Use it to |\n|---|---|\n");
    for (name, command) in commands(&cli) {
        writeln!(text, "| `handback {name}` | {} |", command.get_about().unwrap()).unwrap();
        for flag in command.get_arguments().chain(cli.get_arguments()) {
            let Some(long) = flag.get_long().filter(|_| !flag.is_hide_set()) else { continue };
            let variable = format!("HANDBACK_{}", long.to_uppercase().replace('-', "_"));
            // Its flags are a question, and no settings.
            if name != "policy check" {
                assert_eq!(flag.get_env(), Some(variable.as_ref()), "{name} --{long}");
            }
            let (cells, heading) =
                (cells(flag, long), flag.get_help_heading().unwrap_or("Options"));
            match rows.iter_mut().find(|row| row.cells == cells) {
                Some(row) => row.commands.push(name.clone()),
                None => {
                    rows.push(Row { heading: heading.into(), cells, commands: vec![name.clone()] })
                }
            }
        }
    }
    while let Some(heading) = rows.first().map(|row| row.heading.clone()) {
        let section: Vec<Row> = rows.extract_if(.., |row| row.heading == heading).collect();
        write!(text, "\n## {heading}\n\n{}", table(&section)).unwrap();
    }
    text
}

#[test]
fn the_reference_lists_every_flag_and_each_has_its_variable() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/flags.md");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, reference()).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == reference(), "run with UPDATE_DOCS=1");
}
