-- Every 30 seconds, sets the resource "licence" to the number of licences that
-- this cluster may use. Use it when other machines share the licence server.
-- Create the resource first:
--   qmgr -c 'create resource licence type=long,flag=q'

local COMMAND = { "/opt/flexlm/bin/lmutil", "lmstat", "-f", "solver" }

purser.on("periodic", function()
  local result = purser.run(COMMAND, { timeout = 10 })
  local issued, used = result.stdout:match("Total of (%d+) licenses? issued;%s+Total of (%d+) licenses? in use")
  if not issued then
    error("found no licence count in the output of lmstat: " .. result.stderr)
  end
  -- Purser already counts the licences of its own jobs, so subtract only those used elsewhere.
  local server = purser.server()
  local others = math.max(tonumber(used) - (server.assigned.licence or 0), 0)
  server.resources.licence = math.max(tonumber(issued) - others, 0)
end, { every = 30 })
