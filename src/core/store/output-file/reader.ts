import { StringDecoder } from 'node:string_decoder';
import type { ObjectStore } from '../../storage/object-store.js';
import {
  type EventEntry,
  type IdentifiedEvent,
  isLaterEvent,
  isStoredText,
  LENGTH_BYTES,
  type Manifest,
  OUTPUT_FILE_VERSION,
  SECTIONS,
  type Section,
  type Span,
  type StoredText,
} from './format.js';

/** The first read is this long. It is the only one that a small file needs. */
const HEAD_BYTES = 64 * 1024;
/** A reader holds one slice of each section at most. It keeps no connection to storage while its caller is slow. */
const SLICE_BYTES = 256 * 1024;
/** JSON can be six times as long as the bytes, so less than a slice is converted at a time. */
const PIECE_BYTES = 24 * 1024;

interface Slice {
  /** The offset counts from the start of the file. */
  offset: number;
  bytes: Buffer;
}

/** Reads an output file as pieces of JSON. */
export class OutputFileReader {
  private readonly slices = new Map<Section, Slice>();

  private constructor(
    private readonly objects: ObjectStore,
    private readonly key: string,
    private readonly head: Slice,
    private readonly manifest: Manifest,
    private readonly sectionsOffset: number,
  ) {}

  static async open(objects: ObjectStore, key: string): Promise<OutputFileReader> {
    let head = await objects.read(key, { offset: 0, length: HEAD_BYTES });
    const sectionsOffset = LENGTH_BYTES + head.readUInt32BE();
    if (head.length < sectionsOffset) head = await objects.read(key, { offset: 0, length: sectionsOffset });
    const manifest: Manifest = JSON.parse(head.toString('utf8', LENGTH_BYTES, sectionsOffset));
    if (manifest.v !== OUTPUT_FILE_VERSION) throw new Error(`${key} has format ${manifest.v}. Upgrade the apis.`);
    return new OutputFileReader(objects, key, { offset: 0, bytes: head }, manifest, sectionsOffset);
  }

  /** Yields the members of the output's JSON object, each with a comma before it. */
  async *outputMembers(): AsyncGenerator<string> {
    for (const [name, value] of Object.entries(this.manifest.output ?? {})) {
      yield `,${JSON.stringify(name)}:`;
      yield* this.renderJson(value);
    }
  }

  /** Returns undefined if the output has no artifact at this path. */
  findArtifact(path: string): { sizeBytes: number; bytes: AsyncIterable<Buffer> } | undefined {
    const { artifacts = [] }: { artifacts?: { path: string; sizeBytes: number; content: StoredText }[] } =
      this.manifest.output ?? {};
    const artifact = artifacts.find((each) => each.path === path);
    return artifact && { sizeBytes: artifact.sizeBytes, bytes: this.readBytes(artifact.content) };
  }

  /** The caller must read each event's data before it asks for the next event. */
  async *eventsAfter(lastEventId: string): AsyncGenerator<IdentifiedEvent<AsyncIterable<string>>> {
    let partialLine = '';
    const eventsSpan: Span = ['events', 0, this.manifest.sectionBytes.events];
    for await (const piece of this.readText({ encoding: 'utf8', spans: [eventsSpan] })) {
      const lines = (partialLine + piece).split('\n');
      partialLine = lines.pop() ?? '';
      for (const line of lines) {
        const [id, event, data]: EventEntry = JSON.parse(line);
        if (isLaterEvent(id, lastEventId)) yield { id, event, data: this.renderJson(data) };
      }
    }
  }

  private async *renderJson(value: unknown): AsyncGenerator<string> {
    if (typeof value !== 'object' || value === null) {
      yield JSON.stringify(value);
    } else if (isStoredText(value)) {
      yield '"';
      for await (const piece of this.readText(value)) yield JSON.stringify(piece).slice(1, -1);
      yield '"';
    } else {
      yield* this.renderArrayOrObject(value);
    }
  }

  private async *renderArrayOrObject(value: object): AsyncGenerator<string> {
    const isArray = Array.isArray(value);
    yield isArray ? '[' : '{';
    let separator = '';
    for (const [name, member] of Object.entries(value)) {
      yield isArray ? separator : `${separator}${JSON.stringify(name)}:`;
      yield* this.renderJson(member);
      separator = ',';
    }
    yield isArray ? ']' : '}';
  }

  private async *readText(text: StoredText): AsyncGenerator<string> {
    const decoder = new StringDecoder(text.encoding);
    for await (const bytes of this.readBytes(text)) yield decoder.write(bytes);
    yield decoder.end();
  }

  private async *readBytes({ spans }: StoredText): AsyncGenerator<Buffer> {
    for (const span of spans) yield* this.readSpan(span);
  }

  private async *readSpan([section, offset, length]: Span): AsyncGenerator<Buffer> {
    let position = this.offsetOf(section) + offset;
    const end = position + length;
    while (position < end) {
      const slice = await this.sliceAt(section, position);
      const from = position - slice.offset;
      const piece = slice.bytes.subarray(from, from + Math.min(PIECE_BYTES, end - position));
      position += piece.length;
      yield piece;
    }
  }

  private async sliceAt(section: Section, position: number): Promise<Slice> {
    for (const slice of [this.head, this.slices.get(section)]) {
      if (slice && position >= slice.offset && position < slice.offset + slice.bytes.length) return slice;
    }
    const sectionEnd = this.offsetOf(section) + this.manifest.sectionBytes[section];
    const length = Math.min(SLICE_BYTES, sectionEnd - position);
    const slice = { offset: position, bytes: await this.objects.read(this.key, { offset: position, length }) };
    if (slice.bytes.length < length) throw new Error(`${this.key} is shorter than its manifest says.`);
    this.slices.set(section, slice);
    return slice;
  }

  private offsetOf(section: Section): number {
    const earlierSections = SECTIONS.slice(0, SECTIONS.indexOf(section));
    return earlierSections.reduce((sum, each) => sum + this.manifest.sectionBytes[each], this.sectionsOffset);
  }
}
