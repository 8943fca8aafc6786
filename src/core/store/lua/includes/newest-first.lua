-- Reads several sorted sets as one, from the highest score down.

-- Returns an iterator of members and scores. `below` and `from` bound the scores, and either may be nil. No two members
-- may have the same score.
local function newestFirst(indexes, below, from)
  -- This has the next entry of each index that has one, with the newest last.
  local heads = {}

  local function nextOf(index, belowScore)
    local maxScore = belowScore and '(' .. belowScore or '+inf'
    local entry = redis.call('ZREVRANGEBYSCORE', index, maxScore, from or '-inf', 'WITHSCORES', 'LIMIT', 0, 1)
    return entry[1] and { index = index, member = entry[1], score = tonumber(entry[2]) }
  end

  for _, index in ipairs(indexes) do
    heads[#heads + 1] = nextOf(index, below)
  end
  table.sort(heads, function(a, b)
    return a.score < b.score
  end)

  local function insert(head)
    local low = 1
    local high = #heads + 1
    while low < high do
      local middle = math.floor((low + high) / 2)
      if heads[middle].score < head.score then
        low = middle + 1
      else
        high = middle
      end
    end
    table.insert(heads, low, head)
  end

  return function()
    local head = table.remove(heads)
    if not head then
      return nil
    end
    local score = string.format('%.0f', head.score)
    local following = nextOf(head.index, score)
    if following then
      insert(following)
    end
    return head.member, score
  end
end
