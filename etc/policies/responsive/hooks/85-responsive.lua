-- Gives each job a head start, in hours of waiting, by how soon it is likely to
-- end. That is guessed from its walltime and its owner's last jobs, and only
-- orders the line: the job keeps all of its walltime. This file comes late, so
-- that it sees the job as the other hooks have left it.

-- How many of each user's runs are kept.
local KEPT = 16
-- A run counts for less with each later one, and as it ages.
local OLDER, AGEING, FRESH = 0.7, 0.3, 600
-- It counts for more if it asked for the same.
local SAME_WALLTIME, SAME_CORES = 20, 4
-- What the walltime counts for as a guess of its own.
local WALLTIME = 0.3
-- The hours that a job gains if its times are all e times shorter.
local HOURS = 15
-- Runs count as at least SHORTEST, and a job with no walltime as UNLIMITED.
local SHORTEST, UNLIMITED = 10, 24 * 3600

---@param job purser.Job
---@return string runs each as "cores walltime length end;", the latest first
local function recent(job)
  return tostring(purser.store.get("recent/" .. job.owner) or "")
end

---@param job purser.Job
---@return integer hours 0 for a job that will use all of one hour
local function head_start(job)
  local now, cores, walltime = purser.now(), job.ncpus, math.max(job.walltime or UNLIMITED, SHORTEST)
  local weights, lengths, rates, recency = WALLTIME, WALLTIME * walltime, WALLTIME / walltime, 1
  for had_cores, had_walltime, ran, ended in recent(job):gmatch("(%d+) (%d+) (%d+) (%d+);") do
    local weight = recency * (1 + math.max(now - tonumber(ended), 0) / FRESH) ^ -AGEING
    weight = weight * (tonumber(had_walltime) == walltime and SAME_WALLTIME or 1) * (tonumber(had_cores) == cores and SAME_CORES or 1)
    local length = math.max(math.min(tonumber(ran) or 0, walltime), SHORTEST)
    weights, lengths, rates, recency = weights + weight, lengths + weight * length, rates + weight / length, recency * OLDER
  end
  -- The harmonic mean tells how much a wait will hurt, the plain one what going
  -- first will cost others, and the walltime what it may cost at worst.
  local harmonic, mean = weights / rates, lengths / weights
  local typical = (harmonic * mean * mean * walltime) ^ 0.25
  return math.floor(HOURS * math.log(3600 / typical) + 0.5)
end

purser.on("admit", function(job, ctx)
  if job.started then
    return
  end
  local hours = head_start(job)
  -- With -p, a user may step back, and only a manager may go ahead.
  if not (job.given.priority and (ctx.manager or job.priority < hours)) then
    job.priority = hours
  end
end)

purser.on("job_end", function(job)
  if not job.started then
    return
  end
  local runs = ("%d %d %d %d;"):format(job.ncpus, job.walltime or UNLIMITED, math.floor(job.used.walltime), job.ended) .. recent(job)
  local last = 0
  for _ = 1, KEPT do
    last = runs:find(";", last + 1, true) or last
  end
  purser.store.set("recent/" .. job.owner, runs:sub(1, last))
end)
