-- Applies one replica's update and returns its news, as `ampgate::sharing::MemoryStore` does.
--
-- Everything is in one hash, so that an eviction or a failover never leaves a part of it:
--   store          when the hash was born, and each replica's last update and end of lease
--   counter:NAME   each replica's holding of a counter
--   changed:ID     the counters that others have changed since that replica's last update
-- The values are MessagePack, and times are in microseconds.

---@alias Member {number: integer, expires: integer}
---@alias Holders table<string, string>

local hash, replica = KEYS[1], ARGV[1] ---@type string, string
local number, confirmed, lease = tonumber(ARGV[2]), tonumber(ARGV[3]), tonumber(ARGV[4]) ---@type integer, integer, integer
local is_whole = ARGV[5] == '1' ---@type boolean
-- The other arguments are pairs of a counter's name and its holding, which is empty to remove it.
local FIRST_PAIR = 6 ---@type integer
local COUNTER, CHANGED = 'counter:', 'changed:' ---@type string, string

---@param field string
---@return table
local function read(field)
  local packed = redis.call('HGET', hash, field)
  return packed and cmsgpack.unpack(packed) or {}
end

---@param field string
---@param value table
local function write(field, value)
  if next(value) then
    redis.call('HSET', hash, field, cmsgpack.pack(value))
  else
    redis.call('HDEL', hash, field)
  end
end

local clock = redis.call('TIME') ---@type string[]
local now = clock[1] * 1000000 + clock[2] ---@type integer
local store = read('store') ---@type {born: integer, members: table<string, Member>}
store.members = store.members or {}
local members = store.members ---@type table<string, Member>
local changes = {} ---@type table<string, table<string, boolean>>

---@param id string
---@return table<string, boolean>
local function changed(id)
  changes[id] = changes[id] or read(CHANGED .. id)
  return changes[id]
end

---@param name string
---@param id string
---@param holding string?
local function set(name, id, holding)
  local holders = read(COUNTER .. name) ---@type Holders
  holders[id] = nil
  for other in pairs(holders) do
    changed(other)[name] = true
  end
  holders[id] = holding
  write(COUNTER .. name, holders)
end

---@param id string
local function remove_holdings(id)
  for _, field in ipairs(redis.call('HKEYS', hash)) do
    if field:sub(1, #COUNTER) == COUNTER and read(field)[id] then
      set(field:sub(#COUNTER + 1), id, nil)
    end
  end
end

local own = members[replica] ---@type Member?
local last = own and own.expires > now and own.number or 0 ---@type integer
if last >= number then
  return { 0, 0, 0, {} }
end
for id, member in pairs(members) do
  if member.expires <= now then
    remove_holdings(id)
    members[id], changes[id] = nil, {}
  end
end
local is_intact = last >= confirmed ---@type boolean
if not next(members) or not is_intact then
  store.born = now
end
if is_whole and last > 0 then
  remove_holdings(replica)
end
for at = FIRST_PAIR, #ARGV, 2 do
  set(ARGV[at], replica, ARGV[at + 1] ~= '' and ARGV[at + 1] or nil)
  changed(replica)[ARGV[at]] = true
end

local counters = {} ---@type [string, [string, string][]][]
for name in pairs(changed(replica)) do
  local holders, others = read(COUNTER .. name), {} ---@type Holders, [string, string][]
  for id, holding in pairs(holders) do
    if id ~= replica then
      others[#others + 1] = { id, holding }
    end
  end
  if holders[replica] then
    counters[#counters + 1] = { name, others }
  end
end

members[replica], changes[replica] = { number = number, expires = now + lease }, {}
local last_expiry = now ---@type integer
for _, member in pairs(members) do
  last_expiry = math.max(last_expiry, member.expires)
end
for id, names in pairs(changes) do
  write(CHANGED .. id, names)
end
write('store', store)
redis.call('PEXPIREAT', hash, math.ceil(last_expiry / 1000))
return { now, math.max(now - store.born, 0), is_intact and 1 or 0, counters }
