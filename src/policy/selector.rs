//! The usual ways in which a wall's selector is not CSS. Only a browser can tell them all.

use std::sync::LazyLock;

use regex::Regex;

/// Escapes and quoted text, in which anything may stand.
static LITERAL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?s)\\.|"(\\.|[^"\\])*"|'(\\.|[^'\\])*'"#).expect("a valid pattern")
});
static ATTRIBUTE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\[[^\[\]@()]+\]").expect("a valid pattern"));
static FAULTS: LazyLock<[(Regex, &str); 4]> = LazyLock::new(|| {
    [
        (
            r"[/=@]|>>|:(has-text|text|text-is|contains|visible|eq)\b|::-p-",
            "XPath and the selectors of Playwright, Puppeteer or jQuery do not work here",
        ),
        (r#"["'\[\]]"#, "a quote or a bracket lacks its partner"),
        (r"[#.]([\d\s]|$)", "a name must follow # or a dot, and cannot begin with a digit"),
        (r"^[,>+~]|[,>+~:]$", "it begins or ends in the middle"),
    ]
    .map(|(pattern, cause)| (Regex::new(pattern).expect("a valid pattern"), cause))
});

pub fn check(selector: &str) -> Result<(), &'static str> {
    let bare = LITERAL.replace_all(selector, "x");
    let bare = ATTRIBUTE.replace_all(&bare, ".x");
    if let Some((_, cause)) = FAULTS.iter().find(|(fault, _)| fault.is_match(&bare)) {
        return Err(cause);
    }
    if bare.matches('(').count() != bare.matches(')').count() {
        return Err("a parenthesis lacks its partner");
    }
    Ok(())
}
