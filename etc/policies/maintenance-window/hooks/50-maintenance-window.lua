-- Starts no job that could last into one of the windows in maintenance.txt.
-- Unlike a reservation, the list can come from a calendar.

local windows = require("windows")
-- Read while the file loads, so that a mistyped line never comes into force.
local planned = windows.read("maintenance.txt")

purser.on("admit", function(job, ctx)
  local window = windows.met(planned, job)
  if window and ctx.action == "submit" then
    purser.warn("the job cannot end before the maintenance, and will wait until " .. purser.date(window.finish).text)
  end
end)

purser.on("before_run", function(job)
  local window = windows.met(planned, job)
  if window then
    return purser.postpone("maintenance until " .. purser.date(window.finish).text, math.max(math.min(window.finish - purser.now(), 600), 1))
  end
end)
