-- Keeps the resource "licence" in step with a licence server that others use too.
-- First: qmgr -c 'create resource licence type=long,flag=q'

local COMMAND = { "/opt/flexlm/bin/lmutil", "lmstat", "-f", "solver" }

purser.on("periodic", function()
  local result = purser.run(COMMAND, { timeout = 10 })
  local issued, used = result.stdout:match("Total of (%d+) licenses? issued;%s+Total of (%d+) licenses? in use")
  if not issued then
    error("the licence server gave no count: " .. result.stderr)
  end
  -- What this cluster's jobs have checked out is on its books already.
  local server = purser.server()
  local others = math.max(tonumber(used) - (server.assigned.licence or 0), 0)
  server.resources.licence = math.max(tonumber(issued) - others, 0)
end, { every = 30 })
