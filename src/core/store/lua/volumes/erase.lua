-- Erases a volume, unless a sandbox has it mounted, whose writes would then have nowhere to go.
--
-- Arguments:
--   id      the volume's id
--   owner   the API key's id
-- Reply: how many sandboxes have it mounted, which is 0 if it was erased, or nil if the owner has no such volume.

--- @include "sandbox"
--- @include "volume"

if redis.call('HGET', redisKeys.volume(args.id), 'owner') ~= args.owner then
  return nil
end
local mountCount = 0
for _, sandboxId in ipairs(redis.call('SMEMBERS', redisKeys.volumeSandboxes(args.id))) do
  if keepIfAlive(sandboxId) then
    mountCount = mountCount + 1
  end
end
if mountCount == 0 then
  eraseVolume(args.id)
end
return mountCount
