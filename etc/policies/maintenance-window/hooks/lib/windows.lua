local windows = {}

---The first window of a file that a job would meet if it started now.
---@param file string lines such as "2030-01-15 08:00 to 2030-01-15 16:00"
---@param job purser.Job
---@return { start: integer, finish: integer }?
function windows.met(file, job)
  for _, line in ipairs(purser.lines(file)) do
    local start, finish = line:match("^(.-)%s+to%s+(.*)$")
    assert(start, file .. ": cannot read " .. line)
    local window = { start = purser.time(start), finish = purser.time(finish) }
    if purser.now() < window.finish and (not job.walltime or purser.now() + job.walltime > window.start) then
      return window
    end
  end
end

return windows
