//! Defines the empty bundle of a launch that has no bundle but needs a build, as a sandbox does.

use super::Bundle;

const NAME: &str = "no-bundle";

impl Bundle {
    /// Returns the empty bundle, which hides none of the user's own servers.
    pub fn unbundled() -> Self {
        Self { name: NAME.into(), merge_mcp: Some(true), ..Self::default() }
    }

    /// Returns the bundle that a build of this name was made from, or `None` if the user chose none.
    pub fn chosen(build_name: &str) -> Option<&str> {
        (build_name != NAME).then_some(build_name)
    }
}
