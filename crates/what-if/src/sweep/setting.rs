//! The settings that can be varied, and how their values are written.

use std::fmt;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::scale::MAX_SCALE;

/// The most values of one setting.
pub const MAX_VALUES: usize = 10_000;

/// Something that a sweep or a search varies.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", tag = "kind")]
#[expect(missing_docs, reason = "the variant's comment says what its fields are")]
pub enum Setting {
    /// The limit of a workload, a throttle, a session limit or a utility limit.
    /// The rule's kind may come before its name, as in `throttle:Loads`. With no `state`, this is
    /// the limit in every state that has none of its own.
    Limit { rule: String, state: Option<String> },
    /// The ruleset's `reserved_awts`.
    Reserve,
    /// The number of nodes.
    Nodes,
    /// A factor on the load.
    Scale,
}

/// A value of a [`Setting`]. In JSON it is a number or `"unlimited"`.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
pub enum Value {
    /// No limit.
    #[strum(to_string = "unlimited")]
    Unlimited,
    /// A limit, a reserve or a number of nodes.
    #[serde(untagged)]
    #[strum(transparent)]
    Count(u32),
    /// A factor on the load.
    #[serde(untagged)]
    #[strum(transparent)]
    Factor(f64),
}

/// A setting and the values to try.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Axis {
    /// The setting that is varied.
    pub setting: Setting,
    /// Its values, without repeats. If there are none, a search chooses its own.
    pub values: Vec<Value>,
}

/// Why a list of values cannot be read.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message says what its variant means")]
pub enum AxisError {
    #[error("expected {} but found `{}`; write values like 2,4 or 1..6 or 5..20:5", .0.range(), .1)]
    Value(Setting, String),
    #[error("the range `{0}` must go up from one number to another, in steps above zero")]
    Range(String),
    #[error("`{0}` is over the limit of {MAX_VALUES} values")]
    TooMany(Setting),
}

impl Value {
    /// Returns the value as a number. `Unlimited` is infinite.
    pub fn number(self) -> f64 {
        match self {
            Self::Unlimited => f64::INFINITY,
            Self::Count(count) => count.into(),
            Self::Factor(factor) => factor,
        }
    }
}

impl Axis {
    /// Reads a list of values and ranges, such as `2,4,8`, `1..6,unlimited` or `0..20:5`. A range
    /// includes its end.
    ///
    /// # Errors
    /// Fails if an item is no value or range of `setting`, or if there are too many values.
    pub fn new(setting: Setting, list: &str) -> Result<Self, AxisError> {
        let mut values = Vec::new();
        for item in list.split(',').map(str::trim) {
            for value in setting.values(item)? {
                if !values.contains(&value) {
                    values.push(value);
                }
            }
            if values.len() > MAX_VALUES {
                return Err(AxisError::TooMany(setting));
            }
        }
        Ok(Self { setting, values })
    }

    /// Reads `NAME`, or `NAME@STATE` for the limit in one state. `=VALUES` may follow.
    ///
    /// # Errors
    /// Fails as [`Self::new`] does.
    pub fn limit(text: &str) -> Result<Self, AxisError> {
        let (name, list) = text.rsplit_once('=').unzip();
        let name = name.unwrap_or(text);
        let (rule, state) = name.rsplit_once('@').unzip();
        let state = state.map(|state| state.trim().into());
        let setting = Setting::Limit { rule: rule.unwrap_or(name).trim().into(), state };
        match list {
            Some(list) => Self::new(setting, list),
            None => Ok(Self { setting, values: Vec::new() }),
        }
    }
}

impl Setting {
    pub(crate) fn is_rule(&self) -> bool {
        matches!(self, Self::Limit { .. } | Self::Reserve)
    }

    fn values(&self, item: &str) -> Result<Vec<Value>, AxisError> {
        let Some((first, rest)) = item.split_once("..") else { return Ok(vec![self.value(item)?]) };
        let (last, step) = rest.split_once(':').unwrap_or((rest, "1"));
        let number = |text| self.value(text).map(Value::number);
        let [first, last, step] = [number(first)?, number(last)?, number(step)?];
        if step == 0.0 || !(first + last + step).is_finite() || last < first {
            return Err(AxisError::Range(item.into()));
        }
        // Rounding puts the end of 1..1.3:0.1 just short of three steps, so a little is added.
        let steps = ((last - first) / step + 1e-9).floor();
        if steps >= MAX_VALUES as f64 {
            return Err(AxisError::TooMany(self.clone()));
        }
        let value = |number: f64| match self {
            Self::Scale => Value::Factor((number * 1e9).round() / 1e9),
            _ => Value::Count(number as u32),
        };
        Ok((0..=steps as u32).map(|index| value(first + step * f64::from(index))).collect())
    }

    fn value(&self, text: &str) -> Result<Value, AxisError> {
        let text = text.trim();
        let is_unlimited = text.eq_ignore_ascii_case("unlimited");
        Ok(match (self, text.parse::<u32>(), text.parse::<f64>()) {
            (Self::Limit { .. }, ..) if is_unlimited => Value::Unlimited,
            (Self::Limit { .. } | Self::Reserve, Ok(count), _) => Value::Count(count),
            (Self::Nodes, Ok(count @ 1..), _) => Value::Count(count),
            (Self::Scale, _, Ok(factor @ ..=MAX_SCALE)) if factor > 0.0 => Value::Factor(factor),
            _ => return Err(AxisError::Value(self.clone(), text.into())),
        })
    }

    fn range(&self) -> String {
        match self {
            Self::Limit { .. } => "a whole number or `unlimited`".into(),
            Self::Reserve => "a whole number".into(),
            Self::Nodes => "a whole number above zero".into(),
            Self::Scale => format!("a number above zero and up to {MAX_SCALE}"),
        }
    }
}

/// Writes `Adhoc`, `Adhoc@Busy`, `reserve`, `nodes` or `scale`.
impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Limit { rule, state: Some(state) } => write!(f, "{rule}@{state}"),
            Self::Limit { rule, state: None } => f.write_str(rule),
            Self::Reserve => f.write_str("reserve"),
            Self::Nodes => f.write_str("nodes"),
            Self::Scale => f.write_str("scale"),
        }
    }
}

/// Returns the label of a configuration, such as `Adhoc=4 nodes=2`.
pub fn label<'a>(settings: impl IntoIterator<Item = (&'a Setting, Value)>) -> String {
    settings.into_iter().map(|(setting, value)| format!("{setting}={value}")).join(" ")
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    fn shown(axis: &Axis) -> String {
        label(axis.values.iter().map(|&value| (&axis.setting, value)))
    }

    #[rstest]
    #[case("A=2,4, 2", "A=2 A=4")]
    #[case("Ad hoc @ Busy = 1..3", "Ad hoc@Busy=1 Ad hoc@Busy=2 Ad hoc@Busy=3")]
    #[case("A=0..11:5,Unlimited", "A=0 A=5 A=10 A=unlimited")]
    #[case("A", "")]
    fn limits(#[case] text: &str, #[case] values: &str) {
        assert_eq!(shown(&Axis::limit(text).unwrap()), values);
    }

    #[test]
    fn a_range_of_factors_keeps_its_end() {
        assert_eq!(
            shown(&Axis::new(Setting::Scale, "1..1.3:0.1").unwrap()),
            "scale=1 scale=1.1 scale=1.2 scale=1.3"
        );
    }

    #[rstest]
    #[case(Setting::Reserve, "1-8", "`1-8`")]
    #[case(Setting::Reserve, "8..1", "must go up")]
    #[case(Setting::Reserve, "1..8:0", "above zero")]
    #[case(Setting::Reserve, "unlimited", "whole number")]
    #[case(Setting::Reserve, "0..4000000000", "limit of 10000")]
    #[case(Setting::Nodes, "0", "above zero")]
    #[case(Setting::Nodes, "", "above zero")]
    #[case(Setting::Scale, "NaN", "above zero")]
    #[case(Setting::Scale, "-1", "above zero")]
    fn refused(#[case] setting: Setting, #[case] list: &str, #[case] words: &str) {
        let error = Axis::new(setting, list).unwrap_err();
        assert!(error.to_string().contains(words), "{error}");
    }

    #[test]
    fn values_survive_json() {
        let values = [Value::Count(1), Value::Factor(1.0), Value::Unlimited];
        let json = serde_json::to_string(&values).unwrap();
        assert_eq!(json, r#"[1,1.0,"unlimited"]"#);
        assert_eq!(serde_json::from_str::<[Value; 3]>(&json).unwrap(), values);
    }
}
