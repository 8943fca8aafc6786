-- Says how much of a new batch may be stored, before any of it is read.
--
-- Arguments:
--   owner              the API key's id
--   storedQuotaBytes   how many bytes the owner may store
-- Reply: { a number of bytes, the name of the limit that sets it }.

--- @include "trees"

return { storageRoomOf(args.owner, args.storedQuotaBytes) }
