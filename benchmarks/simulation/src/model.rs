//! The part of a scenario that the peers simulate, and the answer on which all must agree.

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};

/// Sessions that send one all-AMP step after another. It reads a scenario file, and refuses any
/// other key.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Model {
    pub system: System,
    pub stream: Vec<Stream>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct System {
    pub nodes: usize,
    pub amps_per_node: usize,
    pub cores_per_node: u32,
    pub latency: Seconds,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Stream {
    pub user: String,
    pub sessions: u32,
    pub requests: u32,
    pub steps: [Step; 1],
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Step {
    pub cpu: Option<Exponential>,
    pub cpu_by_amp: Option<Vec<Seconds>>,
    pub skew: Option<f64>,
    pub spread: Option<f64>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Exponential {
    pub exponential: Seconds,
}

/// A time that is read from text such as `20.16s`, and written as a number.
#[derive(Clone, Copy, Serialize)]
pub struct Seconds(pub f64);

impl<'de> Deserialize<'de> for Seconds {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let time = humantime::parse_duration(&String::deserialize(deserializer)?)
            .map_err(D::Error::custom)?;
        Ok(Self(time.as_secs_f64()))
    }
}

/// The result of a run. Times are in seconds.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Answer {
    pub completed: u64,
    /// When the last request ended.
    pub end: f64,
    /// This is summed over the requests.
    pub response: f64,
    /// This is summed over the requests.
    pub cpu: f64,
}

impl Answer {
    /// Reads the answer from the output of `ampgate run --json`.
    pub fn of_summary(summary: &serde_json::Value) -> Option<Self> {
        let total = &summary["total"];
        let completed = total["completed"].as_u64()?;
        Some(Self {
            completed,
            end: total["last_end"].as_f64()?,
            response: total["response"]["mean"].as_f64()? * completed as f64,
            cpu: total["cpu"].as_f64()?,
        })
    }

    /// Returns the larger of the relative differences of throughput and of mean response.
    ///
    /// Both are taken per second of CPU, which removes most of the luck of two different sets of
    /// draws.
    pub fn distance(&self, other: &Self) -> f64 {
        if self.completed != other.completed {
            return f64::INFINITY;
        }
        let apart = |ours: f64, theirs: f64| ((ours / self.cpu) / (theirs / other.cpu) - 1.0).abs();
        apart(self.end, other.end).max(apart(self.response, other.response))
    }
}
