//! Puts a file's own text into messages.

/// The start of `text`, made safe to print.
pub(super) fn quoted(text: &str) -> String {
    let start: String = text.chars().take(40).collect();
    format!("{start:?}{}", if start.len() < text.len() { "…" } else { "" })
}

/// The first `most` of `items`, with commas between.
pub(super) fn listed(mut items: impl Iterator<Item = String>, most: usize) -> String {
    let list = Vec::from_iter(items.by_ref().take(most)).join(", ");
    if items.next().is_some() { list + ", …" } else { list }
}

/// A `--where` flag that can be pasted into a shell.
pub(super) fn where_flag(condition: &str) -> String {
    let is_plain = condition.chars().all(|c| c.is_ascii_alphanumeric() || "_.=-".contains(c));
    let condition = condition.replace(char::is_control, " ").replace('\'', r"'\''");
    if is_plain { format!("--where {condition}") } else { format!("--where '{condition}'") }
}

/// The first few different values of a column.
#[derive(Default)]
pub(super) struct Distinct(pub(super) Vec<String>);

impl Distinct {
    const SHOWN: usize = 20;

    pub(super) fn add(&mut self, value: &str) {
        if self.0.len() <= Self::SHOWN && !self.0.iter().any(|seen| seen == value) {
            self.0.push(value.to_owned());
        }
    }

    pub(super) fn list(&self) -> String {
        listed(self.0.iter().map(|value| quoted(value)), Self::SHOWN)
    }
}
