-- Makes a worker the one that builds an image, or renews or ends that claim.
--
-- Arguments:
--   field    the image's field in `images`
--   worker   the worker's id
--   ttlMs    how long the claim lasts from now, or 0 to end it
-- Reply: 1, or nil if another worker has the claim.

local key = redisKeys.imageBuilder(args.field)
if (redis.call('GET', key) or args.worker) ~= args.worker then
  return nil
end
-- Beginning with a removal makes a full Redis accept the write.
redis.call('DEL', key)
if args.ttlMs ~= '0' then
  redis.call('SET', key, args.worker, 'PX', args.ttlMs)
end
return 1
