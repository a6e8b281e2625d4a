-- Allows GPU jobs and very large jobs only for members of certain Unix groups.

---@type { group: string, what: string, applies: fun(job: purser.Job): boolean }[]
local RULES = {
  { group = "gpu", what = "GPU jobs", applies = function(job) return job.ngpus > 0 end },
  { group = "wide", what = "jobs of more than 256 cores", applies = function(job) return job.kept.ncpus > 256 end },
}

purser.on("admit", function(job, ctx)
  for _, rule in ipairs(RULES) do
    if rule.applies(job) and not ctx.user:in_group(rule.group) then
      return purser.reject(("%s need membership of the %s group"):format(rule.what, rule.group))
    end
  end
end)
