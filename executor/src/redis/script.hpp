#pragma once

#include <string_view>

namespace sluice::detail::redis {

/// What Redis tells a front process about a job: this letter, the job's number, a space, and any more.
enum class job_event : char { started = 'S', answered = 'A', expired = 'E', unavailable = 'U', lost = 'L' };

/// Every change to a queue, so that each is atomic and the only clock is Redis's. Its arguments are the
/// operation, the base of the keys, the lease in milliseconds, and then the operation's own.
///
/// Behind the base, the keys are these. Each expires a lease after its last use.
///
///     queue:LEVEL        a stream of job keys, with the consumer group `workers`
///     front:NAME         a list of events for one front process
///     front:NAME:NUMBER  a hash: one job. Without it, the job is cancelled
///     workers            a sorted set of "THREADS NAME", by when each will be taken for dead
///     bell               a list that idle workers block on
///
/// A full Redis refuses a script whose first write takes memory. Only `submit` begins with such a one.
inline constexpr std::string_view script = R"lua(
local call, base, lease = redis.call, ARGV[2], tonumber(ARGV[3])
local workers, bell, group = base .. 'workers', base .. 'bell', 'workers'
local clock = call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)

local function queue_at(level) return base .. 'queue:' .. level end

local function extend(key)
  if call('PTTL', key) < lease then call('PEXPIRE', key, lease) end
end

local function notify(job, kind, more)
  local front, number = string.match(job, '^(.*):(%d+)$')
  call('RPUSH', front, kind .. number .. ' ' .. more)
  extend(front)
end

local function delete_entry(queue, entry)
  call('XACK', queue, group, entry)
  call('XDEL', queue, entry)
end

local function remove(job)
  local place = call('HMGET', job, 'queue', 'entry')
  if place[2] then delete_entry(place[1], place[2]) end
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

local operations = {}

function operations.submit(job, level, version, name, bytes, attempts, time_left)
  if call('ZCOUNT', workers, now, '+inf') == 0 then return redis.error_reply('no worker is alive') end
  local queue = queue_at(level)
  call('HSET', job, 'version', version, 'name', name, 'bytes', bytes, 'attempts', attempts, 'time_left', time_left)
  extend(job)
  if call('EXISTS', queue) == 0 then call('XGROUP', 'CREATE', queue, group, 0, 'MKSTREAM') end
  call('HSET', job, 'queue', queue, 'entry', call('XADD', queue, '*', 'job', job))
  extend(queue)
  if call('LLEN', bell) < 1000 then call('RPUSH', bell, '') end
  extend(bell)
end

function operations.cancel(job) remove(job) end

-- A front process renews its jobs, whose keys follow, and learns about the workers and the backlog.
function operations.upkeep()
  call('ZREMRANGEBYSCORE', workers, '-inf', now)
  local alive, threads, backlog = call('ZRANGE', workers, 0, -1), 0, 0
  for _, worker in ipairs(alive) do threads = threads + tonumber(string.match(worker, '^%d+')) end
  for index = 4, #ARGV do
    local job = ARGV[index]
    local queue, entry, runs, attempts = unpack(call('HMGET', job, 'queue', 'entry', 'runs', 'attempts'))
    if not entry or #call('XRANGE', queue, entry, entry) == 0 then
      complete(job, 'L', 'Redis has lost the job')
    elseif not runs and threads == 0 then
      complete(job, 'U', 'no worker is alive')
    elseif #alive == 0 then
      complete(job, 'L', 'the worker has died, and no other is alive')
    elseif runs == attempts and #call('XPENDING', queue, group, 'IDLE', lease, entry, entry, 1) > 0 then
      give_up(job, tonumber(runs))
    else
      extend(job)
      extend(queue)
    end
  end
  for level = 0, 4 do
    local queue = queue_at(level)
    if call('EXISTS', queue) == 1 then
      for _, consumer in ipairs(call('XINFO', 'CONSUMERS', queue, group)) do
        if consumer[4] == 0 then call('XGROUP', 'DELCONSUMER', queue, group, consumer[2]) end
        backlog = backlog - consumer[4]
      end
      backlog = backlog + call('XLEN', queue)
    end
  end
  return {#alive, threads, backlog}
end

-- What a worker needs to run the job of an entry that it has been given, unless that has ended meanwhile.
local function begin(queue, entry, job)
  local held = string.find(job or '', ':%d+$') and call('TYPE', job).ok == 'hash' and
               call('HMGET', job, 'entry', 'attempts', 'time_left', 'runs')
  if not held or held[1] ~= entry then return delete_entry(queue, entry) end
  local runs = (tonumber(held[4]) or 0) + 1
  local time_left = tonumber(held[3]) and held[3] - (now - string.match(entry, '^%d+'))
  if runs > (tonumber(held[2]) or 1) then
    return give_up(job, runs - 1)
  elseif time_left and time_left <= 0 then
    return complete(job, 'E', 'the job has expired')
  end
  call('HSET', job, 'runs', runs)
  notify(job, 'S', '')
  return {job, runs, time_left or 0, unpack(call('HMGET', job, 'version', 'name', 'bytes'))}
end

-- From the highest level down: first the jobs whose lease has run out, and then new ones.
function operations.take(worker, most)
  local taken = {}
  for level = 4, 0, -1 do
    local queue = queue_at(level)
    while #taken < tonumber(most) and call('XLEN', queue) > 0 do
      local orphan = call('XPENDING', queue, group, 'IDLE', lease, '-', '+', 1)[1]
      local given = orphan and {{queue, call('XCLAIM', queue, group, worker, 0, orphan[1])}} or
                    call('XREADGROUP', 'GROUP', group, worker, 'COUNT', 1, 'STREAMS', queue, '>')
      if not given then break end
      local entry = given[1][2][1] or {orphan[1], {}}
      local job = begin(queue, entry[1], entry[2][2])
      if job then taken[#taken + 1] = {level, entry[1], unpack(job)} end
    end
  end
  if #taken < tonumber(most) then call('DEL', bell) end
  return taken
end

-- Says whether the job is still wanted from this worker.
function operations.renew(worker, job, level, entry, runs)
  local now_at = call('HGET', job, 'runs')
  if now_at == runs and call('EXISTS', queue_at(level)) == 1 then
    call('XCLAIM', queue_at(level), group, worker, 0, entry, 'JUSTID')
    return 1
  end
  if not now_at then delete_entry(queue_at(level), entry) end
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

return operations[ARGV[1]](unpack(ARGV, 4, math.min(#ARGV, 10)))
)lua";

}  // namespace sluice::detail::redis
