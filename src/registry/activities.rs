//! Notes what happens beside handoffs, without the person's secrets.

use super::Registry;
use crate::feed::{Activity, hide_segments};

impl Registry {
    /// Hands an activity to the output, the history and the hub. It never waits.
    pub fn note(&self, activity: Activity) {
        let path = activity.path.as_deref().map(|path| self.shield_path(path));
        self.feed.note(Activity { path, pod: self.pod.clone(), ..activity });
    }

    /// A person may repeat in their note what they have typed.
    pub(super) fn shield_words(&self, text: &str) -> String {
        let (shield, text) = (self.secrets.shield(), self.scrub_value(&text.into()));
        let shown = |word| if shield.is_found_in(word) { "[redacted]" } else { word };
        text.as_str().unwrap_or_default().split(' ').map(shown).collect::<Vec<_>>().join(" ")
    }

    /// A path is kept for months, so even a weak secret is hidden in it, wherever it was typed.
    pub(super) fn shield_path(&self, path: &str) -> String {
        let shield = self.secrets.shield();
        let path = self.scrub_value(&path.into());
        hide_segments(path.as_str().unwrap_or_default(), |segment| shield.is_found_in(segment))
    }
}
