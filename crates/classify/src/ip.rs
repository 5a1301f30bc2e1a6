//! Patterns over client addresses.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use crate::Pattern;

/// An address (`10.1.2.3`), a CIDR block (`10.1.0.0/16`) or a wildcard pattern (`10.1.*`).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IpPattern {
    written: Pattern,
    /// The first and last address, unless there are wildcards.
    block: Option<(u128, u128)>,
}

/// The error for text that is not an [`IpPattern`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not an IP address, CIDR block (10.1.0.0/16) or pattern (10.1.*)")]
pub struct IpPatternError(String);

/// Numbers an address. IPv4 lies inside IPv6, as a dual-stack socket reports it.
fn number(address: IpAddr) -> u128 {
    match address {
        IpAddr::V4(v4) => v4.to_ipv6_mapped().to_bits(),
        IpAddr::V6(v6) => v6.to_bits(),
    }
}

fn parse_block(text: &str) -> Option<(u128, u128)> {
    let (address, length) = text.split_once('/').map_or((text, None), |(a, l)| (a, Some(l)));
    let address: IpAddr = address.parse().ok()?;
    let width: u32 = if address.is_ipv4() { 32 } else { 128 };
    let host_bits = width.checked_sub(length.map_or(Some(width), |l| l.parse().ok())?)?;
    let hosts = u128::MAX.checked_shr(128 - host_bits).unwrap_or(0);
    Some((number(address) & !hosts, number(address) | hosts))
}

impl IpPattern {
    /// Whether the address matches.
    pub fn matches(&self, address: IpAddr) -> bool {
        match self.block {
            Some((first, last)) => (first..=last).contains(&number(address)),
            None => self.written.matches(&address.to_canonical().to_string()),
        }
    }
}

#[cfg(feature = "prover")]
impl IpPattern {
    /// Returns the addresses that match, if they form one block, as those of `10.1.*` do.
    fn as_block(&self) -> Option<(u128, u128)> {
        self.block.or_else(|| {
            let written = self.written.as_str();
            let octets = written.trim_end_matches(".*");
            let count = octets.split('.').count();
            let padding = ".0".repeat(4_usize.checked_sub(count).filter(|&missing| missing > 0)?);
            let block = parse_block(&format!("{octets}{padding}/{}", count * 8));
            block.filter(|_| written.split('.').count() <= 4)
        })
    }

    /// Returns the hexadecimal digits with which all its addresses begin, and then the pattern if
    /// it has wildcards.
    pub(crate) fn text(&self) -> String {
        if let Some((first, last)) = self.block {
            return format!("{first:032x}")[..(first ^ last).leading_zeros() as usize / 4].into();
        }
        let written = self.written.folded();
        let octets = written.split('.').map_while(|octet| octet.parse::<u8>().ok());
        match String::from_iter(octets.map(|octet| format!("{octet:02x}"))) {
            digits if digits.is_empty() => written,
            digits => format!("{:024x}{digits}*{written}", u16::MAX),
        }
    }

    /// Returns true only if this pattern matches every address that `other` matches.
    pub(crate) fn covers(&self, other: &Self) -> bool {
        match (self.as_block(), other.as_block()) {
            (Some(own), Some(other)) => own.0 <= other.0 && other.1 <= own.1,
            _ => {
                self.written.matches_all()
                    || (self.block.or(other.block).is_none() && self.written.covers(&other.written))
            }
        }
    }

    /// Returns false only if no address matches both patterns.
    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        match (self.as_block(), other.as_block()) {
            (Some(own), Some(other)) => own.0 <= other.1 && other.0 <= own.1,
            _ => self.block.or(other.block).is_some() || self.written.overlaps(&other.written),
        }
    }
}

impl FromStr for IpPattern {
    type Err = IpPatternError;

    fn from_str(text: &str) -> Result<Self, IpPatternError> {
        let text = text.trim();
        let block = parse_block(text);
        let has_wildcards = text.contains(['*', '?'])
            && text.chars().all(|c| c.is_ascii_hexdigit() || ".:*?".contains(c));
        if block.is_none() && !has_wildcards {
            return Err(IpPatternError(text.to_owned()));
        }
        Ok(Self { written: Pattern::new(text), block })
    }
}

impl fmt::Display for IpPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.written.fmt(f)
    }
}
