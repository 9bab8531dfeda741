#include "redis/script.hpp"

namespace sluice::detail::redis {
namespace {

constexpr const char* basics = R"lua(
local call, base, lease = redis.call, ARGV[2], tonumber(ARGV[3])
local workers, bell, group = base .. 'workers', base .. 'bell', 'workers'
local running, shares = base .. 'running', base .. 'shares'
local clock = call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)
local operations = {}

local function queue_at(level) return base .. 'queue:' .. level end

local function extend(key)
  if call('PTTL', key) < lease then call('PEXPIRE', key, lease) end
end

local function is_job(key)
  return string.find(key or '', ':%d+$') and call('TYPE', key).ok == 'hash'
end

local function add_entry(queue, job)
  if call('EXISTS', queue) == 0 then call('XGROUP', 'CREATE', queue, group, 0, 'MKSTREAM') end
  local entry = call('XADD', queue, '*', 'job', job)
  call('HSET', job, 'queue', queue, 'entry', entry)
  extend(queue)
  return entry
end

local function delete_entry(queue, entry)
  call('XACK', queue, group, entry)
  call('XDEL', queue, entry)
end

-- The processes that are alive, and their threads.
local function count_workers()
  local alive, threads = call('ZRANGEBYSCORE', workers, now, '+inf'), 0
  for _, worker in ipairs(alive) do threads = threads + tonumber(string.match(worker, '^%d+')) end
  return #alive, threads
end
)lua";

/// Start-time fair queueing over the flows of all fronts. Costs and virtual times are in milliseconds.
constexpr const char* fair_order = R"lua(
local function order_at(level) return base .. 'order:' .. level end
local function flows_at(level) return base .. 'flows:' .. level end
local function figure(name) return tonumber(call('HGET', shares, name)) or 0 end
local function mean_cost() return math.max(figure('cost'), 0.1) end

local function extend_order(level)
  extend(order_at(level))
  extend(flows_at(level))
  extend(shares)
end

local function next_start(level, flow)
  return math.max(figure('clock:' .. level), tonumber(call('ZSCORE', flows_at(level), flow)) or 0)
end

-- Gives the queue's new entries their places. A front of release 1.0 names no flow, so it counts as one.
local function index_entries(level)
  local last = call('EXISTS', order_at(level)) == 1 and call('HGET', shares, 'indexed:' .. level)
  for _, entry in ipairs(call('XRANGE', queue_at(level), last and '(' .. last or '-', '+', 'COUNT', 1000)) do
    local job = entry[2][2]
    local given = is_job(job) and call('HMGET', job, 'flow', 'stride') or {}
    local flow = given[1] or string.match(job or '', '^(.*):') or ''
    local start = next_start(level, flow)
    call('ZADD', order_at(level), start, entry[1])
    call('ZADD', flows_at(level), start + (tonumber(given[2]) or mean_cost()), flow)
    call('HSET', shares, 'indexed:' .. level, entry[1])
    extend_order(level)
  end
end

local function pass_turn(level, entry, start)
  call('ZREM', order_at(level), entry)
  call('ZREMRANGEBYSCORE', flows_at(level), '-inf', start)
  call('HSET', shares, 'clock:' .. level, start)
  extend(shares)
end

-- The entry whose turn it is, its job and its start. Processes of release 1.0 leave ended entries behind.
local function first_waiting(level)
  index_entries(level)
  while true do
    local entry, start = unpack(call('ZRANGE', order_at(level), 0, 0, 'WITHSCORES'))
    if not entry then return end
    local found = call('XRANGE', queue_at(level), entry, entry)[1]
    if found and #call('XPENDING', queue_at(level), group, entry, entry, 1) == 0 then
      return entry, found[2][2], start
    end
    pass_turn(level, entry, start)
  end
end

-- A flow does not pay for a job that never ran.
local function refund(job)
  local level, entry, flow, stride, runs = unpack(call('HMGET', job, 'level', 'entry', 'flow', 'stride', 'runs'))
  if flow and not runs and call('ZREM', order_at(level), entry) == 1 then
    call('ZADD', flows_at(level), 'XX', 'INCR', -stride, flow)
  end
end

-- The highest waiting level that is owed its least share, or else the highest waiting one.
local function next_level()
  local highest
  for level = 4, 0, -1 do
    if call('XLEN', queue_at(level)) > 0 and first_waiting(level) then
      if figure('min_share') == 0 or figure('credit:' .. level) > 0 then return level end
      highest = highest or level
    end
  end
  return highest
end

local function settle_shares(served, cost)
  local earned = cost * figure('min_share') / 100
  for level = 0, earned > 0 and 4 or -1 do
    local credit = call('ZCARD', order_at(level)) > 0 and figure('credit:' .. level) + earned or 0
    call('HSET', shares, 'credit:' .. level, level == served and math.max(credit - cost, -cost) or credit)
  end
end

-- How long a new job would wait. Nothing if a thread is free for it.
local function predict_wait(level, flow, threads)
  first_waiting(level)
  local own_level = call('ZCOUNT', order_at(level), '-inf', next_start(level, flow))
  local ahead = own_level
  for higher = level + 1, 4 do ahead = ahead + call('XLEN', queue_at(higher)) end
  if ahead + call('XLEN', running) < threads then return end
  if figure('min_share') > 0 then ahead = math.min(ahead, own_level * 100 / figure('min_share')) end
  return (ahead / math.max(threads, 1) + 0.5) * mean_cost() * 1.25
end
)lua";

constexpr const char* job_endings = R"lua(
local function notify(job, kind, more)
  local front, number = string.match(job, '^(.*):(%d+)$')
  call('RPUSH', front, kind .. number .. ' ' .. more)
  extend(front)
end

local function remove(job)
  local place = call('HMGET', job, 'queue', 'entry')
  if place[2] then
    delete_entry(place[1], place[2])
    refund(job)
  end
  return call('DEL', job) == 1
end

local function complete(job, kind, more)
  remove(job)
  notify(job, kind, more)
end

local function give_up(job, deaths)
  complete(job, 'L', deaths == 1 and 'the worker has died, and the job is not run twice'
                                  or deaths .. ' workers have died with the job')
end
)lua";

constexpr const char* front_operations = R"lua(
function operations.submit(job, level, version, name, bytes, attempts, time_left, flow, cost, weight, max_wait,
                           min_share, slots)
  local alive, threads = count_workers()
  if alive == 0 then return redis.error_reply('no worker is alive') end
  call('HSET', shares, 'min_share', min_share)
  extend(shares)
  local wait = max_wait ~= '' and predict_wait(level, flow, threads)
  if wait and wait >= tonumber(max_wait) then return 'W' end

  cost = tonumber(cost)
  if cost > 0 then
    call('HSET', shares, 'cost', figure('cost') > 0 and (15 * figure('cost') + cost) / 16 or cost)
  else
    cost = mean_cost()
  end
  call('HSET', job, 'version', version, 'name', name, 'bytes', bytes, 'attempts', attempts, 'time_left', time_left,
       'level', level, 'flow', flow, 'cost', cost, 'stride', cost / weight, 'max_wait', max_wait, 'slots', slots)
  extend(job)
  add_entry(queue_at(level), job)
  index_entries(level)
  if call('LLEN', bell) < 1000 then call('RPUSH', bell, '') end
  extend(bell)
end

function operations.cancel(job) remove(job) end

-- Forgets the consumers that hold nothing, and counts the entries that nobody holds.
local function tidy(queue)
  local waiting = call('XLEN', queue)
  for _, consumer in ipairs(call('EXISTS', queue) == 1 and call('XINFO', 'CONSUMERS', queue, group) or {}) do
    if consumer[4] == 0 then call('XGROUP', 'DELCONSUMER', queue, group, consumer[2]) end
    waiting = waiting - consumer[4]
  end
  return waiting
end

-- A front process renews its jobs, whose keys follow, and learns about the workers and the backlog.
function operations.upkeep()
  call('ZREMRANGEBYSCORE', workers, '-inf', now)
  local alive, threads = count_workers()
  for index = 4, #ARGV do
    local job = ARGV[index]
    local queue, entry, runs, attempts = unpack(call('HMGET', job, 'queue', 'entry', 'runs', 'attempts'))
    if not entry or #call('XRANGE', queue, entry, entry) == 0 then
      complete(job, 'L', 'Redis has lost the job')
    elseif not runs and threads == 0 then
      complete(job, 'U', 'no worker is alive')
    elseif alive == 0 then
      complete(job, 'L', 'the worker has died, and no other is alive')
    elseif runs == attempts and #call('XPENDING', queue, group, 'IDLE', lease, entry, entry, 1) > 0 then
      give_up(job, tonumber(runs))
    else
      extend(job)
      extend(queue)
    end
  end
  local backlog = 0
  for level = 0, 4 do backlog = backlog + tidy(queue_at(level)) end
  for level = 0, backlog > 0 and 4 or -1 do extend_order(level) end
  tidy(running)
  return {alive, threads, backlog}
end
)lua";

constexpr const char* worker_operations = R"lua(
-- Gives the worker the job of an entry, with what it needs to run it, unless the job has to end instead.
local function begin(worker, level, queue, entry, job)
  local held = is_job(job) and call('HMGET', job, 'entry', 'attempts', 'time_left', 'runs', 'since', 'max_wait')
  if not held or held[1] ~= entry then return delete_entry(queue, entry) end
  local deaths, since = tonumber(held[4]) or 0, held[5] or string.match(entry, '^%d+')
  local time_left, max_wait = tonumber(held[3]) and held[3] - (now - since), tonumber(held[6])
  -- A job that has killed twice does not get the last worker, however many attempts it has.
  if deaths >= (tonumber(held[2]) or 1) or (deaths >= 2 and count_workers() <= 1) then
    return give_up(job, deaths)
  elseif time_left and time_left <= 0 then
    return complete(job, 'E', 'the job has expired')
  elseif deaths == 0 and max_wait and now - since > math.max(max_wait, 1) and call('ZCARD', order_at(level)) > 1 then
    return complete(job, 'W', '')
  end
  -- Left in its queue, the entry would also be given to a worker of release 1.0.
  delete_entry(queue, entry)
  entry = add_entry(running, job)
  call('XREADGROUP', 'GROUP', group, worker, 'COUNT', 1, 'STREAMS', running, '>')
  call('HSET', job, 'runs', deaths + 1, 'since', since, 'level', level)
  notify(job, 'S', '')
  return {level, entry, job, deaths + 1, time_left or 0, unpack(call('HMGET', job, 'version', 'name', 'bytes', 'slots'))}
end

-- A job whose lease has run out. Level 5 stands for the stream `running`.
local function take_orphan(worker)
  for level = 5, 0, -1 do
    local queue = level == 5 and running or queue_at(level)
    while call('XLEN', queue) > 0 do
      local orphan = call('XPENDING', queue, group, 'IDLE', lease, '-', '+', 1)[1]
      if not orphan then break end
      local found = call('XRANGE', queue, orphan[1], orphan[1])[1]
      local job = found and found[2][2]
      local own_level = is_job(job) and tonumber(call('HGET', job, 'level')) or math.min(level, 4)
      local given = begin(worker, own_level, queue, orphan[1], job)
      if given then return given end
    end
  end
end

local function take_waiting(worker)
  for level in next_level do
    local entry, job, start = first_waiting(level)
    local given = begin(worker, level, queue_at(level), entry, job)
    pass_turn(level, entry, start)
    if given then
      settle_shares(level, tonumber(call('HGET', job, 'cost')) or mean_cost())
      return given
    end
  end
end

-- At most one orphan, as any of them may be what killed its worker, and then waiting jobs. One that runs in a
-- batch takes only a part of a thread.
function operations.take(worker, free_threads, takes_orphan)
  call('ZREMRANGEBYSCORE', workers, '-inf', now)
  local taken = {takes_orphan == '1' and take_orphan(worker) or nil}
  local function part_of_thread(given) return given and 1 / (tonumber(given[9]) or 1) or 0 end
  local free = free_threads - part_of_thread(taken[1])
  while free > 1e-6 do
    local given = take_waiting(worker)
    if not given then
      call('DEL', bell)
      break
    end
    taken[#taken + 1] = given
    free = free - part_of_thread(given)
  end
  return taken
end

-- Says whether the job is still wanted from this worker.
function operations.renew(worker, job, entry, runs)
  local now_at = call('HGET', job, 'runs')
  if now_at == runs and call('EXISTS', running) == 1 then
    call('XCLAIM', running, group, worker, 0, entry, 'JUSTID')
    return 1
  end
  if not now_at then delete_entry(running, entry) end
  return 0
end

function operations.finish(job, kind, more)
  if remove(job) then notify(job, kind, more) end
end

function operations.heartbeat(before, now_as)
  call('ZREM', workers, before)
  call('ZREMRANGEBYSCORE', workers, '-inf', now)
  if now_as ~= '' then call('ZADD', workers, now + lease, now_as) end
  extend(workers)
end
)lua";

}  // namespace

std::string script() {
    return std::string{basics} + fair_order + job_endings + front_operations + worker_operations +
           "return operations[ARGV[1]](unpack(ARGV, 4, math.min(#ARGV, 16)))\n";
}

}  // namespace sluice::detail::redis
