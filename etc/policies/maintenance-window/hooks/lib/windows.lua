local windows = {}

---@alias Window { start: integer, finish: integer }

---@param file string lines such as "2030-01-15 08:00 to 2030-01-15 16:00"
---@return Window[]
function windows.read(file)
  local list = {}
  for _, line in ipairs(purser.lines(file)) do
    local start, finish = line:match("^(.-)%s+to%s+(.*)$")
    assert(start, file .. ': expected "START to END", but found: ' .. line)
    table.insert(list, { start = purser.time(start), finish = purser.time(finish) })
  end
  return list
end

---Returns the first window that the job could overlap if it started now.
---@param list Window[]
---@param job purser.Job
---@return Window?
function windows.met(list, job)
  for _, window in ipairs(list) do
    if purser.now() < window.finish and (not job.walltime or purser.now() + job.walltime > window.start) then
      return window
    end
  end
end

return windows
