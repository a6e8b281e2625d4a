-- Keeps GPUs from sitting idle for lack of cores. It limits the cores that a job
-- may request for each GPU, and keeps jobs without GPUs off the GPU nodes.

-- The most cores for each GPU.
local MOST = 8

purser.on("admit", function(job)
  -- Check the whole job as well as each chunk, because several chunks may share a node.
  for _, part in ipairs({ job, unpack(job.chunks) }) do
    if part.ngpus > 0 and part.ncpus > MOST * part.ngpus then
      return purser.reject(("request at most %d cores per GPU; the job has ncpus=%d with ngpus=%d"):format(MOST, part.ncpus, part.ngpus))
    end
  end
end)

purser.on("node_filter", function(job, node)
  return job.ngpus > 0 or node.ngpus == 0, "only for GPU jobs"
end)
