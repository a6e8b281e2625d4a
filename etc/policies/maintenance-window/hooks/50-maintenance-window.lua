-- Postpones jobs that could still be running during a window in maintenance.txt.
-- A reservation does the same, but you can generate this file from a calendar.

local windows = require("windows")
-- Read the list at load time. If a line is mistyped, the load fails and the previous hooks stay in use.
local planned = windows.read("maintenance.txt")

purser.on("admit", function(job, ctx)
  local window = windows.met(planned, job)
  if window and ctx.action == "submit" then
    purser.warn("the job may not finish before the maintenance begins, so it will wait until " .. purser.date(window.finish).text)
  end
end)

purser.on("before_run", function(job)
  local window = windows.met(planned, job)
  if window then
    return purser.postpone("maintenance until " .. purser.date(window.finish).text, math.max(math.min(window.finish - purser.now(), 600), 1))
  end
end)
