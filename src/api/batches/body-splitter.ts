// Cuts the body of a batch into its executions as it arrives, so that no more than one of them is ever in memory. It finds
// only where each begins and ends, and leaves their syntax to JSON.parse. The body has one of these forms:
//
//   {"defaults": …, "executions": [{…}, {…}], …}     an object
//   [{…}, {…}]                                       an array
//   {…} ⏎ {…} ⏎                                      JSON Lines
import { Problem } from '../../core/contract/problems.js';

const byteOf = (character: string): number => character.charCodeAt(0);
const QUOTE = byteOf('"');
const BACKSLASH = byteOf('\\');
const COMMA = byteOf(',');
const NEWLINE = byteOf('\n');
const OPEN_BRACE = byteOf('{');
const CLOSE_BRACE = byteOf('}');
const OPEN_BRACKET = byteOf('[');
const CLOSE_BRACKET = byteOf(']');
/** These are JSON's white space, and the bytes of a byte order mark. */
const BLANK_BYTES = new Set([0x20, 0x09, 0x0d, 0x0a, 0xef, 0xbb, 0xbf]);
const LIST_FIELD = 'executions';

export type BodyPart =
  /** `line` is the number of the line on which it begins, from 1. */
  | { kind: 'item'; json: Buffer; line: number }
  /** This is the object around the list, with the list empty. It comes before the items with the fields so far, and after them whole. */
  | { kind: 'envelope'; json: Buffer; isWhole: boolean };

/** The splitter is in the body's first value, in the list within that, in the rest of the envelope, or in JSON Lines. */
type Stage = 'first' | 'list' | 'rest' | 'lines';

export class BodySplitter {
  private stage: Stage = 'first';
  private line = 1;
  private depth = 0;
  private isInString = false;
  private isEscaped = false;
  /** This is the start of the last string that was directly in the first value. Before a bracket, it is a field's name. */
  private lastString = '';
  private listDepth = 0;
  private hasListItem = false;
  private envelopeStart: Buffer = Buffer.alloc(0);

  /** These are the pieces of the part that is being read, with their size. Leading blanks are left out. */
  private pieces: Buffer[] = [];
  private bytes = 0;
  private firstLine = 1;

  constructor(private readonly maxPartBytes: number) {}

  *push(chunk: Buffer): Generator<BodyPart> {
    let rest = chunk;
    while (rest.length > 0) {
      if (this.stage === 'lines' && this.bytes === 0) rest = this.skipBlanks(rest);
      const end = this.stage === 'lines' ? rest.indexOf(NEWLINE) : this.findEndOfPart(rest);
      if (end === -1) return this.append(rest);
      yield* this.endPart(rest.subarray(0, end), rest.readUInt8(end));
      rest = rest.subarray(end + 1);
    }
  }

  *end(): Generator<BodyPart> {
    if (this.stage === 'list') {
      throw new Problem('invalid_json', `The body ends on line ${this.line}, before its list of executions is closed.`);
    }
    if (this.stage === 'rest') yield { kind: 'envelope', json: this.joinEnvelope(this.take()), isWhole: true };
    else yield* this.takeItem();
  }

  private skipBlanks(bytes: Buffer): Buffer {
    let offset = 0;
    for (; offset < bytes.length && BLANK_BYTES.has(bytes[offset] ?? 0); offset++) {
      if (bytes[offset] === NEWLINE) this.line++;
    }
    return bytes.subarray(offset);
  }

  private *endPart(piece: Buffer, delimiter: number): Generator<BodyPart> {
    this.append(piece);
    if (this.stage === 'list') return yield* this.endListItem(delimiter);
    if (delimiter === OPEN_BRACKET) return yield* this.beginList();
    if (delimiter === NEWLINE) this.line++;
    this.stage = 'lines';
    yield* this.takeItem();
  }

  private *beginList(): Generator<BodyPart> {
    this.stage = 'list';
    this.listDepth = this.depth;
    this.envelopeStart = this.take();
    yield {
      kind: 'envelope',
      json: this.joinEnvelope(Buffer.from(this.isBareList ? '' : '}')),
      isWhole: this.isBareList,
    };
  }

  private *endListItem(delimiter: number): Generator<BodyPart> {
    const isEmptyList = delimiter === CLOSE_BRACKET && !this.hasListItem;
    if (delimiter === CLOSE_BRACE || (this.bytes === 0 && !isEmptyList)) {
      const found = String.fromCharCode(delimiter);
      throw new Problem(
        'invalid_json',
        `The body is not valid JSON: the list of executions has a stray "${found}" on line ${this.line}.`,
      );
    }
    this.hasListItem = true;
    if (delimiter === CLOSE_BRACKET) this.stage = 'rest';
    yield* this.takeItem();
  }

  private get isBareList(): boolean {
    return this.listDepth === 1;
  }

  private joinEnvelope(end: Buffer): Buffer {
    const start = this.isBareList
      ? Buffer.from(`{"${LIST_FIELD}":[]}`)
      : Buffer.concat([this.envelopeStart, Buffer.from('[]')]);
    return Buffer.concat([start, end]);
  }

  /** Returns the offset of the byte that ends the part, or -1 if the part goes on past these bytes. */
  private findEndOfPart(bytes: Buffer): number {
    if (this.stage === 'rest') return -1;
    let hasBegun = this.bytes > 0;
    for (let offset = 0; offset < bytes.length; offset++) {
      const byte = bytes[offset] ?? 0;
      if (this.isInString && byte !== NEWLINE) {
        this.readInString(byte);
        continue;
      }
      if (this.endsPart(byte, hasBegun)) return offset;
      if (!hasBegun && !BLANK_BYTES.has(byte)) {
        hasBegun = true;
        this.firstLine = this.line;
      }
      if (byte === NEWLINE) this.line++;
    }
    return -1;
  }

  private readInString(byte: number): void {
    if (byte === QUOTE && !this.isEscaped) this.isInString = false;
    else if (this.depth === 1 && this.lastString.length <= LIST_FIELD.length)
      this.lastString += String.fromCharCode(byte);
    this.isEscaped = byte === BACKSLASH && !this.isEscaped;
  }

  /** Follows the nesting. A string can't hold a line break, so one that meets a line break is left open no longer. */
  private endsPart(byte: number, hasBegun: boolean): boolean {
    const isInList = this.stage === 'list';
    switch (byte) {
      case QUOTE:
        this.isInString = true;
        this.lastString = '';
        return false;
      case NEWLINE: {
        const isBroken = this.isInString;
        this.isInString = false;
        return !isInList && hasBegun && (isBroken || this.depth <= 0);
      }
      case OPEN_BRACE:
        this.depth++;
        return false;
      case OPEN_BRACKET:
        this.depth++;
        return !isInList && (!hasBegun || (this.depth === 2 && this.lastString === LIST_FIELD));
      case CLOSE_BRACE:
      case CLOSE_BRACKET:
        this.depth--;
        return isInList && this.depth < this.listDepth;
      default:
        return byte === COMMA && isInList && this.depth === this.listDepth;
    }
  }

  private append(piece: Buffer): void {
    const start = this.bytes > 0 ? 0 : piece.findIndex((byte) => !BLANK_BYTES.has(byte));
    if (start === -1) return;
    if (this.stage === 'lines') this.firstLine = this.line;
    this.pieces.push(piece.subarray(start));
    this.bytes += piece.length - start;
    if (this.bytes <= this.maxPartBytes) return;
    throw new Problem(
      'body_too_large',
      `Line ${this.firstLine} begins a value of over ${this.maxPartBytes} bytes, or one that is never closed. ` +
        'Send less in one execution, or have the operator raise FUMEHOOD_MAX_BODY_BYTES.',
    );
  }

  private take(): Buffer {
    this.bytes = 0;
    return Buffer.concat(this.pieces.splice(0));
  }

  private *takeItem(): Generator<BodyPart> {
    if (this.bytes > 0) yield { kind: 'item', json: this.take(), line: this.firstLine };
  }
}
