//! Turns each HTML page under `web/` into one self-contained, compressed reply.
//!
//! On a phone link every further request costs a round trip, so a page's style sheets and
//! modules are inlined where their tags stand. `src/human_port/assets.rs` serves the result.

#[path = "build/modules.rs"]
mod modules;

use std::fmt::Write as _;
use std::io::Write as _;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::{env, fs};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// A page, and where its inlined parts lie, for the hashes of its content security policy.
#[derive(Default)]
struct Page {
    html: String,
    scripts: Vec<Range<usize>>,
    styles: Vec<Range<usize>>,
}

fn main() {
    println!("cargo::rerun-if-changed=web");
    if let Err(error) = embed() {
        println!("cargo::error={error}");
    }
}

fn embed() -> Result<()> {
    let out = PathBuf::from(env::var("OUT_DIR")?);
    // Brotli's best setting takes seconds in a build script, which is never optimised.
    let quality = if env::var("PROFILE")? == "release" { 11 } else { 2 };
    let mut table = String::from("&[");
    for (index, path) in pages(Path::new("web"))?.iter().enumerate() {
        let Page { html, scripts, styles } = inline(path)?;
        let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
        gzip.write_all(html.as_bytes())?;
        let mut brotli = Vec::new();
        let params = brotli::enc::BrotliEncoderParams { quality, ..Default::default() };
        brotli::BrotliCompress(&mut html.as_bytes(), &mut brotli, &params)?;

        let name = path.strip_prefix("web")?.to_string_lossy().replace('\\', "/");
        write!(
            table,
            "EmbeddedPage {{ name: {name:?}, scripts: &{scripts:?}, styles: &{styles:?},"
        )?;
        for (field, bytes) in
            [("plain", html.into_bytes()), ("gzip", gzip.finish()?), ("brotli", brotli)]
        {
            let file = out.join(format!("{index}.{field}"));
            fs::write(&file, bytes)?;
            write!(table, "{field}: include_bytes!({file:?}),")?;
        }
        table.push_str("},");
    }
    Ok(fs::write(out.join("pages.rs"), table + "]")?)
}

fn pages(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_dir() {
            found.extend(pages(&path)?);
        } else if path.extension().is_some_and(|extension| extension == "html") {
            found.push(path);
        }
    }
    found.sort();
    Ok(found)
}

fn inline(path: &Path) -> Result<Page> {
    let source = without(&read(path)?, "<!--", "-->");
    let mut page = Page::default();
    let mut bundle = modules::Bundle::default();
    for line in source.lines().map(str::trim).filter(|line| !line.is_empty()) {
        let target = |attribute: &str| {
            let value = line.split(attribute).nth(1).and_then(|rest| rest.split('"').next());
            let value = value.ok_or(format!("{}: no {attribute}…\" in {line}", path.display()))?;
            Result::Ok(path.with_file_name(value))
        };
        let (tag, text, ranges) = if line.starts_with("<script") {
            ("script", bundle.script(&target(" src=\"")?)?, &mut page.scripts)
        } else if line.starts_with("<link rel=\"stylesheet\"") {
            let css = without(&read(&target(" href=\"")?)?, "/*", "*/");
            ("style", css.split_whitespace().collect::<Vec<_>>().join(" "), &mut page.styles)
        } else {
            writeln!(page.html, "{line}")?;
            continue;
        };
        write!(page.html, "<{tag}>")?;
        ranges.push(page.html.len()..page.html.len() + text.len());
        writeln!(page.html, "{text}</{tag}>")?;
    }
    Ok(page)
}

fn read(path: &Path) -> Result<String> {
    Ok(fs::read_to_string(path).map_err(|error| format!("{}: {error}", path.display()))?)
}

/// `text` less every span from `open` to `close`.
fn without(mut text: &str, open: &str, close: &str) -> String {
    let mut kept = String::new();
    while let Some((before, rest)) = text.split_once(open)
        && let Some((_, after)) = rest.split_once(close)
    {
        kept.push_str(before);
        text = after;
    }
    kept + text
}
