-- A job that asks for no memory gets a share for each of its cores, in place of any default.

local PER_CORE = purser.size("2gb")

purser.on("admit", function(job)
  if not job.given.mem and (not job.mem or job.resources.mem or job.resources.pmem) then
    job.mem = job.ncpus * PER_CORE
  end
end)
