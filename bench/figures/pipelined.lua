-- For wrk: sixteen requests in each write.
local sixteen

function init()
    sixteen = string.rep(wrk.format(), 16)
end

function request()
    return sixteen
end
