-- Adds a summary to each job's output: the walltime, CPU time and memory that it
-- used, each also as a percentage of its request.

---@param part number
---@param whole number?
---@return string
local function share(part, whole)
  return whole and whole > 0 and (" (%.0f%%)"):format(100 * part / whole) or ""
end

purser.on("job_cleanup", function(job)
  local used = job.used
  if not used or used.walltime == 0 then
    return
  end
  purser.output(table.concat({
    ("---- job %s ended with status %d ----"):format(job.id, job.exit_status),
    "walltime  " .. purser.format_duration(used.walltime) .. share(used.walltime, job.walltime),
    "cpu time  " .. purser.format_duration(used.cput) .. share(used.cput, used.walltime * job.ncpus),
    "memory    " .. purser.format_size(used.mem) .. share(used.mem, job.mem),
  }, "\n"))
end)
