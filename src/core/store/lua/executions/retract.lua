-- Undoes a create whose reply never came, whether or not Redis has run that create yet.
--
-- Arguments:
--   id           the execution's id
--   inputFile?   the key of its request in storage
-- Reply: nil.

--- @include "lifecycle"
--- @include "objects"
--- @include "record"
--- @include "retraction"

local id = args.id

if not getField(id, 'owner') then
  markRetracted(id)
  if args.inputFile then
    discardObject(id, args.inputFile)
  end
  return nil
end

-- A caller that has repeated the request was told that this execution is accepted, so then it must stay.
if not getField(id, 'repeated') then
  eraseExecution(id)
end
