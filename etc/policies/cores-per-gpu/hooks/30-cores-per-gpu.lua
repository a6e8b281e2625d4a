-- A GPU job must leave cores for the other GPUs of its node, and other jobs stay off GPU nodes.

local MOST = 8

purser.on("admit", function(job)
  for _, chunk in ipairs(job.chunks) do
    if chunk.ngpus > 0 and chunk.ncpus > MOST * chunk.ngpus then
      return purser.reject(("ask for at most %d cores for each GPU, not %d for %d"):format(MOST, chunk.ncpus, chunk.ngpus))
    end
  end
end)

purser.on("node_filter", function(job, node)
  return job.ngpus > 0 or node.ngpus == 0, "kept for GPU jobs"
end)
