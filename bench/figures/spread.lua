-- For wrk: asks in turn for as many routes or clients of sluice-figures as the argument says.
local requests, sent = {}, 0

function init(arguments)
    for index = 1, tonumber(arguments[1]) do
        requests[index] = wrk.format("GET", "/api/kind" .. (index - 1) .. "/7")
    end
end

function request()
    sent = sent + 1
    return requests[sent % #requests + 1]
end
