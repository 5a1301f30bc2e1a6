//! The arguments and the answer of the script. Names and holdings are JSON, which it never reads.

use std::time::Duration;

use ampgate::sharing::{CounterName, Holding, News, Update};
use redis::ScriptInvocation;
use serde_json::json;

/// The store's clock and age, whether it was intact, and the others' holdings of each counter.
pub(crate) type Answer = (u64, u64, bool, Vec<(String, Vec<(u64, String)>)>);

pub(crate) fn add_arguments(call: &mut ScriptInvocation<'_>, update: &Update) {
    let Update { replica, number, confirmed, lease, is_whole, .. } = *update;
    call.arg((replica, number, confirmed.unwrap_or(0), lease.as_micros() as u64, is_whole));
    for (CounterName { rule, key }, holding) in &update.holdings {
        let holding = holding.map(|it| json!([it.slots, it.least, it.need, it.want, it.since]));
        call.arg(json!([&**rule, key.as_deref()]).to_string());
        call.arg(holding.map(|it| it.to_string()).unwrap_or_default());
    }
}

pub(crate) fn news((now, age, is_intact, listed): Answer) -> serde_json::Result<News> {
    let holding = |(replica, text): (u64, String)| {
        let (slots, least, need, want, since) = serde_json::from_str(&text)?;
        Ok((replica, Holding { slots, least, need, want, since }))
    };
    let mut counters = Vec::with_capacity(listed.len());
    for (name, others) in listed {
        let (rule, key): (String, Option<String>) = serde_json::from_str(&name)?;
        let name = CounterName { rule: rule.into(), key: key.map(Into::into) };
        counters.push((name, others.into_iter().map(holding).collect::<serde_json::Result<_>>()?));
    }
    let [now, age] = [now, age].map(Duration::from_micros);
    Ok(News { now, age, is_intact, counters })
}
