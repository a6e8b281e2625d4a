-- Starts short jobs first. Each job gets a head start, in hours of waiting, that
-- depends on how long it will probably run. That is estimated from its walltime
-- and its owner's recent jobs. The estimate changes only the queue order: a job
-- may still use all of its walltime. The file's name sorts late, so that it sees
-- the changes that other hooks have made.

-- How many recent runs to remember for each user.
local KEPT = 16
-- A run's weight is multiplied by OLDER for each newer run. It also falls with
-- the run's age in seconds, as (1 + age / FRESH) ^ -AGEING.
local OLDER, AGEING, FRESH = 0.7, 0.3, 600
-- Its weight is multiplied by these if it requested the same walltime or cores as the new job.
local SAME_WALLTIME, SAME_CORES = 20, 4
-- The weight of the requested walltime, which counts as one more run.
local WALLTIME = 0.3
-- A job gains this many hours each time its estimate is e (2.718) times shorter.
local HOURS = 15
-- In seconds: the least that a run counts as, and the walltime of a job that requests none.
local SHORTEST, UNLIMITED = 10, 24 * 3600

---@param job purser.Job
---@return string runs each as "cores walltime length end;", the latest first
local function recent(job)
  return tostring(purser.store.get("recent/" .. job.owner) or "")
end

---@param job purser.Job
---@return integer hours 0 for a job that requests one hour and will use all of it
local function head_start(job)
  local now, cores, walltime = purser.now(), job.ncpus, math.max(job.walltime or UNLIMITED, SHORTEST)
  local weights, lengths, rates, recency = WALLTIME, WALLTIME * walltime, WALLTIME / walltime, 1
  for had_cores, had_walltime, ran, ended in recent(job):gmatch("(%d+) (%d+) (%d+) (%d+);") do
    local weight = recency * (1 + math.max(now - tonumber(ended), 0) / FRESH) ^ -AGEING
    weight = weight * (tonumber(had_walltime) == walltime and SAME_WALLTIME or 1) * (tonumber(had_cores) == cores and SAME_CORES or 1)
    local length = math.max(math.min(tonumber(ran) or 0, walltime), SHORTEST)
    weights, lengths, rates, recency = weights + weight, lengths + weight * length, rates + weight / length, recency * OLDER
  end
  -- The estimate combines three figures. The harmonic mean says how much a wait
  -- hurts this job. The arithmetic mean says how long the job will probably delay
  -- others, and the walltime says how long it can delay them at worst.
  local harmonic, mean = weights / rates, lengths / weights
  local typical = (harmonic * mean * mean * walltime) ^ 0.25
  return math.floor(HOURS * math.log(3600 / typical) + 0.5)
end

purser.on("admit", function(job, ctx)
  if job.started then
    return
  end
  local hours = head_start(job)
  -- A user's -p may lower the priority. Only a manager's -p may raise it.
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
