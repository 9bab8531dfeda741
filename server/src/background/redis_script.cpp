#include "background/redis_script.hpp"

namespace sluice::detail::jobs {

const std::string_view redis_store_script = R"lua(
local version, epoch = arguments(2)
local QUEUED, RUNNING, SUCCEEDED, FAILED, CANCELLED = '0', '1', '2', '3', '4'
local STORED, REPEATED, KEY_REUSED, QUEUE_FULL, TOO_MANY, TOO_LARGE, KEY_SPENT, UNAVAILABLE = 0, 1, 2, 3, 4, 5, 6, 7
local HIGHEST_LEVEL, TIDY_LIMIT, REMEMBERED_CHANGES, VIEWER_OF_REMOVED = 4, 500, 4096, '-'
local SETTLED_WITHIN_MS, FENCE_MS, EVERY_OWNER = 30000, 86400000, '*'

local stored_version = call('GET', base .. 'version')
if stored_version and tonumber(stored_version) > tonumber(version) then
    return redis.error_reply('ERR its jobs have format version ' .. stored_version ..
        ', and this release of sluice reads up to ' .. version)
end

-- A call whose connection broke may still arrive. Once the fence is raised, it does nothing.
local fence = tonumber(call('GET', base .. 'fence:' .. process) or 0)
if tonumber(epoch) < fence then return redis.error_reply('ERR the call came too late') end
local function raise_fence()
    allow_when_full()
    if tonumber(epoch) > fence then call('SET', base .. 'fence:' .. process, epoch, 'PX', FENCE_MS) end
end

local function job(id) return base .. 'job:' .. id end
local function get(id, ...) return unpack(call('HMGET', job(id), ...)) end
local function set(id, ...) call('HSET', job(id), ...) end
local function exists(id) return call('EXISTS', job(id)) == 1 end
local function total(name) return tonumber(call('HGET', base .. 'totals', name) or 0) end
local function count(name, change) return call('HINCRBY', base .. 'totals', name, change) end
local function note_change(id) call('ZADD', base .. 'changes', count('changes', 1), id) end

local function row(id)
    local found = {id, get(id, 'viewer', 'state', 'progress', 'attempts', 'created', 'started', 'ended', 'error', 'route')}
    local owner, note, serial = get(id, 'owner', 'note', 'serial')
    for _, each in ipairs({owner or '', note or '', call('ZSCORE', base .. 'paused', id) or 0, serial or 0}) do
        table.insert(found, each)
    end
    return found
end

local function status(id)
    local viewer = get(id, 'viewer')
    return viewer and viewer ~= VIEWER_OF_REMOVED and row(id) or {}
end

local function append(list, more)
    for _, each in ipairs(more) do table.insert(list, each) end
end

-- Lists

local function list_key(owner) return base .. 'list:' .. owner end

-- A serial number begins with the time, so that the jobs of format 1 fall into their places.
local function add_to_lists(id, owner, serial)
    while call('ZCOUNT', list_key(EVERY_OWNER), serial, serial) > 0 do serial = serial + 1 end
    set(id, 'owner', owner, 'serial', string.format('%.0f', serial))
    call('ZADD', list_key(EVERY_OWNER), serial, id)
    if owner ~= '' then call('ZADD', list_key(owner), serial, id) end
end

local function remove_from_lists(id)
    call('ZREM', list_key(EVERY_OWNER), id)
    call('ZREM', list_key(get(id, 'owner') or ''), id)
    call('ZREM', base .. 'unreported', id)
end

-- Bytes

local function bytes_of(client) return tonumber(call('HGET', base .. 'usage', client) or 0) end

local function charge(client, bytes)
    if bytes ~= 0 and call('HINCRBY', base .. 'usage', client, bytes) <= 0 then call('HDEL', base .. 'usage', client) end
end

-- Gives the size and the client that the job had.
local function forget_size(id)
    local size, client = (call('HGET', base .. 'sizes', id) or ''):match('(%d+) (%d+)')
    if not size then return 0 end
    charge(client, -size)
    call('HDEL', base .. 'sizes', id)
    return tonumber(size), client
end

local function record_size(id, size)
    local client = get(id, 'client')
    forget_size(id)
    charge(client, size)
    call('HSET', base .. 'sizes', id, size .. ' ' .. client)
end

local function set_bytes(id, bytes)
    count('bytes', #bytes - call('HSTRLEN', job(id), 'bytes'))
    set(id, 'bytes', bytes)
    record_size(id, #bytes)
end

-- The fair order. A lane is a level and a route.

local function lane_of(level, route) return level .. ':' .. route end
local function queue_key(lane) return base .. 'queue:' .. lane end
local function last_ranks_key(lane) return base .. 'turns:' .. lane end
local function own_key(lane, client) return base .. 'own:' .. client .. ':' .. lane end

-- The client's first (0) or last (-1) waiting job, and its rank. Release 1.1 leaves behind those that it takes.
local function own_job(lane, client, place)
    while true do
        local id, rank = unpack(call('ZRANGE', own_key(lane, client), place, place, 'WITHSCORES'))
        if not id or call('ZSCORE', queue_key(lane), id) then return id, tonumber(rank) end
        allow_when_full()
        call('ZREM', own_key(lane, client), id)
    end
end

local function update_last_rank(lane, client)
    local _, rank = own_job(lane, client, -1)
    if rank then call('HSET', last_ranks_key(lane), client, rank) else call('HDEL', last_ranks_key(lane), client) end
end

local function enqueue(id)
    local level, route, client, rank = get(id, 'level', 'route', 'client', 'turn')
    local lane = lane_of(level, route)
    call('SADD', base .. 'waiting', route)
    call('ZADD', own_key(lane, client), rank, id)
    call('ZADD', queue_key(lane), rank, id)
    update_last_rank(lane, client)
end

local function dequeue(lane, id, client)
    call('ZREM', queue_key(lane), id)
    if client then
        call('ZREM', own_key(lane, client), id)
        update_last_rank(lane, client)
    end
end

-- Redis orders equal ranks by id. A trifle more puts a job behind those that came before it.
local function behind_equals(lane, rank)
    local last = call('ZREVRANGEBYSCORE', queue_key(lane), rank * (1 + 2 ^ -30), rank * (1 - 2 ^ -30), 'WITHSCORES', 'LIMIT', 0, 1)[2]
    return last and last * (1 + 2 ^ -52) or rank
end

-- A job's life

-- For an id whose hash someone has deleted. Gives its client, if that is known.
local function drop(id, was_queued)
    allow_when_full()
    local size, client = forget_size(id)
    remove_from_lists(id)
    count('bytes', 0 - size)
    count('stored', -1)
    if was_queued then count('queued', -1) end
    count('dropped', 1)
    call('HSET', base .. 'totals', 'last_dropped', id)
    note_change(id)
    return client
end

-- Takes a job that has not ended out of whatever holds it.
local function detach(id)
    local state, level, route, holder, client = get(id, 'state', 'level', 'route', 'process', 'client')
    note_change(id)
    if state == RUNNING then
        call('SREM', running_key(holder), id)
        return
    end
    count('queued', -1)
    call('ZREM', base .. 'paused', id)
    dequeue(lane_of(level, route), id, client)
end

local function finish(id, state, error, response)
    detach(id)
    local request = state == FAILED and get(id, 'bytes') or ''
    set_bytes(id, request .. response)
    set(id, 'state', state, 'error', error, 'ended', now, 'request_size', #request)
    if get(id, 'has_hook') == '1' then call('ZADD', base .. 'unreported', now, id) end
    if state == SUCCEEDED then set(id, 'progress', 1) end
    call('ZADD', base .. 'ended', now, id)
end

local function stop_running(id)
    detach(id)
    set(id, 'state', QUEUED, 'progress', 0)
    count('queued', 1)
end

local function pause(id, due)
    call('ZADD', base .. 'paused', due, id)
end

local function give_back(id)
    stop_running(id)
    set(id, 'started', 0)
    call('HINCRBY', job(id), 'attempts', -1)
    enqueue(id)
end

local function delete(id)
    local key, created = get(id, 'key', 'created')
    if now - created < SETTLED_WITHIN_MS then call('SET', base .. 'gone:' .. id, '', 'PX', SETTLED_WITHIN_MS) end
    count('bytes', 0 - call('HSTRLEN', job(id), 'bytes'))
    count('stored', -1)
    forget_size(id)
    remove_from_lists(id)
    call('DEL', job(id), base .. 'key:' .. key)
    call('ZREM', base .. 'ended', id)
    note_change(id)
end

local function is_present_attempt(id, number)
    local state, attempts, holder = get(id, 'state', 'attempts', 'process')
    return state == RUNNING and attempts == number and holder == process
end

-- Submissions

local function job_with_key(key)
    local id = key ~= '' and call('GET', base .. 'key:' .. key)
    return id and exists(id) and id
end

local function receipt_by_key(key, fingerprint, client, unscoped_key, is_anonymous)
    local earlier = job_with_key(key)
    local unscoped = not earlier and job_with_key(unscoped_key)
    if unscoped and (is_anonymous == '1' or get(unscoped, 'client') == client and get(unscoped, 'fingerprint') == fingerprint) then
        earlier = unscoped
    end
    if not earlier then return nil end
    if get(earlier, 'fingerprint') ~= fingerprint then return {KEY_REUSED} end
    local found = status(earlier)
    return {found[1] and REPEATED or KEY_SPENT, unpack(found)}
end

local function has_room_for(client, size, max_bytes, max_bytes_within_share)
    local all = total('bytes') + size
    return all <= tonumber(max_bytes) or all <= tonumber(max_bytes_within_share) and
        bytes_of(client) + size <= max_bytes / (call('HLEN', base .. 'usage') + 1)
end

-- A job ranks one step behind its client's last, or else one step behind the head of the queue.
function operations.add()
    local id, key, fingerprint, client, unscoped_key, is_anonymous = arguments(6)
    local viewer, route, level, weight, timeout, repeatable, bytes = arguments(7)
    local owner, note, not_before, max_attempts, has_hook, schedule, scheduled_for = arguments(7)
    local max_queue, max_queue_for_repeat_client, max_stored = arguments(3)
    if schedule ~= '' and tonumber(call('HGET', base .. 'schedules', schedule) or 0) >= tonumber(scheduled_for) then
        return {KEY_SPENT}
    end
    local is_delayed = tonumber(not_before) > now
    local earlier = receipt_by_key(key, fingerprint, client, unscoped_key, is_anonymous)
    if earlier then return earlier end
    local lane = lane_of(level, route)
    local head = call('ZRANGE', queue_key(lane), 0, 0, 'WITHSCORES')[2]
    local clients_last = head and call('HGET', last_ranks_key(lane), client)
    if total('queued') >= tonumber((clients_last or is_delayed) and max_queue_for_repeat_client or max_queue) then return {QUEUE_FULL} end
    if total('stored') >= tonumber(max_stored) then return {TOO_MANY} end
    if not has_room_for(client, #bytes, arguments(2)) then return {TOO_LARGE} end

    local rank = behind_equals(lane, math.max(tonumber(clients_last or 0), tonumber(head or 0)) + 1 / weight)
    call('SET', base .. 'version', version, 'NX')
    if schedule ~= '' then call('HSET', base .. 'schedules', schedule, math.max(now, tonumber(scheduled_for))) end
    set(id, 'viewer', viewer, 'key', key, 'fingerprint', fingerprint, 'route', route, 'level', level,
        'client', client, 'weight', weight, 'timeout', timeout, 'repeatable', repeatable, 'turn', rank,
        'created', now, 'state', QUEUED, 'attempts', 0, 'progress', 0, 'error', '', 'started', 0, 'ended', 0,
        'note', note, 'max_attempts', max_attempts, 'has_hook', has_hook)
    local newest = call('ZRANGE', list_key(EVERY_OWNER), -1, -1, 'WITHSCORES')[2]
    add_to_lists(id, owner, math.max(now * 1000, (newest or 0) + 1))
    set_bytes(id, bytes)
    if key ~= '' then call('SET', base .. 'key:' .. key, id) end
    if not head then call('DEL', last_ranks_key(lane)) end
    count('queued', 1)
    count('stored', 1)
    if is_delayed then pause(id, not_before) else enqueue(id) end
    return {STORED, unpack(status(id))}
end

function operations.settle()
    local id = arguments(1)
    if call('EXISTS', job(id), base .. 'gone:' .. id) > 0 then return {STORED, unpack(status(id))} end
    raise_fence()
    return receipt_by_key(arguments(5)) or {UNAVAILABLE}
end

-- What clients ask for

function operations.find() return status(arguments(1)) end

-- Gives the latest serial number, whether the ids that follow are all that have changed, and those.
function operations.changes()
    local since, latest = tonumber((arguments(1))), total('changes')
    if since > latest or latest - since > REMEMBERED_CHANGES then return {latest, 0} end
    return {latest, 1, unpack(call('ZRANGEBYSCORE', base .. 'changes', since + 1, '+inf'))}
end

function operations.response()
    local state, bytes, request_size = get(arguments(1), 'state', 'bytes', 'request_size')
    return {state and state > RUNNING and bytes:sub((request_size or 0) + 1) or ''}
end

function operations.retry()
    local id = arguments(1)
    local state, request_size = get(id, 'state', 'request_size')
    if state ~= FAILED or tonumber(request_size or 0) == 0 then return {} end
    set_bytes(id, get(id, 'bytes'):sub(1, tonumber(request_size)))
    set(id, 'state', QUEUED, 'request_size', 0, 'progress', 0, 'error', '', 'started', 0, 'ended', 0)
    call('ZREM', base .. 'ended', id)
    call('ZREM', base .. 'unreported', id)
    count('queued', 1)
    enqueue(id)
    note_change(id)
    return {}
end

-- Gives the serial number below which there are more, and then the jobs.
function operations.list()
    local owner, before, limit = arguments(3)
    local found = call('ZREVRANGEBYSCORE', list_key(owner), '(' .. before, '-inf', 'WITHSCORES', 'LIMIT', 0, limit)
    local reply = {#found == 2 * limit and tonumber(found[#found]) or 0}
    for at = 1, #found, 2 do
        if exists(found[at]) then append(reply, status(found[at])) else call('ZREM', list_key(owner), found[at]) end
    end
    return reply
end

function operations.schedule()
    local name = arguments(1)
    if call('HEXISTS', base .. 'schedules', name) == 0 then call('HSET', base .. 'schedules', name, now) end
    return {call('HGET', base .. 'schedules', name), now}
end

-- Hooks

-- Gives the time, and then the jobs.
function operations.take_unreported()
    local reply = {now}
    for _, id in ipairs(call('ZRANGEBYSCORE', base .. 'unreported', '-inf', now, 'LIMIT', 0, (arguments(1)))) do
        allow_when_full()
        if exists(id) then
            call('ZADD', base .. 'unreported', now + lease, id)
            append(reply, row(id))
        else
            call('ZREM', base .. 'unreported', id)
        end
    end
    return reply
end

function operations.postpone_report()
    local id, attempts, state, delay = arguments(4)
    if get(id, 'attempts') ~= attempts or get(id, 'state') ~= state then return {} end
    allow_when_full()
    if delay == '' then call('ZREM', base .. 'unreported', id) else call('ZADD', base .. 'unreported', 'XX', now + delay, id) end
    return {}
end

function operations.cancel()
    local id = arguments(1)
    local state = get(id, 'state')
    if state == QUEUED or state == RUNNING then
        allow_when_full()
        finish(id, CANCELLED, '', '')
    end
    return {}
end

function operations.remove()
    local id = arguments(1)
    local state, key = get(id, 'state', 'key')
    if not state or state <= RUNNING then return {} end
    allow_when_full()
    if key == '' and not call('ZSCORE', base .. 'unreported', id) then
        delete(id)
    else
        set_bytes(id, '')
        set(id, 'viewer', VIEWER_OF_REMOVED, 'request_size', 0)
        note_change(id)
    end
    return {}
end

-- Attempts

-- It looks at each client's first job, as those that are held back may have very many.
local function first_that_may_start(lane, max_bytes_of_client)
    local first, first_rank
    for _, client in ipairs(call('HKEYS', last_ranks_key(lane))) do
        if bytes_of(client) <= max_bytes_of_client then
            local id, rank = own_job(lane, client, 0)
            if id and (not first or rank < first_rank) then first, first_rank = id, rank end
        end
    end
    return first
end

local function next_in(lane, max_bytes_of_client)
    for _ = 1, TIDY_LIMIT do
        local id = call('ZRANGE', queue_key(lane), 0, 0)[1]
        local client = id and get(id, 'client')
        if client and bytes_of(client) > max_bytes_of_client then id = first_that_may_start(lane, max_bytes_of_client) end
        if not id or exists(id) then return id end
        dequeue(lane, id, drop(id, true))
    end
end

function operations.take()
    local max_bytes, max_bytes_of_client = arguments(2)
    if total('bytes') >= tonumber(max_bytes) then return {} end
    local routes = {arguments()}
    for level = HIGHEST_LEVEL, 0, -1 do
        for _, route in ipairs(routes) do
            local id = next_in(lane_of(level, route), tonumber(max_bytes_of_client))
            if id then
                raise_fence()
                detach(id)
                set(id, 'state', RUNNING, 'process', process, 'started', now)
                call('HINCRBY', job(id), 'attempts', 1)
                call('SADD', running_key(process), id)
                renew_lease()
                return {id, get(id, 'attempts', 'route', 'level', 'client', 'weight', 'timeout', 'repeatable', 'bytes')}
            end
        end
    end
    return {}
end

function operations.finish()
    local id, number, state, error, response, retry_after = arguments(6)
    if not is_present_attempt(id, number) then return {} end
    allow_when_full()
    if retry_after ~= '' then
        stop_running(id)
        set(id, 'error', error)
        pause(id, now + retry_after)
    elseif state == QUEUED then
        give_back(id)
    else
        finish(id, state, error, response)
    end
    return {}
end

-- Takes an id, an attempt and a progress for each job. Gives the places of the unwanted ones.
function operations.report()
    local held, unwanted, place = {}, {}, 0
    for id, number, progress in each_group(3) do
        if not is_present_attempt(id, number) then
            table.insert(unwanted, place)
        else
            held[id] = true
            if get(id, 'progress') ~= progress then
                allow_when_full()
                set(id, 'progress', progress)
                note_change(id)
            end
        end
        place = place + 1
    end
    -- The process does not know of a job if the answer to its `take` was lost.
    for _, id in ipairs(call('SMEMBERS', running_key(process))) do
        if not held[id] then
            allow_when_full()
            call('SREM', running_key(process), id)
            if exists(id) then give_back(id) else drop(id, false) end
        end
    end
    return unwanted
end

-- Tidying

local function retry_or_fail(id, max_attempts, delay, lost_once, lost_too_often)
    local repeatable, attempts, own_max = get(id, 'repeatable', 'attempts', 'max_attempts')
    max_attempts = own_max and own_max ~= '0' and own_max or max_attempts
    if not attempts then
        drop(id, false)
    elseif repeatable == '1' and tonumber(attempts) % tonumber(max_attempts) ~= 0 then
        stop_running(id)
        pause(id, now + delay)
    else
        finish(id, FAILED, repeatable == '1' and lost_too_often or lost_once, '')
    end
end

local function fail_jobs_without_a_route(reason)
    call('ZREMRANGEBYSCORE', base .. 'routes', '-inf', now)
    for _, route in ipairs(call('SMEMBERS', base .. 'waiting')) do
        if not call('ZSCORE', base .. 'routes', route) then
            local found = false
            for level = 0, HIGHEST_LEVEL do
                local lane = lane_of(level, route)
                for _, id in ipairs(call('ZRANGE', queue_key(lane), 0, TIDY_LIMIT - 1)) do
                    if exists(id) then finish(id, FAILED, reason, '') else dequeue(lane, id, drop(id, true)) end
                    found = true
                end
            end
            if not found then call('SREM', base .. 'waiting', route) end
        end
    end
end

-- Takes the ids up to that time out of a sorted set.
local function each_due(name, time, on_job, was_queued)
    for _, id in ipairs(call('ZRANGEBYSCORE', base .. name, '-inf', time, 'LIMIT', 0, TIDY_LIMIT)) do
        call('ZREM', base .. name, id)
        if exists(id) then on_job(id) else drop(id, was_queued) end
    end
end

-- One step of a scan, whose cursor is kept in the totals.
local function scan_on(name, command, ...)
    local words = {command, ...}
    table.insert(words, call('HGET', base .. 'totals', name) or 0)
    table.insert(words, 'COUNT')
    table.insert(words, TIDY_LIMIT)
    local cursor, found = unpack(call(unpack(words)))
    call('HSET', base .. 'totals', name, cursor)
    return found
end

local function owner_of_viewer(viewer)
    local name, rest = viewer:match('^([@~][^\n]*)\n(.*)$')
    local principal = (rest or viewer):match('\n(.*)$')
    return principal and 'u' .. principal or name or ''
end

-- Format 1 has no `sizes`, `usage`, `own`, `changes` or `list`. The version rises once no process of it is left.
local function migrate_from_format_1()
    local is_shared_with_older = false
    for _, holder in ipairs(call('ZRANGE', base .. 'processes', 0, -1)) do
        is_shared_with_older = is_shared_with_older or holder:sub(1, 1) ~= '+'
    end
    if is_shared_with_older then
        count('changes', REMEMBERED_CHANGES + 1)
    elseif stored_version and stored_version ~= version then
        call('SET', base .. 'version', version)
    end
    if call('HLEN', base .. 'sizes') == total('stored') and call('ZCARD', list_key(EVERY_OWNER)) == total('stored') then return end
    local start = job('')
    for _, key in ipairs(scan_on('key_cursor', 'SCAN')) do
        local id = key:sub(#start + 1)
        if key:sub(1, #start) == start and not get(id, 'serial') then
            add_to_lists(id, owner_of_viewer(get(id, 'viewer')), get(id, 'created') * 1000)
        end
        if key:sub(1, #start) == start and call('HEXISTS', base .. 'sizes', id) == 0 then
            record_size(id, call('HSTRLEN', key, 'bytes'))
            if call('ZSCORE', queue_key(lane_of(get(id, 'level', 'route'))), id) then enqueue(id) end
        end
    end
    if call('HLEN', base .. 'sizes') <= total('stored') then return end
    local sizes = scan_on('size_cursor', 'HSCAN', base .. 'sizes')
    for at = 1, #sizes, 2 do
        if not exists(sizes[at]) then
            forget_size(sizes[at])
            remove_from_lists(sizes[at])
        end
    end
end

function operations.tidy()
    local max_attempts, delay, keep, reports_ends, lost_once, lost_too_often, route_has_gone = arguments(7)
    allow_when_full()
    for route in each_group(1) do call('ZADD', base .. 'routes', now + lease, route) end
    if renew_lease() then
        recover_from_dead_processes(function(id) retry_or_fail(id, max_attempts, delay, lost_once, lost_too_often) end)
        fail_jobs_without_a_route(route_has_gone)
    end
    each_due('paused', now, function(id)
        enqueue(id)
        note_change(id)
    end, true)
    each_due('ended', now - keep, function(id)
        local is_awaited = reports_ends == '1' and call('ZSCORE', base .. 'unreported', id)
        if is_awaited then call('ZADD', base .. 'ended', now - keep + lease, id) else delete(id) end
    end, false)
    migrate_from_format_1()
    call('ZREMRANGEBYSCORE', base .. 'changes', '-inf', total('changes') - REMEMBERED_CHANGES)
    -- The size of a job that was dropped before it was recorded is not known.
    if total('stored') == 0 then call('HDEL', base .. 'totals', 'bytes') end

    local dropped, last_dropped = total('dropped'), call('HGET', base .. 'totals', 'last_dropped')
    call('HDEL', base .. 'totals', 'dropped', 'last_dropped')
    return {total('queued'), total('stored'), total('bytes'), dropped, last_dropped or '', call('ZCARD', base .. 'paused')}
end

return operations[operation]()
)lua";

}  // namespace sluice::detail::jobs
