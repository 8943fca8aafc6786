/**
 * This Python program reads a JSON list of expressions from the variable EXPRESSIONS. It prints a list with the value of
 * each, or the name of its errno.
 */
export const ATTEMPT_EACH = `
import ctypes, errno, fcntl, json, os, resource, socket, stat, subprocess, sys
libc = ctypes.CDLL(None, use_errno=True)
def checked(result):
    if result == -1: raise OSError(ctypes.get_errno(), "")
def attempt(expression):
    try: return eval(expression)
    except OSError as error: return errno.errorcode.get(error.errno, type(error).__name__)
print(json.dumps([attempt(each) for each in json.loads(os.environ["EXPRESSIONS"])], default=str))`;
