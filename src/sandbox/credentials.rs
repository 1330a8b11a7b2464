//! The usual places of secrets in a home directory. `docs/sandbox.md` lists them.

use std::path::{Path, PathBuf};

use super::real_paths::existing;
use crate::base::paths::{Paths, variable};

const IN_HOME: &[&str] = &[
    ".aws",
    ".azure",
    ".cache/huggingface/token",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".docker/config.json",
    ".gem/credentials",
    ".git-credentials",
    ".gnupg",
    ".kube",
    ".local/share/keyrings",
    ".mozilla",
    ".netrc",
    ".npmrc",
    ".password-store",
    ".pgpass",
    ".pypirc",
    ".terraform.d/credentials.tfrc.json",
    ".vault-token",
];

const IN_CONFIG_HOME: &[&str] = &[
    "chromium",
    "gcloud",
    "gh/hosts.yml",
    "git/credentials",
    "glab-cli",
    "google-chrome",
    "op",
    "rclone",
    "sops",
];

/// The variables that move a store, each with the store's place below the variable's value.
const MOVED_BY: &[(&str, &str)] = &[
    ("AWS_SHARED_CREDENTIALS_FILE", ""),
    ("AZURE_CONFIG_DIR", ""),
    ("CARGO_HOME", "credentials"),
    ("CARGO_HOME", "credentials.toml"),
    ("CLOUDSDK_CONFIG", ""),
    ("DOCKER_CONFIG", "config.json"),
    ("GH_CONFIG_DIR", "hosts.yml"),
    ("GLAB_CONFIG_DIR", ""),
    ("GNUPGHOME", ""),
    ("HF_HOME", "token"),
    ("KUBECONFIG", ""),
    ("NETRC", ""),
    (NPM_CONFIG[0], ""),
    (NPM_CONFIG[1], ""),
    ("PASSWORD_STORE_DIR", ""),
    ("PGPASSFILE", ""),
    ("XDG_CACHE_HOME", "huggingface/token"),
    ("XDG_DATA_HOME", "keyrings"),
];
const NPM_CONFIG: [&str; 2] = ["NPM_CONFIG_USERCONFIG", "npm_config_userconfig"];

/// The files in `~/.ssh` that are not keys. They stay visible, so that ssh works through an allowed
/// agent.
const PUBLIC_IN_SSH: [&str; 4] = ["config", "known_hosts", "allowed_signers", "authorized_keys"];

pub fn stores(paths: &Paths) -> Vec<PathBuf> {
    let config = variable("XDG_CONFIG_HOME").map_or_else(|| paths.home.join(".config"), Into::into);
    let ssh = std::fs::read_dir(paths.home.join(".ssh")).into_iter().flatten().flatten();
    let keys = ssh.filter(|entry| {
        let name = entry.file_name().to_string_lossy().into_owned();
        !name.ends_with(".pub") && !PUBLIC_IN_SSH.iter().any(|public| name.starts_with(public))
    });
    let in_home = IN_HOME.iter().map(|name| paths.home.join(name));
    let in_config = IN_CONFIG_HOME.iter().map(|name| config.join(name));
    in_home.chain(in_config).chain(keys.map(|key| key.path())).collect()
}

/// Lists the real paths of the stores that variables have moved. `/dev/null` is not one.
pub fn moved_stores() -> impl Iterator<Item = PathBuf> {
    let stores = MOVED_BY.iter().flat_map(|(name, below)| named_by(name, below));
    stores.filter(|store| store.is_file() || store.is_dir())
}

/// Lists what is below the paths in a variable. `KUBECONFIG` may hold several.
fn named_by(name: &str, below: &str) -> Vec<PathBuf> {
    let value = variable(name).unwrap_or_default();
    let absolute = std::env::split_paths(&value).filter(|path| path.is_absolute());
    absolute
        .filter_map(|path| existing(&path.join(below).components().collect::<PathBuf>()))
        .collect()
}

/// Returns what a session reads in place of a hidden file. That is nothing, except in npm's config,
/// where only the secrets are removed because an install needs the registry's address.
#[cfg_attr(not(target_os = "linux"), expect(dead_code))]
pub fn public_part(file: &Path) -> String {
    let is_npms = file.file_name().is_some_and(|name| name == ".npmrc" || name == "npmrc")
        || NPM_CONFIG.iter().flat_map(|name| named_by(name, "")).any(|config| config == file);
    if !is_npms {
        return String::new();
    }
    let text = crate::base::files::read_text(file).ok().flatten().unwrap_or_default();
    let is_public = |line: &&str| {
        let (key, value) = line.split_once('=').unwrap_or_default();
        let key = key.trim().to_ascii_lowercase();
        let is_secret = ["auth", "password", "token", "key"].iter().any(|word| key.contains(word));
        let has_login = value.contains("://") && value.contains('@');
        !(key.is_empty() || is_secret || has_login)
    };
    text.lines().filter(is_public).map(|line| format!("{line}\n")).collect()
}
