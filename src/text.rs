//! Makes text from an agent, a page or another program safe to show.

/// Leaves nothing that could start a line, command a terminal or reorder the text around it.
pub fn one_line(text: &str) -> String {
    let reorders = |c: char| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let pieces = text.split(|c: char| c.is_control() || c.is_whitespace() || reorders(c));
    pieces.filter(|piece| !piece.is_empty()).collect::<Vec<_>>().join(" ")
}
