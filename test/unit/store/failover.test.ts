import { EventEmitter } from 'node:events';
import { expect, it, vi } from 'vitest';
import { followAfterFailover } from '../../../src/core/store/redis.js';

it.each(['ready', 'connecting'])(
  'reconnects a subscriber that is %s once, and only after the connection that writes',
  (status) => {
    const leader = new EventEmitter();
    const follower = Object.assign(new EventEmitter(), { status, disconnect: vi.fn() });
    const onFailover = followAfterFailover(follower, leader);
    leader.emit('ready');
    onFailover();
    expect(follower.disconnect).not.toHaveBeenCalled();

    leader.emit('ready');
    expect(follower.disconnect).toHaveBeenCalledTimes(status === 'ready' ? 1 : 0);
    follower.status = 'ready';
    for (const connection of [follower, leader, follower]) connection.emit('ready');
    expect(follower.disconnect.mock.calls).toEqual([[true]]);
  },
);
