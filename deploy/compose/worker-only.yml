# Runs only a worker, for a stack on another machine. See docs/deployment.md#workers-on-more-machines.
services:
  worker: &worker
    depends_on: !reset {}
    environment:
      REDIS_URL: ${REDIS_URL:?Set it to redis://:PASSWORD@ADDRESS:6379}
      FUMEHOOD_REDIS_PASSWORD_FILE: ""
      FUMEHOOD_REDIS_SENTINELS: ${FUMEHOOD_REDIS_SENTINELS:-}
      FUMEHOOD_REDIS_SENTINEL_PASSWORD: ${FUMEHOOD_REDIS_SENTINEL_PASSWORD:-}
      FUMEHOOD_WORKER_PORT: "9465"
      FUMEHOOD_WORKER_URL: http://${FUMEHOOD_PRIVATE_ADDRESS:?Set it to this machine's address on the private network}:9465
    ports:
      - ${FUMEHOOD_PRIVATE_ADDRESS}:9464:9464
      - ${FUMEHOOD_PRIVATE_ADDRESS}:9465:9465
    networks: !override [egress]
  worker-bubblewrap: *worker

  # A service with a profile starts only when that is asked for.
  api: { profiles: [elsewhere] }
  redis: { profiles: [elsewhere] }
  prometheus: { profiles: [elsewhere] }
