//! Merges single keys and list items into a JSON file that people write in too.

use std::path::Path;

use serde_json::{Value, json};

use super::changes::{Clash, Merged};
use super::manifest::{Owned, Parent, Part, digest};
use crate::base::error::{Error, Exit, Result};
use crate::document::{self, End, JsonText, Node};
use crate::harness::{Setting, Slot};

/// Takes out the parts that umbel owns, and puts in those that are wanted now.
pub fn merge(path: &Path, text: &str, owned: Option<&Owned>, wanted: &[Setting]) -> Result<Merged> {
    let current = JsonText::parse(path, text.to_owned())?;
    let (old_parts, old_parents) = recorded(owned);
    // Each of those that go first pushes the earlier ones back.
    let (first, others): (Vec<_>, Vec<_>) =
        wanted.iter().partition(|it| it.slot == Slot::FirstItem);
    let in_order = || first.iter().rev().chain(&others).copied();
    let is_all_there = count_present(&current, old_parts) == old_parts.len()
        && keeps_order(&current, old_parts, wanted);
    let unchanged = |clashes| Merged { text: text.to_owned(), owned: owned.cloned(), clashes };
    let mut ordered = wanted.iter().filter(|setting| setting.slot == Slot::LastKey).peekable();
    // Each edit parses the file again, so the usual case of no change is settled without any.
    if is_all_there && ordered.peek().is_none() && in_order().map(part_of).eq(old_parts.to_vec()) {
        return Ok(unchanged(Vec::new()));
    }

    let mut clashes = edits(&current, old_parts, wanted);
    let mut json = without(current.clone(), old_parts, old_parents)?;
    let (mut parts, mut parents) = (Vec::new(), Vec::new());
    for setting in in_order() {
        if add(&mut json, setting, &mut parents, &mut clashes)? {
            parts.push(part_of(setting));
        }
    }

    // A formatter may have been over the file, and people may have added to it. Neither is drift.
    let order = |json: &JsonText<'_>, keys: &[String]| -> Vec<String> {
        let fields = json.get(&keys[..keys.len() - 1]).and_then(|map| map.fields("").ok());
        fields.unwrap_or_default().iter().map(|field| field.name.clone()).collect()
    };
    if parts == old_parts
        && is_all_there
        && ordered.all(|it| order(&current, &it.path) == order(&json, &it.path))
    {
        return Ok(unchanged(clashes));
    }
    let owned = (!parts.is_empty()).then_some(Owned::Keys { keys: parts, parents, created: false });
    Ok(Merged { text: json.text().to_owned(), owned, clashes })
}

fn recorded(owned: Option<&Owned>) -> (&[Part], &[Parent]) {
    match owned {
        Some(Owned::Keys { keys, parents, .. }) => (keys, parents),
        _ => (&[], &[]),
    }
}

fn part_of(setting: &Setting) -> Part {
    let item = matches!(setting.slot, Slot::Item | Slot::FirstItem);
    Part { path: setting.path.clone(), item, digest: digest(setting.value.to_string()) }
}

fn is_part(node: &Node, part: &Part) -> bool {
    digest(node.to_json().to_string()) == part.digest
}

fn position(json: &JsonText<'_>, item: &Part) -> Option<usize> {
    let document::Value::List(items) = &json.get(&item.path)?.value else { return None };
    items.iter().rposition(|node| is_part(node, item))
}

fn is_present(json: &JsonText<'_>, part: &Part) -> bool {
    match part.item {
        true => position(json, part).is_some(),
        false => json.get(&part.path).is_some_and(|node| is_part(node, part)),
    }
}

pub fn count_present(json: &JsonText<'_>, parts: &[Part]) -> usize {
    parts.iter().filter(|part| is_present(json, part)).count()
}

/// Reports whether each item that goes first still lies before those of umbel's that should follow
/// it. An exception that someone has moved down would narrow more rules.
fn keeps_order(json: &JsonText<'_>, owned: &[Part], wanted: &[Setting]) -> bool {
    if wanted.iter().all(|setting| setting.slot != Slot::FirstItem) {
        return true;
    }
    let placed = wanted.iter().filter_map(|setting| {
        let part = Some(part_of(setting)).filter(|part| part.item && owned.contains(part))?;
        Some((setting, position(json, &part)?))
    });
    let placed: Vec<_> = placed.collect();
    let mut first = placed.iter().enumerate().filter(|(_, (it, _))| it.slot == Slot::FirstItem);
    first.all(|(index, (setting, at))| {
        placed[index + 1..]
            .iter()
            .all(|(later, later_at)| later.path != setting.path || at < later_at)
    })
}

/// Finds the parts that were changed by hand. A key that is gone is only drift, and is put back. An
/// item that is gone may be there in another form, which putting it back would double.
fn edits(json: &JsonText<'_>, parts: &[Part], wanted: &[Setting]) -> Vec<Clash> {
    let edited = parts.iter().filter(|part| !is_present(json, part)).filter_map(|part| {
        let node = json.get(&part.path)?;
        let is_as_wanted = |it: &Setting| it.path == part.path && it.value == node.to_json();
        let what = if part.item { "an item of " } else { "" };
        let what = format!("{what}`{}`", part.path.join("."));
        (!wanted.iter().any(is_as_wanted))
            .then(|| Clash::edited(&what, Some(node.location().line())))
    });
    edited.collect()
}

fn without<'a>(mut json: JsonText<'a>, parts: &[Part], parents: &[Parent]) -> Result<JsonText<'a>> {
    for part in parts.iter().rev() {
        match position(&json, part) {
            _ if !part.item => json.remove_field(&part.path)?,
            Some(index) => json.remove(&part.path, index)?,
            None => {}
        }
    }
    let bare = |text: &str| text.replace(char::is_whitespace, "");
    for Parent { path, was } in parents.iter().rev() {
        let Some(now) = json.source(path).map(bare) else { continue };
        // One in which people have since put anything, even a comment, is theirs.
        let is_blank = ["{}", "[]"].contains(&now.as_str());
        match was {
            Some(was) if bare(was) == now => json.rewrite(path, was)?,
            None if is_blank && path.is_empty() => json.rewrite(path, "")?,
            None if is_blank => json.remove_field(path)?,
            _ => {}
        }
    }
    Ok(json)
}

/// Adds one setting, unless the people have the very same. Says whether it did.
fn add(
    json: &mut JsonText<'_>,
    setting: &Setting,
    parents: &mut Vec<Parent>,
    clashes: &mut Vec<Clash>,
) -> Result<bool> {
    let Setting { path, value, slot, .. } = setting;
    let is_item = matches!(slot, Slot::Item | Slot::FirstItem);
    let holder = if is_item { &path[..] } else { &path[..path.len() - 1] };
    for depth in 0..=holder.len() {
        make_parent(json, &holder[..depth], is_item && depth == holder.len(), parents)?;
    }
    match json.get(path) {
        Some(list) if is_item && list.items().iter().any(|it| it.to_json() == *value) => {
            return Ok(false);
        }
        Some(theirs) if !is_item && theirs.to_json() == *value => return Ok(false),
        Some(theirs) if !is_item => {
            clashes.push(Clash::theirs(path, theirs.location().line()));
            // The file is not written, but its diff shows what the bundle wants.
            json.rewrite(path, &value.to_string())?;
            return Ok(false);
        }
        _ => {}
    }
    let end = if *slot == Slot::FirstItem { End::First } else { End::Last };
    json.insert(holder, path.get(holder.len()).map(String::as_str), value, end)?;
    Ok(true)
}

/// Makes sure of the map or list at `path`, and notes how to put it back as it was.
fn make_parent(
    json: &mut JsonText<'_>,
    path: &[String],
    is_list: bool,
    parents: &mut Vec<Parent>,
) -> Result<()> {
    let Some(node) = json.get(path) else {
        parents.push(Parent { path: path.to_vec(), was: None });
        let empty: Value = if is_list { json!([]) } else { json!({}) };
        return match path.split_last() {
            Some((name, above)) => json.insert(above, Some(name), &empty, End::Last),
            None => json.rewrite(path, "{}"),
        };
    };
    let is_empty = match (&node.value, is_list) {
        (document::Value::List(items), true) => items.is_empty(),
        (document::Value::Map(fields), false) => fields.is_empty(),
        _ => {
            let name = if path.is_empty() { "this file".to_owned() } else { path.join(".") };
            let error = node.mistyped(&name, if is_list { "a list" } else { "a map" });
            return Err(Error { exit: Exit::Conflict, ..error }
                .hint("write it as one, so that the bundle's entries can join yours"));
        }
    };
    if is_empty && parents.iter().all(|known| known.path != path) {
        parents.push(Parent { path: path.to_vec(), was: json.source(path).map(str::to_owned) });
    }
    Ok(())
}
