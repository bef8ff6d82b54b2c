//! Turns each HTML page under `web/` into one self-contained, compressed reply.
//!
//! On a phone link every further request costs a round trip, so a page's style sheets and
//! modules are inlined where their tags stand. What a page can show itself without is named by
//! `<link rel="later">`, and becomes a second reply that the page fetches. `src/human_port/assets.rs` serves the result.

#[path = "build/modules.rs"]
mod modules;

use std::fmt::Write as _;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::Write as _;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::{env, fs};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Keeps the place of the later script's query, which is just as long.
const LATER: &str = "script=0000000000000000";

/// A page, and where its inlined parts lie, for the hashes of its content security policy.
#[derive(Default)]
struct Page {
    html: String,
    scripts: Vec<Range<usize>>,
    styles: Vec<Range<usize>>,
    /// The script that it fetches later, and the query that asks for it.
    later: Option<(String, String)>,
}

fn main() {
    println!("cargo::rerun-if-changed=web");
    if let Err(error) = embed() {
        println!("cargo::error={error}");
    }
}

fn embed() -> Result<()> {
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let mut table = String::from("&[");
    for (index, path) in pages(Path::new("web"))?.iter().enumerate() {
        let Page { html, scripts, styles, later } = inline(path)?;
        let name = path.strip_prefix("web")?.to_string_lossy().replace('\\', "/");
        let html = compress(&html, &out.join(format!("{index}-html")))?;
        let later = match later {
            Some((script, query)) => {
                let script = compress(&script, &out.join(format!("{index}-later")))?;
                format!("Some(({script}, {query:?}))")
            }
            None => "None".into(),
        };
        write!(table, "EmbeddedPage {{ name: {name:?}, html: {html}, later: {later},")?;
        write!(table, "scripts: &{scripts:?}, styles: &{styles:?} }},")?;
    }
    Ok(fs::write(out.join("pages.rs"), table + "]")?)
}

/// Writes `text` in each encoding beside `stem`, and returns the Rust that includes them.
fn compress(text: &str, stem: &Path) -> Result<String> {
    // Brotli's best setting takes seconds in a build script, which is never optimised.
    let quality = if env::var("PROFILE")? == "release" { 11 } else { 2 };
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
    gzip.write_all(text.as_bytes())?;
    let mut brotli = Vec::new();
    let params = brotli::enc::BrotliEncoderParams { quality, ..Default::default() };
    brotli::BrotliCompress(&mut text.as_bytes(), &mut brotli, &params)?;

    let mut code = String::from("Encoded {");
    for (field, bytes) in [("plain", text.into()), ("gzip", gzip.finish()?), ("brotli", brotli)] {
        let file = stem.with_extension(field);
        fs::write(&file, bytes)?;
        write!(code, "{field}: include_bytes!({file:?}),")?;
    }
    Ok(code + "}")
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
    let mut later = None;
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
        } else if line.starts_with("<link rel=\"later\"") {
            later = Some(target(" href=\"")?);
            writeln!(page.html, "<link rel=\"later\" href=\"?{LATER}\">")?;
            continue;
        } else {
            writeln!(page.html, "{line}")?;
            continue;
        };
        write!(page.html, "<{tag}>")?;
        ranges.push(page.html.len()..page.html.len() + text.len());
        writeln!(page.html, "{text}</{tag}>")?;
    }
    if let Some(entry) = later {
        // Last, as it uses the modules that the page has run by then.
        let script = bundle.script(&entry)?;
        let query =
            format!("script={:016x}", BuildHasherDefault::<DefaultHasher>::new().hash_one(&script));
        page.html = page.html.replacen(LATER, &query, 1);
        page.later = Some((script, query));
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
