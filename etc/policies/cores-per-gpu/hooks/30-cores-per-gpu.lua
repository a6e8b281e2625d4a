-- A GPU job must leave cores for the other GPUs of its node, and other jobs stay off GPU nodes.

local MOST = 8

purser.on("admit", function(job)
  -- The whole job counts too, because its chunks may share a node.
  for _, part in ipairs({ job, unpack(job.chunks) }) do
    if part.ngpus > 0 and part.ncpus > MOST * part.ngpus then
      return purser.reject(("ask for at most %d cores for each GPU, not %d for %d"):format(MOST, part.ncpus, part.ngpus))
    end
  end
end)

purser.on("node_filter", function(job, node)
  return job.ngpus > 0 or node.ngpus == 0, "kept for GPU jobs"
end)
