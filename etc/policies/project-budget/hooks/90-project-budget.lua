-- Each account in budgets.toml has so many core hours. A job is charged in full
-- when it is submitted. When it ends, that is replaced by the cost of all its
-- runs, on all the cores that it kept from others.
-- "purser hook store" shows what has been spent. This file comes last, so that
-- it sees the job as the other hooks have left it.

---@param job purser.Job
---@return number
local function hours_for_each(job)
  return job.ncpus * (job.walltime or 0) / 3600
end

purser.on("admit", function(job, ctx)
  local old = ctx.old
  if old and old.tags.budget then
    purser.store.add("spent/" .. old.tags.budget, -hours_for_each(old) * old.count)
  end
  -- A job in a routing queue has yet to get its defaults, and comes here again when it moves.
  ---@type number|false|nil
  local budget = not purser.queue(job.queue).route and job.account and purser.data("budgets.toml")[job.account]
  job.tags.budget = budget and job.account or nil
  if not budget then
    return
  elseif not job.walltime then
    return purser.reject("a job of " .. job.account .. " needs a walltime")
  elseif job.exclusive then
    return purser.reject("a job of " .. job.account .. " pays by the core, and so cannot have nodes to itself")
  end
  local cost = hours_for_each(job) * job.count
  local spent = purser.store.add("spent/" .. job.account, cost)
  local costs_more = not old or old.account ~= job.account or hours_for_each(job) > hours_for_each(old)
  if spent > budget and costs_more then
    return purser.reject(("the job costs %.1f core hours, and %s has %.1f left"):format(cost, job.account, budget - spent + cost))
  end
end)

purser.on("job_end", function(job)
  if job.tags.budget then
    local hours = job.kept.ncpus * (job.used.walltime + job.used.earlier_walltime) / 3600
    purser.store.add("spent/" .. job.tags.budget, hours - hours_for_each(job) * job.count)
  end
end)
