-- Drains a node while its scratch disk is missing, read-only or nearly full.
-- Also gives each job a directory on that disk, in $SCRATCH, and removes it afterwards.

local SCRATCH = "/scratch"
-- Fractions of the disk that are free. The gap between them keeps a node from flapping.
local DRAIN_BELOW, RESTORE_ABOVE = 0.05, 0.10

purser.on("node_health", function(node)
  local disk, why = node:disk(SCRATCH)
  if not disk then
    return purser.drain(SCRATCH .. ": " .. why)
  elseif disk.read_only then
    return purser.drain(SCRATCH .. " is read-only")
  elseif disk.free < disk.total * (node.drained and RESTORE_ABOVE or DRAIN_BELOW) then
    return purser.drain(SCRATCH .. " is nearly full")
  end
end, { every = 30 })

---@param job purser.Job
---@return string
local function directory(job)
  return SCRATCH .. "/job." .. job.id:gsub("[][]", "_")
end

purser.on("job_setup", function(job)
  -- Use mkdir, not install -d: mkdir fails if a user has already created something with this name.
  for _, command in ipairs({ { "mkdir", "-m", "700", directory(job) }, { "chown", "-h", job.owner, directory(job) } }) do
    local result = purser.run(command)
    if not result.ok then
      return purser.reject(result.stderr)
    end
  end
  job.env.SCRATCH = directory(job)
end)

purser.on("job_cleanup", function(job)
  purser.run({ "rm", "-rf", "--one-file-system", directory(job) }, { timeout = 25 })
end)
