import { randomBytes } from 'node:crypto';
import type { Redis } from 'ioredis';
import { redisChannels } from './keyspace.js';
import { whenConnected } from './redis.js';

export type Channel = keyof typeof redisChannels;

/** A message is a subject, and on some channels a line break and a payload. */
type Listener = (payload: string) => void;

/** Passes Redis's messages to local listeners. A message can be lost, so every listener must also poll. */
export class PubSub {
  /** This names the channels that only this process hears. */
  readonly id = randomBytes(8).toString('hex');

  private readonly listenersByTopic = new Map<string, Set<Listener>>();

  /** `subscriber` must be a connection that serves nothing else. */
  constructor(subscriber: Redis, channels: readonly Channel[]) {
    subscriber.on('message', (channelName: string, message: string) => {
      const [subject = '', payload = ''] = message.split('\n', 2);
      for (const listener of this.listenersByTopic.get(topicOf(channelName, subject)) ?? []) listener(payload);
    });
    whenConnected(subscriber, () => {
      subscriber.subscribe(...channels.map((channel) => this.nameOf(channel))).catch(() => {});
    });
  }

  /** Calls `listener` for each message on the channel that has this subject. Returns a function that unsubscribes. */
  subscribe(channel: Channel, subject: string, listener: Listener): () => void {
    const topic = topicOf(this.nameOf(channel), subject);
    const listeners = this.listenersByTopic.get(topic) ?? new Set();
    listeners.add(listener);
    this.listenersByTopic.set(topic, listeners);
    return () => {
      const wasSubscribed = listeners.delete(listener);
      if (wasSubscribed && listeners.size === 0) this.listenersByTopic.delete(topic);
    };
  }

  private nameOf(channel: Channel): string {
    const name = redisChannels[channel];
    return typeof name === 'string' ? name : name(this.id);
  }
}

function topicOf(channelName: string, subject: string): string {
  return `${channelName}:${subject}`;
}
