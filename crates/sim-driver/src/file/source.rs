//! Who sends a request: the keys that hold for a whole session.

use std::collections::BTreeMap;

use ampgate::ConfigError;
use ampgate::file::{PlainOr, Spanned};
use ampgate::ruleset::MAX_NAME_CHARS;
use ampgate_classify::{BandLevels, QueryBand, Source, fold};

use super::job::JobKeys;
use super::quantity::{refuse, within};

/// The most bytes in a query band.
const MAX_BAND: usize = 4096;
/// The most users that `users` makes.
const MAX_USERS: u32 = 100_000;
const DEFAULT_USER: &str = "anonymous";

/// A log's spelling, or a table of names and values.
pub(super) type Band = Spanned<PlainOr<String, BTreeMap<String, String>>>;

pub(super) fn name(key: &str, name: &Spanned<String>) -> Result<String, ConfigError> {
    match name.trim() {
        trimmed if (1..=MAX_NAME_CHARS).contains(&trimmed.chars().count()) => {
            Ok(trimmed.to_owned())
        }
        _ => Err(name.error(format!("`{key}` must have from 1 to {MAX_NAME_CHARS} characters"))),
    }
}

pub(super) fn optional_name(
    key: &str,
    given: &Option<Spanned<String>>,
) -> Result<Option<String>, ConfigError> {
    given.as_ref().map(|given| name(key, given)).transpose()
}

pub(super) fn band(band: Option<&Band>) -> Result<BandLevels, ConfigError> {
    let Some(band) = band else { return Ok(BandLevels::default()) };
    let text = match &band.value {
        PlainOr::Plain(text) => text.clone(),
        PlainOr::Table(pairs) => {
            pairs.iter().map(|(name, value)| format!("{name}={value};")).collect()
        }
    };
    if text.len() > MAX_BAND {
        return Err(band.error(format!("`query_band` passes the limit of {MAX_BAND} bytes")));
    }
    text.parse().map_err(|error| band.error(format!("`query_band`: {error}")))
}

/// About how much memory its names and bands take.
pub(super) fn bytes(source: &Source) -> usize {
    const PER_TEXT: usize = 48;
    let Source { user, account, profile, application, client_id, .. } = source;
    let names = [account, profile, application, client_id].into_iter().flatten().chain([user]);
    let pairs = source.session_band.iter().chain(source.profile_band.iter());
    let texts = names.map(String::as_str).chain(pairs.flat_map(<[&str; 2]>::from));
    texts.map(|text| PER_TEXT + text.len()).sum()
}

impl JobKeys {
    /// Each user's name, with the name from which it was numbered. `logged_on` is the user of the session.
    pub(super) fn user_names(
        &self,
        logged_on: Option<&str>,
    ) -> Result<Vec<(String, String)>, ConfigError> {
        if let Some(first) = logged_on {
            let other = self
                .user
                .iter()
                .flat_map(|users| users.iter())
                .find(|user| fold(user) != fold(first));
            if let Some(user) = other {
                return Err(user.error(format!("this `session` has logged on as `{first}`")));
            }
        }
        let names = match &self.user {
            None => vec![logged_on.unwrap_or(DEFAULT_USER).to_owned()],
            Some(names) if names.is_empty() => return Err(names.error("`user` names nobody")),
            Some(names) => names.iter().map(|user| name("user", user)).collect::<Result<_, _>>()?,
        };
        if let (Some(users), [family]) = (&self.users, &names[..]) {
            let numbers = 1..=within("users", users, 1..=MAX_USERS)?;
            return Ok(numbers
                .map(|number| (format!("{family}_{number}"), family.clone()))
                .collect());
        }
        refuse("users", &self.users, "numbers one name, so `user` cannot be a list")?;
        Ok(names.into_iter().map(|name| (name.clone(), name)).collect())
    }

    /// All but the user's name. What the keys leave out is as in `earlier`.
    pub(super) fn source(&self, band: &BandLevels, earlier: Source) -> Result<Source, ConfigError> {
        let address = |ip: &Spanned<String>| {
            ip.trim().parse().map_err(|_| ip.error("`ip` must be an IP address"))
        };
        let or =
            |given: &QueryBand, earlier| if given.is_empty() { earlier } else { given.clone() };
        Ok(Source {
            account: optional_name("account", &self.account)?.or(earlier.account),
            profile: optional_name("profile", &self.profile)?.or(earlier.profile),
            application: optional_name("application", &self.application)?.or(earlier.application),
            client_id: optional_name("client_id", &self.client_id)?.or(earlier.client_id),
            ip: self.ip.as_ref().map(address).transpose()?.or(earlier.ip),
            session_band: or(&band.session, earlier.session_band),
            profile_band: or(&band.profile, earlier.profile_band),
            ..earlier
        })
    }
}
