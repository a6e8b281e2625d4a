-- A job that asks for no memory gets a share for each of its cores.

local PER_CORE = purser.size("2gb")

purser.on("admit", function(job)
  -- job.resources.mem is set if this hook has set it before, and the cores may have changed since.
  if job.state ~= "running" and not job.given.mem and (not job.mem or job.resources.mem) then
    job.mem = job.ncpus * PER_CORE
  end
end)
