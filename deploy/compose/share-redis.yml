# Lets workers on other machines reach this stack's Redis. See docs/deployment.md#workers-on-more-machines.
services:
  redis:
    ports: ["${FUMEHOOD_PRIVATE_ADDRESS:?Set it to this machine's address on the private network}:6379:6379"]
    # Docker publishes no port of a container that has only internal networks.
    networks: [store, shared-store]

networks:
  shared-store:
