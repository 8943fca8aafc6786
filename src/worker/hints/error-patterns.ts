// Recognises what languages and tools print when they meet one of a container's limits.

/** Only this much of the end of each stream is searched. */
export const SEARCHED_BYTES = 8192;

export const ERROR_PATTERNS = {
  readOnly: /(?:: |\] |\(|message: ")read-only file system/i,
  diskFull: /No space left on device|database or disk is full/i,
  noNetwork:
    /Network is unreachable|ENETUNREACH|Temporary failure in name resolution|EAI_AGAIN|UnknownHostException|(?:Could not|unable to) resolve host/i,
  /** With no retries, this is all that pip says of an index that it can't reach, or of a package that doesn't exist. */
  noVersions: /\(from versions: none\)/,
  noPids:
    /fork: (?:retry: )?Resource temporarily unavailable|^BlockingIOError: \[Errno 11\] Resource temp|can't start new thread|\bspawn\w{0,8} (?:\S{1,256} )?EAGAIN|unable to create native thread|failed to (?:create new OS|spawn) thread/m,
  /** An allocation was refused before the kernel had to kill anything. */
  noMemory:
    /^[\w.]*MemoryError\b|JavaScript heap out of memory|java\.lang\.OutOfMemoryError: Java heap|std::bad_alloc|^memory allocation of \d+ bytes failed|^fatal error: runtime: out of memory/m,
  stackOverflow:
    /Maximum call stack size exceeded|java\.lang\.StackOverflowError|has overflowed its stack|^fatal error: stack overflow/m,
  recursionLimit: /^RecursionError: maximum recursion depth/m,
  noInput: /^EOFError: EOF when reading a line|java\.util\.Scanner\.(?:throwFor|nextLine)|^panic: (?:unexpected )?EOF/m,
  /** The program parsed an empty text. That points to missing input only if its code reads stdin at all. */
  emptyText:
    /ParseIntError \{ kind: Empty \}|Unexpected end of JSON input|Expecting value: line 1 column 1 |Cannot parse null string|readLine\(\)" is null/,
};

/** Where some host is allowed, pip finding no versions may only mean that the package doesn't exist. */
export function showsNetworkError(output: string, hasAllowedHosts: boolean): boolean {
  return ERROR_PATTERNS.noNetwork.test(output) || (!hasAllowedHosts && ERROR_PATTERNS.noVersions.test(output));
}

const NOT_PERMITTED = /Permission denied|Operation not permitted|AccessDeniedException/i;
const NOT_FOUND = /No such file or directory|non-existent directory|Directory nonexistent|NoSuchFileException/i;
const ABSOLUTE_PATH = /(?<=^|[\s'"‘(])(?:\/[\w.+@-]{1,100}){1,16}/g;
/** Many messages begin with the path of the program or the script that prints them. */
const LEADING_PROGRAM = /^\S{1,200}: (?:(?:line )?\d+: |(?=.*\/))/;
/** What is refused in these folders is not an ordinary file. */
const KERNEL_FOLDERS = ['/dev', '/proc', '/sys'];
/** A file that is missing from one of these was most likely to be read, and not written. */
const SYSTEM_FOLDERS = [...KERNEL_FOLDERS, '/bin', '/etc', '/lib', '/opt', '/sbin', '/usr', '/.fumehood'];

function findPath(output: string, error: RegExp, ignoredFolders: readonly string[]): string | undefined {
  const isIgnored = (path: string): boolean => ignoredFolders.some((folder) => `${path}/`.startsWith(`${folder}/`));
  return output
    .split('\n')
    .filter((line) => error.test(line))
    .flatMap((line) => line.replace(LEADING_PROGRAM, '').match(ABSOLUTE_PATH) ?? [])
    .find((path) => !isIgnored(path));
}

/** Returns a path outside the writable folders for which permission was denied. */
export function findDeniedPath(output: string, writableFolders: readonly string[]): string | undefined {
  return findPath(output, NOT_PERMITTED, [...writableFolders, ...KERNEL_FOLDERS]);
}

/** Returns a path outside the writable folders that was not found, as when a program saves a file in /output. */
export function findAbsentPath(output: string, writableFolders: readonly string[]): string | undefined {
  return findPath(output, NOT_FOUND, [...writableFolders, ...SYSTEM_FOLDERS]);
}
