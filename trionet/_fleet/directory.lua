-- The rules of directory.py, as one atomic script. It takes a Report and returns a Reply.
--
-- Keys, each after the prefix:
--   members           sorted set: member, by expiry
--   burden            sorted set: member that takes new rooms, by load and reservations
--   member:ID         hash: card, serial, load, accepting, tickets, and by prefix,
--                     t:TYPE, f:POOL (free), r:POOL (reserved), m:SITE (made), k:TICKET (its pool)
--   rooms:ID          hash: code -> maker
--   owners, facts     hashes: code -> member; code -> what listings show
--   listed            sorted set: code, joinable ones first and then by age
--   made              hash: site -> open rooms
--   candidates:POOL   sorted set: member that may have a seat, by how long it has
--   reservations      sorted set: ticket, by expiry
--   holders           hash: ticket -> member
--   guesser:SITE      the time until which its wrong codes are paid for
--   count             a counter that orders things

local PREFIX = 'trionet:1:'
local SHUT = 2 ^ 48
local MEMBER_LIFE, RESERVATION_LIFE = tonumber(ARGV[2]), tonumber(ARGV[3])
local GUESS_PERIOD = tonumber(ARGV[4])

local report = cjson.decode(ARGV[1])
local clock = redis.call('TIME')
local now = clock[1] + clock[2] / 1e6

local function db(command, key, ...)
  return redis.call(command, PREFIX .. key, ...)
end

local function get(id, field)
  return tonumber(db('HGET', 'member:' .. id, field)) or 0
end

local function add(key, field, more)
  if db('HINCRBY', key, field, more) == 0 then db('HDEL', key, field) end
end

local function weigh(id)
  if get(id, 'accepting') == 1 then
    db('ZADD', 'burden', get(id, 'load') + get(id, 'tickets'), id)
  else
    db('ZREM', 'burden', id)
  end
end

local function review(id, pool)
  if pool ~= '' and get(id, 'f:' .. pool) + get(id, 'r:' .. pool) > 0 then
    db('ZADD', 'candidates:' .. pool, 'NX', db('INCR', 'count'), id)
  else
    db('ZREM', 'candidates:' .. pool, id)
  end
end

local function count_reservation(id, pool, more)
  add('member:' .. id, 'r:' .. pool, more)
  add('member:' .. id, 'tickets', more)
  review(id, pool)
  weigh(id)
end

local function release(ticket)
  local id = db('HGET', 'holders', ticket)
  local pool = id and db('HGET', 'member:' .. id, 'k:' .. ticket)
  db('HDEL', 'holders', ticket)
  db('ZREM', 'reservations', ticket)
  if pool then
    db('HDEL', 'member:' .. id, 'k:' .. ticket)
    count_reservation(id, pool, -1)
  end
end

local function enter(id, room)
  db('HSETNX', 'owners', room.code, id)
  if db('HGET', 'owners', room.code) ~= id then return end
  if db('HSETNX', 'rooms:' .. id, room.code, room.maker) == 1 then
    add('member:' .. id, 'm:' .. room.maker, 1)
    add('made', room.maker, 1)
  end
  if room.facts ~= '' then
    local age = tonumber(db('ZSCORE', 'listed', room.code) or db('INCR', 'count')) % SHUT
    db('ZADD', 'listed', room.joinable and age or age + SHUT, room.code)
    db('HSET', 'facts', room.code, room.facts)
  end
end

local function close(id, code)
  local maker = db('HGET', 'rooms:' .. id, code)
  if not maker then return end
  for _, key in ipairs({ 'rooms:' .. id, 'owners', 'facts' }) do db('HDEL', key, code) end
  db('ZREM', 'listed', code)
  add('member:' .. id, 'm:' .. maker, -1)
  add('made', maker, -1)
end

local function forget(id)
  for _, code in ipairs(db('HKEYS', 'rooms:' .. id)) do close(id, code) end
  local fields = db('HKEYS', 'member:' .. id)
  db('DEL', 'member:' .. id)
  for _, field in ipairs(fields) do
    local kind, name = field:sub(1, 2), field:sub(3)
    if kind == 'k:' then release(name) end
    if kind == 'f:' or kind == 'r:' then review(id, name) end
  end
  db('ZREM', 'members', id)
  db('ZREM', 'burden', id)
end

local function has_seat(id, match)
  if match.pool == '' then return false end
  local beyond = get(id, 'r:' .. match.pool) - get(id, 'f:' .. match.pool)
  return beyond < 0 or (get(id, 'accepting') == 1 and beyond % match.capacity > 0)
end

local function would_open(id, match)
  return get(id, 'accepting') == 1 and get(id, 't:' .. match.type) == 1
end

local function choose(asker, match)
  if match.former ~= '' and (has_seat(asker, match) or would_open(asker, match)) then
    return asker
  end
  while true do
    local id = db('ZRANGE', 'candidates:' .. match.pool, 0, 0)[1]
    if not id then break end
    if has_seat(id, match) then return id end
    db('ZREM', 'candidates:' .. match.pool, id)
  end
  for rank = 0, db('ZCARD', 'burden') - 1 do
    local id = db('ZRANGE', 'burden', rank, rank)[1]
    if would_open(id, match) then
      local tied = db('ZSCORE', 'burden', asker) == db('ZSCORE', 'burden', id)
      return tied and would_open(asker, match) and asker or id
    end
  end
end

local function answer(asker, question)
  local found, made_elsewhere = question.id, 0
  if question.kind == 'room' then
    local key = 'guesser:' .. question.site
    local paid_until = math.max(tonumber(db('GET', key)) or now, now)
    if paid_until - now > GUESS_PERIOD * (1 - 1 / question.guesses) + 1e-3 then
      return { too_many_guesses = true }
    end
    found = db('HGET', 'owners', question.code)
    if not found then
      db('SET', key, paid_until + GUESS_PERIOD / question.guesses, 'EX', GUESS_PERIOD + 1)
    end
  elseif question.kind == 'match' then
    release(question.former)
    found = choose(asker, question)
    if found then
      db('ZADD', 'reservations', now + RESERVATION_LIFE, question.ticket)
      db('HSET', 'holders', question.ticket, found)
      db('HSET', 'member:' .. found, 'k:' .. question.ticket, question.pool)
      count_reservation(found, question.pool, 1)
    end
    local made = tonumber(db('HGET', 'made', question.site)) or 0
    made_elsewhere = made - get(asker, 'm:' .. question.site)
  end
  local card = found and db('HGET', 'member:' .. found, 'card')
  return { card = card and cjson.decode(card) or nil, made_elsewhere = made_elsewhere }
end

for _, id in ipairs(db('ZRANGEBYSCORE', 'members', '-inf', now)) do forget(id) end
for _, ticket in ipairs(db('ZRANGEBYSCORE', 'reservations', '-inf', now)) do release(ticket) end

local id = report.member
local own = 'member:' .. id
if report.card or report.leaving then forget(id) end
if report.leaving then return '{}' end
if report.card then
  db('HSET', own, 'card', cjson.encode(report.card))
  for _, name in ipairs(report.types) do db('HSET', own, 't:' .. name, 1) end
elseif tonumber(db('HGET', own, 'serial')) ~= report.serial - 1 then
  return '{"lost":true}'
end
db('ZADD', 'members', now + MEMBER_LIFE, id)
db('HSET', own, 'serial', report.serial, 'load', report.load)
db('HSET', own, 'accepting', report.accepting and 1 or 0)
weigh(id)
for _, code in ipairs(report.closed) do close(id, code) end
for _, room in ipairs(report.rooms) do enter(id, room) end
for pool, seats in pairs(report.free) do
  if seats > 0 then db('HSET', own, 'f:' .. pool, seats) else db('HDEL', own, 'f:' .. pool) end
  review(id, pool)
end
for _, ticket in ipairs(report.settled) do release(ticket) end

-- An empty table would be encoded as a map, so empty lists are left out.
local reply = {}
if #report.questions > 0 then
  reply.answers = {}
  for n, question in ipairs(report.questions) do reply.answers[n] = answer(id, question) end
end
local codes = report.listing > 0 and db('ZRANGE', 'listed', 0, report.listing - 1) or {}
if #codes > 0 then reply.listing = db('HMGET', 'facts', unpack(codes)) end
return cjson.encode(reply)
