-- Chooses a queue from a job's GPUs, memory and walltime, unless the user named
-- a queue. If the chosen queue does not exist, the job is not sent there.

---@param job purser.Job
---@return string?
local function queue_for(job)
  if job.ngpus > 0 then
    return "gpu"
  elseif job.mem and job.mem / job.ncpus > purser.size("16gb") then
    return "bigmem"
  elseif job.walltime and job.walltime <= purser.duration("00:30:00") then
    return "short"
  end
end

purser.on("admit", function(job, ctx)
  if job.given.queue or ctx.action == "move" then
    return
  end
  local queue = queue_for(job)
  if queue and purser.queue(queue) then
    job.queue = queue
  elseif ctx.old and queue_for(ctx.old) == job.queue then
    -- qalter has changed the job, and it no longer belongs in the queue chosen earlier.
    job.queue = "batch"
  end
end)
