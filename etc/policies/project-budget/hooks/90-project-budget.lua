-- Enforces the core-hour budgets in budgets.toml. At submission, a job is charged
-- for its whole request. When the job ends, the charge is corrected to its real
-- cost: its allocated cores times the length of all its runs.
-- "purser hook store" shows what each account has spent. The file's name sorts
-- last, so that it sees the changes that other hooks have made.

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
  -- Do not charge a job in a routing queue. It has no defaults yet, and this hook runs again when it moves.
  ---@type number|false|nil
  local budget = not purser.queue(job.queue).route and job.account and purser.data("budgets.toml")[job.account]
  job.tags.budget = budget and job.account or nil
  if not budget then
    return
  elseif not job.walltime then
    return purser.reject("account " .. job.account .. " has a budget, so its jobs must request a walltime")
  elseif job.exclusive then
    return purser.reject("account " .. job.account .. " is charged by the core, so its jobs cannot request exclusive nodes")
  end
  local cost = hours_for_each(job) * job.count
  local spent = purser.store.add("spent/" .. job.account, cost)
  local costs_more = not old or old.account ~= job.account or hours_for_each(job) > hours_for_each(old)
  if spent > budget and costs_more then
    return purser.reject(("the job costs %.1f core hours, but account %s has only %.1f left"):format(cost, job.account, budget - spent + cost))
  end
end)

purser.on("job_end", function(job)
  if job.tags.budget then
    local hours = job.kept.ncpus * (job.used.walltime + job.used.earlier_walltime) / 3600
    purser.store.add("spent/" .. job.tags.budget, hours - hours_for_each(job) * job.count)
  end
end)
