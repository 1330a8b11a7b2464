//! Converts reports to and from HTTP bodies. `docs/hooks/fixtures/` pins the bodies.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::report::{Report, State};

pub const BODY_BYTES: usize = 4096;

/// Lists the providers that lich accepts in a start report. The first is meant when none is given.
const LICH_PROVIDERS: &[&str] = &["claude", "codex", "opencode", "omp", "crush"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    Start,
    State,
    Title,
    Touched,
}

impl Route {
    pub fn at(path: &str) -> Option<Self> {
        let routes = [Self::Start, Self::State, Self::Title, Self::Touched];
        routes.into_iter().find(|route| route.path() == path)
    }

    pub fn path(self) -> &'static str {
        match self {
            Self::Start => "/session-start",
            Self::State => "/hook",
            Self::Title => "/session-title",
            Self::Touched => "/session-touched",
        }
    }
}

#[derive(Debug, PartialEq, Eq)]
pub struct Received {
    pub session_id: String,
    /// The name that identifies the harness. Only a start report has one.
    pub provider: Option<String>,
    pub report: Report,
}

/// Encodes a report as a route and a body. Returns `None` if lich would refuse it.
pub fn encode(session_id: &str, provider: &str, report: &Report) -> Option<(Route, String)> {
    let mut body = json!({ "session_id": session_id });
    let mut set = |name: &str, value: &str| body[name] = value.into();
    let route = match report {
        Report::Start(id) if LICH_PROVIDERS.contains(&provider) => {
            set("provider_session_id", id);
            set("provider", provider);
            Route::Start
        }
        Report::State { state, tool, detail } => {
            set("state", &state.to_string());
            tool.iter().for_each(|tool| set("tool", tool));
            detail.iter().for_each(|detail| set("detail", detail));
            Route::State
        }
        Report::Title(title) => {
            set("title", title);
            Route::Title
        }
        Report::Touched => Route::Touched,
        Report::Start(_) | Report::Prompt(_) => return None,
    };
    Some((route, body.to_string())).filter(|(_, body)| body.len() <= BODY_BYTES)
}

/// Decodes the report in a body, or says why it is refused. A provider must be lich's, or one that
/// `is_ours`.
pub fn decode(
    route: Route,
    body: &[u8],
    is_ours: impl Fn(&str) -> bool,
) -> Result<Received, String> {
    let fields: Map<String, Value> =
        serde_json::from_slice(body).map_err(|_| "body must be a JSON object")?;
    // Absent, null and empty are all the same.
    let text = |name: &str| match fields.get(name) {
        None | Some(Value::Null) => Ok(""),
        Some(value) => value.as_str().ok_or_else(|| format!("{name} must be a string")),
    };
    let given = |name: &str| text(name).map(|value| Some(value).filter(|value| !value.is_empty()));

    let session_id = given("session_id")?.ok_or("session_id is required")?.to_owned();
    let mut provider = None;
    let report = match route {
        Route::Start => {
            let id = given("provider_session_id")?.or(given("claude_session_id")?);
            let id = id.ok_or("provider_session_id is required")?;
            let name = given("provider")?.unwrap_or(LICH_PROVIDERS[0]);
            if !LICH_PROVIDERS.contains(&name) && !is_ours(name) {
                return Err("provider must be a registered provider id".into());
            }
            provider = Some(name.to_owned());
            Report::Start(id.to_owned())
        }
        Route::State => {
            let state = State::deserialize(Value::from(text("state")?))
                .map_err(|_| "state must be one of busy, done, waiting, idle")?;
            Report::with_tool(state, text("tool")?, text("detail")?)
        }
        Route::Title => match text("title")?.trim() {
            "" => return Err("title is required and must not be blank".into()),
            title => Report::Title(title.to_owned()),
        },
        Route::Touched => Report::Touched,
    };
    Ok(Received { session_id, provider, report })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_ours(provider: &str) -> bool {
        crate::adapters::with_provider(provider).is_some()
    }

    fn fixtures() -> Vec<(Route, Value)> {
        let files = [
            (Route::Start, "start"),
            (Route::State, "state"),
            (Route::Title, "title"),
            (Route::Touched, "touched"),
        ];
        let lines = |(route, name)| {
            let root = env!("CARGO_MANIFEST_DIR");
            let path = format!("{root}/docs/hooks/fixtures/session-{name}.jsonl");
            let text = fs_err::read_to_string(path).unwrap();
            text.lines()
                .map(|line| (route, serde_json::from_str(line).unwrap()))
                .collect::<Vec<_>>()
        };
        files.into_iter().flat_map(lines).collect()
    }

    #[test]
    fn what_is_read_from_a_fixture_is_sent_on_as_its_accepted_form() {
        for (route, case) in fixtures() {
            let body = case["raw"].as_str().map_or(case["body"].to_string(), str::to_owned);
            let received = match decode(route, body.as_bytes(), is_ours) {
                Ok(received) => received,
                Err(reason) => {
                    assert_eq!(case["reject"], reason, "{case}");
                    continue;
                }
            };
            assert_eq!(case["accept"]["provider"].as_str(), received.provider.as_deref());
            let provider = received.provider.as_deref().unwrap_or("claude");
            let sent = encode(&received.session_id, provider, &received.report);
            let sent = sent.map(|(route, body)| (route, serde_json::from_str(&body).unwrap()));
            let lich_takes_it = !["copilot", "gemini", "pi"].contains(&provider);
            assert_eq!(sent, lich_takes_it.then(|| (route, case["accept"].clone())), "{case}");
        }
    }

    #[test]
    fn every_provider_has_a_fixture() {
        let cases = fixtures();
        let ours = crate::adapters::ALL.iter().map(|harness| harness.profile().provider);
        for provider in ours.chain(LICH_PROVIDERS.iter().copied()) {
            assert!(cases.iter().any(|(_, case)| case["accept"]["provider"] == provider));
        }
    }
}
