//! The script, against the store in memory.

use ampgate::sharing::{CounterName, Holding, MemoryStore, News, Store, Update};
use ampgate_redis::RedisStore;
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::server::Server;
use crate::{first_update, ms};

fn random_update(random: &mut Xoshiro256PlusPlus, step: u64) -> Update {
    let holding = |random: &mut Xoshiro256PlusPlus| {
        let keys = [None, Some(""), Some("null"), Some("a\",\"b"), Some("é\0:\n")];
        let key = keys[random.random_range(0..keys.len())].map(Into::into);
        let name = CounterName { rule: ["a", "store"][random.random_range(0..2)].into(), key };
        let (slots, least, need, want, since) = random.random();
        (name, random.random_bool(0.8).then_some(Holding { slots, least, need, want, since }))
    };
    Update {
        replica: u64::MAX - random.random_range(0..4),
        // Some updates have been overtaken, and some confirm one that the store never had.
        number: step + random.random_range(1..8),
        confirmed: random
            .random_bool(0.8)
            .then(|| step.saturating_sub(random.random_range(0..20)).max(1)),
        lease: if random.random_bool(0.1) { ms(0) } else { ms(600_000) },
        is_whole: random.random_bool(0.1),
        holdings: (0..random.random_range(0..4)).map(|_| holding(random)).collect(),
        ..first_update()
    }
}

#[test]
#[ignore = "needs redis-server"]
fn the_script_answers_as_the_store_in_memory_does() {
    let server = Server::start(&[]);
    let comparable = |mut news: News| {
        news.counters.iter_mut().for_each(|(_, others)| others.sort_by_key(|other| other.0));
        news.counters.sort_by(|a, b| a.0.cmp(&b.0));
        (news.is_intact, news.age.is_zero(), news.counters)
    };
    for seed in 0..10 {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        let mut redis = RedisStore::new(&server.url(), &seed.to_string()).unwrap();
        let mut memory = MemoryStore::new();
        for step in 0..400 {
            let update = random_update(&mut random, step);
            let expected = comparable(memory.exchange(&update).unwrap());
            assert_eq!(comparable(redis.exchange(&update).unwrap()), expected, "{seed} {step}");
        }
    }
}
