//! Text from outside: making it safe to show, and finding slips in what people type.

/// Leaves nothing that could start a line, command a terminal or reorder the text around it.
pub fn one_line(text: &str) -> String {
    let reorders = |c: char| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let pieces = text.split(|c: char| c.is_control() || c.is_whitespace() || reorders(c));
    pieces.filter(|piece| !piece.is_empty()).collect::<Vec<_>>().join(" ")
}

/// The text on one line, with each character that cannot be seen, or that reorders others, written
/// as its number: `[U+202E]`. Joiners stay, as Persian and emoji need them.
pub fn spelled_out(text: &str) -> String {
    let is_unseen = |c: char| {
        c.is_control()
            || matches!(c, '\u{ad}' | '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{feff}')
            || matches!(c, '\u{115f}' | '\u{1160}' | '\u{2800}' | '\u{3164}' | '\u{ffa0}')
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{206f}' | '\u{e0000}'..='\u{e007f}')
    };
    let mut plain = String::new();
    for word in text.split_whitespace() {
        plain.extend((!plain.is_empty()).then_some(' '));
        for c in word.chars() {
            if is_unseen(c) { plain += &format!("[U+{:04X}]", c as u32) } else { plain.push(c) }
        }
    }
    plain
}

/// Refuses an address such as `http:/host`, `http//host` or `"http://host"`. Where the scheme may be
/// left out, the first two would pass for a host named `http`.
pub fn check_scheme(address: &str) -> Result<(), &'static str> {
    let address = address.trim().to_ascii_lowercase();
    if address.starts_with(['"', '\'', '“', '‘', '<']) {
        return Err("it has quotes or brackets round it; leave them out");
    }
    let rest = address.split_once("://").map_or(&*address, |(_, rest)| rest);
    let (host, after) = rest.split_at(rest.find([':', '/', ';', '\\']).unwrap_or(rest.len()));
    // A Service may well be named `ws`, as in `ws:3000`.
    let has_port = after.strip_prefix(':').and_then(|port| port.split(['/', '?']).next());
    let has_port = has_port.is_some_and(|port| port.parse::<u16>().is_ok());
    if ["http", "https", "ws", "wss"].contains(&host) && after.len() > 1 && !has_port {
        return Err("its scheme is mistyped; it takes a colon and two slashes, like http://host");
    }
    Ok(())
}
