-- Gives a job that requests no memory a fixed amount per core. This replaces a default mem or pmem.

local PER_CORE = purser.size("2gb")

purser.on("admit", function(job)
  if not job.given.mem and (not job.mem or job.resources.mem or job.resources.pmem) then
    job.mem = job.ncpus * PER_CORE
  end
end)
