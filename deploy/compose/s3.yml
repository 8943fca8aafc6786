# Keeps large data in an S3 bucket, and not in a volume. See docs/storage.md.
# This is a file of its own, so that AWS credentials in the operator's shell reach no container unasked.
x-storage: &storage
  environment:
    FUMEHOOD_STORAGE_URL: ${FUMEHOOD_STORAGE_URL:?Set it to s3://BUCKET/PREFIX}
    # Each of these is passed on only if it is set.
    AWS_ENDPOINT_URL:
    AWS_REGION:
    AWS_ACCESS_KEY_ID:
    AWS_SECRET_ACCESS_KEY:
    AWS_SESSION_TOKEN:

services:
  api: *storage
  worker: *storage
  worker-bubblewrap: *storage
