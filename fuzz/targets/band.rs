//! Reads a query band, and checks that it reads the same after it is written out again.
#![no_main]

use ampgate::classify::{BandLevels, QueryBand};
use ampgate::{Query, Source};

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(band) = text.parse::<QueryBand>() {
        assert!(band.iter().all(|(name, _)| band.get(name).is_some()));
        assert_eq!(band.to_string().parse(), Ok(band));
    }
    if let Ok(levels) = text.parse::<BandLevels>() {
        let BandLevels { transaction, session, profile } = levels.clone();
        let source = Source { session_band: session, profile_band: profile, ..Source::default() };
        let query = Query { band: transaction, ..Query::default() };
        assert_eq!(BandLevels::format(&source, &query).parse(), Ok(levels));
    }
});
