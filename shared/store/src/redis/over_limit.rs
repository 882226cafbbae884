//! Writes to a Redis that is over its `maxmemory`.
//!
//! Such a Redis refuses every transaction, even one that deletes. Jobs could then neither finish
//! nor be cancelled, and nothing would ever make room. A script may say that it should run anyway.
//! New jobs are refused long before, so what it writes is bounded.

use redis::{Arg, Connection, Pipeline, RedisError, RedisResult, cmd};

/// The arguments are each key's expected value, which is empty for none, and then the commands,
/// each after its number of words.
const SCRIPT: &str = "#!lua flags=allow-oom,no-cluster
for nth, key in ipairs(KEYS) do
    if (redis.call('MGET', key)[1] or '') ~= ARGV[nth] then return 0 end
end
local at = #KEYS + 1
while at <= #ARGV do
    local words = tonumber(ARGV[at])
    redis.call(unpack(ARGV, at + 1, at + words))
    at = at + 1 + words
end
return 1";

pub fn is_cause_of(refusal: &RedisError) -> bool {
    let errors = refusal.clone().into_server_errors().unwrap_or_default();
    errors.iter().any(|(_, error)| error.code() == "OOM")
}

/// Returns false, and writes nothing, unless `keys` still have the values `found`.
pub fn commit(
    redis: &mut Connection,
    writes: &Pipeline,
    keys: &[String],
    found: &[Option<Vec<u8>>],
) -> RedisResult<bool> {
    let mut call = cmd("EVAL");
    call.arg(SCRIPT).arg(keys.len()).arg(keys);
    for value in found {
        call.arg(value.as_deref().unwrap_or_default());
    }
    for write in writes.cmd_iter() {
        call.arg(write.args_iter().len());
        for word in write.args_iter() {
            if let Arg::Simple(bytes) = word {
                call.arg(bytes);
            }
        }
    }
    call.query(redis)
}
