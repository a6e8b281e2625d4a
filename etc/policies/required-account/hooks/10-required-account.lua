-- Requires every job to name one of its owner's accounts, which accounts.toml lists.
-- A user with only one account gets that account by default.

purser.on("admit", function(job, ctx)
  if ctx.old and ctx.old.account == job.account then
    return
  end
  ---@type string[]
  local accounts = purser.data("accounts.toml")[job.owner] or {}
  if not job.account and #accounts == 1 then
    job.account = accounts[1]
  end
  for _, account in ipairs(accounts) do
    if account == job.account then
      return
    end
  end
  if #accounts == 0 then
    return purser.reject(job.owner .. " has no account; ask an administrator for one")
  end
  return purser.reject("name one of your accounts with -A: " .. table.concat(accounts, ", "))
end)
